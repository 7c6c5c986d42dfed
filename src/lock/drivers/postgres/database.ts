import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from 'pg';
import { Coalescer } from '../../../backends/coalescer.js';
import { PostgresPool } from '../../../backends/postgres/pool.js';
import { LockUsageError } from '../../errors.js';

export const SCHEMA = 'nest_lock_v1';
/** The version of schema.sql. */
const VERSION = 2;
const SCHEMA_SQL = readFileSync(new URL('./schema.sql', import.meta.url), 'utf8');
const ANSWER_MS = 3000;
const POOL_SIZE = 4;
const MAX_SHARED_CALLS = 100;
const MAX_RENEWALS = 500;
const MIN_RENEWAL_TIMEOUT_MS = 500;
const FIRST_BUSY_PAUSE_MS = 5;
/** The SQLSTATEs of a missing schema, function and table. */
const NOT_SET_UP = ['3F000', '42883', '42P01'];
const DENIED = '42501';
const ROW_IS_LOCKED = `another transaction has locked this key's rows in ${SCHEMA}.claims`;
const GRANTS =
  `As the schema's owner, run: GRANT USAGE ON SCHEMA ${SCHEMA} TO <role>; ` +
  `GRANT SELECT, INSERT, UPDATE, DELETE ON ${SCHEMA}.claims TO <role>; GRANT USAGE ON ${SCHEMA}.numbers TO <role>`;
const SET_UP_RIGHTS =
  `If it does not exist, run: CREATE SCHEMA ${SCHEMA} AUTHORIZATION <role>. ` +
  'If another role owns it, use the lock once as that role, which upgrades it';
/** A standby's last replayed commit is older than its promotion, and hardly by more than this. */
const WAS_JUST_PROMOTED = `SELECT pg_last_wal_receive_lsn() IS NOT NULL
  AND coalesce(pg_last_xact_replay_timestamp(), pg_postmaster_start_time()) > now() - interval '10 min' AS promoted`;

/** What `answer` in schema.sql takes. */
type Request = { action: string } & Record<string, unknown>;

interface Renewal {
  key: string;
  owner: string;
  ms: number;
}

/** The lock's calls to PostgreSQL. Each is one statement with parameters, so no key reaches the server's log. */
export class Database {
  /** When this process found that a standby had been promoted. */
  replacedAt = -Infinity;
  private server: { startedAt: string; identified?: Promise<void> } | undefined;
  private settingUp: Promise<unknown> | undefined;
  private readonly shared = new Coalescer<Request, unknown>(
    (requests) => this.serve(this.pool, requests, ANSWER_MS),
    MAX_SHARED_CALLS,
  );
  /** The leases that fall due during one round trip are renewed in the next, so one connection keeps thousands. */
  private readonly renewals = new Coalescer<Renewal, boolean | undefined>(
    (batch) => this.renewAll(batch),
    MAX_RENEWALS,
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

  /** Requests share a round trip only if none must be durable, since they would wait for the disk one after another. */
  async ask<Answer>(request: Request): Promise<Answer> {
    for (let pauseMs = FIRST_BUSY_PAUSE_MS; pauseMs < ANSWER_MS / 2; pauseMs *= 2) {
      const answer = this.durable
        ? (await this.serve(this.pool, [request], ANSWER_MS))[0]
        : await this.shared.add(request);
      if (answer !== 'busy') return answer as Answer;
      await sleep(pauseMs);
    }
    throw new Error(ROW_IS_LOCKED);
  }

  async renew(renewal: Renewal): Promise<boolean> {
    const renewed = await this.renewals.add(renewal);
    if (renewed === false) throw new Error(ROW_IS_LOCKED);
    return renewed ?? false;
  }

  /** A client outside the pools, not yet connected. */
  newClient(): Client {
    return this.pool.newClient();
  }

  async close(): Promise<void> {
    await Promise.all([this.pool.close(), this.renewalPool.close()]);
  }

  private async renewAll(batch: Renewal[]): Promise<(boolean | undefined)[]> {
    // If an owner asked twice, its later request counts.
    const leases = [...new Map(batch.map((renewal) => [renewal.owner, renewal])).values()];
    // A dead connection is given up while there is still time to renew on another.
    const timeoutMs = Math.max(
      Math.min(...leases.map(({ ms }) => ms / 3), ANSWER_MS),
      MIN_RENEWAL_TIMEOUT_MS,
    );
    const [answer] = await this.serve(this.renewalPool, [{ action: 'renew', leases }], timeoutMs);
    return batch.map(({ owner }) => answer !== 'busy' && (answer as Record<string, boolean>)[owner]);
  }

  private async serve(pool: PostgresPool, requests: Request[], timeoutMs: number): Promise<unknown[]> {
    const text = `CALL ${SCHEMA}.serve($1, $2, $3, NULL, NULL)`;
    const statement = { text, values: [VERSION, this.durable, JSON.stringify(requests)] };
    const { rows } = await pool
      .query(statement, timeoutMs)
      .catch(async (error: Error & { code?: string }) => {
        if (!NOT_SET_UP.includes(error.code ?? '')) throw error;
        await (this.settingUp ??= this.setUp().finally(() => (this.settingUp = undefined)));
        return pool.query(statement, timeoutMs);
      })
      .catch((cause: Error & { code?: string }) => {
        throw cause.code === DENIED ? new Error(`${cause.message}. ${GRANTS}`, { cause }) : cause;
      });
    const { answers, started_at } = rows[0] as { answers: unknown[]; started_at: string };
    if (this.durable) await this.noticeFailover(started_at);
    return answers;
  }

  /** A restarted primary has every durable grant. A promoted standby may lack the last ones. */
  private noticeFailover(startedAt: string): Promise<void> | undefined {
    if ((this.server ??= { startedAt }).startedAt === startedAt) return this.server.identified;
    const identified = this.pool
      .query(WAS_JUST_PROMOTED)
      .then(
        ({ rows }) => (rows[0] as { promoted: boolean }).promoted,
        () => true,
      )
      .then((promoted) => void (promoted && (this.replacedAt = performance.now())));
    this.server = { startedAt, identified };
    return identified;
  }

  private async setUp(): Promise<void> {
    try {
      await this.pool.query(
        `SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = ${ANSWER_MS}; ${SCHEMA_SQL}`,
      );
    } catch (cause) {
      const { message, code } = cause as Error & { code?: string };
      const advice = code === DENIED ? `. ${SET_UP_RIGHTS}` : '';
      throw new Error(`the schema ${SCHEMA} could not be set up: ${message}${advice}`, { cause });
    }
  }
}
