import { AsyncResource } from 'node:async_hooks';
import { LockTimeoutError, LockUnavailableError, timeoutMessage } from '../errors.js';
import { events, hasSubscribers } from '../events.js';
import type { CallSettings } from '../options.js';
import { onAbort } from './abort.js';
import type { FifoNode } from './fifo.js';
import type { Caller, HeldLease } from './held-lease.js';

const MAX_WAITERS_PER_KEY = 100_000;
/** A place in the server's line must be kept by asking, so a call takes one for only this many of its keys. */
const MAX_PLACES = 8;
/** A call that does not wait has no deadline of its own, yet the server needs time to answer it. */
const ONE_TRY_MS = 2000;
/** The server always gets this long for its first answer, even if `waitMs` is shorter. */
export const FIRST_ANSWER_MS = 250;

/** Why a caller has to wait. */
export type Obstacle = 'taken' | LockUnavailableError;

/** What a waiter needs of a KeyQueue. */
export interface WaiterQueue {
  readonly length: number;
  readonly obstacle: Obstacle | undefined;
  readonly note: string | undefined;
  join(waiter: Waiter, wantsPlace: boolean): FifoNode<Waiter>;
  leave(node: FifoNode<Waiter>, wantedPlace: boolean): void;
}

/**
 * One call that wants any one of `keys`. It joins the next key's queue each time it finds one blocked, and
 * leaves them all in the same step as it is granted one, so it is never granted two.
 */
export class Waiter implements Caller {
  readonly askedAt = performance.now();
  readonly context = hasSubscribers() ? new AsyncResource('Lock') : undefined;
  readonly outcome: Promise<HeldLease>;
  settled = false;
  private resolve!: (lease: HeldLease) => void;
  private reject!: (error: unknown) => void;
  private joined: { queue: WaiterQueue; node: FifoNode<Waiter> }[] = [];
  private keysTried = 0;
  private allBlocked = false;
  private overdue = false;
  private answeredAt = this.askedAt;
  private failure: LockUnavailableError | undefined;
  private note: string | undefined;
  private timer: NodeJS.Timeout | undefined;
  private stopListening: (() => void) | undefined;

  constructor(
    private readonly table: { queueFor(key: string): WaiterQueue },
    private readonly keys: readonly string[],
    readonly settings: CallSettings,
    /** Whether the caller is inside another lock, and so may need this one in order to finish. */
    readonly insideLock: boolean,
  ) {
    this.outcome = new Promise((resolve, reject) => {
      this.resolve = resolve;
      this.reject = reject;
    });
    const { waitMs, signal } = settings;
    this.tryNextKey();
    if (this.settled) return;
    if (waitMs !== Infinity) this.setDeadline(waitMs || ONE_TRY_MS);
    if (signal) this.stopListening = onAbort(signal, () => this.fail(signal.reason));
  }

  grant(lease: HeldLease): void {
    this.withdraw();
    this.resolve(lease);
    lease.publishAcquired();
  }

  fail(error: unknown): void {
    this.withdraw();
    this.reject(error);
  }

  /** Ends the wait, and leaves `outcome` as it is. */
  withdraw(): void {
    this.settled = true;
    clearTimeout(this.timer);
    this.stopListening?.();
    this.leaveQueues();
  }

  /** Called when the queue that this waiter joined last cannot serve it yet. */
  onBlocked(obstacle: Obstacle): void {
    if (this.keys.length > 1) this.answeredAt = performance.now();
    if (this.settings.waitMs === 0) {
      if (obstacle !== 'taken') this.failure = obstacle;
      this.note ??= this.joined.at(-1)?.queue.note;
      this.leaveQueues();
    } else if (this.overdue && this.answeredAt - this.askedAt > FIRST_ANSWER_MS) {
      return this.giveUp();
    }
    this.tryNextKey();
  }

  private tryNextKey(): void {
    const key = this.keys[this.keysTried++];
    if (key === undefined) {
      this.allBlocked = true;
      if (this.overdue || this.settings.waitMs === 0) this.giveUp();
      return;
    }
    const queue = this.table.queueFor(key);
    if (queue.length >= MAX_WAITERS_PER_KEY) {
      const message = `The lock "${key}" already has ${MAX_WAITERS_PER_KEY} waiters in this process`;
      return this.fail(new LockTimeoutError(key, 0, message));
    }
    this.joined.push({ queue, node: queue.join(this, this.wantsPlace(this.joined.length)) });
    if (queue.obstacle) this.onBlocked(queue.obstacle);
  }

  private wantsPlace(keyIndex: number): boolean {
    return keyIndex < MAX_PLACES && this.settings.waitMs > 0;
  }

  private setDeadline(ms: number): void {
    this.timer = setTimeout(() => this.reachDeadline(), Math.ceil(ms));
  }

  private reachDeadline(): void {
    if (this.allBlocked) return this.giveUp();
    this.overdue = true;
    // A server that has been answering for one key after another is not unavailable.
    const now = performance.now();
    const graceMs = this.answeredAt + (this.settings.waitMs ? FIRST_ANSWER_MS : ONE_TRY_MS) - now;
    if (graceMs > 0) return this.setDeadline(graceMs);
    const waitedMs = Math.round(now - this.askedAt);
    this.fail(this.failure ?? LockUnavailableError.from(`no answer within ${waitedMs} ms`));
  }

  private giveUp(): void {
    const obstacles = this.joined.map(({ queue }) => queue.obstacle);
    const failure = this.failure ?? obstacles.find((obstacle) => obstacle instanceof LockUnavailableError);
    if (failure) return this.fail(failure);
    const key = this.keys.toSorted().join(', ');
    const note = this.note ?? this.joined.find(({ queue }) => queue.note)?.queue.note;
    const { waitMs } = this.settings;
    this.fail(new LockTimeoutError(key, waitMs, note && `${timeoutMessage(key, waitMs)}. ${note}`));
    const event = { key, mode: this.settings.mode, waitedMs: performance.now() - this.askedAt };
    const publish = (): void => events.timedOut.publish(event);
    if (this.context) this.context.runInAsyncScope(publish);
    else publish();
  }

  private leaveQueues(): void {
    this.joined.forEach(({ queue, node }, index) => queue.leave(node, this.wantsPlace(index)));
    this.joined = [];
  }
}
