import { readFileSync } from 'node:fs';
import { Instance } from '../../support/instance.js';
import { scrape } from '../../support/metrics.js';
import { freePort } from '../../support/ports.js';
import { RedisServer } from '../../support/redis-server.js';
import { crowd } from '../../support/shop.js';
import { until } from '../../support/until.js';

let redis: RedisServer;
let replica: RedisServer;
let instance: Instance;

beforeAll(async () => {
  redis = await RedisServer.start(['--repl-diskless-sync-delay', '0']);
  replica = await RedisServer.start(['--replicaof', '127.0.0.1', `${redis.port}`]);
  instance = await Instance.start({
    REDIS_URL: redis.url,
    DEMO: 'true',
    // Nothing listens there, so every event stays in the backlog.
    WEBHOOK_URL: `http://127.0.0.1:${await freePort()}/`,
    WEBHOOK_SECRET: `whsec_${'A'.repeat(32)}`,
  });
});
afterAll(() => Promise.all([instance.stop(), redis.stop(), replica.stop()]));

const purchases = (code: string) => `seckill_answers_total{method="POST",route="/seckill",code="${code}"}`;
const named = (samples: object, prefix: string) => Object.keys(samples).filter((n) => n.startsWith(prefix));

test('is for the shop alone, in the text format', async () => {
  expect((await instance.call('GET', '/metrics')).status).toBe(401);
  const { headers } = await instance.shop('GET', '/metrics');
  expect(headers.get('content-type')).toMatch(/^text\/plain;.*version=0\.0\.4/);
});

test("leaves the webhook deliverer's lock out of the product lock's figures", async () => {
  await until('the deliverer', async () => (await redis.client.keys('*webhooks:deliverer:*')).length > 0);
  const samples = await scrape(instance);
  expect(samples.seckill_lock_wait_seconds_count).toBe(samples.seckill_batch_size_count);
});

test('counts a sale: answers, orders, batches, locks, stock and backlog', async () => {
  await instance.shop('PUT', '/products/a%22b%5C', { stock: 30, holdSeconds: 600 });
  const before = await scrape(instance);
  await crowd(50, 10, (i) => instance.buy({ productId: 'a"b\\' }, { key: `key-${i}` }));
  await instance.buy({ productId: 'a"b\\' }, { key: 'key-0' });
  const after = await scrape(instance);
  const rise = (name: string) => after[name]! - (before[name] ?? 0);

  expect(after).toMatchObject({
    [purchases('ok')]: 31,
    [purchases('sold_out')]: 20,
    seckill_orders_total: 30,
    'seckill_request_duration_seconds_count{method="POST",route="/seckill"}': 51,
    'seckill_request_duration_seconds_bucket{le="+Inf",method="POST",route="/seckill"}': 51,
    'seckill_stock_units{product="a\\"b\\\\",state="held"}': 30,
    'seckill_stock_units{product="product001",state="available"}': 100,
    seckill_webhook_backlog: 32,
    seckill_queue_depth: 0,
    seckill_commit_conflicts_total: 0,
    seckill_store_up: 1,
  });
  expect(rise('seckill_batch_size_sum')).toBeGreaterThanOrEqual(30);
  expect(rise('seckill_lock_wait_seconds_count')).toBeGreaterThanOrEqual(rise('seckill_batch_size_count'));
  expect(rise('seckill_lock_hold_seconds_sum')).toBeGreaterThan(0);
  expect(after.process_resident_memory_bytes).toBeGreaterThan(1e7);
});

test('shows who waits behind a taken lock, and who hung up there', async () => {
  await redis.client.set('lock:product001', 'another', 'PX', 60_000);
  const hangUp = new AbortController();
  const gone = instance.buy({ productId: 'product001' }, { signal: hangUp.signal }).catch(() => undefined);
  await until('a queue', async () => (await scrape(instance)).seckill_queue_depth === 1);
  hangUp.abort();
  await gone;
  await until('the hang-up', async () => (await scrape(instance))[purchases('hung_up')] === 1);
  await redis.client.del('lock:product001');
  await until('an empty queue', async () => (await scrape(instance)).seckill_queue_depth === 0);
});

test('counts a lease that is lost', async () => {
  await until('a lost lease', async () => {
    let answered = false;
    const slow = instance.call('GET', '/deduct-stock?workMs=300').finally(() => (answered = true));
    await until('the lock to be taken', async () => answered || (await redis.client.del('lock:product001')));
    await slow;
    return (await scrape(instance)).seckill_leases_lost_total! >= 1;
  });
});

test('takes no label from a caller, and labels at most 100 products, those on sale first', async () => {
  const wander = (i: number) =>
    Promise.all([instance.call('GET', `/no-${i}`), instance.call('GET', `/products/no-${i}`)]);
  await wander(0);
  const before = named(await scrape(instance), 'seckill_');
  await crowd(20, 5, wander);
  expect(named(await scrape(instance), 'seckill_answers')).toEqual(
    before.filter((name) => name.startsWith('seckill_answers')),
  );

  await crowd(100, 20, (i) => instance.shop('PUT', `/products/empty-${i}`, { stock: 0 }));
  const samples = await scrape(instance);
  expect(named(samples, 'seckill_stock_units')).toHaveLength(300);
  expect(named(samples, 'seckill_stock_units{product="product001"')).toHaveLength(3);
  expect(samples.seckill_products).toBe(102);
});

test('shows how far a frozen replica is behind', async () => {
  const master = `master="127.0.0.1:${redis.port}"`;
  await until('the replica', async () => (await scrape(instance))[`seckill_replicas{${master}}`] === 1);
  replica.child.freeze();
  await redis.client.set('filler', 'x'.repeat(100_000));
  const lag = `seckill_replica_lag_bytes{${master},replica="127.0.0.1:${replica.port}"}`;
  expect((await scrape(instance))[lag]).toBeGreaterThan(100_000);
});

test('has every metric that the example alerts name, and just those of the manual', async () => {
  const { body } = await instance.shop('GET', '/metrics');
  const served = Array.from((body as string).matchAll(/^# TYPE (seckill_\w+)/gm), ([, name]) => name);
  const namedIn = (file: string) =>
    readFileSync(file, 'utf8').match(/\bseckill_\w+?(?=(_bucket|_count)?\b)/g)!;
  expect(served).toEqual(expect.arrayContaining(namedIn('deploy/alerts.yml')));
  expect(new Set(served)).toEqual(new Set(namedIn('docs/monitoring.md')));
});

test('still answers with Redis frozen or gone, and shows no stale stock', async () => {
  redis.child.freeze();
  const frozen = await scrape(instance);
  await redis.kill();
  for (const samples of [frozen, await scrape(instance)]) {
    expect(samples).toMatchObject({ seckill_store_up: 0, [purchases('sold_out')]: 20 });
    expect(named(samples, 'seckill_stock_units')).toEqual([]);
  }
});
