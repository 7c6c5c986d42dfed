import type { Server } from 'node:http';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { Request, Response } from 'express';
import { recording } from './recording.js';

/** The upper bounds of every histogram of time, in seconds. */
export const SECONDS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10];

/** What one method of one route has answered. */
export class RouteTally {
  readonly byCode = new Map<string, number>();
  /** One for each of SECONDS, and one for the rest. Not cumulative. */
  readonly buckets = new Float64Array(SECONDS.length + 1);
  seconds = 0;

  constructor(
    readonly method: string,
    readonly route: string,
  ) {}

  add(code: string, seconds: number): void {
    this.byCode.set(code, (this.byCode.get(code) ?? 0) + 1);
    let bucket = 0;
    while (bucket < SECONDS.length && seconds > SECONDS[bucket]!) bucket++;
    this.buckets[bucket]!++;
    this.seconds += seconds;
  }
}

/** Counts and times every request, in plain numbers: prom-client would check and hash labels for each. */
@Injectable()
export class AnswerMeter implements OnModuleInit {
  private readonly routes = new Map<string, Map<string, RouteTally>>();
  private readonly unrecorded = new RouteTally('', '');

  constructor(private readonly http: HttpAdapterHost) {}

  onModuleInit(): void {
    // Alerts compare rates, and a series that first appears mid-sale has none.
    for (const code of ['ok', 'busy', 'outcome_unknown', 'internal_error'])
      this.tallyOf('POST', '/seckill').byCode.set(code, 0);

    const server = this.http.httpAdapter.getHttpServer() as Server;
    server.prependListener('request', (request: Request, response: Response) => {
      const started = performance.now();
      response.on('close', () => {
        // A route's pattern, never its URL. Node's parser takes only a fixed list of methods.
        const route = (request.route as { path: string } | undefined)?.path ?? 'none';
        const tally = recording.enabled ? this.tallyOf(request.method, route) : this.unrecorded;
        tally.add(codeOf(response), (performance.now() - started) / 1000);
      });
    });
  }

  get tallies(): RouteTally[] {
    return [...this.routes.values()].flatMap((methods) => [...methods.values()]);
  }

  tallyOf(method: string, route: string): RouteTally {
    let methods = this.routes.get(route);
    if (!methods) this.routes.set(route, (methods = new Map<string, RouteTally>()));
    let tally = methods.get(method);
    if (!tally) methods.set(method, (tally = new RouteTally(method, route)));
    return tally;
  }
}

function codeOf(response: Response): string {
  return response.writableEnded ? ((response.locals.code as string | undefined) ?? 'ok') : 'hung_up';
}
