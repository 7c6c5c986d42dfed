import { Socket } from 'node:net';
import type { Client, ClientConfig, Pool, PoolClient, QueryConfig, QueryResult } from 'pg';
import { withTimeout } from '../async/timeout.js';
import { cancelStatement } from './cancel.js';
import { loadPg, type Pg } from './load-pg.js';

/** How long a cancelled statement may keep its place in the pool. After that, the network is taken to be at fault. */
const CANCEL_WAIT_MS = 250;
const CLOSE_WAIT_MS = 500;

export interface PoolOptions {
  /** The most connections that the server sees from this pool. */
  size: number;
  /** Shown in `pg_stat_activity`, unless the URL has an `application_name`. */
  applicationName: string;
  /** How long a call waits for a connection, and by default how long it then waits for its answer. */
  timeoutMs: number;
}

/**
 * A pool whose size also holds on the server. pg's own timeout only closes the socket, which a server process
 * that waits for a synchronous standby never notices. Here a call that times out is cancelled on the server,
 * and keeps its place in the pool until it has ended there.
 *
 * The outcome of such a call is unknown: it may have committed on the primary and on no standby. The server
 * reports that as a success, so the answer to a cancelled call is never passed on.
 */
export class PostgresPool {
  private readonly config: ClientConfig;
  private readonly pool: Pool;
  private readonly sockets = new Set<Socket>();
  /** For each call in flight, a function that fails it and cancels its statement. */
  private readonly aborts = new Set<(reason: Error) => void>();

  private constructor(
    private readonly pg: Pg,
    url: string,
    private readonly options: PoolOptions,
  ) {
    this.config = {
      connectionString: url,
      fallback_application_name: options.applicationName,
      connectionTimeoutMillis: options.timeoutMs,
      keepAlive: true,
      keepAliveInitialDelayMillis: 10_000,
      stream: () => this.newSocket(),
    };
    // The pool drops an idle connection that breaks, and a call in flight gets the error as its own.
    this.pool = new pg.Pool({ ...this.config, max: options.size })
      .on('error', () => undefined)
      .on('connect', (client) => client.on('error', () => undefined));
  }

  /** Connects on first use. Throws, without quoting the URL, if `pg` is missing or cannot use the URL. */
  static async open(url: string, options: PoolOptions): Promise<PostgresPool> {
    const pg = await loadPg();
    try {
      new pg.Client(url);
    } catch (cause) {
      // eslint-disable-next-line preserve-caught-error -- The cause may contain the URL and its password.
      throw new Error(`The PostgreSQL URL cannot be used: ${(cause as Error).message}`);
    }
    return new PostgresPool(pg, url, options);
  }

  query(query: string | QueryConfig, timeoutMs?: number): Promise<QueryResult> {
    return this.withClient((client) => client.query(query), timeoutMs);
  }

  /** Lends one connection to `work`. After any error it is closed, which also rolls back an open transaction. */
  async withClient<Result>(
    work: (client: PoolClient) => Promise<Result>,
    timeoutMs = this.options.timeoutMs,
  ): Promise<Result> {
    const client = await this.pool.connect();
    return new Promise((resolve, reject) => {
      const running = Promise.resolve(client).then(work);
      /** True for the first of the answer, the timeout and `close`. */
      const settleOnce = (): boolean => {
        clearTimeout(timer);
        return this.aborts.delete(abort);
      };
      const abort = (reason: Error): void => {
        if (!settleOnce()) return;
        reject(reason);
        void this.cancelAndDiscard(client, running);
      };
      const timer = setTimeout(
        () => abort(new Error(`no answer within ${Math.round(timeoutMs)} ms`)),
        timeoutMs,
      );
      this.aborts.add(abort);
      running.then(
        (result) => {
          if (!settleOnce()) return;
          client.release();
          resolve(result);
        },
        (error: Error) => {
          if (!settleOnce()) return;
          client.release(true);
          reject(error);
        },
      );
    });
  }

  /** A connection outside the pool and its size, for `LISTEN`. The caller connects it, and `close` ends it. */
  newClient(): Client {
    return new this.pg.Client({ ...this.config, query_timeout: this.options.timeoutMs });
  }

  /** Fails the calls in flight, and returns within half a second even if the server is silent. */
  async close(): Promise<void> {
    const ended = this.pool.end();
    for (const abort of this.aborts) abort(new Error('the connection to PostgreSQL was closed'));
    await withTimeout(CLOSE_WAIT_MS, ended).catch(() => undefined);
    // pg waits for the server to hang up, which a silent one never does.
    for (const socket of this.sockets) socket.destroy();
  }

  private async cancelAndDiscard(client: PoolClient, running: Promise<unknown>): Promise<void> {
    // The connection stays open meanwhile, because a pooler ignores a cancel for a client that has gone.
    const ended = cancelStatement(client).then(() => running);
    await withTimeout(CANCEL_WAIT_MS, ended).catch(() => undefined);
    client.release(true);
  }

  private newSocket(): Socket {
    const socket = new Socket();
    this.sockets.add(socket);
    return socket.once('close', () => this.sockets.delete(socket));
  }
}
