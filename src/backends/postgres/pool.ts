import { Socket } from 'node:net';
import type { Client, ClientConfig, Pool, PoolClient, QueryResult } from 'pg';
import { withTimeout } from '../timeout.js';
import { AbandonedConnections, cancelStatement } from './abandoned.js';
import { clientClassFor, loadPg, type Pg } from './client.js';
import { checkPostgresUrl } from './postgres-url.js';

/** How long a cancelled statement may keep its place in the pool. After that, the network is taken to be at fault. */
const CANCEL_WAIT_MS = 250;
const CLOSE_WAIT_MS = 500;
const MAX_WAITING = 20_000;

/** The SQLSTATE of a wait for a lock that ran out. It says nothing against the connection. */
export const LOCK_NOT_AVAILABLE = '55P03';

export interface Statement {
  text: string;
  values: (string | null)[];
}

export interface PoolOptions {
  /** The most connections that the server sees from this pool. */
  size: number;
  /** Shown in `pg_stat_activity`, unless the URL has an `application_name`. */
  applicationName: string;
  /** How long a call waits for a connection, and by default how long it then waits for its answer. */
  timeoutMs: number;
  /** Keeps idle connections open. Otherwise they are closed after ten seconds. */
  keepIdle?: boolean;
}

/**
 * A pool whose size also holds on the server. pg's own timeout only closes the socket, which a server process
 * that waits for a synchronous standby never notices. Here a call that times out is cancelled on the server,
 * and keeps its place in the pool until it has ended there.
 *
 * The outcome of such a call is unknown: it may have committed on the primary and on no standby. The server
 * reports that as a success, so the answer to a cancelled call is never passed on, whoever cancelled it.
 */
export class PostgresPool {
  private readonly config: ClientConfig;
  private readonly pool: Pool;
  private readonly sockets = new Set<Socket>();
  private readonly abandoned = new AbandonedConnections();
  /** For each call in flight, a function that fails it and cancels its statement. */
  private readonly aborts = new Set<(reason: Error) => void>();

  private constructor(
    private readonly pg: Pg,
    private readonly ClientClass: typeof Client,
    private readonly options: PoolOptions,
  ) {
    this.config = {
      fallback_application_name: options.applicationName,
      connectionTimeoutMillis: options.timeoutMs,
      keepAlive: true,
      keepAliveInitialDelayMillis: 10_000,
      stream: () => this.newSocket(),
    };
    // The pool drops an idle connection that breaks, and a call in flight gets the error as its own.
    this.pool = new pg.Pool({
      ...this.config,
      Client: ClientClass,
      max: options.size,
      ...(options.keepIdle && { idleTimeoutMillis: 0 }),
    })
      .on('error', () => undefined)
      .on('connect', (client) => client.on('error', () => this.abandoned.add(client)));
  }

  /** Connects on first use. Throws, without quoting the URL, if `pg` is missing or cannot use the URL. */
  static async open(url: string, options: PoolOptions): Promise<PostgresPool> {
    const pg = await loadPg();
    const ClientClass = clientClassFor(pg, checkPostgresUrl(url));
    try {
      new ClientClass();
    } catch (cause) {
      // eslint-disable-next-line preserve-caught-error -- The cause may contain the URL and its password.
      throw new Error(`The PostgreSQL URL cannot be used: ${(cause as Error).message}`);
    }
    return new PostgresPool(pg, ClientClass, options);
  }

  /**
   * Sends a text of any number of statements, or statements with parameters, as one transaction in one socket write.
   * A list of several gives a list of results.
   * `onSend` is called just before, so a call that fails without it did nothing.
   * After an error the connection is closed, so that the next one looks up the primary's address again.
   */
  async query(
    statement: string | { text: string; values: unknown[] } | Statement[],
    timeoutMs = this.options.timeoutMs,
    onSend?: () => void,
  ): Promise<QueryResult> {
    if (this.pool.waitingCount >= MAX_WAITING) throw new Error('too many calls are waiting for a connection');
    const client = await this.pool.connect();
    return new Promise((resolve, reject) => {
      /** True for the first of the answer, the timeout and `close`. */
      const settleOnce = (): boolean => {
        clearTimeout(timer);
        client.off('notice', onNotice);
        return this.aborts.delete(abort);
      };
      const abort = (reason: Error): void => {
        if (!settleOnce()) return;
        reject(reason);
        void this.cancelAndDiscard(client, running);
      };
      const onNotice = ({ routine }: { routine?: string }): void => {
        if (routine === 'SyncRepWaitForLSN') abort(new Error('the wait for a standby was cancelled'));
      };
      const send = async (): Promise<QueryResult | undefined> => {
        if (this.abandoned.any) await this.abandoned.endThrough(client);
        if (!this.aborts.has(abort)) return undefined;
        onSend?.();
        const tag = this.abandoned.tagOf(client);
        if (Array.isArray(statement)) return this.pipeline(client, tag, statement);
        if (typeof statement === 'string') return client.query(`${tag} ${statement}`);
        return client.query(`${tag} ${statement.text}`, statement.values);
      };
      const timer = setTimeout(
        () => abort(new Error(`no answer within ${Math.round(timeoutMs)} ms`)),
        timeoutMs,
      );
      this.aborts.add(abort);
      client.on('notice', onNotice);
      const running = send();
      running.then(
        (result) => {
          if (!settleOnce()) return;
          client.release();
          resolve(result!);
        },
        (error: Error) => {
          // If the connection broke, the statement may still be running.
          if (!('severity' in error)) return abort(error);
          if (!settleOnce()) return;
          client.release((error as { code?: string }).code !== LOCK_NOT_AVAILABLE);
          reject(error);
        },
      );
    });
  }

  /** The server's host and port, for messages. */
  get address(): string {
    const { host, port } = this.newClient();
    return `${host}:${port}`;
  }

  /** A connection outside the pool and its size, for `LISTEN`. The caller connects it, and `close` ends it. */
  newClient(): Client {
    return new this.ClientClass({ ...this.config, query_timeout: this.options.timeoutMs });
  }

  /** Fails the calls in flight, and returns within half a second even if the server is silent. */
  async close(): Promise<void> {
    const ended = this.pool.end();
    for (const abort of this.aborts) abort(new Error('the connection to PostgreSQL was closed'));
    await withTimeout(CLOSE_WAIT_MS, ended).catch(() => undefined);
    // pg waits for the server to hang up, which a silent one never does.
    for (const socket of this.sockets) socket.destroy();
  }

  /** pg ends each statement with a Sync message, which commits it. These share one, and a pooler keeps them together. */
  private pipeline(client: PoolClient, tag: string, statements: Statement[]): Promise<QueryResult> {
    return new Promise((resolve, reject) => {
      const query = new this.pg.Query(statements.map(({ text }) => text).join('; '), (error, results) =>
        error ? reject(error) : resolve(results),
      );
      query.submit = (connection): void => {
        connection.stream.cork();
        for (const { text, values } of statements) {
          connection.parse({ name: '', text: `${tag} ${text}`, types: [] }, true);
          connection.bind({ values }, true);
          connection.describe({ type: 'P' }, true);
          connection.execute({}, true);
        }
        connection.sync();
        connection.stream.uncork();
      };
      client.query(query);
    });
  }

  private async cancelAndDiscard(client: PoolClient, running: Promise<unknown>): Promise<void> {
    // The connection stays open meanwhile, because a pooler ignores a cancel for a client that has gone.
    const ended = cancelStatement(client).then(() => running);
    await withTimeout(CANCEL_WAIT_MS, ended).catch(() => undefined);
    this.abandoned.add(client);
    client.release(true);
  }

  private newSocket(): Socket {
    const socket = new Socket();
    this.sockets.add(socket);
    return socket.once('close', () => this.sockets.delete(socket));
  }
}
