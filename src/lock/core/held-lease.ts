import type { LockMode } from '../driver.js';
import { LockLostError, LockUsageError, type LossReason } from '../errors.js';
import { events, type LockReleasedEvent } from '../events.js';
import type { Lease } from '../lease.js';
import { checkLeaseLength, type CallTerms } from '../options.js';
import type { CallChain, Frame } from './call-chain.js';
import type { ActiveGrant } from './active-grant.js';
import { ReentryMutex, type WaitLimit } from './reentry-mutex.js';

export type Work<Result> = (lease: Lease) => Result | PromiseLike<Result>;

/** `run` takes no options, so it waits for as long as other callbacks of the lease take. */
const NO_WAIT_LIMIT: WaitLimit = { waitMs: Infinity, signal: undefined };

/** One caller's use of an ActiveGrant, and the callbacks that run under it. */
export class HeldLease implements Lease {
  readonly key: string;
  readonly mode: LockMode;
  released = false;
  // These fields use #, so that logging or serialising a lease does not reach them.
  readonly #grant: ActiveGrant;
  readonly #chain: CallChain;
  readonly #terms: CallTerms;
  readonly #askedAt: number;
  readonly #grantedAt = performance.now();
  readonly #runs: ReentryMutex;
  readonly #maxHoldTimer: NodeJS.Timeout | undefined;
  #loss: LossReason | undefined;
  #aborter: AbortController | undefined;
  #releaseAsked = false;
  #ending: Promise<void> | undefined;

  constructor(
    readonly token: number,
    grant: ActiveGrant,
    terms: CallTerms,
    askedAt: number,
  ) {
    this.key = grant.queue.key;
    this.mode = terms.mode;
    this.#grant = grant;
    this.#chain = grant.queue.table.chain;
    this.#terms = terms;
    this.#askedAt = askedAt;
    this.#runs = this.#newMutex();
    if (terms.maxHoldMs !== Infinity) {
      this.#maxHoldTimer = setTimeout(() => this.lose('maxHold'), terms.maxHoldMs).unref();
    }
  }

  /** The signal is made on first use, because an AbortController costs more than the rest of a lease. */
  get signal(): AbortSignal {
    const loss = this.checkLoss();
    this.#aborter ??= new AbortController();
    if (loss && !this.#aborter.signal.aborted) this.#aborter.abort(new LockLostError(this.key, loss));
    return this.#aborter.signal;
  }

  /** Reads the clock, since after a pause the holder's code may run before any timer does. */
  checkLoss(): LossReason | undefined {
    if (this.released || this.#loss) return this.#loss;
    const now = performance.now();
    this.#grant.checkExpiry(this, now);
    if (now - this.#grantedAt >= this.#terms.maxHoldMs) this.lose('maxHold');
    return this.#loss;
  }

  publishAcquired(): void {
    if (!events.acquired.hasSubscribers) return;
    const { key, mode, token } = this;
    events.acquired.publish({ key, mode, token, waitedMs: this.#grantedAt - this.#askedAt });
  }

  async run<Result>(work: Work<Result>): Promise<Result> {
    const frame = this.#chain.find(this.key);
    if (frame?.lease === this) return this.reenter(frame, work, NO_WAIT_LIMIT);
    if (this.#releaseAsked) throw new LockUsageError(`The lease on "${this.key}" has been released`);
    return this.#runInTurn(this.#runs, work, NO_WAIT_LIMIT);
  }

  reenter<Result>(parent: Frame, work: Work<Result>, limit: WaitLimit): Promise<Result> {
    return this.#runInTurn((parent.children ??= this.#newMutex()), work, limit);
  }

  async runAndRelease<Result>(work: Work<Result>): Promise<Result> {
    let result: Result;
    try {
      result = await this.#runInTurn(this.#runs, work, this.#terms, !this.#terms.reentrant);
    } finally {
      await this.release();
    }
    // The release itself may be the first to learn of the loss.
    if (this.#loss) throw new LockLostError(this.key, this.#loss, result);
    return result;
  }

  async extend(ms: number): Promise<void> {
    const lengthMs = checkLeaseLength('The time given to lease.extend', ms);
    this.#throwIfGone();
    if (this.#terms.renew) {
      throw new LockUsageError(
        `The lease on "${this.key}" is renewed by itself. To extend it, use renew: false`,
      );
    }
    await this.#grant.extend(this, lengthMs);
    this.#throwIfGone();
  }

  waiveMinHold(): void {
    this.#grant.waiveMinHold();
  }

  release(): Promise<void> {
    if (this.#ending) return this.#ending;
    this.#releaseAsked = true;
    // A callback that releases its own lease can wait for its children, but not for itself.
    const frame = this.#chain.find(this.key);
    const running = (frame?.lease === this ? frame.children : this.#runs)?.whenEmpty();
    return running ? running.then(() => (this.#ending ??= this.#end())) : (this.#ending = this.#end());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }

  lose(reason: LossReason): void {
    if (this.released || this.#loss) return;
    clearTimeout(this.#maxHoldTimer);
    this.#reportLoss(reason, performance.now());
    void this.#grant.leave(this);
  }

  async #runInTurn<Result>(
    mutex: ReentryMutex,
    work: Work<Result>,
    limit: WaitLimit,
    isolated = false,
  ): Promise<Result> {
    const turn = mutex.enter(limit);
    if (turn) await turn;
    const frame = this.#chain.open(this, isolated);
    let result: Result;
    try {
      if (this.checkLoss()) throw new LockLostError(this.key, this.#loss!);
      if (this.released) throw new LockUsageError(`The lease on "${this.key}" has been released`);
      result = await this.#chain.run(frame, work);
    } finally {
      this.#chain.close(frame);
      const children = frame.children?.whenEmpty();
      if (children) await children;
      mutex.leave();
    }
    if (this.checkLoss()) throw new LockLostError(this.key, this.#loss!, result);
    return result;
  }

  async #end(): Promise<void> {
    const lost = this.checkLoss();
    this.released = true;
    if (lost) return;
    clearTimeout(this.#maxHoldTimer);
    const endedAt = performance.now();
    if (!(await this.#grant.leave(this))) this.#reportLoss('revoked', endedAt);
    else if (events.released.hasSubscribers) events.released.publish(this.#summary(endedAt));
  }

  #throwIfGone(): void {
    if (this.checkLoss() || this.released) throw new LockLostError(this.key, this.#loss ?? 'revoked');
  }

  #reportLoss(reason: LossReason, endedAt: number): void {
    this.#loss = reason;
    this.#chain.outside(() => {
      this.#aborter?.abort(new LockLostError(this.key, reason));
      events.lost.publish({ ...this.#summary(endedAt), reason });
    });
  }

  #summary(endedAt: number): LockReleasedEvent {
    const { key, mode, token } = this;
    return { key, mode, token, waitedMs: this.#grantedAt - this.#askedAt, heldMs: endedAt - this.#grantedAt };
  }

  #newMutex(): ReentryMutex {
    return new ReentryMutex(this.key, this.mode === 'exclusive');
  }
}
