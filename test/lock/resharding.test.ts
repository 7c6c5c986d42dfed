import { setTimeout as sleep } from 'node:timers/promises';
import { LockUnavailableError } from '../../src/lock/index.js';
import { slotOf } from '../../src/redis/slot.js';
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

/** Starts to move the slot of `key` to the other master, as `redis-cli --cluster reshard` does. */
async function startMove(key: string) {
  const slot = slotOf(key);
  const { master: from } = await cluster.shardOf(key);
  const to = cluster.nodes.find((node) => node !== from)!;
  const [fromId, toId] = [await from.client.cluster('MYID'), await to.client.cluster('MYID')];
  await to.client.call('CLUSTER', 'SETSLOT', slot, 'IMPORTING', fromId);
  await from.client.call('CLUSTER', 'SETSLOT', slot, 'MIGRATING', toId);
  const moveKeys = (...keys: string[]) =>
    from.client.call('MIGRATE', '127.0.0.1', to.port, '', 0, 5000, 'KEYS', ...keys);
  const finish = async () => {
    await moveKeys(...(await from.client.cluster('GETKEYSINSLOT', slot, 1000)));
    for (const { client } of [to, from]) await client.call('CLUSTER', 'SETSLOT', slot, 'NODE', toId);
  };
  return { moveKeys, finish };
}

test('while a slot moves, its leases are renewed, its new grants wait, and other slots work', async () => {
  const locks = await services.open({ url: cluster.url, leaseMs: LEASE_MS });
  const other = await services.open({ url: cluster.url });
  const shared = { mode: 'shared' } as const;
  const leases = [
    await locks.acquire('{hot}stays'),
    await locks.acquire('{hot}moves'),
    await locks.acquire('{hot}read-stays', shared),
    await locks.acquire('{hot}read-splits', shared),
  ];
  const finishing = await locks.acquire('{hot}finishes', { leaseMs: 300_000 });

  const { moveKeys, finish } = await startMove('{hot}');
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
