import { readFileSync } from 'node:fs';
import type { Client, QueryResult } from 'pg';
import { Coalescer } from '../../../backends/coalescer.js';
import { PostgresPool } from '../../../backends/postgres/pool.js';
import { LockUsageError } from '../../errors.js';

export const SCHEMA = 'nest_lock_v1';
export const ANSWER_MS = 3000;
const POOL_SIZE = 4;
const MAX_SHARED_CALLS = 100;
const SCHEMA_SQL = readFileSync(new URL('./schema.sql', import.meta.url), 'utf8');
/** The SQLSTATEs of a missing schema, function and table. */
const NOT_SET_UP = ['3F000', '42883', '42P01'];

/** Overrides the defaults of a database or a role that would break a lock, for one transaction. */
const PREAMBLE = `
  SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
  SET LOCAL lock_timeout = ${ANSWER_MS};`;
const DURABLE = `SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';`;
const NOT_DURABLE = 'SET LOCAL synchronous_commit = off;';

interface KeyCall {
  key: string;
  invocation: string;
}

/** A transaction keeps each key's advisory lock to its end, so all take them in one order, and none can deadlock. */
export const byKey = (a: { key: string }, b: { key: string }): number =>
  a.key < b.key ? -1 : Number(a.key > b.key);

/**
 * The lock's calls to PostgreSQL. A call is a single message that is also a whole transaction, so the server
 * never waits on this process with anything locked. Bound parameters would take several messages.
 */
export class Database {
  private settingUp: Promise<unknown> | undefined;
  private readonly shared = new Coalescer<KeyCall, unknown[]>(
    (calls) => this.callTogether(calls),
    MAX_SHARED_CALLS,
  );

  private constructor(
    private readonly pool: PostgresPool,
    /** Renewals have their own connection, so that they never queue behind a burst of attempts. */
    private readonly renewalPool: PostgresPool,
    private readonly durable: boolean,
  ) {}

  static async open(url: string, durable: boolean): Promise<Database> {
    const openPool = (size: number): Promise<PostgresPool> =>
      PostgresPool.open(url, { size, applicationName: 'nest-seckill-lock', timeoutMs: ANSWER_MS });
    try {
      return new Database(await openPool(POOL_SIZE), await openPool(1), durable);
    } catch (error) {
      throw new LockUsageError((error as Error).message, { cause: (error as Error).cause });
    }
  }

  /** Selects from a function or table of schema.sql, as in `sweep(10)`. Users' text must go through `bytes`. */
  async call<Row>(invocation: string): Promise<Row[]> {
    return (await this.callOn<Row>(this.pool, [invocation], ANSWER_MS))[0]!;
  }

  /** Calls share a transaction only if none must be durable, since a release makes its whole transaction skip the disk. */
  callForKey<Row>(key: string, invocation: string): Promise<Row[]> {
    return this.durable ? this.call(invocation) : (this.shared.add({ key, invocation }) as Promise<Row[]>);
  }

  async callToRenew<Row>(invocation: string, timeoutMs: number): Promise<Row[]> {
    return (await this.callOn<Row>(this.renewalPool, [invocation], timeoutMs))[0]!;
  }

  /** A client outside the pools, not yet connected. */
  newClient(): Client {
    return this.pool.newClient();
  }

  async close(): Promise<void> {
    await Promise.all([this.pool.close(), this.renewalPool.close()]);
  }

  private get preamble(): string {
    return PREAMBLE + (this.durable ? DURABLE : NOT_DURABLE);
  }

  private async callTogether(calls: KeyCall[]): Promise<unknown[][]> {
    const ordered = calls.toSorted(byKey);
    const results = await this.callOn(
      this.pool,
      ordered.map(({ invocation }) => invocation),
      ANSWER_MS,
    );
    return calls.map((call) => results[ordered.indexOf(call)]!);
  }

  private async callOn<Row>(pool: PostgresPool, invocations: string[], timeoutMs: number): Promise<Row[][]> {
    const selects = invocations.map((invocation) => `SELECT * FROM ${SCHEMA}.${invocation}`);
    const send = async (): Promise<Row[][]> => {
      const results = (await pool.query(
        `${this.preamble} ${selects.join(';')}`,
        timeoutMs,
      )) as unknown as QueryResult[];
      return results.slice(-selects.length).map(({ rows }) => rows as Row[]);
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
      await this.pool.query(this.preamble + SCHEMA_SQL);
    } catch (cause) {
      throw new Error(`the schema ${SCHEMA} could not be set up: ${(cause as Error).message}`, { cause });
    }
  }
}

/** Any text as an SQL expression of type bytea, with nothing in it to escape. */
export const bytes = (text: string): string => `decode('${Buffer.from(text).toString('hex')}', 'hex')`;
