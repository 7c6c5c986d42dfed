import type { LockMode } from '../driver.js';
import { LockLostError, LockUsageError, type LossReason } from '../errors.js';
import { events, type LockReleasedEvent } from '../events.js';
import type { Lease } from '../lease.js';
import type { Terms } from '../options.js';
import type { CallChain, Frame } from './call-chain.js';
import type { Hold } from './hold.js';
import { Turnstile, type Patience } from './turnstile.js';

export type Work<Result> = (lease: Lease) => Result | PromiseLike<Result>;

/** `run` takes no options, and the wait that won the lease is over. */
const ENDLESS: Patience = { waitMs: Infinity, signal: undefined };

/** One caller's turn on a Hold, and the callbacks that run under it. */
export class HeldLease implements Lease {
  readonly key: string;
  readonly mode: LockMode;
  released = false;
  // Truly private, so that a lease can be logged or serialised.
  readonly #hold: Hold;
  readonly #chain: CallChain;
  readonly #terms: Terms;
  readonly #askedAt: number;
  readonly #grantedAt = performance.now();
  readonly #runs: Turnstile;
  readonly #maxHoldTimer: NodeJS.Timeout | undefined;
  #loss: LossReason | undefined;
  #aborter: AbortController | undefined;
  #releaseAsked = false;
  #ending: Promise<void> | undefined;

  constructor(
    readonly token: number,
    hold: Hold,
    terms: Terms,
    askedAt: number,
  ) {
    this.key = hold.line.key;
    this.mode = terms.mode;
    this.#hold = hold;
    this.#chain = hold.line.table.chain;
    this.#terms = terms;
    this.#askedAt = askedAt;
    this.#runs = this.#turnstile();
    if (terms.maxHoldMs !== Infinity) {
      this.#maxHoldTimer = setTimeout(() => this.lose('maxHold'), terms.maxHoldMs).unref();
    }
  }

  /** Made on first use: an AbortController costs more than the rest of a lease. */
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
    this.#hold.expireBy(now);
    if (now - this.#grantedAt >= this.#terms.maxHoldMs) this.lose('maxHold');
    return this.#loss;
  }

  announce(): void {
    if (!events.acquired.hasSubscribers) return;
    const { key, mode, token } = this;
    events.acquired.publish({ key, mode, token, waitedMs: this.#grantedAt - this.#askedAt });
  }

  async run<Result>(work: Work<Result>): Promise<Result> {
    const frame = this.#chain.find(this.key);
    if (frame?.lease === this) return this.reenter(frame, work, ENDLESS);
    if (this.#releaseAsked) throw new LockUsageError(`The lease on "${this.key}" has been released`);
    return this.#runBehind(this.#runs, work, ENDLESS);
  }

  reenter<Result>(parent: Frame, work: Work<Result>, patience: Patience): Promise<Result> {
    return this.#runBehind((parent.children ??= this.#turnstile()), work, patience);
  }

  async runAndRelease<Result>(work: Work<Result>): Promise<Result> {
    let result: Result;
    try {
      result = await this.#runBehind(this.#runs, work, this.#terms);
    } finally {
      await this.release();
    }
    // The release itself may be the first to learn of the loss.
    if (this.#loss) throw new LockLostError(this.key, this.#loss, result);
    return result;
  }

  release(): Promise<void> {
    if (this.#ending) return this.#ending;
    this.#releaseAsked = true;
    // A callback that releases its own lease can wait for its children, but not for itself.
    const frame = this.#chain.find(this.key);
    const running = (frame?.lease === this ? frame.children : this.#runs)?.emptied();
    return running ? running.then(() => (this.#ending ??= this.#end())) : (this.#ending = this.#end());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }

  lose(reason: LossReason): void {
    if (this.released || this.#loss) return;
    clearTimeout(this.#maxHoldTimer);
    this.#reportLoss(reason, performance.now());
    void this.#hold.leave(this);
  }

  async #runBehind<Result>(turnstile: Turnstile, work: Work<Result>, patience: Patience): Promise<Result> {
    const turn = turnstile.enter(patience);
    if (turn) await turn;
    const frame = this.#chain.open(this);
    let result: Result;
    try {
      if (this.checkLoss()) throw new LockLostError(this.key, this.#loss!);
      if (this.released) throw new LockUsageError(`The lease on "${this.key}" has been released`);
      result = await this.#chain.run(frame, work);
    } finally {
      this.#chain.close(frame);
      const children = frame.children?.emptied();
      if (children) await children;
      turnstile.leave();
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
    if (!(await this.#hold.leave(this))) this.#reportLoss('revoked', endedAt);
    else if (events.released.hasSubscribers) events.released.publish(this.#summary(endedAt));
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

  #turnstile(): Turnstile {
    return new Turnstile(this.key, this.mode === 'exclusive');
  }
}
