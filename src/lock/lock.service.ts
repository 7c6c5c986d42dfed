import { randomUUID } from 'node:crypto';
import { withTimeout } from '../backends/timeout.js';
import type { Frame } from './core/call-chain.js';
import type { HeldLease, Work } from './core/held-lease.js';
import { LockTable, shutdownError } from './core/lock-table.js';
import { callInsideHolder } from './core/nested-call.js';
import { FIRST_ANSWER_MS } from './core/waiter.js';
import type { KeyReport, LockDriver, LockInspection } from './driver.js';
import { openDriver } from './drivers/backends.js';
import { LockTimeoutError, LockUnavailableError, LockUsageError } from './errors.js';
import { events } from './events.js';
import type { Lease } from './lease.js';
import {
  checkKey,
  checkOptionNames,
  CALL_DEFAULTS,
  distinctKeys,
  checkDuration,
  MODULE_OPTIONS,
  refuse,
  RESERVED_PREFIX,
  resolveSettings,
} from './options.js';
import type { LockModuleOptions, LockOptions, CallSettings } from './options.js';
import { PROCESS_WARNINGS, warnOnce, type WarningLogger } from './warnings.js';

const PING_MS = 1000;
const QUESTION_MS = 2000;

/**
 * Locks that exclude other processes as well as other callers in this one.
 *
 * @example await this.locks.withLock(`account:${id}`, (lease) => this.settle(id, lease.token));
 */
export class LockService {
  // These fields use #, so that logging the service does not show the connection's password.
  readonly #table: LockTable;
  readonly #defaults: CallSettings;
  #closing: Promise<void> | undefined;

  private constructor(driver: LockDriver, options: LockModuleOptions, warn: (message: string) => void) {
    const leaseMs = driver.defaultLeaseMs ?? CALL_DEFAULTS.leaseMs;
    const shutdownWaitMs = checkDuration('shutdownWaitMs', options.shutdownWaitMs ?? 10_000, 0);
    this.#table = new LockTable(driver, options.keyPrefix ?? '', shutdownWaitMs, warn);
    this.#defaults = resolveSettings({ ...CALL_DEFAULTS, leaseMs }, options);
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
    checkOptionNames(options, MODULE_OPTIONS);
    const driver = await openDriver(options, warn);
    try {
      return new LockService(driver, options, warn);
    } catch (error) {
      await driver.close();
      throw error;
    }
  }

  /** Aborts when shutdown begins. Work that would hold a lock for ever, such as a leader's, should end on it. */
  get shutdownSignal(): AbortSignal {
    return this.#table.shutdown.signal;
  }

  /** Runs `work` as the holder of `key`. A call that a holder of that key awaits re-enters. */
  async withLock<Result>(key: string, work: Work<Result>, options?: LockOptions): Promise<Result> {
    checkKey(key);
    return await this.#runLocked([key], work, this.#settings(options));
  }

  /** Holds all of `keys`, taken under one deadline. `leases` is in the order of `keys`. */
  async withLocks<Result>(
    keys: readonly string[],
    work: (leases: Lease[]) => Result | PromiseLike<Result>,
    options?: LockOptions,
  ): Promise<Result> {
    const settings = this.#settings(options);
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
      if (settings.waitMs > 0 && waitedMs > Math.max(settings.waitMs, FIRST_ANSWER_MS)) {
        events.timedOut.publish({ key, mode: settings.mode, waitedMs });
        const message = `Only ${index} of ${ordered.length} locks were taken within ${settings.waitMs} ms`;
        throw new LockTimeoutError(key, settings.waitMs, message);
      }
      const waitMs = settings.waitMs && Math.max(settings.waitMs - waitedMs, 1);
      // The first key already isolates the call from its caller, and the later ones must not hide it from `work`.
      const reentrant = index > 0 && settings.reentrant === false ? undefined : settings.reentrant;
      settings.signal?.throwIfAborted();
      const outer = this.current(key);
      const takeRest = async (lease: Lease): Promise<Result> => {
        held.set(key, lease);
        try {
          return await takeFrom(index + 1);
        } finally {
          if (!started && lease !== outer) (lease as HeldLease).waiveMinHold();
        }
      };
      return this.#runLocked([key], takeRest, { ...settings, waitMs, reentrant }, insideLock);
    };
    return takeFrom(0);
  }

  /** Holds whichever of `keys` is free first: `lease.key` says which. A holder of one that awaits it is re-entered. */
  async withAnyLock<Result>(
    keys: readonly string[],
    work: Work<Result>,
    options?: LockOptions,
  ): Promise<Result> {
    const settings = this.#settings(options);
    const choices = distinctKeys(keys);
    if (choices.length === 0) throw new LockUsageError('withAnyLock needs at least one key');
    const fromRandomStart = choices.splice(Math.floor(Math.random() * choices.length)).concat(choices);
    return await this.#runLocked(fromRandomStart, work, settings);
  }

  /** A lease that you must release. It never re-enters. */
  async acquire(key: string, options?: LockOptions): Promise<Lease> {
    checkKey(key);
    const settings = this.#settings(options);
    const insideLock = this.current() !== undefined;
    const holder = insideLock && settings.waitMs > 0 ? this.#holderOf([key], settings) : undefined;
    if (!holder || areReaders(holder, settings))
      return await this.#table.wait([key], settings, insideLock).outcome;
    const refuseToWait = (): never => {
      throw new LockUsageError(
        `The holder of "${key}" awaits acquire for that key, and so would wait for itself. Use withLock, which re-enters`,
      );
    };
    return await callInsideHolder(this.#table, [key], settings, insideLock, refuseToWait, (lease) => lease);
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

  /** For a readiness check: rejects with LockUnavailableError, within a second, unless the backend grants a lock. */
  async ping(): Promise<void> {
    const { driver, keyPrefix } = this.#table;
    const { leaseMs } = this.#defaults;
    const takeLock = async (): Promise<void> => {
      await driver.ping?.();
      const key = `${keyPrefix}${RESERVED_PREFIX}ping:${randomUUID()}`;
      const claim = driver.claim({ key, mode: 'exclusive', leaseMs, renew: true, wake() {}, lose() {} });
      try {
        if ('retryInMs' in (await claim.attempt(false))) throw new Error('a free lock was not granted');
      } finally {
        await this.#table.release(claim, leaseMs);
      }
    };
    await this.#askDriver(PING_MS, takeLock).catch((error) =>
      Promise.reject(LockUnavailableError.from(error)),
    );
  }

  /** Whether anyone holds `key`. It may have changed by the time it returns, so show it, but never decide by it. */
  async isLocked(key: string): Promise<boolean> {
    const { driver, keyPrefix } = this.#table;
    if (!driver.isLocked) return (await this.#report(key, 'isLocked')).holders.length > 0;
    checkKey(key);
    return await this.#askDriver(QUESTION_MS, () => driver.isLocked!(keyPrefix + key));
  }

  /** Who holds `key`, and how many processes wait for it. */
  async inspect(key: string): Promise<LockInspection> {
    const { holders, waiters } = await this.#report(key, 'inspect');
    return {
      holders: holders.map(({ owner, mode, token, expiresInMs }) => ({ owner, mode, token, expiresInMs })),
      waiters,
    };
  }

  /**
   * Frees `key`, or only the grant that `token` belongs to, and says whether there was one. The holder's work is not
   * stopped: its signal aborts by its next renewal.
   */
  async forceRelease(key: string, options: { token?: number } = {}): Promise<boolean> {
    checkOptionNames(options as LockOptions, ['token']);
    const wanted = options.token;
    if (wanted !== undefined && !Number.isSafeInteger(wanted)) refuse('token', 'a whole number', wanted);
    const { holders } = await this.#report(key, 'forceRelease');
    const chosen = holders.filter(
      ({ token, spareTokens = 0 }) =>
        wanted === undefined || (token !== null && wanted >= token && wanted <= token + spareTokens),
    );
    const revoke = (): Promise<boolean[]> => Promise.all(chosen.map((holder) => holder.revoke()));
    const revoked = await this.#askDriver(QUESTION_MS, revoke);
    for (const { token } of chosen) this.#table.revoke(key, token);
    return revoked.includes(true);
  }

  /**
   * The first step of shutdown: aborts `shutdownSignal`, and waits for the callbacks that are running or waiting. It
   * refuses nobody, since requests and shutdown hooks may still need locks. LockModule calls it before any other hook.
   */
  finishCalls(): Promise<void> {
    return this.#table.finishCalls();
  }

  /** Refuses waiters, lets holders finish and closes the connections. Nest calls it at shutdown. */
  close(): Promise<void> {
    return (this.#closing ??= this.#table.close());
  }

  /** Nest's lifecycle hook. Its interface is not imported, because this class must load without Nest. */
  onApplicationShutdown(): Promise<void> {
    return this.close();
  }

  async #runLocked<Result>(
    keys: readonly string[],
    work: Work<Result>,
    settings: CallSettings,
    insideLock = this.current() !== undefined,
  ): Promise<Result> {
    const { calls } = this.#table;
    calls.count++;
    try {
      const holder = this.#holderOf(keys, settings);
      if (!holder)
        return await (await this.#table.wait(keys, settings, insideLock).outcome).runAndRelease(work);
      // Readers may run side by side, so it does not matter whether one awaits the other.
      if (settings.reentrant || areReaders(holder, settings)) return await reenter(holder, work, settings);
      return await callInsideHolder(
        this.#table,
        keys,
        settings,
        insideLock,
        (awaiting) => reenter(awaiting, work, settings),
        (lease) => lease.runAndRelease(work),
      );
    } finally {
      if (--calls.count === 0) calls.onEnded?.();
    }
  }

  /** The innermost running callback that a call might re-enter. */
  #holderOf(
    keys: readonly string[],
    { reentrant, asyncContext }: CallSettings,
  ): Frame<HeldLease> | undefined {
    const { chain } = this.#table;
    return reentrant !== false && asyncContext && chain.find() ? chain.holdersOf(keys)[0] : undefined;
  }

  #report(key: string, feature: string): Promise<KeyReport> {
    checkKey(key);
    const { driver, keyPrefix } = this.#table;
    if (!driver.inspect) throw new LockUsageError(`This backend does not support ${feature}`);
    return this.#askDriver(QUESTION_MS, () => driver.inspect!(keyPrefix + key));
  }

  async #askDriver<Answer>(timeoutMs: number, ask: () => Promise<Answer>): Promise<Answer> {
    if (this.#table.state !== 'open') throw shutdownError();
    try {
      return await withTimeout(timeoutMs, ask(), () => {
        throw new Error(`no answer within ${timeoutMs} ms`);
      });
    } catch (error) {
      throw error instanceof LockUsageError ? error : LockUnavailableError.from(error);
    }
  }

  #settings(options: LockOptions | undefined): CallSettings {
    if (options) checkOptionNames(options);
    const settings = options ? resolveSettings(this.#defaults, options) : this.#defaults;
    if (options) this.#table.driver.check?.(settings);
    settings.signal?.throwIfAborted();
    return settings;
  }
}

const areReaders = ({ lease }: Frame<HeldLease>, { mode }: CallSettings): boolean =>
  lease.mode === 'shared' && mode === 'shared';

function reenter<Result>(
  holder: Frame<HeldLease>,
  work: Work<Result>,
  settings: CallSettings,
): Promise<Result> {
  const { lease } = holder;
  if (lease.mode === 'exclusive' || settings.mode === 'shared') return lease.reenter(holder, work, settings);
  throw new LockUsageError(
    `This call chain holds "${lease.key}" shared, so it would wait on itself for exclusive. Take it exclusive first`,
  );
}
