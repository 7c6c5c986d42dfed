import { readFile } from 'node:fs/promises';
import { Socket } from 'node:net';
import type { Client, ClientConfig, Pool, QueryResult } from 'pg';
import { within } from '../../core/time-limit.js';
import { LockUsageError } from '../../errors.js';

export const SCHEMA = 'nest_lock_v1';
export const ANSWER_MS = 3000;
const POOL_SIZE = 4;
const GOODBYE_MS = 250;
/** The SQLSTATEs of a missing schema, function and table. */
const NOT_SET_UP = ['3F000', '42883', '42P01'];

/** Overrides the defaults of a database or a role that would break a lock, for one transaction. */
const PREAMBLE = `
  SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
  SET LOCAL lock_timeout = ${ANSWER_MS};
  SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';`;

interface Library {
  Client: typeof Client;
  Pool: typeof Pool;
}

/**
 * The connections to PostgreSQL. A call is a single message that is also a whole transaction, so the server
 * never waits on this process with anything locked. Bound parameters would take several messages.
 */
export class Database {
  private readonly config: ClientConfig;
  private readonly pool: Pool;
  /** Renewals never queue behind a burst of attempts. */
  private readonly renewalPool: Pool;
  private readonly sockets = new Set<Socket>();
  private settingUp: Promise<unknown> | undefined;

  constructor(
    private readonly pg: Library,
    url: string,
  ) {
    this.config = {
      connectionString: url,
      fallback_application_name: 'nest-seckill-lock',
      connectionTimeoutMillis: ANSWER_MS,
      query_timeout: ANSWER_MS,
      keepAlive: true,
      keepAliveInitialDelayMillis: 10_000,
      stream: () => this.newSocket(),
    };
    try {
      new pg.Client(url);
    } catch (error) {
      throw new LockUsageError(`The PostgreSQL URL cannot be used: ${(error as Error).message}`);
    }
    // An idle connection that breaks is dropped by its pool, and no caller needs to hear of it.
    const pool = (max: number): Pool => new pg.Pool({ ...this.config, max }).on('error', () => undefined);
    this.pool = pool(POOL_SIZE);
    this.renewalPool = pool(1);
  }

  /** Runs a function of schema.sql, as in `sweep(10)`. Users' text may be in it only through `bytes`. */
  call<Row>(invocation: string): Promise<Row[]> {
    return this.callOn(this.pool, invocation, ANSWER_MS);
  }

  callToRenew<Row>(invocation: string, withinMs: number): Promise<Row[]> {
    return this.callOn(this.renewalPool, invocation, withinMs);
  }

  /** A connection outside the pools, not yet made. */
  newClient(): Client {
    return new this.pg.Client(this.config);
  }

  async close(): Promise<void> {
    await within<unknown>(
      GOODBYE_MS,
      Promise.all([this.pool.end(), this.renewalPool.end()]),
      () => undefined,
    );
    // pg waits for the server to hang up, which a silent one never does.
    for (const socket of this.sockets) socket.destroy();
  }

  private async callOn<Row>(pool: Pool, invocation: string, withinMs: number): Promise<Row[]> {
    const send = async (): Promise<Row[]> => {
      const query = { text: `${PREAMBLE} SELECT * FROM ${SCHEMA}.${invocation}`, query_timeout: withinMs };
      const results = (await pool.query(query)) as unknown as QueryResult[];
      return results.at(-1)!.rows as Row[];
    };
    try {
      return await send();
    } catch (error) {
      if (!NOT_SET_UP.includes((error as { code?: string }).code ?? '')) throw error;
      await (this.settingUp ??= this.setUp().finally(() => (this.settingUp = undefined)));
      return await send();
    }
  }

  private async setUp(): Promise<void> {
    try {
      await this.pool.query(PREAMBLE + (await readFile(new URL('schema.sql', import.meta.url), 'utf8')));
    } catch (cause) {
      throw new Error(`the schema ${SCHEMA} could not be set up: ${(cause as Error).message}`, { cause });
    }
  }

  private newSocket(): Socket {
    const socket = new Socket();
    this.sockets.add(socket);
    return socket.once('close', () => this.sockets.delete(socket));
  }
}

/** Any text as an SQL expression of type bytea, with nothing in it to escape. */
export const bytes = (text: string): string => `decode('${Buffer.from(text).toString('hex')}', 'hex')`;
