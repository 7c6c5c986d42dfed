import { RedisCluster } from '../support/cluster.js';
import { Instance } from '../support/instance.js';
import { startPgBouncer } from '../support/pgbouncer.js';
import { PostgresServer } from '../support/postgres-server.js';
import { RedisServer } from '../support/redis-server.js';
import { RedlockNodes } from '../support/redlock.js';
import { RedisSentinel } from '../support/sentinel.js';
import { allPages, crowd, tally } from '../support/shop.js';
import { until } from '../support/until.js';
import { ZooKeeperServer } from '../support/zookeeper-server.js';
import { expectExactSale } from './rush.js';

const TIMEOUT_MS = 120_000;
let running: { stop(): Promise<unknown> }[] = [];
afterEach(async () => {
  await Promise.all(running.map((one) => one.stop()));
  running = [];
});

async function started<T extends { stop(): Promise<unknown> }>(starting: Promise<T>) {
  const one = await starting;
  running.push(one);
  return one;
}

function twoInstances(env: Record<string, string>) {
  const start = () => started(Instance.start({ LOCK_WAIT_MS: '30000', ...env }));
  return Promise.all([start(), start()]);
}

test.each<[string, () => Promise<{ url: string; stop(): Promise<unknown> }>]>([
  ['Redlock', () => RedlockNodes.start()],
  ['PostgreSQL', () => PostgresServer.start()],
  ['ZooKeeper', () => ZooKeeperServer.start()],
])(
  'exactly the stock is sold with %s as LOCK_URL',
  async (_, start) => {
    const [redis, locks] = await Promise.all([started(RedisServer.start()), started(start())]);
    await expectExactSale(...(await twoInstances({ REDIS_URL: redis.url, LOCK_URL: locks.url })));
    expect(await redis.client.keys('*lock*')).toEqual([]);
  },
  TIMEOUT_MS,
);

test.each<[string, () => Promise<{ url: string; stop(): Promise<unknown> }>]>([
  ['Sentinel', () => RedisSentinel.start({ downAfterMs: 30_000 })],
  ['Cluster', () => RedisCluster.start({ replicas: 1, nodeTimeoutMs: 30_000 })],
])(
  'exactly the stock is sold with %s as REDIS_URL and LOCK_URL, waiting for a replica',
  async (_, start) => {
    const { url } = await started(start());
    const [a, b] = await twoInstances({
      REDIS_URL: url,
      LOCK_URL: url,
      KEY_PREFIX: 'shop:',
    });
    await expectExactSale(a, b);

    // Products on every shard at once, through their whole life.
    const ids = ['{', '}', '{}', 'a{b}c', ...'defghijk'];
    const each = (call: (path: string, id: string) => Promise<any>) =>
      crowd(ids.length, ids.length, (i) => call(`/products/${encodeURIComponent(ids[i]!)}`, ids[i]!));
    expect(tally(await each((path) => a.shop('PUT', path, { stock: 1, holdSeconds: 1 })))).toEqual({
      201: 12,
    });
    expect(tally(await each((_, productId) => b.buy({ productId, buyerId: 'ann' })))).toEqual({ 201: 12 });
    await until('the holds to lapse', async () =>
      (await allPages(a, '/products')).every(({ held }) => held === 0),
    );
    expect(
      await each(async (path) => (await a.shop('GET', `${path}/orders?buyerId=ann`)).body.items[0].status),
    ).toEqual(ids.map(() => 'expired'));
    expect(tally(await each((path) => b.shop('DELETE', `${path}?force=true`)))).toEqual({ 204: 12 });
    expect(await allPages(a, '/products')).toMatchObject([{ id: 'rush' }]);
  },
  TIMEOUT_MS,
);

test(
  'exactly the stock is sold on PostgreSQL alone, through PgBouncer in transaction mode',
  async () => {
    const { url } = await started(startPgBouncer(await started(PostgresServer.start())));
    await expectExactSale(...(await twoInstances({ STORE_URL: url })));
  },
  TIMEOUT_MS,
);
