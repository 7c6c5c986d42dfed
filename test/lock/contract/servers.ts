import type { LockDriver, LockMode } from '../../../src/lock/index.js';
import { openDriver } from '../../../src/lock/drivers/backends.js';
import { LockService, LockUnavailableError, LockUsageError } from '../../../src/lock/index.js';
import type { RedisServer } from '../../support/redis-server.js';
import { until } from '../../support/until.js';
import { failure, newKey, queueFor } from '../support.js';
import type { Context } from './contract.js';

export interface ServerFaults {
  /** Moves every stored time of the keys that contain `stem` a minute ahead, which is what a step back comes to. */
  stepClockBack?: (stem: string) => Promise<unknown>;
  setEviction?: (on: boolean) => Promise<unknown>;
  /** Makes the server answer, but refuse to grant. */
  setRefusing?: (on: boolean) => Promise<unknown>;
  /** Called before the locks are taken that `replaceServer` is to forget. */
  prepareReplacement?: () => Promise<unknown>;
  /** Puts a server that has none of the locks in the place of the one that runs. */
  replaceServer?: () => Promise<unknown>;
}

export const REDIS_FAULTS: (keyof ServerFaults)[] = [
  'stepClockBack',
  'setEviction',
  'setRefusing',
  'replaceServer',
];

const STEP_BACK = `
  local key = KEYS[1]
  if string.find(key, ':readers$') then
    for _, reader in ipairs(redis.call('ZRANGE', key, 0, -1)) do redis.call('ZINCRBY', key, 60000, reader) end
  elseif string.find(key, ':lapses$') then
    for _, waiter in ipairs(redis.call('HKEYS', key)) do redis.call('HINCRBY', key, waiter, 60000) end
  end
  redis.call('PEXPIRE', key, redis.call('PTTL', key) + 60000)`;

/** `group` with the faults of its `masters`. */
export function withRedisFaults(group: { url: string; stop(): Promise<unknown> }, masters: RedisServer[]) {
  const onEach = (act: (master: RedisServer) => Promise<unknown>) => Promise.all(masters.map(act));
  return {
    url: group.url,
    stop: () => group.stop(),
    stepClockBack: (stem: string) =>
      onEach(async ({ client }) => {
        for (const key of await client.keys(`*${stem}*`)) await client.eval(STEP_BACK, 1, key);
      }),
    setEviction: (on: boolean) =>
      onEach(({ client }) =>
        client.call('CONFIG', 'SET', 'maxmemory', on ? '1gb' : '0', 'maxmemory-policy', 'volatile-lru'),
      ),
    setRefusing: (on: boolean) =>
      onEach(({ client }) => client.call('ACL', 'SETUSER', 'default', on ? '-@scripting' : '+@all')),
    replaceServer: () =>
      onEach(async (master) => {
        await master.client.flushall();
        await master.kill();
        await master.revive();
      }),
  };
}

export function serverTests({ backend, peers, options, open, faults, leaseMs }: Context) {
  const testOf = (fault: keyof ServerFaults, name: string, body: () => Promise<unknown>) =>
    backend.faults!.includes(fault) && test(name, body);
  let driver: LockDriver;
  beforeAll(async () => {
    driver = await openDriver(options());
  });
  afterAll(() => driver.close());

  testOf(
    'stepClockBack',
    'a clock that steps back stalls a key of a dead process for about one lease',
    async () => {
      const [[locks, holder], stem] = [peers(), newKey()];
      const claimAndDie = (name: string, mode: LockMode) =>
        until('an answer', () =>
          driver
            .claim({ key: `${stem}:${name}`, mode, leaseMs: 1000, renew: true, wake() {}, lose() {} })
            .attempt(true),
        );
      const before = await holder.acquire(`${stem}:waiter`);
      const living = await holder.acquire(`${stem}:living`, { renew: false, leaseMs: 500 });
      await living.extend(30_000);
      await Promise.all([
        claimAndDie('writer', 'exclusive'),
        claimAndDie('reader', 'shared'),
        claimAndDie('waiter', 'exclusive'),
      ]);
      await faults().stepClockBack(stem);
      await before.release();
      const behindLiving = failure(locks.acquire(living.key, { waitMs: 1000 }));
      await Promise.all(
        ['writer', 'reader', 'waiter'].map((name) =>
          locks.acquire(`${stem}:${name}`, { waitMs: leaseMs * 5 }),
        ),
      );
      expect(await behindLiving).toHaveProperty('name', 'LockTimeoutError');
    },
  );

  testOf('setRefusing', 'ping passes only while a lock can be granted', async () => {
    const [locks] = peers();
    await faults().setRefusing(true);
    try {
      expect(await failure(locks.ping())).toBeInstanceOf(LockUnavailableError);
    } finally {
      await faults().setRefusing(false);
    }
    await until('a ping to pass', () => locks.ping().then(() => true));
  });

  testOf('setEviction', 'a server that may evict locks is refused, until it no longer does', async () => {
    await faults().setEviction(true);
    const locks = await LockService.create({ ...options(), waitMs: 30_000 });
    try {
      const error = await failure(locks.withLock(newKey(), () => 'ran'));
      expect(error).toBeInstanceOf(LockUsageError);
      expect(error.message).toMatch(/volatile-lru.*noeviction.*allowEviction/);
      await expect(locks.ping()).rejects.toThrow(/volatile-lru/);
      for (const accepted of [{ allowEviction: true }, { durable: false }]) {
        expect(await (await open(accepted)).withLock(newKey(), () => 'ran')).toBe('ran');
      }
      await faults().setEviction(false);
      expect(await locks.withLock(newKey(), () => 'ran')).toBe('ran');
    } finally {
      await Promise.all([locks.close(), faults().setEviction(false)]);
    }
  });

  testOf(
    'replaceServer',
    'a server that has forgotten a lock grants it only when its lease has run out',
    async () => {
      await faults().prepareReplacement?.();
      const [a, b, key] = [await open(), await open(), newKey()];
      const [idle, guarded] = [await open(), await open({ durable: false })];
      // A fixed lease is never renewed, so its holder cannot learn of the loss.
      const fixed = { renew: false, leaseMs: 4000 };
      const [waitedFor, unasked, control] = await Promise.all(
        [1, 2, 3].map((n) => a.acquire(`${key}:${n}`, fixed)),
      );
      const { granted } = await queueFor(b, waitedFor!.key);
      await faults().replaceServer();
      const lostFirst = async (lease: typeof control, next: Promise<unknown>) => (
        await next,
        lease!.signal.aborted
      );
      const outcomes = [lostFirst(waitedFor, granted), lostFirst(unasked, idle.acquire(unasked!.key, fixed))];
      await guarded.acquire(control!.key);
      const grantedAt = performance.now();
      await expect(idle.acquire(`${key}:new`, { ...fixed, waitMs: 0 })).rejects.toThrow(LockUnavailableError);
      expect(await Promise.all(outcomes)).toEqual([true, true]);
      expect(performance.now() - grantedAt).toBeGreaterThan(500);
    },
  );
}
