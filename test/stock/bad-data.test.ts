// What the service shows, and whom it blames, when Redis has lost or spoilt data or is full.
import { ADMIN_TOKEN, Instance } from '../support/instance.js';
import { scrape } from '../support/metrics.js';
import { RedisServer } from '../support/redis-server.js';
import { runSeckill } from '../support/seckill-command.js';
import { allPages, crowd, tally } from '../support/shop.js';
import { until } from '../support/until.js';

let redis: RedisServer;
let app: Instance;

beforeAll(async () => {
  redis = await RedisServer.start();
  app = await Instance.start({ REDIS_URL: redis.url });
});
afterAll(() => Promise.all([app.stop(), redis.stop()]));

const keyOf = (productId: string, name: string) => `seckill:{${productId}}:${name}`;
const erase = (productId: string) => app.shop('DELETE', `/products/${productId}?force=true`);
const purchase = (productId: string, buyerId: string) => app.buy({ productId, buyerId }, { key: 'k' });

/** Makes a product of ten units, with a held order of ann's. */
async function sell(productId: string) {
  await app.shop('PUT', `/products/${productId}?reopen=true`, { stock: 10, holdSeconds: 600 });
  return (await purchase(productId, 'ann')).body.order;
}

describe('damaged products', () => {
  const LOST_KEYS = ['product', 'orders', 'keys', 'buyers', 'buyer-orders', 'holds', 'log'];
  const damaged = [...LOST_KEYS.map((name) => `no-${name}`), 'unreadable', 'overwritten'].sort();
  const states = (products: any[]) => Object.fromEntries(products.map(({ id, state }) => [id, state]));
  const expectedStates = { ...Object.fromEntries(damaged.map((id) => [id, 'damaged'])), whole: 'open' };

  beforeAll(async () => {
    await Promise.all([...damaged, 'whole'].map(sell));
    await redis.client.del(LOST_KEYS.map((name) => keyOf(`no-${name}`, name)));
    await redis.client.hset(keyOf('unreadable', 'product'), 'state', '{"tot');
    await redis.client.set(keyOf('overwritten', 'product'), 'text');
  });

  test('stay listed as damaged, also once the list may forget a product that was never made', async () => {
    // A member of the list begins with the time after which its product can no longer be made.
    const list = 'seckill:products';
    for (const member of await redis.client.zrangebylex(list, '-', '(whole'))
      await redis.client.multi().zrem(list, member).zadd(list, 0, member.replace(/\0\d+/, '\u00001')).exec();
    await redis.client.zadd(list, 0, 'never-made\u00001-a');
    await allPages(app, '/products');
    await until('the list to forget', async () => (await redis.client.zcard(list)) === damaged.length + 1);
    expect(states(await allPages(app, '/products', 2))).toEqual(expectedStates);
  });

  test('come first on the dashboard', async () => {
    const { products } = (await app.shop('GET', '/dashboard/state')).body;
    expect(states(products)).toEqual(expectedStates);
    expect(products.at(-1).id).toBe('whole');
  });

  test('are counted in the metrics, which give no stock for them', async () => {
    const samples = await scrape(app);
    expect(samples.seckill_damaged_products).toBe(damaged.length);
    const units = Object.keys(samples).filter((name) => name.startsWith('seckill_stock_units'));
    expect(new Set(units.map((name) => /product="(.*?)"/.exec(name)![1]))).toEqual(new Set(['whole']));
  });

  test('fail `seckill audit`', async () => {
    const { code, stdout } = await runSeckill(['audit', '--url', app.url, '--token', ADMIN_TOKEN]);
    const verdicts = [...damaged.map((id) => `FAIL  ${id}`), 'PASS  whole'];
    expect([code, stdout.match(/^(PASS|FAIL) {2}[^:]+/gm)]).toEqual([1, verdicts]);
    expect(stdout.match(/Damaged/g)).toHaveLength(damaged.length);
  });

  test.each(damaged)('such as %s refuse every request, until they are deleted by force', async (id) => {
    const path = `/products/${id}`;
    const answers = await Promise.all([
      purchase(id, 'ann'),
      purchase(id, 'bob'),
      app.shop('PUT', path, { stock: 10, holdSeconds: 600 }),
      app.shop('DELETE', path),
      ...['', '/orders', '/orders.csv', '/events'].map((route) => app.shop('GET', path + route)),
    ]);
    for (const { body } of answers)
      expect(body).toMatchObject({ code: 'busy', detail: expect.stringMatching(/damaged/) });
    expect((await erase(id)).status).toBe(204);
    expect(await redis.client.keys(keyOf(id, '*'))).toEqual([keyOf(id, 'product')]);
    expect((await app.shop('PUT', path, { stock: 10 })).body.code).toBe('product_deleted');
    expect(states(await allPages(app, '/products'))[id]).toBeUndefined();
  });
});

describe('corrupt data', () => {
  const expectInternalError = ({ status, body }: { status: number; body: any }) => {
    expect([status, body.code]).toEqual([500, 'internal_error']);
    expect(body.detail).not.toMatch(/Redis/);
  };

  test.each(['{"no', '7', '["o1-a","ann",1,"lost"]'])(
    'in the order %s is an internal error for those who need it, and the others are served',
    async (row) => {
      const order = await sell('spoilt');
      await redis.client.hset(keyOf('spoilt', 'orders'), 1, row);
      // The lock keeps them waiting, so that they share a batch.
      await redis.client.set('lock:spoilt', 'foreign', 'PX', 300);
      const others = Array.from({ length: 8 }, (_, i) => purchase('spoilt', `buyer${i}`));
      expectInternalError(await purchase('spoilt', 'ann'));
      expect(tally(await Promise.all(others))).toEqual({ 201: 8 });
      expectInternalError(await app.shop('POST', `/products/spoilt/orders/${order.id}/confirm`));
      expectInternalError(await app.shop('GET', '/products/spoilt/orders'));
      await app.child.printed(/A stored order cannot be read/);
      expect((await app.shop('GET', '/products/spoilt/audit')).body.ok).toBe(false);
      expect((await erase('spoilt')).status).toBe(204);
    },
  );

  test('in a lapsed hold fails no other purchase, and still lets the product be deleted', async () => {
    await sell('stuck');
    await redis.client.hset(keyOf('stuck', 'orders'), 1, '{"no');
    await redis.client.zadd(keyOf('stuck', 'holds'), 1, 1);
    expect((await purchase('stuck', 'bob')).status).toBe(201);
    expect((await erase('stuck')).status).toBe(204);
  });

  test('in the type of a key is an internal error too', async () => {
    await sell('mistyped');
    await redis.client.set(keyOf('mistyped', 'orders'), 'text');
    expectInternalError(await purchase('mistyped', 'ann'));
    expect((await erase('mistyped')).status).toBe(204);
  });

  test.each([
    ['counters that do not add up', (state: any) => ({ ...state, available: 50 })],
    ['a negative counter', (state: any) => ({ ...state, total: 5, sold: -5 })],
  ])('such as %s is never built upon by a commit', async (_, spoil) => {
    await sell('miscounted');
    const key = keyOf('miscounted', 'product');
    await redis.client.hset(
      key,
      'state',
      JSON.stringify(spoil(JSON.parse((await redis.client.hget(key, 'state'))!))),
    );
    const before = await redis.client.hgetall(key);
    expectInternalError(await purchase('miscounted', 'bob'));
    expect(await redis.client.hgetall(key)).toEqual(before);
    expect((await purchase('miscounted', 'ann')).status).toBe(201);
    await erase('miscounted');
  });
});

test('while Redis is full, reads, replays and exports work, and no hold is called expired', async () => {
  const path = '/products/full';
  await app.shop('PUT', path, { stock: 2000, holdSeconds: 600 });
  await crowd(1010, 100, (i) => purchase('full', `buyer${i}`));
  await app.shop('PATCH', path, { holdSeconds: 2 });
  const { order } = (await purchase('full', 'late')).body;
  await redis.client.config('SET', 'maxmemory', '1');
  try {
    await until('the hold to lapse', () => Date.now() > Date.parse(order.expiresAt));
    const [csv, replay, lapsedReplay, read, events, audit, bought, paid] = await Promise.all([
      app.shop('GET', `${path}/orders.csv`),
      purchase('full', 'buyer7'),
      purchase('full', 'late'),
      app.shop('GET', `${path}/orders/${order.id}`),
      allPages(app, `${path}/events`),
      app.shop('GET', `${path}/audit`),
      purchase('full', 'new'),
      app.shop('POST', `${path}/orders/${order.id}/confirm`),
    ]);
    expect(csv.body.match(/,held,/g)).toHaveLength(1011);
    expect([replay.status, replay.body.order?.buyerId]).toEqual([201, 'buyer7']);
    expect([lapsedReplay.body.order, read.body]).toEqual([order, order]);
    expect([events.at(-1).type, audit.body.ok]).toEqual(['order.held', true]);
    expect(tally([bought, paid])).toEqual({ busy: 2 });
  } finally {
    await redis.client.config('SET', 'maxmemory', '0');
  }
  await until('the hold to expire', async () => (await app.call('GET', path)).body.held === 1010);
  expect((await purchase('full', 'late')).body.code).toBe('order_expired');
});
