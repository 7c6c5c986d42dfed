import { inspect } from 'node:util';
import type { RedisClient } from '../redis/connection.js';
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
  /** Any number of `'shared'` holders may be inside at once. Default `'exclusive'`. */
  mode?: LockMode;
  /** Cancels the wait: the call rejects with the signal's reason. */
  signal?: AbortSignal;
}

/** Exactly one of `url`, `client` and `driver`, and the defaults of every call. */
export interface LockModuleOptions extends LockOptions {
  /** Its scheme chooses the backend, as in `redis://127.0.0.1:6379` or `memory:`. */
  url?: string;
  /** An ioredis client of yours. It is left open at shutdown. */
  client?: RedisClient;
  /** A backend of your own. It is closed at shutdown. */
  driver?: LockDriver;
  /** Put before every key and channel. */
  keyPrefix?: string;
  /** Redis replicas that must have a grant before it counts. Default 0. */
  minReplicas?: number;
  /** How long shutdown waits for holders before their leases are lost. Default 10000. */
  shutdownWaitMs?: number;
}

/** A call's options with every default filled in. */
export interface CallTerms extends LockTerms {
  readonly waitMs: number;
  readonly maxHoldMs: number;
  readonly signal: AbortSignal | undefined;
}

export const DEFAULT_TERMS: CallTerms = {
  waitMs: 10_000,
  leaseMs: 10_000,
  renew: true,
  maxHoldMs: Infinity,
  mode: 'exclusive',
  signal: undefined,
};

const MODULE_OPTIONS = Object.keys(DEFAULT_TERMS).concat([
  'url',
  'client',
  'driver',
  'keyPrefix',
  'minReplicas',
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

export function resolveTerms(defaults: CallTerms, options: LockOptions): CallTerms {
  const { mode = defaults.mode, renew = defaults.renew, signal = defaults.signal } = options;
  const leaseMs = options.leaseMs ?? defaults.leaseMs;
  if (mode !== 'exclusive' && mode !== 'shared') refuse('mode', "'exclusive' or 'shared'", mode);
  if (typeof renew !== 'boolean') refuse('renew', 'true or false', renew);
  if (signal && typeof signal.addEventListener !== 'function') refuse('signal', 'an AbortSignal', signal);
  if (typeof leaseMs !== 'number' || !(leaseMs >= MIN_LEASE_MS && leaseMs <= MAX_TIMER_MS)) {
    refuse('leaseMs', `a number from ${MIN_LEASE_MS} to ${MAX_TIMER_MS}`, leaseMs);
  }
  return {
    waitMs: checkDuration('waitMs', options.waitMs ?? defaults.waitMs, 0),
    leaseMs: Math.ceil(leaseMs),
    renew,
    maxHoldMs: checkDuration('maxHoldMs', options.maxHoldMs ?? defaults.maxHoldMs, 1),
    mode,
    signal,
  };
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
