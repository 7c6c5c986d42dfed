import { setTimeout as sleep } from 'node:timers/promises';
import type { QueryResult } from 'pg';
import { withTimeout } from '../../backends/timeout.js';
import { SeckillError } from '../../contract/errors.js';
import { ThrottledLogger } from '../../backends/throttled-logger.js';
import { PostgresPool } from '../../backends/postgres/pool.js';
import { StoreUnavailableError } from '../../stock/store/errors.js';
import type { StoreOptions } from '../../stock/store/store.js';
import { migrate, newerSchemaError, SCHEMA_VERSION, schemaName } from './schema.js';
import { identifier, sql, type Sql } from './sql.js';

/** Turns have connections of their own, so that no export or audit can delay a purchase. */
export const POOL_SIZES = { turns: 4, queries: 4 };
/** A commit holds an advisory lock for each of its products, and the server has room for a few thousand in all. */
export const PRODUCTS_PER_CALL = 100;
const ANSWER_MS = 2000;
/** Between the attempts at a product whose rows another transaction has locked. */
const LOCKED_PAUSES_MS = [1, 4, 15, 30, 50, 100, 200, 400, 700];

/** Begins with the SQLSTATE of a missing schema, function or table. */
const NOT_SET_UP = /^(3F000|42883|42P01)/;
/** A value or a constraint was refused. */
const BAD_DATA = /^2[23]/;
/** The connection, an operator or the server itself ended the call, perhaps after its commit. */
const INTERRUPTED = /^(08|57|58|XX)/;
const NEWER_SCHEMA = 'SK001';

export interface CallOptions {
  pool?: keyof typeof POOL_SIZES;
  /** False lets a write return before it is on disk or on a standby. */
  durable?: boolean;
  timeoutMs?: number;
  /** Called just before the call is sent. */
  onSend?: () => void;
}

/** The SQLSTATE of an error that the server sent, or '' for any other. */
export function sqlState(error: unknown): string {
  const { severity, code = '' } = error as { severity?: string; code?: string };
  return severity === undefined ? '' : code;
}

/** Whether the server said that it rolled the call back. */
export function wasRolledBack(error: unknown): boolean {
  return sqlState(error) !== '' && !INTERRUPTED.test(sqlState(error));
}

export function isBadData(error: unknown): boolean {
  return BAD_DATA.test(sqlState(error));
}

/**
 * The store's connections, and what their failures mean. A call is one write that is also one transaction. So it
 * takes one round trip, keeps no session state, and never leaves the server waiting for this process with a lock held.
 */
export class Database {
  readonly schema: string;
  readonly logger = new ThrottledLogger('PostgreSQL');
  /** As of the latest call. */
  hasSynchronousStandbys = false;
  /** When the server that answered the latest call was started. It tells one primary from another. */
  serverStart = '';
  closed = false;
  private migration: Promise<void> | undefined;
  private migrated = false;

  private constructor(
    readonly options: StoreOptions,
    readonly pools: Record<keyof typeof POOL_SIZES, PostgresPool>,
  ) {
    this.schema = schemaName(options.keyPrefix);
  }

  static async create(options: StoreOptions): Promise<Database> {
    const open = (size: number): Promise<PostgresPool> =>
      PostgresPool.open(options.url, {
        size,
        applicationName: 'nest-seckill',
        timeoutMs: ANSWER_MS,
        keepIdle: true,
      });
    return new Database(options, {
      turns: await open(POOL_SIZES.turns),
      queries: await open(POOL_SIZES.queries),
    });
  }

  migrate(): Promise<void> {
    return (this.migration ??= migrate(this.pools.queries, this.schema)
      .then(() => void (this.migrated = true))
      .finally(() => (this.migration = undefined)));
  }

  /** The rows of the last statement. It rejects as a store's call does. */
  query<Row>(statements: Sql | Sql[], options?: CallOptions): Promise<Row[]> {
    return this.send<Row>(statements, options).catch(this.fail);
  }

  /** The same, but it rejects with the driver's own error. */
  async send<Row>(statements: Sql | Sql[], options: CallOptions = {}): Promise<Row[]> {
    const { pool = 'queries', durable = true, timeoutMs, onSend } = options;
    if (!this.migrated) await withTimeout(ANSWER_MS, this.migrate());
    const schema = identifier(this.schema);
    const enter = sql`CALL ${schema}.enter(${this.schema}, ${SCHEMA_VERSION}, ${durable}, NULL, NULL)`;
    const call = [enter, statements].flat().map(({ statement }) => statement);
    try {
      const results = (await this.pools[pool].query(call, timeoutMs, onSend)) as unknown as QueryResult[];
      const { standbys, start } = results[0]!.rows[0] as { standbys: boolean; start: string };
      [this.hasSynchronousStandbys, this.serverStart] = [standbys, start];
      return results.at(-1)!.rows as Row[];
    } catch (error) {
      if (NOT_SET_UP.test(sqlState(error))) this.migrated = false;
      throw error;
    }
  }

  /** Repeats `attempt` while it gives null. It waits here, so a locked product takes no connection from the others. */
  async whenUnlocked<Reply>(attempt: () => Promise<Reply | null>): Promise<Reply> {
    let reply = await attempt();
    for (let i = 0; reply === null && i < LOCKED_PAUSES_MS.length; i++)
      reply = await sleep(LOCKED_PAUSES_MS[i]).then(attempt);
    return reply ?? this.fail(new Error("another transaction has locked a product's rows"));
  }

  /** Throws what the failure of a call that wrote nothing means. Refused data is a bug or corruption, not an outage. */
  readonly fail = (error: unknown): never => {
    if (error instanceof SeckillError || isBadData(error)) throw error;
    if (sqlState(error) === NEWER_SCHEMA) throw newerSchemaError((error as { detail: string }).detail);
    if (!this.closed) this.logger.warn(`A call to ${this.options.urlName} failed`, error);
    throw new StoreUnavailableError('PostgreSQL', error);
  };

  async close(): Promise<void> {
    if (this.closed) return;
    this.closed = true;
    await Promise.all(Object.values(this.pools).map((pool) => pool.close()));
  }
}
