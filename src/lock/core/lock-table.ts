import type { Claim, LockDriver } from '../driver.js';
import { LockUnavailableError } from '../errors.js';
import type { Terms } from '../options.js';
import { CallChain } from './call-chain.js';
import type { HeldLease } from './held-lease.js';
import { Line } from './line.js';
import { within } from './time-limit.js';
import { Waiter } from './waiter.js';

/** How long a caller waits for the server to confirm a release. */
const RELEASE_WAIT_MS = 1000;
const RELEASE_RETRY_MS = 200;

export const shuttingDown = (): Error => new LockUnavailableError('The application is shutting down');

/** The keys that this process holds or wants. A key that is neither costs no memory. */
export class LockTable {
  readonly chain = new CallChain();
  state: 'open' | 'draining' | 'closed' = 'open';
  private readonly lines = new Map<string, Line>();
  private releasesInFlight = 0;
  private onIdle: (() => void) | undefined;

  constructor(
    readonly driver: LockDriver,
    readonly keyPrefix: string,
  ) {}

  acquireAny(keys: readonly string[], terms: Terms, byHolder = !!this.chain.find()): Promise<HeldLease> {
    return new Promise((resolve, reject) => {
      if (!this.serves(byHolder)) throw shuttingDown();
      new Waiter(this, keys, terms, byHolder, resolve, reject).start();
    });
  }

  lineFor(key: string): Line {
    let line = this.lines.get(key);
    if (!line) this.lines.set(key, (line = new Line(key, this)));
    return line;
  }

  forget(line: Line): void {
    this.lines.delete(line.key);
    this.noticeIdle();
  }

  /** Never rejects. False if the server says that the claim did not hold the lock. */
  release(claim: Claim, leaseMs: number): Promise<boolean> {
    this.releasesInFlight++;
    return new Promise((resolve) => {
      let pending = true;
      const finish = (wasHeld: boolean): void => {
        if (!pending) return;
        pending = false;
        clearTimeout(timer);
        resolve(wasHeld);
        this.releasesInFlight--;
        this.noticeIdle();
      };
      const sent = this.releaseUntil(claim, performance.now() + leaseMs);
      const timer = setTimeout(finish, RELEASE_WAIT_MS, true);
      void sent.then(finish);
    });
  }

  /** Refuses the waiters, gives the holders `waitMs` to finish, and closes the driver. */
  async close(waitMs: number): Promise<void> {
    this.state = 'draining';
    this.refuseWaiters();
    await this.idle(waitMs);
    this.state = 'closed';
    this.refuseWaiters();
    for (const line of this.lines.values()) line.holds.forEach((hold) => hold.lose('shutdown'));
    await this.idle(RELEASE_WAIT_MS);
    await this.driver.close();
  }

  /** A release that fails is repeated in the background, until the lease has run out anyway. */
  private async releaseUntil(claim: Claim, deadline: number): Promise<boolean> {
    try {
      return await claim.release();
    } catch {
      const again = (): void => void (this.state === 'closed' || this.releaseUntil(claim, deadline));
      if (performance.now() < deadline) setTimeout(again, RELEASE_RETRY_MS).unref();
      return true;
    }
  }

  private serves(byHolder: boolean): boolean {
    return this.state === 'open' || (this.state === 'draining' && byHolder);
  }

  private refuseWaiters(): void {
    for (const line of this.lines.values()) {
      for (const waiter of [...line.waiters]) if (!this.serves(waiter.byHolder)) waiter.fail(shuttingDown());
    }
  }

  private idle(withinMs: number): Promise<void> {
    const idle = new Promise<void>((resolve) => (this.onIdle = resolve));
    this.noticeIdle();
    return within(withinMs, idle, () => undefined);
  }

  private noticeIdle(): void {
    if (this.lines.size === 0 && this.releasesInFlight === 0) this.onIdle?.();
  }
}
