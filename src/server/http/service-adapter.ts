import { AsyncResource } from 'node:async_hooks';
import { once } from 'node:events';
import { ServerResponse, type IncomingMessage, type Server } from 'node:http';
import { Server as Listener } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Express } from 'express';
import { busy } from '../../contract/errors.js';
import type { Config } from '../config/config.js';
import { TunedAdapter } from '../speed/tuned-adapter.js';
import { AdmissionQueue } from './admission-queue.js';
import { readBody } from './body.js';
import { answerClientError } from './client-error.js';
import { LargeRequestLimit, PipelineLimit, UnsentLimit } from './connection-limits.js';
import { bodyLimitOf, declaresTooMuch, refuseAndClose, refuseOversizedBody } from './oversized-body.js';
import { PublicAnswers } from './public-answers.js';
import { bearerTokenOf, ShopTokens } from './shop-tokens.js';

const MAX_CONNECTIONS = 20_000;
/** Reads have a queue of their own, so that no purchase waits behind those who only watch. */
const READS_PER_ITERATION = 64;
/** How long a client may take to send its request. */
const REQUEST_MS = 10_000;
/** Longer than a balancer's usual 60 s, so that the balancer is the one that closes an idle connection. */
const KEEP_ALIVE_MS = 75_000;
/** How long an idle connection may still bring a request once the listener has closed. */
const LINGER_MS = 500;
/** How long, beyond a buyer's wait, accepted requests get to finish. */
const FINISH_MS = 5000;

const EXPOSED_HEADERS = ['Seckill-Instance', 'Idempotent-Replayed', 'Retry-After'];

/** The service's HTTP server: its limits, what runs before every route, and how it stops. */
export class ServiceAdapter extends TunedAdapter {
  /** The instance is going away, and says so on /health/ready. */
  leaving = false;
  readonly publicAnswers = new PublicAnswers();
  private readonly shopTokens: ShopTokens;

  constructor(private readonly config: Config) {
    super();
    this.shopTokens = new ShopTokens(config);
  }

  override initHttpServer(): void {
    const limits = {
      requestTimeout: REQUEST_MS,
      headersTimeout: REQUEST_MS,
      connectionsCheckingInterval: 1000,
      keepAliveTimeout: KEEP_ALIVE_MS,
    };
    const server = this.createServer(limits, (request, response) => {
      const byStaff = this.isByStaff(request);
      // A monitoring agent follows a request by its async context, which the queues would mix up.
      const context = new AsyncResource('Request');
      const start = (): void => {
        // The body of a caller who hung up while waiting is gone, and would be taken for an empty one.
        if (request.destroyed || (!byStaff && this.publicAnswers.replay(request, response))) return;
        context.runInAsyncScope(app, null, request, response);
      };
      if (!byStaff) unsent.watch(response);
      pipelines.admit(response, () => {
        // The shop's own calls, such as a pause or a payment, and health checks do not wait behind a crowd.
        if (byStaff) start();
        else if (!large.admits(response))
          refuseAndClose(response, busy('Too many large requests are under way.'));
        else if (request.url!.startsWith('/health/')) reads.admitUrgent(start);
        else (request.method === 'POST' ? changes : reads).admit(start);
      });
    });
    const app = this.getInstance<Express>();
    const [changes, reads] = [new AdmissionQueue(server), new AdmissionQueue(server, READS_PER_ITERATION)];
    const [pipelines, large, unsent] = [new PipelineLimit(), new LargeRequestLimit(), new UnsentLimit()];
    server.on('checkContinue', (request, response) => {
      if (!declaresTooMuch(request, bodyLimitOf(request, this.shopTokens))) response.writeContinue();
      server.emit('request', request, response);
    });
    server.maxConnections = MAX_CONNECTIONS;
    server.on('clientError', answerClientError);
    this.httpServer = server;
  }

  /** Nest calls this where its own body parsers would go. */
  override registerParserMiddleware(): void {
    const { INSTANCE_NAME, TRUST_PROXY, CORS_ORIGINS } = this.config;
    const app = this.getInstance<Express>().set('trust proxy', TRUST_PROXY);
    app.use((_request, response, next) => {
      response.setHeader('Seckill-Instance', INSTANCE_NAME);
      next();
    });
    if (CORS_ORIGINS.length > 0) {
      const origin = CORS_ORIGINS.includes('*') ? '*' : CORS_ORIGINS;
      this.enableCors({ origin, exposedHeaders: EXPOSED_HEADERS, maxAge: 7200 });
    }
    app.use(refuseOversizedBody(this.shopTokens), readBody);
  }

  /** Opens the port, or rejects with what to do about it. */
  async open(): Promise<void> {
    const { PORT, HOST } = this.config;
    // With Node's backlog of 511, a crowd's connections are dropped and retried a second later.
    this.server.listen({ port: PORT, host: HOST, backlog: MAX_CONNECTIONS });
    await once(this.server, 'listening').catch(({ code }: NodeJS.ErrnoException) => {
      if (code === 'EADDRINUSE')
        throw new Error(`Port ${PORT} is in use. Stop what uses it, or set PORT to another.`);
      throw new Error(`Cannot listen on ${HOST}:${PORT} (${code}). Check HOST and PORT.`);
    });
  }

  /** Goes unready, stops accepting, and resolves once every accepted request is answered. */
  async drain(): Promise<void> {
    this.leaving = true;
    await sleep(this.config.SHUTDOWN_DELAY_MS);

    // http's own close() would also cut idle connections at once, under requests that are on their way.
    // Instead, a connection in use is closed by its next answer, which tells the client so.
    const closed = once(this.server, 'close');
    this.endKeepAlive();
    Listener.prototype.close.call(this.server);
    const reaper = setInterval(() => this.server.closeIdleConnections(), LINGER_MS);
    const cutOff = setTimeout(() => this.server.closeAllConnections(), this.config.LOCK_WAIT_MS + FINISH_MS);
    await closed;
    clearInterval(reaper);
    clearTimeout(cutOff);
  }

  /** The shop's purchases stand in line with its buyers'. */
  private isByStaff({ url = '', headers }: IncomingMessage): boolean {
    return !url.startsWith('/seckill') && this.shopTokens.holderOf(bearerTokenOf(headers)) !== undefined;
  }

  /** Applies as each answer is written, so that it also reaches the requests that are already waiting. */
  private endKeepAlive(): void {
    const response: ServerResponse = this.getInstance<Express>().response;
    response.writeHead = function (this: ServerResponse, ...args: unknown[]) {
      this.shouldKeepAlive = false;
      return ServerResponse.prototype.writeHead.apply(this, args as [number]) as ServerResponse;
    };
  }

  private get server(): Server {
    return this.httpServer;
  }
}
