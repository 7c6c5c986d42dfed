import type { LockMode } from './driver.js';

/**
 * One caller's right to a lock, from its grant until it is released or lost.
 *
 * @example
 * await using lease = await locks.acquire('report');
 * await upload(report, { signal: lease.signal });
 */
export interface Lease extends AsyncDisposable {
  readonly key: string;
  readonly mode: LockMode;
  /** The fencing token: it grows with every exclusive grant of this key. Do not fence with a shared lease's token. */
  readonly token: number;
  /** Aborts, with a LockLostError, when the lease is lost. A release does not abort it. */
  readonly signal: AbortSignal;
  /** Runs `work` as the holder, so that calls inside it re-enter. It does not release. */
  run<Result>(work: (lease: Lease) => Result | PromiseLike<Result>): Promise<Result>;
  /**
   * Makes a fixed lease (`renew: false`) end `ms` from now. Rejects with LockLostError if the lease is gone, and
   * with LockUnavailableError if the backend did not answer: the earlier of the two ends then applies.
   */
  extend(ms: number): Promise<void>;
  /** Releases once the callbacks that run under it have finished. It never rejects, and may be repeated. */
  release(): Promise<void>;
}
