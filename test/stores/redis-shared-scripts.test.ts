// Many products' reads and commits share one run of a script, yet each must succeed or fail alone.
import { readSetOf } from '../../src/stock/rules/read-set.js';
import type { Commit } from '../../src/stock/store/store.js';
import { ProductKeys } from '../../src/stores/redis/keys.js';
import { buy, create } from '../stock/rules/commands.js';
import { RedisServer } from '../support/redis-server.js';
import { until } from '../support/until.js';
import { HOUR_MS, StoreRig, times } from './contract/store-rig.js';

const IDS = ['a', 'b', 'c'];

let redis: RedisServer;
const rig = new StoreRig({ start: async () => (redis = await RedisServer.start()) });

beforeAll(() => rig.start());
beforeEach(async () => {
  await redis.client.flushall();
  await rig.useEmptyStore();
  for (const id of IDS) await rig.run(id, [create(5000), buy()]);
  // A new connection shares scripts only once it has seen that one server has all keys.
  await until(
    'shared runs',
    async () => (await productsPerRun('lapsedLimit', () => readAll(IDS))).length === 1,
  );
});
afterEach(() => rig.closeStores());
afterAll(() => rig.stop());

const keyOf = async (id: string, part: string) => (await redis.client.keys(`*{${id}}:${part}`))[0]!;
const purchases = (ids: string[], each = 1) =>
  Promise.all(
    ids.map((id) =>
      rig.prepare(
        id,
        times(each, () => buy()),
      ),
    ),
  );
const orderCounts = () => Promise.all(IDS.map(async (id) => (await rig.orders(id)).length));
const outcomes = (replies: Promise<unknown>[]) =>
  Promise.all(replies.map((reply) => reply.catch((error) => error.code ?? error.message)));

/** How many products each run of a script had, of the runs whose arguments include `word`. */
async function productsPerRun(word: string, send: () => Promise<unknown>[]) {
  const monitor = await redis.client.monitor();
  const seen: string[][] = [];
  monitor.on('monitor', (_, args: string[]) => seen.push(args));
  await Promise.all(send());
  await redis.client.echo('end');
  await until('the monitor to catch up', () => seen.some(([, text]) => text === 'end'));
  monitor.disconnect();
  const runs = seen.filter((args) => args[0] === 'evalsha' && args.some((arg) => arg.includes(word)));
  return runs.map((args) => Number(args[2]) / new ProductKeys('', '').all.length);
}

const readAll = (ids: string[], store = rig.store) => store.read(ids.map((id) => readSetOf(id, [buy()])));
const commitAll = (commits: Commit[], store = rig.store) => store.commit(commits);

test('up to 100 products share a read and a commit', async () => {
  const ids = times(150, (i) => `p${i}`);
  for (const id of ids) await rig.run(id, [create(1)]);
  expect(await productsPerRun('lapsedLimit', () => readAll(ids))).toEqual([100, 50]);
  const commits = await purchases(ids);
  expect(await productsPerRun('versionRead', () => commitAll(commits))).toEqual([100, 50]);
  for (const { product } of await Promise.all(rig.store.getProducts(ids))) expect(product!.sold).toBe(1);
});

test('a full batch has a script to itself, so that no run keeps Redis busy for long', async () => {
  const commits = await purchases(IDS, 1000);
  expect(await productsPerRun('versionRead', () => commitAll(commits))).toEqual([1, 1, 1]);
});

test('a shared read stops once it has read many lapsed holds, and the rest are read alone', async () => {
  const ids = times(4, (i) => `lapsed${i}`);
  for (const id of ids)
    await rig.run(id, [create(1000, { holdSeconds: 1 }), ...times(1000, () => buy())], HOUR_MS);
  expect(await productsPerRun('lapsedLimit', () => readAll(ids))).toEqual([4, 1, 1]);
  const snapshots = await Promise.all(readAll(ids));
  expect(snapshots.map(({ state }) => state.orders.size)).toEqual([1000, 1000, 1000, 1000]);
});

test('an unknown product and a conflict are confirmed alone, since a proxy may have asked the wrong shard', async () => {
  expect(await productsPerRun('lapsedLimit', () => readAll(['a', 'unknown']))).toEqual([2, 1]);
  const commits = await purchases(['a', 'b']);
  await rig.run('b', [buy()]);
  expect(await productsPerRun('versionRead', () => commitAll(commits))).toEqual([2, 1]);
});

test('a product with a key of the wrong type fails alone, with its own error', async () => {
  const commits = await purchases(IDS);
  const log = await keyOf('b', 'log');
  await redis.client.set(log, 'text');
  expect(await outcomes(commitAll(commits))).toEqual(['applied', 'unknown', 'applied']);
  expect(await orderCounts()).toEqual([2, 1, 2]);

  await redis.client.set(log.replace(/log$/, 'holds'), 'text');
  const sold = readAll(IDS).map((read) => read.then(({ state }) => state.product!.sold));
  expect(await outcomes(sold)).toEqual([2, expect.stringMatching(/^WRONGTYPE/), 2]);
});

test.each([
  ['is full', ['maxmemory', '1'], ['maxmemory', '0']],
  ['lacks replicas', ['min-replicas-to-write', '1'], ['min-replicas-to-write', '0']],
])('a Redis that %s refuses every commit, and none is left in doubt', async (_, refusing, accepting) => {
  const commits = await purchases(IDS);
  await redis.client.call('CONFIG', 'SET', ...refusing);
  const verdicts = await outcomes(commitAll(commits));
  await redis.client.call('CONFIG', 'SET', ...accepting);
  expect(verdicts).toEqual(['busy', 'busy', 'busy']);
  expect(await orderCounts()).toEqual([1, 1, 1]);
});

test("a user who may not touch one product's keys still sells the others", async () => {
  const allowed = ['~*{a}*', '~*{c}*', '~*:format', '~*:replicas', '~*:scratch', '~*products*'];
  await redis.client.acl('SETUSER', 'partial', 'reset', 'on', '>secret', '+@all', ...allowed);
  const store = await rig.create({ url: redis.url.replace('//', '//partial:secret@') });
  await store.open();
  expect(await outcomes(commitAll(await purchases(IDS), store))).toEqual(['applied', 'busy', 'applied']);
  expect(await orderCounts()).toEqual([2, 1, 2]);
});
