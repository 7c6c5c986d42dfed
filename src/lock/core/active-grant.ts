import type { Claim, Grant } from '../driver.js';
import { LockUnavailableError, LockUsageError, type LossReason } from '../errors.js';
import type { CallSettings } from '../options.js';
import type { CallChain } from './call-chain.js';
import { HeldLease, type LeaseSource } from './held-lease.js';
import type { Waiter } from './waiter.js';

/** How long after a grant it may still pass from one local caller to the next, while other processes wait. */
const HAND_OFF_WINDOW_MS = 25;
const RENEWAL_RETRY_MS = 100;

/** The server's clock may run faster than ours, so a lease is trusted for a little less than its length. */
const trustedMs = (leaseMs: number): number => leaseMs * 0.99 - 2;

export const sameSettings = (a: CallSettings, b: CallSettings): boolean =>
  a.mode === b.mode && a.leaseMs === b.leaseMs && a.renew === b.renew && a.minHoldMs === b.minHoldMs;

export const cannotExtend = (feature: string): Error =>
  new LockUsageError(`This backend cannot set when a single lease ends, so it does not support ${feature}`);

/** What a grant needs of the KeyQueue that won it. */
export interface GrantQueue {
  readonly first: Waiter | undefined;
  /** Gives the grant back to the server, as `LockTable.release` does. */
  releaseGrant(grant: ActiveGrant, retryForMs: number, keepUntil: number): Promise<boolean>;
}

/** One grant from the server and its watchdog. It serves a few local writers in turn, or many readers at once. */
export class ActiveGrant implements LeaseSource {
  /** Each lease, with its own end if `extend` has moved that away from `validUntil`. */
  private readonly leases = new Map<HeldLease, number | undefined>();
  private readonly leaseMs: number;
  private validUntil: number;
  /** `minHoldMs` keeps others out until this time, whenever the leases end. */
  private readonly keepUntil: number;
  private leasesWithMinHold = 0;
  /** The latest time until which `extend` has asked the server to keep the lock. */
  private extendedUntil = 0;
  private lastExtension: Promise<unknown> | undefined;
  private timer: NodeJS.Timeout | undefined;
  private handOffs = 0;
  private state: 'valid' | 'lost' | 'ended' = 'valid';

  constructor(
    readonly key: string,
    readonly chain: CallChain<HeldLease>,
    private readonly queue: GrantQueue,
    readonly settings: CallSettings,
    readonly claim: Claim,
    readonly grant: Grant,
    /** The time just before the request was sent, which is never later than the start of the lease on the server. */
    private readonly askedAt: number,
  ) {
    const now = performance.now();
    this.leaseMs = grant.leaseMs ?? settings.leaseMs;
    this.validUntil = askedAt + trustedMs(this.leaseMs);
    this.keepUntil = now + settings.minHoldMs;
    this.scheduleWatchdog(settings.renew ? askedAt + this.leaseMs / 3 : this.validUntil, now);
  }

  admit(waiter: Waiter): void {
    const lease = new HeldLease(this.grant.token + this.handOffs, this, waiter);
    this.leases.set(lease, undefined);
    if (this.settings.minHoldMs > 0) this.leasesWithMinHold++;
    waiter.grant(lease);
  }

  /** Called for a lease whose work never started, and which therefore has no reason to keep others out. */
  waiveMinHold(): void {
    if (this.settings.minHoldMs > 0) this.leasesWithMinHold--;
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
    const retryForMs = Math.max(this.leaseMs, this.settings.minHoldMs, this.extendedUntil - this.askedAt);
    const keepUntil = this.leasesWithMinHold > 0 ? this.keepUntil : 0;
    return this.queue.releaseGrant(this, retryForMs, keepUntil);
  }

  /** Moves the end of a fixed lease. Calls take turns, so that the server and this process agree on the last. */
  extend(lease: HeldLease, ms: number): Promise<void> {
    if (!this.claim.extend) throw cannotExtend('lease.extend');
    const send = (): Promise<void> => this.sendExtension(lease, ms);
    return (this.lastExtension = this.lastExtension?.then(send, send) ?? send());
  }

  checkExpiry(lease: HeldLease, now: number): void {
    if (now < this.endOf(lease)) return;
    if (this.settings.renew) this.lose('expired');
    else lease.lose('expired');
  }

  lose(reason: LossReason): void {
    if (this.state !== 'valid') return;
    this.state = 'lost';
    for (const lease of this.leases.keys()) lease.lose(reason);
  }

  private mayHandTo(next: Waiter): boolean {
    const { mode, renew, minHoldMs } = this.settings;
    return (
      this.state === 'valid' &&
      mode === 'exclusive' &&
      renew &&
      minHoldMs === 0 &&
      sameSettings(this.settings, next.settings) &&
      this.handOffs < (this.grant.spareTokens ?? 0) &&
      performance.now() - this.askedAt < Math.min(HAND_OFF_WINDOW_MS, this.leaseMs / 10)
    );
  }

  private endOf(lease: HeldLease): number {
    return this.leases.get(lease) ?? this.validUntil;
  }

  /** The timer is not unreferenced: a held lease keeps the process alive, even on a backend with no open socket. */
  private scheduleWatchdog(dueAt: number, now = performance.now()): void {
    const dueInMs = (this.settings.renew ? Math.min(dueAt, this.validUntil) : dueAt) - now;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.runWatchdog(), Math.max(Math.ceil(dueInMs), 1));
  }

  private runWatchdog(): void {
    const now = performance.now();
    let firstEnd = Infinity;
    for (const lease of this.leases.keys()) {
      this.checkExpiry(lease, now);
      if (this.leases.has(lease)) firstEnd = Math.min(firstEnd, this.endOf(lease));
    }
    if (this.state !== 'valid') return;
    // The timer is set before the renewal is sent, so that a renewal that hangs cannot delay the loss.
    this.scheduleWatchdog(this.settings.renew ? now + this.leaseMs / 3 : firstEnd, now);
    if (this.settings.renew) void this.renew();
  }

  private async renew(): Promise<void> {
    const { claim, leaseMs } = this;
    const sentAt = performance.now();
    try {
      const held = await (this.settings.minHoldMs > 0 ? this.keepOnServer(leaseMs, sentAt) : claim.renew());
      if (held) this.validUntil = Math.max(this.validUntil, sentAt + trustedMs(leaseMs));
      else this.lose('revoked');
    } catch {
      // The outcome is unknown, so the lease stays valid until it runs out by the local clock.
      if (this.state !== 'valid') return;
      this.scheduleWatchdog(performance.now() + Math.min(RENEWAL_RETRY_MS, leaseMs / 10));
    }
  }

  private async sendExtension(lease: HeldLease, ms: number): Promise<void> {
    if (lease.checkLoss() || lease.released) return;
    const sentAt = performance.now();
    const newEnd = sentAt + trustedMs(ms);
    // Readers share this grant, so one of them must not shorten it for the others.
    const othersMs = this.leases.size > 1 ? Math.max(this.leaseMs, this.extendedUntil - sentAt) : 0;
    this.extendedUntil = Math.max(this.extendedUntil, sentAt + ms);
    // Until the server has answered, either end may be the true one.
    this.moveEnd(lease, Math.min(this.endOf(lease), newEnd));
    try {
      if (await this.keepOnServer(Math.max(ms, othersMs), sentAt)) this.moveEnd(lease, newEnd);
      else this.lose('revoked');
    } catch (error) {
      if (!lease.checkLoss()) throw LockUnavailableError.from(error);
    }
  }

  private moveEnd(lease: HeldLease, end: number): void {
    if (!this.leases.has(lease)) return;
    this.leases.set(lease, end);
    this.runWatchdog();
  }

  /** Has the server keep the lock for `ms`, or for the rest of `minHoldMs` if that is longer. */
  private keepOnServer(ms: number, now: number): Promise<boolean> {
    return this.claim.extend!(Math.ceil(Math.max(ms, this.keepUntil - now)));
  }
}
