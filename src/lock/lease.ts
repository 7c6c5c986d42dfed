import type { LockMode } from './driver.js';

/**
 * One turn at a lock.
 *
 * @example
 * await using lease = await locks.acquire('report');
 * await upload(report, { signal: lease.signal });
 */
export interface Lease extends AsyncDisposable {
  readonly key: string;
  readonly mode: LockMode;
  /** The fencing token: it grows with every exclusive grant of this key. A shared lease's guards nothing. */
  readonly token: number;
  /** Aborts, with a LockLostError, when the lease is lost. A release does not abort it. */
  readonly signal: AbortSignal;
  /** Runs `work` as the holder, so that calls inside it re-enter. It does not release. */
  run<Result>(work: (lease: Lease) => Result | PromiseLike<Result>): Promise<Result>;
  /** Releases once the callbacks that run under it have finished. It never rejects, and may be repeated. */
  release(): Promise<void>;
}
