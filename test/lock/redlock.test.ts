import { setTimeout as sleep } from 'node:timers/promises';
import { LockUnavailableError, type LockModuleOptions } from '../../src/lock/index.js';
import { FaultProxy } from '../support/proxy.js';
import { RedlockNodes } from '../support/redlock.js';
import { until } from '../support/until.js';
import { aborted, failure, queueFor, Services } from './support.js';

const services = new Services();
let group: RedlockNodes;
beforeEach(async () => {
  group = await RedlockNodes.start();
});
afterEach(async () => {
  await services.close();
  await group.stop();
});

const holders = (key: string) => Promise.all(group.nodes.map(({ client }) => client.get(key)));

/** A service that is connected to every node. */
async function open(options?: LockModuleOptions) {
  const locks = await services.open({ url: group.url, keyPrefix: '', ...options });
  const everywhere = () => holders('warm').then((owners) => owners.every(Boolean));
  await until('every node to grant', () => locks.withLock('warm', everywhere));
  return locks;
}

test('with one node hung, the other two grant, renew and release without waiting for it', async () => {
  const [a, b] = [await open({ leaseMs: 1500 }), await open({ leaseMs: 1500 })];
  group.nodes[0].child.freeze();
  // A grant that waited for the hung node would outlast this lease, and be refused.
  const lease = await a.acquire('a', { waitMs: 0 });
  const { granted } = await queueFor(b, 'a');
  await sleep(1700);
  expect(lease.signal.aborted).toBe(false);
  await lease.release();
  expect((await granted).token).toBeGreaterThan(lease.token);
});

test('the loser of a split vote unlocks what it won, and wins once it can', async () => {
  const locks = await open({ leaseMs: 60_000 });
  const [hung, theirs, free] = group.nodes;
  await theirs.client.set('a', 'theirs');
  hung.child.freeze();
  expect(await locks.tryAcquire('a')).toBeNull();
  await until('the unlock', async () => !(await free.client.exists('a')));

  const { granted } = await queueFor(locks, 'a');
  await theirs.client.del('a');
  await (await granted).release();
  hung.child.thaw();
  await until('every node to be free', async () => (await holders('a')).every((owner) => !owner));
});

test('a lock won on a bare majority is lost with one of those nodes', async () => {
  const locks = await open({ leaseMs: 1500 });
  await group.nodes[0].client.set('a', 'theirs');
  const lease = await locks.acquire('a');
  await group.nodes[0].client.del('a');
  group.nodes[1].child.freeze();
  expect(await aborted(lease.signal)).toMatchObject({ reason: 'expired' });
});

test('a waiter unlocks its minority between attempts', async () => {
  const locks = await open({ leaseMs: 60_000 });
  await Promise.all(group.nodes.slice(0, 2).map(({ client }) => client.set('a', 'theirs')));
  await queueFor(locks, 'a');
  await until('another client to get that node', () => group.nodes[2].client.set('a', 'theirs', 'NX'));
});

test('contenders on two live nodes, where every tie is a split, all get their turns alone', async () => {
  const crowd = [await open(), await open(), await open()];
  await group.nodes[2].kill();
  let count = 0;
  const add = async () => (count = (await sleep(1, count)) + 1);
  await Promise.all(
    crowd.map(async (locks) => {
      for (let turn = 0; turn < 15; turn++) await locks.withLock('a', add);
    }),
  );
  expect(count).toBe(45);
});

test('without a majority it is unavailable, and a holder loses its lease', async () => {
  const locks = await open({ leaseMs: 1000 });
  const lease = await locks.acquire('a');
  await Promise.all([group.nodes[0].kill(), group.nodes[1].kill()]);
  expect(await failure(locks.tryAcquire('b'))).toBeInstanceOf(LockUnavailableError);
  expect(await failure(locks.ping())).toBeInstanceOf(LockUnavailableError);
  expect(await aborted(lease.signal)).toMatchObject({ reason: 'expired' });
  await group.nodes[0].revive();
  expect((await locks.acquire('a')).token).toBeGreaterThan(lease.token);
});

test('a token from a node that is far ahead is known to a majority without that node', async () => {
  const locks = await open();
  const [ahead, , last] = group.nodes;
  await ahead.client.set('__lock:{a}a:token', (Date.now() + 3_600_000) * 1000);
  await last.client.set('a', 'theirs');
  const first = await locks.withLock('a', ({ token }) => token);
  await Promise.all([ahead.kill(), last.client.del('a')]);
  expect(await locks.withLock('a', ({ token }) => token)).toBeGreaterThan(first);
});

test('one server under two addresses is refused', async () => {
  const alias = await FaultProxy.start(group.nodes[0].port);
  try {
    const locks = await services.open({ url: group.url.replace(/\d+$/, `${alias.port}`) });
    await until('both addresses to answer', () => failure(locks.ping()));
    await expect(locks.acquire('a')).rejects.toThrow(/same server/);
  } finally {
    await alias.stop();
  }
});

test('a lock that is named like a data key says so', async () => {
  const locks = await open();
  await Promise.all(
    group.nodes.map(({ client }) => client.multi().hset('hash', 'a', 1).set('text', 'data').exec()),
  );
  await expect(locks.acquire('hash')).rejects.toThrow('"hash" holds a hash');
  await expect(locks.acquire('text', { waitMs: 0 })).rejects.toThrow('holds something else');
});
