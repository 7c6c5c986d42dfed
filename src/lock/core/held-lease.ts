import { AsyncResource } from 'node:async_hooks';
import { types } from 'node:util';
import type { LockMode } from '../driver.js';
import { LockLostError, LockUsageError, type LossReason } from '../errors.js';
import { events, type LockReleasedEvent } from '../events.js';
import type { Lease } from '../lease.js';
import { checkLeaseLength, type CallSettings } from '../options.js';
import type { CallChain, Frame } from './call-chain.js';
import { ReentryMutex, type WaitLimit } from './reentry-mutex.js';

export type Work<Result> = (lease: Lease) => Result | PromiseLike<Result>;

/** The call that a lease is for. */
export interface Caller {
  readonly settings: CallSettings;
  readonly askedAt: number;
  /** The call's async context, if anyone listens to events. */
  readonly context: AsyncResource | undefined;
}

/** What a lease needs of the ActiveGrant that it belongs to. */
export interface LeaseSource {
  readonly key: string;
  readonly chain: CallChain<HeldLease>;
  checkExpiry(lease: HeldLease, now: number): void;
  extend(lease: HeldLease, ms: number): Promise<void>;
  waiveMinHold(): void;
  leave(lease: HeldLease): Promise<boolean> | boolean;
}

/** `run` takes no options, so it waits for as long as other callbacks of the lease take. */
const NO_WAIT_LIMIT: WaitLimit = { waitMs: Infinity, signal: undefined };

/** One caller's use of an ActiveGrant, and the callbacks that run under it. */
export class HeldLease implements Lease {
  readonly key: string;
  readonly mode: LockMode;
  released = false;
  // These fields use #, so that logging or serialising a lease does not reach them.
  readonly #grant: LeaseSource;
  readonly #chain: CallChain<HeldLease>;
  readonly #settings: CallSettings;
  readonly #askedAt: number;
  readonly #grantedAt = performance.now();
  readonly #runs: ReentryMutex;
  readonly #maxHoldTimer: NodeJS.Timeout | undefined;
  #context: AsyncResource | undefined;
  #loss: LossReason | undefined;
  #aborter: AbortController | undefined;
  #releaseAsked = false;
  #ending: Promise<void> | undefined;

  constructor(
    readonly token: number,
    grant: LeaseSource,
    { settings, askedAt, context }: Caller,
  ) {
    this.key = grant.key;
    this.mode = settings.mode;
    this.#grant = grant;
    this.#chain = grant.chain;
    this.#context = context;
    this.#settings = settings;
    this.#askedAt = askedAt;
    this.#runs = this.#newMutex();
    if (settings.maxHoldMs !== Infinity) {
      this.#maxHoldTimer = setTimeout(() => this.lose('maxHold'), settings.maxHoldMs).unref();
    }
  }

  /** The signal is made on first use, because an AbortController costs more than the rest of a lease. */
  get signal(): AbortSignal {
    const loss = this.checkLoss();
    this.#aborter ??= new AbortController();
    this.#context ??= new AsyncResource('Lock');
    if (loss && !this.#aborter.signal.aborted) this.#aborter.abort(new LockLostError(this.key, loss));
    return this.#aborter.signal;
  }

  /** Reads the clock, since after a pause the holder's code may run before any timer does. */
  checkLoss(): LossReason | undefined {
    if (this.released || this.#loss) return this.#loss;
    const now = performance.now();
    this.#grant.checkExpiry(this, now);
    if (now - this.#grantedAt >= this.#settings.maxHoldMs) this.lose('maxHold');
    return this.#loss;
  }

  publishAcquired(): void {
    if (!events.acquired.hasSubscribers) return;
    const { key, mode, token } = this;
    const waitedMs = this.#grantedAt - this.#askedAt;
    this.#inCallersContext(() => events.acquired.publish({ key, mode, token, waitedMs }));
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
      const { asyncContext, reentrant } = this.#settings;
      if (asyncContext) result = await this.#runInTurn(this.#runs, work, this.#settings, reentrant === false);
      else result = this.#refuseLazy(await this.#start(work));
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
    if (this.#settings.renew) {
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
    const frame = this.#chain.open(this, isolated, async () => this.#refuseLazy(await this.#start(work)));
    let result: Result;
    try {
      result = (await this.#chain.run(frame)) as Result;
    } finally {
      this.#chain.close(frame);
      const children = frame.children?.whenEmpty();
      if (children) await children;
      mutex.leave();
    }
    if (this.checkLoss()) throw new LockLostError(this.key, this.#loss!, result);
    return result;
  }

  #start<Result>(work: Work<Result>): Result | PromiseLike<Result> {
    if (this.checkLoss()) throw new LockLostError(this.key, this.#loss!);
    if (this.released) throw new LockUsageError(`The lease on "${this.key}" has been released`);
    return work(this);
  }

  #refuseLazy<Result>(result: Result): Result {
    if (!isLazy(result)) return result;
    throw new LockUsageError(
      `The work under the lock "${this.key}" returned an Observable or a generator, which would run after the ` +
        'release. Await it inside the lock, as with lastValueFrom',
    );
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
    this.#inCallersContext(() => {
      this.#aborter?.abort(new LockLostError(this.key, reason));
      events.lost.publish({ ...this.#summary(endedAt), reason });
    });
  }

  /** A grant or a loss is learnt in a timer, a socket or a release that may belong to any other caller. */
  #inCallersContext(notify: () => void): void {
    const outsideLocks = (): void => this.#chain.outside(notify);
    if (this.#context) this.#context.runInAsyncScope(outsideLocks);
    else outsideLocks();
  }

  #summary(endedAt: number): LockReleasedEvent {
    const { key, mode, token } = this;
    return { key, mode, token, waitedMs: this.#grantedAt - this.#askedAt, heldMs: endedAt - this.#grantedAt };
  }

  #newMutex(): ReentryMutex {
    return new ReentryMutex(this.key, this.mode === 'exclusive');
  }
}

/** It knows an Observable by the methods that RxJS itself looks for, since this file must load without RxJS. */
function isLazy(result: unknown): boolean {
  if (typeof result !== 'object' || result === null) return false;
  const { lift, subscribe } = result as Record<string, unknown>;
  return (typeof lift === 'function' && typeof subscribe === 'function') || types.isGeneratorObject(result);
}
