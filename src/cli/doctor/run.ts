import { Logger } from '@nestjs/common';
import { randomUUID } from 'node:crypto';
import { withTimeout } from '../../backends/timeout.js';
import { loadConfig, loadStoreOptions } from '../../server/config/config.js';
import { Variables, type Environment } from '../../server/config/variables.js';
import { LockService } from '../../lock/index.js';
import { LockProbe } from '../../stock/lock-probe.js';
import type { Examination } from '../../stock/store/services.js';
import type { StoreOptions } from '../../stock/store/store.js';
import { createStore } from '../../stores/stores.js';

const LOCK_MS = 5000;

/** Examines the environment's store and lock once. */
export async function examineServers(environment: Environment): Promise<Examination[]> {
  // The store would log its connection errors in the middle of the report.
  Logger.overrideLogger(false);
  const options = loadStoreOptions(environment);
  const servers = await examineStore(options);

  const lockUrl = new Variables(environment).text('LOCK_URL') ?? options.url;
  // On a server that cannot be used at all, the lock would fail for the cause that is already reported.
  const isReported = servers.some(({ findings }) => findings.some(({ check }) => check === 'connection'));
  if (isReported && lockUrl === options.url) return servers;
  return [...servers, ...(await examineLock(lockUrl, options))];
}

async function examineStore(options: StoreOptions): Promise<Examination[]> {
  const store = await createStore(options);
  try {
    return await store.monitor.examine();
  } catch (cause) {
    const advice = `Make sure that it is running, and check ${options.urlName}.`;
    throw new Error(`${(cause as Error).message}. ${advice}`, { cause });
  } finally {
    await store.close();
  }
}

/** A lock that works is listed only if it has a server of its own. */
async function examineLock(url: string, store: StoreOptions): Promise<Examination[]> {
  const { keyPrefix } = store;
  let locks: LockService | undefined;
  try {
    locks = await LockService.create({ url, keyPrefix, durable: false });
    await withTimeout(LOCK_MS, new LockProbe(locks, keyPrefix).check());
    return url === store.url ? [] : [{ server: 'lock', seen: { LOCK_URL: 'grants locks' }, findings: [] }];
  } catch (error) {
    const finding = {
      check: 'lock',
      status: 'refused' as const,
      found: `A lock could not be taken. ${(error as Error).message.replace(/\.$/, '')}.`,
      risk: 'Without the lock, every change is answered busy.',
      fix: `Check ${url === store.url ? store.urlName : 'LOCK_URL'}, and the permissions of its user in docs/deploying.md.`,
    };
    return [{ server: 'lock', seen: {}, findings: [finding] }];
  } finally {
    await locks?.close();
  }
}

/** What would stop an instance. The doctor may be run with no admin token. */
export function examineConfig(environment: Environment): Examination[] {
  try {
    loadConfig({ ADMIN_TOKEN: randomUUID(), ...environment });
    return [];
  } catch (error) {
    const risk = 'An instance with these settings does not start.';
    const fix = 'Change the environment or .env.';
    const findings = (error as Error).message
      .split('\n')
      .map((found) => ({ check: 'configuration', found, risk, fix }));
    return [{ server: 'configuration', seen: {}, findings }];
  }
}
