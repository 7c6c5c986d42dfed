import { LockTimeoutError, LockUnavailableError } from '../errors.js';
import { events } from '../events.js';
import type { Terms } from '../options.js';
import { onAbort } from './abort.js';
import type { Place } from './fifo.js';
import type { HeldLease } from './held-lease.js';
import type { Line } from './line.js';
import type { LockTable } from './lock-table.js';

const MAX_WAITERS_PER_KEY = 100_000;
/** A call that does not wait has no deadline of its own, yet the server needs time to answer it. */
const ONE_TRY_MS = 2000;
/** A wait shorter than this still leaves the server this long for its first answer. */
export const FIRST_ANSWER_MS = 250;

/**
 * One call that wants any one of `keys`. It joins the next key's line each time it finds one blocked, and
 * leaves them all in the same step as it is granted one, so it is never granted two.
 */
export class Waiter {
  readonly askedAt = performance.now();
  private places: { line: Line; place: Place<Waiter> }[] = [];
  private keysTried = 0;
  private allBlocked = false;
  private overdue: boolean;
  private settled = false;
  private failure: LockUnavailableError | undefined;
  private timer: NodeJS.Timeout | undefined;
  private stopListening: (() => void) | undefined;

  constructor(
    private readonly table: LockTable,
    private readonly keys: readonly string[],
    readonly terms: Terms,
    /** Whether the caller is inside another lock, and so may need this one in order to finish. */
    readonly byHolder: boolean,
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
    lease.announce();
  }

  fail(error: unknown): void {
    this.settle();
    this.reject(error);
  }

  /** The line that it joined last cannot serve it yet. */
  blocked(obstacle: 'taken' | LockUnavailableError): void {
    if (this.terms.waitMs === 0) {
      if (obstacle !== 'taken') this.failure = obstacle;
      this.leaveLines();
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
    const line = this.table.lineFor(key);
    if (line.length >= MAX_WAITERS_PER_KEY) {
      const message = `The lock "${key}" already has ${MAX_WAITERS_PER_KEY} waiters in this process`;
      return this.fail(new LockTimeoutError(key, 0, message));
    }
    this.places.push({ line, place: line.join(this) });
    if (line.obstacle) this.blocked(line.obstacle);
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
    const obstacles = this.places.map(({ line }) => line.obstacle);
    const failure = this.failure ?? obstacles.find((obstacle) => obstacle instanceof LockUnavailableError);
    if (failure) return this.fail(failure);
    const key = this.keys.toSorted().join(', ');
    this.fail(new LockTimeoutError(key, this.terms.waitMs));
    events.timedOut.publish({ key, mode: this.terms.mode, waitedMs: performance.now() - this.askedAt });
  }

  private settle(): void {
    this.settled = true;
    clearTimeout(this.timer);
    this.stopListening?.();
    this.leaveLines();
  }

  private leaveLines(): void {
    for (const { line, place } of this.places) line.leave(place);
    this.places = [];
  }
}
