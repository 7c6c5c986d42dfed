import type { Server } from 'node:http';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { Request, Response } from 'express';
import { Counter, Histogram, Registry } from 'prom-client';

/** The upper bounds of every histogram of time, in seconds. */
export const SECONDS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10];

const PURCHASE = { method: 'POST', route: '/seckill' };

/** Counts and times every request. */
@Injectable()
export class AnswerMeter implements OnModuleInit {
  readonly registry = new Registry();
  /** How many purchases were answered with each code. */
  readonly purchasesByCode = new Map<string, number>();
  private readonly answers = new Counter({
    name: 'seckill_answers_total',
    help: 'Answers, by route and by error code; else ok, or hung_up if the caller left first.',
    labelNames: ['method', 'route', 'code'],
    registers: [this.registry],
  });
  private readonly durations = new Histogram({
    name: 'seckill_request_duration_seconds',
    help: "From a request's headers to its answer's end.",
    labelNames: ['method', 'route'],
    buckets: SECONDS,
    registers: [this.registry],
  });

  constructor(private readonly http: HttpAdapterHost) {}

  onModuleInit(): void {
    // Alerts compare rates, and a series that first appears mid-sale has none.
    for (const code of ['ok', 'busy', 'outcome_unknown', 'internal_error'])
      this.answers.inc({ ...PURCHASE, code }, 0);
    this.durations.zero(PURCHASE);

    const server = this.http.httpAdapter.getHttpServer() as Server;
    server.prependListener('request', (request: Request, response: Response) => {
      const started = performance.now();
      response.on('close', () => this.record(request, response, (performance.now() - started) / 1000));
    });
  }

  private record(request: Request, response: Response, seconds: number): void {
    // A route's pattern, never its URL. Node's parser takes only a fixed list of methods.
    const route = (request.route as { path: string } | undefined)?.path ?? 'none';
    const { method } = request;
    const code = response.writableEnded ? ((response.locals.code as string | undefined) ?? 'ok') : 'hung_up';
    this.answers.inc({ method, route, code });
    this.durations.observe({ method, route }, seconds);
    if (method === PURCHASE.method && route === PURCHASE.route)
      this.purchasesByCode.set(code, (this.purchasesByCode.get(code) ?? 0) + 1);
  }
}
