import { LockTimeoutError, LockUnavailableError, timeoutMessage } from '../errors.js';
import { events } from '../events.js';
import type { CallTerms } from '../options.js';
import { onAbort } from './abort.js';
import type { FifoNode } from './fifo.js';
import type { HeldLease } from './held-lease.js';
import type { KeyQueue } from './key-queue.js';
import type { LockTable } from './lock-table.js';

const MAX_WAITERS_PER_KEY = 100_000;
/** A call that does not wait has no deadline of its own, yet the server needs time to answer it. */
const ONE_TRY_MS = 2000;
/** The server always gets this long for its first answer, even if `waitMs` is shorter. */
export const FIRST_ANSWER_MS = 250;

/**
 * One call that wants any one of `keys`. It joins the next key's queue each time it finds one blocked, and
 * leaves them all in the same step as it is granted one, so it is never granted two.
 */
export class Waiter {
  readonly askedAt = performance.now();
  private joined: { queue: KeyQueue; node: FifoNode<Waiter> }[] = [];
  private keysTried = 0;
  private allBlocked = false;
  private overdue: boolean;
  private settled = false;
  private failure: LockUnavailableError | undefined;
  private note: string | undefined;
  private timer: NodeJS.Timeout | undefined;
  private stopListening: (() => void) | undefined;

  constructor(
    private readonly table: LockTable,
    private readonly keys: readonly string[],
    readonly terms: CallTerms,
    /** Whether the caller is inside another lock, and so may need this one in order to finish. */
    readonly insideLock: boolean,
    private readonly resolve: (lease: HeldLease) => void,
    private readonly reject: (error: unknown) => void,
  ) {
    this.overdue = terms.waitMs === 0;
  }

  start(): void {
    const { waitMs, signal } = this.terms;
    this.tryNextKey();
    if (this.settled) return;
    if (waitMs !== Infinity) this.setDeadline(waitMs || ONE_TRY_MS);
    if (signal) this.stopListening = onAbort(signal, () => this.fail(signal.reason));
  }

  grant(lease: HeldLease): void {
    this.settle();
    this.resolve(lease);
    lease.publishAcquired();
  }

  fail(error: unknown): void {
    this.settle();
    this.reject(error);
  }

  /** Called when the queue that this waiter joined last cannot serve it yet. */
  onBlocked(obstacle: 'taken' | LockUnavailableError): void {
    if (this.terms.waitMs === 0) {
      if (obstacle !== 'taken') this.failure = obstacle;
      this.note ??= this.joined.at(-1)?.queue.note;
      this.leaveQueues();
    }
    this.tryNextKey();
  }

  private tryNextKey(): void {
    const key = this.keys[this.keysTried++];
    if (key === undefined) {
      this.allBlocked = true;
      if (this.overdue) this.giveUp();
      return;
    }
    const queue = this.table.queueFor(key);
    if (queue.length >= MAX_WAITERS_PER_KEY) {
      const message = `The lock "${key}" already has ${MAX_WAITERS_PER_KEY} waiters in this process`;
      return this.fail(new LockTimeoutError(key, 0, message));
    }
    this.joined.push({ queue, node: queue.join(this) });
    if (queue.obstacle) this.onBlocked(queue.obstacle);
  }

  private setDeadline(ms: number): void {
    this.timer = setTimeout(() => this.reachDeadline(), Math.ceil(ms));
  }

  private reachDeadline(): void {
    const graceMs = FIRST_ANSWER_MS - (this.terms.waitMs || ONE_TRY_MS);
    if (this.allBlocked) return this.giveUp();
    if (graceMs > 0 && !this.overdue) {
      this.overdue = true;
      return this.setDeadline(graceMs);
    }
    const waitedMs = Math.round(performance.now() - this.askedAt);
    this.fail(this.failure ?? LockUnavailableError.from(`no answer within ${waitedMs} ms`));
  }

  private giveUp(): void {
    const obstacles = this.joined.map(({ queue }) => queue.obstacle);
    const failure = this.failure ?? obstacles.find((obstacle) => obstacle instanceof LockUnavailableError);
    if (failure) return this.fail(failure);
    const key = this.keys.toSorted().join(', ');
    const note = this.note ?? this.joined.find(({ queue }) => queue.note)?.queue.note;
    const { waitMs } = this.terms;
    this.fail(new LockTimeoutError(key, waitMs, note && `${timeoutMessage(key, waitMs)}. ${note}`));
    events.timedOut.publish({ key, mode: this.terms.mode, waitedMs: performance.now() - this.askedAt });
  }

  private settle(): void {
    this.settled = true;
    clearTimeout(this.timer);
    this.stopListening?.();
    this.leaveQueues();
  }

  private leaveQueues(): void {
    for (const { queue, node } of this.joined) queue.leave(node);
    this.joined = [];
  }
}
