import type * as Driver from '../../driver.js';
import { CALL_DEFAULTS } from '../../options.js';
import { ownerName } from '../owner-id.js';
import { refuseWhileLeasesRun } from '../replaced-server.js';
import { Database } from './database.js';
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

interface Attempt {
  place: number;
  granted: number | null;
  lapses_in_ms: number;
}

interface ClaimRow {
  owner: string;
  shared: boolean;
  token: number | null;
  left_ms: number;
}

/** JSON in PostgreSQL cannot hold every text, so a key travels as its bytes. */
const hexOf = (key: string): string => Buffer.from(key).toString('hex');

export async function openPostgres(url: string, settings: Driver.DriverSettings): Promise<Driver.LockDriver> {
  return new PostgresDriver(await Database.open(url, settings.durable), settings);
}

/** A lock is a row with a deadline on the server's clock. It needs no connection, and no frozen process keeps it. */
class PostgresDriver implements Driver.LockDriver {
  readonly moduleLeaseMs: number;
  readonly wakeUps: WakeUps;
  private nextSweepAt = 0;

  constructor(
    readonly database: Database,
    { name, leaseMs }: Driver.DriverSettings,
  ) {
    this.moduleLeaseMs = leaseMs ?? CALL_DEFAULTS.leaseMs;
    this.wakeUps = new WakeUps(database, name);
  }

  claim(request: Driver.LockRequest): Driver.Claim {
    return new PostgresClaim(this, request);
  }

  async inspect(text: string): Promise<Driver.KeyReport> {
    const key = hexOf(text);
    const claims = await this.database.ask<ClaimRow[]>({ action: 'inspect', key });
    const holders = claims
      .filter(({ token }) => token !== null)
      .map(({ owner, shared, token, left_ms }) => ({
        owner: ownerName(owner),
        mode: shared ? ('shared' as const) : ('exclusive' as const),
        token,
        spareTokens: SPARE_TOKENS,
        expiresInMs: left_ms,
        revoke: () => this.database.ask<boolean>({ action: 'release', key, owner }),
      }));
    return { holders, waiters: claims.length - holders.length };
  }

  areFree(keys: string[]): Promise<boolean[]> {
    return this.database.ask({ action: 'areFree', keys: keys.map(hexOf) });
  }

  close(): Promise<void> {
    this.wakeUps.close();
    return this.database.close();
  }

  /** Lock calls trigger the sweep, not a timer, so that an idle application lets its database idle. */
  sweepIfDue(): void {
    if (performance.now() < this.nextSweepAt) return;
    this.nextSweepAt = performance.now() + SWEEP_EVERY_MS;
    this.database.ask({ action: 'sweep', rows: SWEEP_ROWS }).catch(() => undefined);
  }
}

class PostgresClaim implements Driver.Claim {
  private readonly owner: string;
  private readonly madeAt = performance.now();
  private readonly key: string;
  private place: number | undefined;
  /** The longest of its own lease and what it has seen left of others'. */
  private longestLeaseMs: number;
  /** Whether the server may have a row of this claim's. */
  private mayBeOnServer = false;
  private releaseSent = false;

  constructor(
    private readonly driver: PostgresDriver,
    private readonly request: Driver.LockRequest,
  ) {
    this.owner = driver.wakeUps.newOwner(request);
    this.longestLeaseMs = request.leaseMs;
    this.key = hexOf(request.key);
  }

  async attempt(queue: boolean): Promise<Driver.Grant | Driver.Refusal> {
    const { database, wakeUps, moduleLeaseMs } = this.driver;
    const { mode, leaseMs, wake } = this.request;
    const { key, owner } = this;
    // The notification travels on another connection, and may overtake the refusal.
    if (queue) wakeUps.waiting.set(this.owner, wake);
    const wasOnServer = this.mayBeOnServer;
    this.mayBeOnServer = true;
    const request = {
      action: 'acquire',
      key,
      owner,
      shared: mode === 'shared',
      ms: leaseMs,
      queue,
      place: this.place,
    };
    const { granted, place, lapses_in_ms } = await database.ask<Attempt>(request);
    this.driver.sweepIfDue();

    if (granted !== null) {
      wakeUps.waiting.delete(this.owner);
      refuseWhileLeasesRun(database.replacedAt, Math.max(moduleLeaseMs, this.longestLeaseMs));
      return { token: granted, spareTokens: SPARE_TOKENS };
    }
    this.longestLeaseMs = Math.max(this.longestLeaseMs, lapses_in_ms);
    this.mayBeOnServer = queue || wasOnServer;
    if (queue) {
      this.place = place;
      wakeUps.listen();
    }
    const waitedMs = performance.now() - this.madeAt;
    const pollMs = wakeUps.behindPooler ? Math.max(waitedMs * POLL_SHARE, MIN_POLL_MS) : POLL_MS;
    return { retryInMs: Math.min(Math.max(lapses_in_ms, 1), pollMs, POLL_MS) };
  }

  renew(): Promise<boolean> {
    return this.extend(this.request.leaseMs);
  }

  extend(ms: number): Promise<boolean> {
    return this.driver.database.renew({ key: this.key, owner: this.owner, ms });
  }

  async release(): Promise<boolean> {
    const { database, wakeUps } = this.driver;
    wakeUps.waiting.delete(this.owner);
    if (!this.mayBeOnServer) return false;
    const repeated = this.releaseSent;
    this.releaseSent = true;
    const held = await database.ask<boolean>({ action: 'release', key: this.key, owner: this.owner });
    // A release whose reply was lost leaves nothing for the next one to find.
    return held || repeated;
  }
}
