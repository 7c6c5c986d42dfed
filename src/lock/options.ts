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
  /** False makes the call wait its turn even inside a holder, as a listener that is not awaited must. Default true. */
  reentrant?: boolean;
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
  /** Put before every key and channel. */
  keyPrefix?: string;
  /** Redis replicas that must have a grant before it counts. Default 0. */
  minReplicas?: number;
  /**
   * False lets a PostgreSQL grant count before it is on disk or on a standby, so a crash can forget it and repeat its
   * token. It suits work that has a guard of its own, such as a version check. Default true.
   */
  durable?: boolean;
  /** How long shutdown waits for holders before their leases are lost. Default 10000. */
  shutdownWaitMs?: number;
}

/** A call's options with every default filled in. */
export interface CallTerms extends LockTerms {
  readonly waitMs: number;
  readonly maxHoldMs: number;
  readonly minHoldMs: number;
  readonly reentrant: boolean;
  readonly signal: AbortSignal | undefined;
}

export const DEFAULT_TERMS: CallTerms = {
  waitMs: 10_000,
  leaseMs: 10_000,
  renew: true,
  maxHoldMs: Infinity,
  minHoldMs: 0,
  reentrant: true,
  mode: 'exclusive',
  signal: undefined,
};

const CALL_OPTIONS = Object.keys(DEFAULT_TERMS);
const MODULE_OPTIONS = CALL_OPTIONS.concat([
  'url',
  'client',
  'driver',
  'keyPrefix',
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

/** TypeScript lets a misspelt option through in what a factory returns. */
export function checkOptionNames(options: LockModuleOptions): void {
  const unknown = Object.keys(options).find((name) => !MODULE_OPTIONS.includes(name));
  if (unknown === undefined) return;
  throw new LockUsageError(`The lock has no option "${unknown}". It has ${MODULE_OPTIONS.join(', ')}`);
}

/** A call with an unknown option still runs, so that a program that has one keeps working. */
export function warnOfUnknownOptions(options: LockOptions, warn: (message: string) => void): void {
  if (typeof options !== 'object')
    return warn(`A lock call ignores a ${typeof options} in place of its options`);
  for (const name in options) {
    if (name in DEFAULT_TERMS) continue;
    warn(`A lock call ignores the unknown option "${name}". It takes ${CALL_OPTIONS.join(', ')}`);
  }
}

export function resolveTerms(defaults: CallTerms, options: LockOptions): CallTerms {
  const { mode = defaults.mode, renew = defaults.renew, signal = defaults.signal } = options;
  const { reentrant = defaults.reentrant } = options;
  if (mode !== 'exclusive' && mode !== 'shared') refuse('mode', "'exclusive' or 'shared'", mode);
  if (typeof renew !== 'boolean') refuse('renew', 'true or false', renew);
  if (typeof reentrant !== 'boolean') refuse('reentrant', 'true or false', reentrant);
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
