import { withTimeout } from '../backends/timeout.js';
import type { Frame } from './core/call-chain.js';
import type { HeldLease, Work } from './core/held-lease.js';
import { LockTable, shutdownError } from './core/lock-table.js';
import { FIRST_ANSWER_MS } from './core/waiter.js';
import type { LockDriver } from './driver.js';
import { openDriver } from './drivers/backends.js';
import { LockTimeoutError, LockUnavailableError, LockUsageError } from './errors.js';
import { events } from './events.js';
import type { Lease } from './lease.js';
import {
  checkKey,
  checkOptionNames,
  DEFAULT_TERMS,
  distinctKeys,
  checkDuration,
  resolveTerms,
  warnOfUnknownOptions,
} from './options.js';
import type { LockModuleOptions, LockOptions, CallTerms } from './options.js';
import { PROCESS_WARNINGS, warnOnce, type WarningLogger } from './warnings.js';

const PING_MS = 1000;
const IS_LOCKED_MS = 2000;

/**
 * Locks that exclude other processes as well as other callers in this one.
 *
 * @example await this.locks.withLock(`account:${id}`, (lease) => this.settle(id, lease.token));
 */
export class LockService {
  // These fields use #, so that logging the service does not show the connection's password.
  readonly #table: LockTable;
  readonly #defaults: CallTerms;
  readonly #shutdownWaitMs: number;
  readonly #warn: (message: string) => void;
  #closing: Promise<void> | undefined;

  private constructor(driver: LockDriver, options: LockModuleOptions, warn: (message: string) => void) {
    this.#warn = warn;
    const leaseMs = driver.defaultLeaseMs ?? DEFAULT_TERMS.leaseMs;
    this.#table = new LockTable(driver, options.keyPrefix ?? '');
    this.#defaults = resolveTerms({ ...DEFAULT_TERMS, leaseMs }, options);
    this.#shutdownWaitMs = checkDuration('shutdownWaitMs', options.shutdownWaitMs ?? 10_000, 0);
    driver.check?.(this.#defaults);
  }

  /**
   * For a worker or a test with no Nest application. It does not wait for the backend. End with `close()`.
   * Warnings go to `logger`, or else to `process.emitWarning`.
   */
  static async create(
    options: LockModuleOptions,
    logger: WarningLogger = PROCESS_WARNINGS,
  ): Promise<LockService> {
    const warn = warnOnce(logger);
    checkOptionNames(options);
    const driver = await openDriver(options, warn);
    try {
      return new LockService(driver, options, warn);
    } catch (error) {
      await driver.close();
      throw error;
    }
  }

  /** Runs `work` as the holder of `key`. Inside a holder of that key, it re-enters. */
  async withLock<Result>(key: string, work: Work<Result>, options?: LockOptions): Promise<Result> {
    return await this.#runLocked(key, work, this.#terms(options));
  }

  /** Holds all of `keys`, taken under one deadline. `leases` is in the order of `keys`. */
  async withLocks<Result>(
    keys: readonly string[],
    work: (leases: Lease[]) => Result | PromiseLike<Result>,
    options?: LockOptions,
  ): Promise<Result> {
    const terms = this.#terms(options);
    // Everyone takes keys in the same order, so no two callers can each hold what the other wants.
    const ordered = distinctKeys(keys).sort();
    const asked = [...keys];
    const askedAt = performance.now();
    // This is read before any key is taken: shutdown should not wait for a call that has only some of its keys.
    const insideLock = this.current() !== undefined;
    const held = new Map<string, Lease>();
    let started = false;
    const takeFrom = (index: number): Result | PromiseLike<Result> => {
      const key = ordered[index];
      if (key === undefined) {
        // An early key may have been lost during the wait for a later one.
        for (const lease of held.values()) lease.signal.throwIfAborted();
        started = true;
        return work(asked.map((each) => held.get(each)!));
      }
      const waitedMs = performance.now() - askedAt;
      // Each key gets extra time for its first answer, so many free keys on a slow backend need this check.
      if (terms.waitMs > 0 && waitedMs > Math.max(terms.waitMs, FIRST_ANSWER_MS)) {
        events.timedOut.publish({ key, mode: terms.mode, waitedMs });
        const message = `Only ${index} of ${ordered.length} locks were taken within ${terms.waitMs} ms`;
        throw new LockTimeoutError(key, terms.waitMs, message);
      }
      const waitMs = terms.waitMs && Math.max(terms.waitMs - waitedMs, 1);
      // The first key already isolates the call from its caller, and the later ones must not hide it from `work`.
      const keyTerms = this.#terms({ ...terms, waitMs, reentrant: terms.reentrant || index > 0 });
      const reentering = this.#findFrame(key, keyTerms) !== undefined;
      const takeRest = async (lease: Lease): Promise<Result> => {
        held.set(key, lease);
        try {
          return await takeFrom(index + 1);
        } finally {
          if (!started && !reentering) (lease as HeldLease).waiveMinHold();
        }
      };
      return this.#runLocked(key, takeRest, keyTerms, insideLock);
    };
    return takeFrom(0);
  }

  /** Holds whichever of `keys` is free first: `lease.key` says which. Inside a holder of one, it re-enters. */
  async withAnyLock<Result>(
    keys: readonly string[],
    work: Work<Result>,
    options?: LockOptions,
  ): Promise<Result> {
    const terms = this.#terms(options);
    const choices = distinctKeys(keys);
    if (choices.length === 0) throw new LockUsageError('withAnyLock needs at least one key');
    for (const key of choices) {
      const frame = this.#findFrame(key, terms);
      if (frame) return frame.lease.reenter(frame, work, terms);
    }
    const fromRandomStart = choices.splice(Math.floor(Math.random() * choices.length)).concat(choices);
    const lease = await this.#table.acquireAny(fromRandomStart, terms);
    return await lease.runAndRelease(work);
  }

  /** A lease that you must release. It never re-enters. */
  async acquire(key: string, options?: LockOptions): Promise<Lease> {
    const terms = this.#terms(options);
    this.#findFrame(key, terms);
    return await this.#table.acquireAny([key], terms);
  }

  /** Like `acquire`, but null at once if the lock is taken. */
  async tryAcquire(key: string, options?: Omit<LockOptions, 'waitMs'>): Promise<Lease | null> {
    try {
      return await this.acquire(key, { ...options, waitMs: 0 });
    } catch (error) {
      if (error instanceof LockTimeoutError) return null;
      throw error;
    }
  }

  /** The lease that this call chain holds on `key`, or its innermost one. */
  current(key?: string): Lease | undefined {
    return this.#table.chain.find(key)?.lease;
  }

  /** For a readiness check: rejects with LockUnavailableError, within a second, unless the backend answers. */
  async ping(): Promise<void> {
    try {
      await this.#askDriver(PING_MS, () => this.#table.driver.ping());
    } catch (error) {
      throw LockUnavailableError.from(error);
    }
  }

  /** Whether anyone holds `key`. It may have changed by the time it returns, so show it, but never decide by it. */
  async isLocked(key: string): Promise<boolean> {
    checkKey(key);
    const { driver, keyPrefix } = this.#table;
    if (!driver.isLocked) throw new LockUsageError('This backend does not support isLocked');
    try {
      return await this.#askDriver(IS_LOCKED_MS, () => driver.isLocked!(keyPrefix + key));
    } catch (error) {
      throw error instanceof LockUsageError ? error : LockUnavailableError.from(error);
    }
  }

  /** Refuses waiters, lets holders finish and closes the connections. Nest calls it at shutdown. */
  close(): Promise<void> {
    return (this.#closing ??= this.#table.close(this.#shutdownWaitMs));
  }

  /** Nest's lifecycle hook. Its interface is not imported, because this class must load without Nest. */
  onApplicationShutdown(): Promise<void> {
    return this.close();
  }

  async #runLocked<Result>(
    key: string,
    work: Work<Result>,
    terms: CallTerms,
    insideLock?: boolean,
  ): Promise<Result> {
    const frame = this.#findFrame(key, terms);
    if (frame) return frame.lease.reenter(frame, work, terms);
    const lease = await this.#table.acquireAny([key], terms, insideLock);
    return await lease.runAndRelease(work);
  }

  async #askDriver<Answer>(timeoutMs: number, ask: () => Promise<Answer>): Promise<Answer> {
    if (this.#table.state !== 'open') throw shutdownError();
    return await withTimeout(timeoutMs, ask(), () => {
      throw new Error(`no answer within ${timeoutMs} ms`);
    });
  }

  #terms(options: LockOptions | undefined): CallTerms {
    if (options) warnOfUnknownOptions(options, this.#warn);
    const terms = options ? resolveTerms(this.#defaults, options) : this.#defaults;
    if (options) this.#table.driver.check?.(terms);
    terms.signal?.throwIfAborted();
    return terms;
  }

  /** Finds the running callback that this call would re-enter. Throws if the key cannot be asked for. */
  #findFrame(key: string, terms: CallTerms): Frame | undefined {
    checkKey(key);
    const frame = terms.reentrant ? this.#table.chain.findToReenter(key) : undefined;
    if (frame?.lease.mode === 'shared' && terms.mode === 'exclusive') {
      throw new LockUsageError(
        `This call chain holds "${key}" shared, so it would wait on itself for exclusive. Take it exclusive first`,
      );
    }
    return frame;
  }
}
