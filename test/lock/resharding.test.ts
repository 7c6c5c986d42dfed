import { setTimeout as sleep } from 'node:timers/promises';
import { LockUnavailableError } from '../../src/lock/index.js';
import { RedisCluster } from '../support/cluster.js';
import { failure, Services } from './support.js';

const LEASE_MS = 1500;
const services = new Services();
let cluster: RedisCluster;

beforeAll(async () => {
  cluster = await RedisCluster.start({ masters: 2, nodeTimeoutMs: 15_000 });
});
afterAll(async () => {
  await services.close();
  await cluster.stop();
});

test('while a slot moves, its leases are renewed, its new grants wait, and other slots work', async () => {
  const locks = await services.open({ url: cluster.url, keyPrefix: '', leaseMs: LEASE_MS });
  const other = await services.open({ url: cluster.url, keyPrefix: '', leaseMs: 300_000 });
  const shared = { mode: 'shared' } as const;
  const leases = [
    await locks.acquire('{hot}stays'),
    await locks.acquire('{hot}moves'),
    await locks.acquire('{hot}read-stays', shared),
    await locks.acquire('{hot}read-splits', shared),
  ];
  const finishing = await locks.acquire('{hot}finishes', { leaseMs: 300_000 });

  const { moveKeys, finish } = await cluster.startMove('{hot}');
  await moveKeys('{hot}moves', '{hot}read-splits');
  const waiting = other.acquire('{hot}finishes');
  const [refusal] = await Promise.all([
    failure(other.acquire('{hot}new', { waitMs: 0 })),
    finishing.release(),
    sleep(LEASE_MS * 1.4),
  ]);
  expect(refusal).toBeInstanceOf(LockUnavailableError);
  expect(await other.withLock('{cold}', () => 'in', { waitMs: 0 })).toBe('in');
  expect(leases.map(({ signal }) => signal.aborted)).toEqual([false, false, false, false]);

  await finish();
  expect((await waiting).token).toBeGreaterThan(finishing.token);
  for (const lease of leases) {
    expect(await other.tryAcquire(lease.key)).toBeNull();
    await lease.release();
    expect([lease.signal.aborted, await other.isLocked(lease.key)]).toEqual([false, false]);
  }
});
