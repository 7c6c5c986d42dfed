import { inspect } from 'node:util';
import type { LockDriver, LockMode, LockTerms } from './driver.js';
import { LockUsageError } from './errors.js';

export interface LockOptions {
  /** How long to wait: 0 fails fast, and `Infinity` waits for ever. Default 10000. */
  waitMs?: number;
  /** How long a dead holder blocks others. Default 10000. */
  leaseMs?: number;
  /** Whether a watchdog renews the lease. False gives a fixed lease. Default true. */
  renew?: boolean;
  /** The lease is lost once it has been held this long, so that a hung holder lets others in. */
  maxHoldMs?: number;
  /** Others stay out until this long after the grant, even once the call has returned or the process has exited. */
  minHoldMs?: number;
  /**
   * By default a call inside a holder of its key re-enters while that holder awaits it, and otherwise waits its turn.
   * With true it re-enters in any case, and so may run beside the holder. With false it never does.
   */
  reentrant?: boolean;
  /**
   * False runs the work outside the lock's AsyncLocalStorage, which before Node 24 slows every promise of the process.
   * The call then re-enters no lock, nothing inside it re-enters this one, and `current()` does not show it. Default true.
   */
  asyncContext?: boolean;
  /** Any number of `'shared'` holders may be inside at once. Default `'exclusive'`. */
  mode?: LockMode;
  /** Cancels the wait: the call rejects with the signal's reason. */
  signal?: AbortSignal;
}

/** A `Redis` or a `Cluster` of ioredis 5 or 6. Only its shape is named, since their classes differ by version. */
export interface IoredisClient {
  readonly status: string;
  readonly isCluster: boolean;
  evalsha(...args: never): unknown;
}

/** Exactly one of `url`, `client` and `driver`, and the defaults of every call. */
export interface LockModuleOptions extends LockOptions {
  /** Its scheme chooses the backend, as in `redis://127.0.0.1:6379` or `memory:`. */
  url?: string;
  /** An ioredis client of yours. It is left open at shutdown. */
  client?: IoredisClient;
  /** A backend of your own. It is closed at shutdown. */
  driver?: LockDriver;
  /**
   * Put before every key and channel. Without it, Redis stores a name that does not start with `lock:` under a prefix,
   * away from your data. With `''`, every lock is stored at exactly its name.
   */
  keyPrefix?: string;
  /** What `inspect` shows as the owner of this process's locks. Default `<host>:<process id>`. */
  name?: string;
  /** True accepts a Redis that may evict a held lock when its memory is full. Default false. */
  allowEviction?: boolean;
  /** Redis replicas that must have a grant before it counts. Default 0. */
  minReplicas?: number;
  /**
   * False suits work that has a guard of its own, such as a version check. A grant then waits for no disk and no standby,
   * calls do not pause after a restart or a failover, and eviction is allowed. So a lock may have two holders. Default true.
   */
  durable?: boolean;
  /** How long shutdown waits for holders before their leases are lost. Default 10000. */
  shutdownWaitMs?: number;
}

/** A call's options with every default filled in. */
export interface CallSettings extends LockTerms {
  readonly waitMs: number;
  readonly maxHoldMs: number;
  readonly minHoldMs: number;
  readonly reentrant: boolean | undefined;
  readonly asyncContext: boolean;
  readonly signal: AbortSignal | undefined;
}

export const CALL_DEFAULTS: CallSettings = {
  waitMs: 10_000,
  leaseMs: 10_000,
  renew: true,
  maxHoldMs: Infinity,
  minHoldMs: 0,
  reentrant: undefined,
  asyncContext: true,
  mode: 'exclusive',
  signal: undefined,
};

const CALL_OPTIONS = Object.keys(CALL_DEFAULTS);
export const MODULE_OPTIONS = CALL_OPTIONS.concat([
  'url',
  'client',
  'driver',
  'keyPrefix',
  'name',
  'allowEviction',
  'minReplicas',
  'durable',
  'shutdownWaitMs',
] satisfies (keyof LockModuleOptions)[]);

/** Drivers keep their own keys under this prefix. */
export const RESERVED_PREFIX = '__lock:';
const MAX_KEY_LENGTH = 1024;
const MAX_KEYS = 1000;
const MIN_LEASE_MS = 10;
/** Node fires a timer at once if its delay is longer than this. */
const MAX_TIMER_MS = 2 ** 31 - 1;

/** TypeScript lets a misspelt option through in what a factory returns, and JavaScript anywhere. */
export function checkOptionNames(options: LockOptions, known = CALL_OPTIONS): void {
  if (typeof options !== 'object' || options === null) refuse("The lock's options", 'an object', options);
  for (const name in options) {
    if (known.includes(name)) continue;
    throw new LockUsageError(`The lock has no option "${name}" here. It has ${known.join(', ')}`);
  }
}

export function resolveSettings(defaults: CallSettings, options: LockOptions): CallSettings {
  const { mode = defaults.mode, renew = defaults.renew, signal = defaults.signal } = options;
  const { reentrant = defaults.reentrant, asyncContext = defaults.asyncContext } = options;
  if (mode !== 'exclusive' && mode !== 'shared') refuse('mode', "'exclusive' or 'shared'", mode);
  if (typeof renew !== 'boolean') refuse('renew', 'true or false', renew);
  if (typeof (reentrant ?? true) !== 'boolean') refuse('reentrant', 'true or false', reentrant);
  if (typeof asyncContext !== 'boolean') refuse('asyncContext', 'true or false', asyncContext);
  if (signal && typeof signal.addEventListener !== 'function') refuse('signal', 'an AbortSignal', signal);
  const maxHoldMs = checkDuration('maxHoldMs', options.maxHoldMs ?? defaults.maxHoldMs, 1);
  const minHoldMs = checkLeaseLength('minHoldMs', options.minHoldMs ?? defaults.minHoldMs, 0);
  if (minHoldMs > Math.ceil(maxHoldMs))
    refuse('minHoldMs', `at most maxHoldMs, which is ${maxHoldMs}`, minHoldMs);
  return {
    waitMs: checkDuration('waitMs', options.waitMs ?? defaults.waitMs, 0),
    leaseMs: checkLeaseLength('leaseMs', options.leaseMs ?? defaults.leaseMs),
    renew,
    maxHoldMs,
    minHoldMs,
    reentrant,
    asyncContext,
    mode,
    signal,
  };
}

/** Checks a time that a server will count, which must be finite, and rounds it up. */
export function checkLeaseLength(name: string, ms: number, leastMs = MIN_LEASE_MS): number {
  if (typeof ms !== 'number' || !(ms >= leastMs && ms <= MAX_TIMER_MS)) {
    refuse(name, `a number from ${leastMs} to ${MAX_TIMER_MS}`, ms);
  }
  return Math.ceil(ms);
}

export function checkDuration(name: string, ms: number, leastMs: number): number {
  if (typeof ms !== 'number' || !(ms >= leastMs)) refuse(name, `a number, ${leastMs} or more`, ms);
  return ms > MAX_TIMER_MS ? Infinity : ms;
}

export function checkKey(key: string): void {
  if (typeof key !== 'string' || key === '') refuse('A lock key', 'a string that is not empty', key);
  if (key.length > MAX_KEY_LENGTH) refuse("A lock key's length", `at most ${MAX_KEY_LENGTH}`, key.length);
  if (key.startsWith(RESERVED_PREFIX)) refuse('A lock key', `outside the reserved "${RESERVED_PREFIX}"`, key);
}

/** Checks the keys and removes duplicates. */
export function distinctKeys(keys: readonly string[]): string[] {
  const given: unknown = keys;
  if (!Array.isArray(given)) refuse('The keys', 'an array', keys);
  if (keys.length > MAX_KEYS) refuse('The number of keys', `at most ${MAX_KEYS}`, keys.length);
  for (const key of keys) checkKey(key);
  return [...new Set(keys)];
}

export function refuse(what: string, expected: string, actual: unknown): never {
  throw new LockUsageError(`${what} must be ${expected}, not ${inspect(actual, { depth: -1 })}`);
}
