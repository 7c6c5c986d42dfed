import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import type { Request, Response } from 'express';
import { Coalescer } from '../../backends/coalescer.js';
import { busy } from '../../contract/errors.js';
import { callerOf, isStaff } from './access.js';

/** How long an instance sends a cacheable answer again without reading the store. */
const KEEP_MS = 500;
/** This long before that ends, one request reads again, while the rest still get what is kept. */
const REFRESH_AHEAD_MS = 250;
const MAX_KEPT_BYTES = 16 * 2 ** 20;
/** About what a kept answer takes beside its URL and body. */
const KEPT_OVERHEAD_BYTES = 1000;
const MAX_WAITING_READS = 1000;
const READ_WAIT_MS = 2000;

type Read = () => Promise<object>;

interface Kept {
  body: Buffer;
  headers: OutgoingHttpHeaders;
  route: unknown;
  until: number;
  bytes: number;
  isRefreshing?: boolean;
}

/**
 * Answers the routes that anyone may read, at a cost that does not grow with the crowd. Callers who ask the same at
 * once share one read and one encoded body, and only a few different reads run at a time. So only a staff token
 * may change what `read` gives: staff share nothing, wait for nobody, and no cache keeps their answers.
 */
export class PublicAnswers {
  /** Oldest first. */
  private readonly kept = new Map<string, Kept>();
  private keptBytes = 0;
  private readonly smallReads = new ReadLimit(16);
  private readonly largeReads = new ReadLimit(2);
  private readonly bodies = new Coalescer<() => Promise<Buffer>, Buffer>(async (readers) => {
    const body = await readers[0]!();
    return readers.map(() => body);
  });

  /** Sends what a read gives that began after the request came. The query string must not matter to it. */
  async sendFresh(response: Response, read: Read): Promise<void> {
    if (isStaff(callerOf(response))) return sendToStaff(response, await read());
    send(response, await this.bodies.add(() => this.smallReads.run(read), response.req.path));
  }

  /** Sends an answer that a shared cache may keep for a second. Large reads have a queue of their own. */
  async sendCacheable(response: Response, read: Read, { isLarge = false } = {}): Promise<void> {
    if (isStaff(callerOf(response))) return sendToStaff(response, await read());
    const { req: request } = response;
    const reads = isLarge ? this.largeReads : this.smallReads;
    const body = await this.bodies.add(() => reads.run(read), request.url);
    // The header is set only now, so that no cache keeps an error.
    send(response.setHeader('Cache-Control', 'public, max-age=1'), body);
    const key = keyOf(request);
    const bytes = KEPT_OVERHEAD_BYTES + key.length + body.length;
    const until = performance.now() + KEEP_MS;
    this.keep(key, { body, headers: response.getHeaders(), route: request.route, until, bytes });
  }

  /** Sends a kept answer, if there is one for this request. It needs neither Express nor Nest. */
  replay(request: IncomingMessage, response: ServerResponse): boolean {
    const kept = request.method === 'GET' ? this.kept.get(keyOf(request)) : undefined;
    if (!kept) return false;
    const leftMs = kept.until - performance.now();
    if (leftMs < (kept.isRefreshing ? 0 : REFRESH_AHEAD_MS)) {
      kept.isRefreshing = true;
      return false;
    }
    // The metrics count an answer under its route.
    (request as Request).route = kept.route;
    (response as Response).locals = {};
    response.writeHead(200, kept.headers).end(kept.body);
    return true;
  }

  private keep(key: string, answer: Kept): void {
    this.forget(key);
    this.kept.set(key, answer);
    this.keptBytes += answer.bytes;
    for (const [oldKey, { until }] of this.kept) {
      if (this.keptBytes <= MAX_KEPT_BYTES && until > performance.now()) break;
      this.forget(oldKey);
    }
  }

  private forget(key: string): void {
    this.keptBytes -= this.kept.get(key)?.bytes ?? 0;
    this.kept.delete(key);
  }
}

/** The CORS headers of an answer depend on its Origin. */
function keyOf({ url = '', headers: { origin } }: IncomingMessage): string {
  return origin === undefined ? url : `${url} ${origin}`;
}

function send(response: Response, body: Buffer): void {
  response.setHeader('Content-Type', 'application/json; charset=utf-8');
  response.setHeader('Content-Length', body.length).end(body);
}

function sendToStaff(response: Response, view: object): void {
  response.setHeader('Cache-Control', 'private, no-store').json(view);
}

/** Runs and encodes a few reads at a time, in order of arrival. */
class ReadLimit {
  private readonly waiting = new Set<() => void>();

  constructor(private free: number) {}

  async run(read: Read): Promise<Buffer> {
    if (this.free > 0) this.free--;
    else await this.wait();
    try {
      return Buffer.from(JSON.stringify(await read()));
    } finally {
      // A store in memory answers without I/O, so the next read would start before any purchase got its turn.
      setImmediate(() => {
        const [next] = this.waiting;
        if (next) next();
        else this.free++;
      });
    }
  }

  private wait(): Promise<void> {
    return new Promise((resolve, reject) => {
      const leave = (outcome: () => void): void => {
        clearTimeout(timer);
        this.waiting.delete(start);
        outcome();
      };
      const start = (): void => leave(resolve);
      const refuse = (): void => leave(() => reject(busy('Too many different reads are waiting.')));
      const timer = setTimeout(refuse, READ_WAIT_MS);
      if (this.waiting.add(start).size > MAX_WAITING_READS) refuse();
    });
  }
}
