/*
 * How the files of this folder fit together, and the states of each part.
 *
 *   LockTable ── one for each key in use ──> KeyQueue ── in order of asking ──> Waiter
 *                                               └── one for each grant ──> ActiveGrant ──> HeldLease
 *
 *   LockTable     open ── close() ──> draining ── idle, or shutdownWaitMs ──> closed
 *                 While it drains, only callers that are inside another lock are served.
 *
 *   Waiter        queued ──> granted, with a HeldLease
 *   (one call)       └─────> failed: timed out, unavailable, cancelled or shut down
 *
 *   KeyQueue      idle ── a waiter ──> contending ── exclusive grant ──> local writer ── it ends ──> idle
 *   (one key)                           │  ^    └─── shared grant, or no waiter left ──────────────> idle
 *                   refused, or failed  v  │  woken, or time to retry
 *                                      paused
 *
 *   ActiveGrant   valid ── its last lease leaves ──────────────────────────────> ended
 *   (one Claim)    │ ↺ renewed, extended, or handed to the next local waiter      ^
 *                  └── expired, revoked or shut down ──> lost ── its leases leave ┘
 *                 A renewal that gets no answer changes nothing: only the clock or a "no" loses a grant.
 *                 Ending it releases the claim, or leaves the server to do so when minHoldMs has passed.
 *
 *   HeldLease     held ── release() ──> waiting for its callbacks ──> released
 *   (one caller)   └── its grant is lost, or maxHoldMs passes ──> lost
 *
 * CallChain knows which leases the running code is inside, nested-call.ts decides whether a call re-enters one, and
 * ReentryMutex orders those that do. A file imports only those below it in the drawing, and declares an interface
 * for what it needs from above.
 */
import { withTimeout } from '../../backends/timeout.js';
import type { Claim, LockDriver } from '../driver.js';
import { LockUnavailableError } from '../errors.js';
import type { CallSettings } from '../options.js';
import { CallChain } from './call-chain.js';
import type { HeldLease } from './held-lease.js';
import { KeyQueue, type QueueTable } from './key-queue.js';
import { KeyWatcher } from './key-watcher.js';
import { Waiter } from './waiter.js';

/** How long a caller waits for the server to confirm a release. */
const RELEASE_WAIT_MS = 1000;
const RELEASE_RETRY_MS = 200;
/** Calls that start while shutdown waits for earlier ones are waited for too, but steady traffic never ends. */
const SHUTDOWN_ROUNDS = 3;
const OUTLASTED = 'A locked call outlasted shutdownWaitMs. End long work when locks.shutdownSignal aborts';

export const shutdownError = (): Error => new LockUnavailableError('The application is shutting down');

/** The keys that this process holds or waits for. Any other key costs no memory. */
export class LockTable implements QueueTable {
  readonly chain = new CallChain<HeldLease>();
  readonly watcher: KeyWatcher | undefined;
  readonly shutdown = new AbortController();
  /** The calls with a callback that are running or waiting, but for those that shutdown already waits for. */
  calls: { count: number; onEnded?: () => void } = { count: 0 };
  state: 'open' | 'draining' | 'closed' = 'open';
  private readonly queues = new Map<string, KeyQueue>();
  private releasesInFlight = 0;
  private onIdle: (() => void) | undefined;

  constructor(
    readonly driver: LockDriver,
    readonly keyPrefix: string,
    /** What is left of it. */
    private shutdownWaitMs: number,
    readonly warn: (message: string) => void,
  ) {
    this.watcher = driver.areFree && new KeyWatcher(driver.areFree.bind(driver));
  }

  wait(keys: readonly string[], settings: CallSettings, insideLock: boolean): Waiter {
    if (!this.serves(insideLock)) throw shutdownError();
    return new Waiter(this, keys, settings, insideLock);
  }

  queueFor(key: string): KeyQueue {
    let queue = this.queues.get(key);
    if (!queue) this.queues.set(key, (queue = new KeyQueue(key, this)));
    return queue;
  }

  /** Ends this process's grant with that token, if it has one, without waiting for a renewal to find it gone. */
  revoke(key: string, token: number | null): void {
    for (const active of this.queues.get(key)?.grants ?? [])
      if (active.grant.token === token) active.lose('revoked');
  }

  removeQueue(queue: KeyQueue): void {
    this.queues.delete(queue.key);
    this.notifyIfIdle();
  }

  /**
   * Releases now or, if `keepUntil` is still to come, has the server do it then. Never rejects. Resolves with
   * false if the server says that the claim did not hold the lock.
   */
  release(claim: Claim, retryForMs: number, keepUntil = 0): Promise<boolean> {
    this.releasesInFlight++;
    return new Promise((resolve) => {
      let pending = true;
      const finish = (wasHeld: boolean): void => {
        if (!pending) return;
        pending = false;
        clearTimeout(timer);
        resolve(wasHeld);
        this.releasesInFlight--;
        this.notifyIfIdle();
      };
      const sent = this.releaseWithRetries(claim, performance.now() + retryForMs, keepUntil);
      const timer = setTimeout(finish, RELEASE_WAIT_MS, true);
      void sent.then(finish);
    });
  }

  async finishCalls(): Promise<void> {
    if (this.shutdown.signal.aborted) return;
    this.shutdown.abort(shutdownError());
    const deadline = performance.now() + this.shutdownWaitMs;
    for (let round = 0; round < SHUTDOWN_ROUNDS && this.calls.count > 0 && this.shutdownWaitMs > 0; round++) {
      const { calls } = this;
      this.calls = { count: 0 };
      const ended = new Promise<void>((resolve) => (calls.onEnded = resolve));
      await withTimeout(this.shutdownWaitMs, ended, () => this.warn(OUTLASTED));
      this.shutdownWaitMs = calls.count > 0 ? 0 : deadline - performance.now();
    }
  }

  /** Refuses the waiters, gives the holders time to finish, and closes the driver. */
  async close(): Promise<void> {
    this.shutdown.abort(shutdownError());
    this.state = 'draining';
    this.refuseWaiters();
    await this.waitUntilIdle(this.shutdownWaitMs);
    this.state = 'closed';
    this.refuseWaiters();
    for (const queue of this.queues.values()) queue.grants.forEach((grant) => grant.lose('shutdown'));
    await this.waitUntilIdle(RELEASE_WAIT_MS);
    await this.driver.close();
  }

  /** A release that fails is repeated in the background, until the lease has run out anyway. */
  private async releaseWithRetries(claim: Claim, deadline: number, keepUntil: number): Promise<boolean> {
    try {
      const keepMs = keepUntil && Math.ceil(keepUntil - performance.now());
      return await (keepMs > 0 ? claim.extend!(keepMs) : claim.release());
    } catch {
      const retry = (): void =>
        void (this.state === 'closed' || this.releaseWithRetries(claim, deadline, keepUntil));
      if (performance.now() < deadline) setTimeout(retry, RELEASE_RETRY_MS).unref();
      return true;
    }
  }

  private serves(insideLock: boolean): boolean {
    return this.state === 'open' || (this.state === 'draining' && insideLock);
  }

  private refuseWaiters(): void {
    for (const queue of this.queues.values()) {
      for (const waiter of [...queue.waiters])
        if (!this.serves(waiter.insideLock)) waiter.fail(shutdownError());
    }
  }

  private async waitUntilIdle(atMostMs: number): Promise<void> {
    const idle = new Promise<void>((resolve) => (this.onIdle = resolve));
    this.notifyIfIdle();
    await withTimeout(atMostMs, idle, () => undefined);
  }

  private notifyIfIdle(): void {
    if (this.queues.size === 0 && this.releasesInFlight === 0) this.onIdle?.();
  }
}
