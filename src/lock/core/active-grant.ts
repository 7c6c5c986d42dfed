import type { Claim, Grant, LockTerms } from '../driver.js';
import type { LossReason } from '../errors.js';
import { HeldLease } from './held-lease.js';
import type { KeyQueue } from './key-queue.js';
import type { Waiter } from './waiter.js';

/** How long after a grant it may still pass from one local caller to the next, while other processes wait. */
const HAND_OFF_WINDOW_MS = 25;
const RENEWAL_RETRY_MS = 100;

/** The server's clock may run faster than ours, so a lease is trusted for a little less than its length. */
const trustedMs = (leaseMs: number): number => leaseMs * 0.99 - 2;

export const sameTerms = (a: LockTerms, b: LockTerms): boolean =>
  a.mode === b.mode && a.leaseMs === b.leaseMs && a.renew === b.renew;

/** One grant from the server and its watchdog. It serves a few local writers in turn, or many readers at once. */
export class ActiveGrant {
  private readonly leases = new Set<HeldLease>();
  private readonly leaseMs: number;
  private validUntil: number;
  private timer: NodeJS.Timeout | undefined;
  private handOffs = 0;
  private state: 'valid' | 'lost' | 'ended' = 'valid';

  constructor(
    readonly queue: KeyQueue,
    readonly terms: LockTerms,
    private readonly claim: Claim,
    private readonly grant: Grant,
    /** The time just before the request was sent, which is never later than the start of the lease on the server. */
    private readonly askedAt: number,
  ) {
    this.leaseMs = grant.leaseMs ?? terms.leaseMs;
    this.validUntil = askedAt + trustedMs(this.leaseMs);
    this.scheduleWatchdog(terms.renew ? askedAt + this.leaseMs / 3 - performance.now() : Infinity);
  }

  admit(waiter: Waiter): void {
    const lease = new HeldLease(this.grant.token + this.handOffs, this, waiter.terms, waiter.askedAt);
    this.leases.add(lease);
    waiter.grant(lease);
  }

  /** Ends one lease. The result is false if the server says that the lock had been lost. */
  leave(lease: HeldLease): Promise<boolean> | boolean {
    this.leases.delete(lease);
    if (this.leases.size > 0) return true;
    const next = this.queue.first;
    if (next && this.mayHandTo(next)) {
      this.handOffs++;
      this.admit(next);
      return true;
    }
    this.state = 'ended';
    clearTimeout(this.timer);
    const released = this.queue.table.release(this.claim, this.leaseMs);
    this.queue.removeGrant(this);
    return released;
  }

  checkExpiry(now: number): void {
    if (now >= this.validUntil) this.lose('expired');
  }

  lose(reason: LossReason): void {
    if (this.state !== 'valid') return;
    this.state = 'lost';
    for (const lease of this.leases) lease.lose(reason);
  }

  private mayHandTo(next: Waiter): boolean {
    const { mode, renew } = this.terms;
    return (
      this.state === 'valid' &&
      mode === 'exclusive' &&
      renew &&
      sameTerms(this.terms, next.terms) &&
      this.handOffs < (this.grant.spareTokens ?? 0) &&
      performance.now() - this.askedAt < Math.min(HAND_OFF_WINDOW_MS, this.leaseMs / 10)
    );
  }

  private scheduleWatchdog(ms: number): void {
    const dueInMs = Math.min(ms, this.validUntil - performance.now());
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.runWatchdog(), Math.max(Math.ceil(dueInMs), 1)).unref();
  }

  private runWatchdog(): void {
    this.checkExpiry(performance.now());
    if (this.state !== 'valid') return;
    // The timer is set before the renewal is sent, so that a renewal that hangs cannot delay the loss.
    this.scheduleWatchdog(this.terms.renew ? this.leaseMs / 3 : Infinity);
    if (this.terms.renew) void this.renew();
  }

  private async renew(): Promise<void> {
    const { leaseMs } = this;
    const sentAt = performance.now();
    try {
      if (await this.claim.renew()) this.validUntil = Math.max(this.validUntil, sentAt + trustedMs(leaseMs));
      else this.lose('revoked');
    } catch {
      // The outcome is unknown, so the lease stays valid until it runs out by the local clock.
      if (this.state === 'valid') this.scheduleWatchdog(Math.min(RENEWAL_RETRY_MS, leaseMs / 10));
    }
  }
}
