import { Instance } from '../support/instance.js';
import { allPages, crowd, Shop, tally } from '../support/shop.js';
import { until } from '../support/until.js';
import { metric } from '../support/metric.js';
import { expectExactSale } from './rush.js';

let shop: Shop;
// A long lease and wait, so that a starved machine cannot cause a conflict or a busy.
beforeAll(
  async () => (shop = await Shop.start({ DEMO: 'true', LOCK_LEASE_MS: '20000', LOCK_WAIT_MS: '30000' })),
);
afterAll(() => shop.stop());

test('a crowd on two instances buys exactly the stock, with no commit conflict', async () => {
  await expectExactSale(shop.a, shop.b);
  expect(await metric('seckill_commit_conflicts_total', shop.a, shop.b)).toBe(0);
});

test("another program's lock stalls purchases until it is gone", async () => {
  const before = (await shop.state('product001')).available;
  await shop.store.lock('product001');
  const purchase = shop.a.buy({ productId: 'product001' });
  await until('the purchase to wait', async () => (await metric('seckill_queue_depth', shop.a)) === 1);
  expect((await shop.state('product001')).available).toBe(before);
  expect((await shop.b.call('GET', '/deduct-stock')).body).toBe('error');

  await shop.store.unlock('product001');
  expect((await purchase).body.remaining).toBe(before - 1);
});

test('a sold-out product refuses with no lock, and sells again on the first request after a restock', async () => {
  const productId = await shop.product({ stock: 1 });
  await crowd(6, 1, (i) => shop.at(i).buy({ productId }));
  await shop.store.lock(productId);
  expect(tally(await crowd(20, 20, (i) => shop.at(i).buy({ productId })))).toEqual({ sold_out: 20 });
  await shop.store.unlock(productId);

  for (let i = 0; i < 6; i++) {
    await shop.at(i).shop('POST', `/products/${productId}/restock`, { delta: 1 });
    expect((await shop.at(i + 1).buy({ productId })).status).toBe(201);
    expect(tally([await shop.a.buy({ productId }), await shop.b.buy({ productId })])).toEqual({
      sold_out: 2,
    });
  }
});

test('/deduct-stock on both ports at once: each success reports its own stock', async () => {
  const before = (await shop.state('product001')).available;
  const answers = await crowd(200, 10, (i) =>
    shop.at(i).call(i % 4 < 2 ? 'GET' : 'POST', '/deduct-stock?workMs=10'),
  );
  const texts = answers.map(({ body }) => body as string);
  const stocks = texts.flatMap((text) => /^success,current stock:(\d+)$/.exec(text)?.[1] ?? []).map(Number);

  expect(tally(answers)).toEqual({ 200: 200 });
  expect(answers[0]!.headers.get('content-type')).toMatch(/^text\/plain/);
  expect(stocks.length).toBeGreaterThan(0);
  expect(texts).toContain('error');
  expect(stocks.sort((x, y) => y - x)).toEqual(stocks.map((_, i) => before - 1 - i));
  expect((await shop.state('product001')).available).toBe(before - stocks.length);
});

test('/deduct-stock sells product001 alone, and says when it is sold out', async () => {
  const productId = await shop.product({ stock: 1 });
  expect((await shop.a.call('GET', `/deduct-stock?productId=${productId}`)).status).toBe(400);
  expect((await shop.a.call('GET', '/deduct-stock?workMs=3001')).status).toBe(400);
  expect((await shop.a.call('DELETE', '/deduct-stock')).status).toBe(405);
  await shop.a.shop('POST', '/products/product001/restock', {
    delta: -(await shop.state('product001')).available,
  });
  await until('the restock to let go', async () => !(await shop.store.isLocked('product001')));
  expect((await shop.a.call('GET', '/deduct-stock?workMs=0')).body).toBe('sold out');
});

/** Sends the calls while the product is locked, so that each instance decides its share as one batch. */
async function together<T>(productId: string, calls: (() => Promise<T>)[]) {
  await shop.store.lock(productId);
  const answers = Promise.all(calls.map((call) => call()));
  await until(
    'all to wait',
    async () => (await metric('seckill_queue_depth', shop.a, shop.b)) === calls.length,
  );
  await shop.store.unlock(productId);
  return answers;
}

test('with two left, a request for three does not spoil one for two', async () => {
  const productId = await shop.product({ stock: 2 });
  const [three, two] = await together(
    productId,
    [3, 2].map((quantity) => () => shop.a.buy({ productId, quantity })),
  );
  expect([three!.status, two!.status]).toEqual([409, 201]);
});

test('one key, in one batch and on two instances at once, makes one order', async () => {
  const productId = await shop.product({ stock: 10 });
  const calls = Array.from(
    { length: 8 },
    (_, i) => () => shop.at(i).buy({ productId, buyerId: 'ann' }, { key: i < 4 ? 'k' : '"k"' }),
  );
  const answers = await together(productId, calls);

  expect(tally(answers)).toEqual({ 201: 8 });
  expect(new Set(answers.map(({ body }) => body.order.id)).size).toBe(1);
  expect(answers.filter(({ headers }) => headers.get('idempotent-replayed') === 'true')).toHaveLength(7);
  expect((await shop.state(productId)).sold).toBe(1);
});

test('the winner of the last unit retries, and gets their order', async () => {
  const productId = await shop.product({ stock: 1 });
  const won = await shop.a.buy({ productId }, { key: 'k' });
  expect(await shop.b.buy({ productId }, { key: 'k' })).toMatchObject({ status: 201, body: won.body });
  expect((await shop.b.buy({ productId }, { key: 'other' })).body).toMatchObject({
    code: 'sold_out',
    held: 0,
  });
  expect((await shop.b.buy({ productId, quantity: 2 }, { key: 'k' })).status).toBe(422);
});

test('fifty clicks of one buyer on both instances keep to the limit, and cost no stock', async () => {
  const productId = await shop.product({ stock: 100, perBuyerLimit: 2 });
  const answers = await together(
    productId,
    Array.from({ length: 50 }, (_, i) => () => shop.at(i).buy({ productId, buyerId: '张三' })),
  );
  expect(tally(answers)).toEqual({ 201: 2, limit_reached: 48 });
  expect((await shop.state(productId)).available).toBe(98);
});

test('an instance that boots, and a repeated PUT, leave live stock alone', async () => {
  const productId = await shop.product({ stock: 5 });
  await shop.a.buy({ productId });
  expect(await shop.b.shop('PUT', `/products/${productId}`, { stock: 5 })).toMatchObject({
    status: 200,
    body: { available: 4 },
  });
  expect((await shop.b.shop('PUT', `/products/${productId}`, { stock: 6 })).body.code).toBe('product_exists');

  await shop.a.shop('POST', '/products/product001/restock', { delta: 7 });
  const before = await allPages(shop.a, '/products/product001/events');
  const third = await Instance.start({ STORE_URL: shop.store.url, DEMO: 'true' });
  await third.stop();
  expect(await allPages(shop.a, '/products/product001/events')).toEqual(before);
});
