import type { Claim, DriverSettings, Grant, LockDriver, LockRequest, Refusal } from '../../driver.js';
import { bytes, Database } from './database.js';
import { Renewals } from './renewals.js';
import { WakeUps } from './wake-ups.js';

/** A waiter asks again this often: three times within the life of its place in schema.sql. */
const POLL_MS = 500;
/** With no notifications, a waiter asks again after this share of the time that it has waited. */
const POLL_SHARE = 0.2;
const MIN_POLL_MS = 2;
/** The sequence in schema.sql counts in sixteens. */
const SPARE_TOKENS = 15;
const SWEEP_EVERY_MS = 10_000;
const SWEEP_ROWS = 10_000;

interface Answer {
  place: string;
  granted: string | null;
  lapses_in_ms: string;
}

export async function openPostgres(url: string, { durable }: DriverSettings): Promise<LockDriver> {
  return new PostgresDriver(await Database.open(url, durable));
}

/** A lock is a row with a deadline on the server's clock. It needs no connection, and no frozen process keeps it. */
class PostgresDriver implements LockDriver {
  readonly renewals: Renewals;
  readonly wakeUps: WakeUps;
  private nextSweepAt = 0;

  constructor(readonly database: Database) {
    this.renewals = new Renewals(database);
    this.wakeUps = new WakeUps(database);
  }

  claim(request: LockRequest): Claim {
    return new PostgresClaim(this, request);
  }

  async isLocked(key: string): Promise<boolean> {
    const holders = `key_hash = sha256(${bytes(key)}) AND token IS NOT NULL AND expires_at > clock_timestamp()`;
    return (await this.database.call(`claims WHERE ${holders} LIMIT 1`)).length > 0;
  }

  /** Sends a write that changes nothing, which a standby or a role without the rights refuses. */
  async ping(): Promise<void> {
    await this.database.call('sweep(0)');
  }

  close(): Promise<void> {
    this.wakeUps.close();
    return this.database.close();
  }

  /** Lock calls trigger the sweep, not a timer, so that an idle application lets its database idle. */
  sweepIfDue(): void {
    if (performance.now() < this.nextSweepAt) return;
    this.nextSweepAt = performance.now() + SWEEP_EVERY_MS;
    this.database.call(`sweep(${SWEEP_ROWS})`).catch(() => undefined);
  }
}

class PostgresClaim implements Claim {
  private readonly owner: string;
  private readonly madeAt = performance.now();
  private place = 'NULL';
  /** Whether the server may have a row of this claim's. */
  private mayBeOnServer = false;
  private releaseSent = false;

  constructor(
    private readonly driver: PostgresDriver,
    private readonly request: LockRequest,
  ) {
    this.owner = driver.wakeUps.newOwner();
  }

  async attempt(queue: boolean): Promise<Grant | Refusal> {
    const { database, wakeUps } = this.driver;
    const { key, mode, leaseMs, wake } = this.request;
    // The notification travels on another connection, and may overtake the refusal.
    if (queue) wakeUps.waiting.set(this.owner, wake);
    const wasOnServer = this.mayBeOnServer;
    this.mayBeOnServer = true;
    const [answer] = await database.callForKey<Answer>(
      key,
      `acquire(${bytes(key)}, '${this.owner}', ${mode === 'shared'}, ${leaseMs}, ${queue}, ${this.place})`,
    );
    const { granted, place, lapses_in_ms } = answer!;
    this.driver.sweepIfDue();

    if (granted !== null) {
      wakeUps.waiting.delete(this.owner);
      return { token: Number(granted), spareTokens: SPARE_TOKENS };
    }
    this.mayBeOnServer = queue || wasOnServer;
    if (queue) {
      this.place = `${BigInt(place)}`;
      wakeUps.listen();
    }
    const waitedMs = performance.now() - this.madeAt;
    const pollMs = wakeUps.behindPooler ? Math.max(waitedMs * POLL_SHARE, MIN_POLL_MS) : POLL_MS;
    return { retryInMs: Math.min(Math.max(Number(lapses_in_ms), 1), pollMs, POLL_MS) };
  }

  renew(): Promise<boolean> {
    return this.extend(this.request.leaseMs);
  }

  extend(ms: number): Promise<boolean> {
    return this.driver.renewals.renew(this.owner, this.request.key, ms);
  }

  async release(): Promise<boolean> {
    const { database, wakeUps } = this.driver;
    wakeUps.waiting.delete(this.owner);
    if (!this.mayBeOnServer) return false;
    const repeated = this.releaseSent;
    this.releaseSent = true;
    const [answer] = await database.callForKey<{ held: boolean | null }>(
      this.request.key,
      `release(${bytes(this.request.key)}, '${this.owner}')`,
    );
    // A release whose reply was lost leaves nothing for the next one to find.
    return answer!.held === true || repeated;
  }
}
