// The Redis store's indexes are written apart from the commits, so they can be late, lost or out of reach.
import { buy, create, restock } from '../stock/rules/commands.js';
import { FaultProxy } from '../support/proxy.js';
import { RedisServer } from '../support/redis-server.js';
import { until } from '../support/until.js';
import { HOUR_MS, idsOf, StoreRig, times } from './contract/store-rig.js';

let redis: RedisServer;
const rig = new StoreRig({ start: async () => (redis = await RedisServer.start()) });

beforeAll(() => rig.start());
beforeEach(() => redis.client.flushall().then(() => rig.useEmptyStore()));
afterEach(() => rig.closeStores());
afterAll(() => rig.stop());

const indexKey = (name: string) =>
  until(`the index ${name}`, async () => (await redis.client.keys(`*index:{products}:${name}`))[0]);
const sellLapsedHold = (productId: string) =>
  rig.run(productId, [create(1, { holdSeconds: 1 }), buy()], HOUR_MS);

test('a product stays live when the news that it sold out arrives after a restock', async () => {
  await rig.run('shoe', [create(1)]);
  await indexKey('live');
  const proxy = await FaultProxy.start(redis.port);
  try {
    const slow = await rig.create({ url: proxy.redisUrl });
    await slow.open();
    let release: ((value: unknown) => void) | undefined;
    proxy.onRequest = (bytes) =>
      bytes.includes('index:{products}') ? new Promise((resolve) => (release = resolve)) : 'pass';
    await rig.send(await rig.prepare('shoe', [buy()]), slow);
    await until('the update to be held back', () => release);
    await rig.run('shoe', [restock(1)]);
    await rig.store.listLiveProducts(1);
    proxy.heal();
    release!(undefined);
    await slow.check();
    await until(
      'the product to be live',
      async () => (await rig.store.listLiveProducts(1)).length === 1,
      5000,
    );
  } finally {
    await proxy.stop();
  }
});

test('work that the index has lost is found by the scan, and is indexed again', async () => {
  for (const id of times(25, (i) => `finished${i}`)) await rig.run(id, [create(0)]);
  await sellLapsedHold('shoe');
  const turns = await indexKey('turns');
  // A store that is closed has no update under way, which could undo the loss.
  await rig.closeStores();
  const store = await rig.open();
  await until('the old connection to end', async () =>
    (await redis.client.info('clients')).includes('connected_clients:2\r'),
  );
  await redis.client.del(turns);
  const searches: string[][] = [];
  for (let i = 0; i < 4; i++) searches.push(idsOf(await store.dueWork('turn', 10)));
  expect(searches).toEqual([[], [], ['shoe'], ['shoe']]);
});

// On a Cluster, each of the two may lie on a shard that is down while the product's is up.
test.each(['index:{products}:turns', 'seckill:products'])(
  'due work is found while %s cannot be read',
  async (name) => {
    await sellLapsedHold('shoe');
    await indexKey('turns');
    await redis.client.set((await redis.client.keys(`*${name}`))[0]!, 'of the wrong type');
    expect(idsOf(await rig.store.dueWork('turn', 10))).toEqual(['shoe']);
  },
);
