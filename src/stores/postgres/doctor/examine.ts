import { describeCause } from '../../../backends/throttled-logger.js';
import type { StoreRefusedError } from '../../../stock/store/errors.js';
import type { Examination } from '../../../stock/store/services.js';
import { refusalOf, StoreWatch } from '../../watch.js';
import { sqlState, type Database } from '../database.js';
import { SCHEMA_VERSION, storedVersion } from '../schema.js';
import { sql } from '../sql.js';
import { describe, diagnose, type Facts } from './diagnose.js';
import { readServerFacts, readStandbys, type Standby } from './facts.js';

const WRITE_MS = 1000;
/** Between these, only readiness tries a write, and nothing tries a file, which the server may log. */
const TRIAL_EVERY_MS = 5000;
const TEMP_FILE_LIMIT = '53400';

/** Examines the server, and says whether it may be sent a commit. */
export class PostgresDoctor {
  readonly watch = new StoreWatch(() => this.examine(false));
  refusal: StoreRefusedError | undefined;
  /** Of the server that was examined last. A restart or a failover may bring other settings. */
  private serverStart: string | undefined;
  private pending: Promise<unknown> | undefined;
  private triedAt = -Infinity;
  private writeError: string | undefined;
  /** The command line examines a store without opening it, and so changes no data. */
  private isOpen = false;

  constructor(private readonly database: Database) {}

  open(): Promise<void> {
    this.isOpen = true;
    return this.watch.start();
  }

  /** Whether the server that answered the last call is known to be fit for a commit. It asks nothing of it. */
  get allows(): boolean {
    return !this.refusal && this.serverStart === this.database.serverStart;
  }

  /** Rejects unless it is fit. A server that is new to this instance is examined first. */
  async admit(): Promise<void> {
    if (this.serverStart !== this.database.serverStart)
      await (this.pending ??= this.examine(false).finally(() => (this.pending = undefined))).catch(
        this.database.fail,
      );
    if (this.refusal) throw this.refusal;
  }

  async examine(withWrite = true): Promise<Examination[]> {
    const { pools, schema, options } = this.database;
    const pool = pools.queries;
    const server = await readServerFacts(pool, schema).catch((cause: unknown) => {
      throw new Error(`Cannot reach PostgreSQL (${describeCause(cause)})`, { cause });
    });
    const schemaVersion = server.lackingRights.length > 0 ? undefined : await storedVersion(pool, schema);
    const standbys = await readStandbys(pool);
    const facts: Facts = {
      ...server,
      options,
      schema,
      schemaVersion,
      standbys,
      remembered: [],
      writeError: undefined,
    };
    const { default_transaction_read_only: readOnly, synchronous_standby_names: names } = server.settings;
    if (schemaVersion === SCHEMA_VERSION && !server.isStandby) {
      facts.remembered = await this.remember(standbys, names !== '', this.isOpen && readOnly === 'off');
      // What already stops sales would only fail the write too, or make it wait.
      if (readOnly === 'off' && !refusalOf(diagnose(facts)))
        facts.writeError = await this.tryWrite(withWrite);
    }
    const findings = diagnose(facts);
    [this.refusal, this.serverStart] = [refusalOf(findings), server.serverStart];
    return [{ server: pool.address, seen: describe(facts), findings }];
  }

  /** A standby without a slot leaves no trace on the server while it is away, so the schema keeps its name. */
  private async remember(standbys: Standby[], isSynchronous: boolean, mayWrite: boolean): Promise<string[]> {
    const { database } = this;
    const rows = await database.send<{ name: string }>(sql`SELECT name FROM asynchronous_standbys`);
    const stored = rows.map(({ name }) => name);
    const added = standbys.map(({ name }) => name).filter((name) => !stored.includes(name));
    if (mayWrite && isSynchronous && stored.length > 0)
      await database.send(sql`DELETE FROM asynchronous_standbys`, { durable: false });
    if (mayWrite && !isSynchronous && added.length > 0 && !database.options.skipDurabilityCheck)
      await database.send(
        sql`INSERT INTO asynchronous_standbys SELECT json_array_elements_text(${added}) ON CONFLICT DO NOTHING`,
        { durable: false },
      );
    return stored;
  }

  /** Writes a row and waits for the standbys, as a purchase does. It returns the error's message. */
  private async tryWrite(asked: boolean): Promise<string | undefined> {
    const isDue = this.writeError !== undefined || performance.now() - this.triedAt > TRIAL_EVERY_MS;
    if (!asked && !isDue) return undefined;
    if (isDue) this.triedAt = performance.now();
    // A row fits in a page that exists even when the disk is full. A result that spills into a file does not.
    const file = isDue
      ? [sql`SELECT set_config('work_mem', '64kB', true)`, sql`SELECT count(*) FROM generate_series(1, 5000)`]
      : [];
    return (this.writeError = await this.database
      .send([...file, sql`SELECT probe_standbys()`], { timeoutMs: WRITE_MS })
      .then(
        () => undefined,
        (error) => (sqlState(error) === TEMP_FILE_LIMIT ? undefined : describeCause(error)),
      ));
  }
}
