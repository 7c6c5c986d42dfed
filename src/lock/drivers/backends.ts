import { hostname } from 'node:os';
import { parseRedisUrl } from '../../backends/redis/redis-url.js';
import type { DriverSettings, LockDriver } from '../driver.js';
import { LockUsageError } from '../errors.js';
import { CALL_DEFAULTS, refuse, resolveSettings, type LockModuleOptions } from '../options.js';
import { checkPostgresUrl } from '../../backends/postgres/postgres-url.js';
import { PROCESS_WARNINGS, warnOnce } from '../warnings.js';
import { parseRedlockUrl } from './redlock/redlock-url.js';
import { parseZooKeeperUrl } from './zookeeper/zookeeper-url.js';

interface Backend {
  /** The URL schemes that choose it. Messages show the first. */
  schemes: string[];
  /** Throws for a bad URL, without quoting it. It must not load the backend's client library. */
  checkUrl: (url: string) => unknown;
  /** Imports the driver, so that a client library is loaded only by those who use it. Waits for no server. */
  open: (url: string, settings: DriverSettings) => Promise<LockDriver>;
  /** Set if it honours `minReplicas`, which is otherwise refused. */
  replicas?: true;
}

const BACKENDS: Backend[] = [
  {
    schemes: ['redis', 'rediss', 'redis+sentinel', 'rediss+sentinel', 'redis+cluster', 'rediss+cluster'],
    checkUrl: parseRedisUrl,
    open: async (url, settings) => (await import('./redis/redis-driver.js')).openRedis(url, settings),
    replicas: true,
  },
  {
    schemes: ['redlock', 'redlocks'],
    checkUrl: parseRedlockUrl,
    open: async (url, settings) =>
      new (await import('./redlock/redlock-driver.js')).RedlockDriver(url, settings),
  },
  {
    schemes: ['postgres', 'postgresql'],
    checkUrl: checkPostgresUrl,
    open: async (url, settings) =>
      (await import('./postgres/postgres-driver.js')).openPostgres(url, settings),
  },
  {
    schemes: ['zookeeper', 'zookeepers'],
    checkUrl: parseZooKeeperUrl,
    open: async (url, settings) =>
      (await import('./zookeeper/zookeeper-driver.js')).openZooKeeper(url, settings),
  },
  {
    schemes: ['memory'],
    checkUrl: (url) => /^memory:(\/\/)?$/i.test(url) || fail('Nothing may follow memory: in the URL'),
    open: async (_url, { name }) => new (await import('./memory/memory-driver.js')).MemoryLockDriver(name),
  },
];

/** Throws a LockUsageError, which never quotes the URL, unless a lock backend can be opened from it. */
export function checkLockUrl(url: string): void {
  backendOf(url);
}

export async function openDriver(
  options: LockModuleOptions,
  warn = warnOnce(PROCESS_WARNINGS),
): Promise<LockDriver> {
  const { url, client, driver, keyPrefix, minReplicas = 0, durable = true } = options;
  const { name = `${hostname()}:${process.pid}`, allowEviction = !durable } = options;
  if ([url, client, driver].filter(Boolean).length !== 1) {
    fail("The lock needs exactly one of url, client and driver, as in { url: 'redis://127.0.0.1:6379' }");
  }
  if (keyPrefix !== undefined && typeof keyPrefix !== 'string') refuse('keyPrefix', 'a string', keyPrefix);
  if (typeof name !== 'string' || !/^\P{C}{1,300}$/u.test(name))
    refuse('name', '1 to 300 printable characters', name);
  if (!Number.isInteger(minReplicas) || minReplicas < 0) refuse('minReplicas', 'a whole number', minReplicas);
  if (typeof durable !== 'boolean') refuse('durable', 'true or false', durable);
  if (typeof allowEviction !== 'boolean') refuse('allowEviction', 'true or false', allowEviction);
  const leaseMs = options.leaseMs === undefined ? undefined : resolveSettings(CALL_DEFAULTS, options).leaseMs;
  const settings = { keyPrefix, name, leaseMs, minReplicas, durable, allowEviction, warn };

  if (client) return (await import('./redis/redis-driver.js')).borrowRedis(client, settings);
  const backend = url ? backendOf(url) : undefined;
  if (minReplicas > 0 && !backend?.replicas) fail('minReplicas works only on Redis, Sentinel and Cluster');
  return driver ?? backend!.open(url!.trim(), settings);
}

function backendOf(text: string): Backend {
  const url = String(text).trim();
  const scheme = /^[a-z+]+(?=:)/i.exec(url)?.[0].toLowerCase() ?? '';
  const backend = BACKENDS.find(({ schemes }) => schemes.includes(scheme));
  if (!backend) {
    fail(`The lock URL must start with one of ${BACKENDS.map(({ schemes }) => `${schemes[0]}:`).join(' ')}`);
  }
  try {
    backend.checkUrl(url);
  } catch (error) {
    fail((error as Error).message);
  }
  return backend;
}

function fail(message: string): never {
  throw new LockUsageError(message);
}
