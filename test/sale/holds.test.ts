import { Instance } from '../support/instance.js';
import { allPages, crowd, Shop, tally } from '../support/shop.js';
import { until } from '../support/until.js';

let shop: Shop;
beforeAll(async () => (shop = await Shop.start({ LOCK_WAIT_MS: '30000' })));
afterAll(() => shop.stop());

const act = (turn: number, order: any, action: string, body?: unknown) =>
  shop.at(turn).shop('POST', `/products/${order.productId}/orders/${order.id}/${action}`, body);
const passed = (time: string) => until(`${time} to pass`, () => Date.now() > Date.parse(time));
const audit = async (id: string) => (await shop.a.shop('GET', `/products/${id}/audit`)).body;

test('a hold is extended, paid and refunded, and its events tell the story', async () => {
  const productId = await shop.product({ stock: 3, holdSeconds: 600, perBuyerLimit: 2 });
  const buy = (turn: number) =>
    shop.at(turn).shop('POST', '/seckill', { productId, buyerId: 'ann', quantity: 2 }, { key: 'k' });
  const { order } = (await buy(0)).body;
  expect(Date.parse(order.expiresAt) - Date.parse(order.createdAt)).toBe(600_000);
  expect(await shop.state(productId)).toMatchObject({ total: 3, available: 1, held: 2, sold: 0 });

  const expiresAt = new Date(Date.now() + 3_600_000).toISOString();
  expect((await act(1, order, 'extend', { expiresAt })).body).toEqual({ ...order, expiresAt });
  const paid = (await act(0, order, 'confirm', { reference: 'pay-1' })).body;
  expect(paid).toEqual({ ...order, status: 'confirmed', expiresAt: null, reference: 'pay-1' });
  expect((await act(1, order, 'confirm', { reference: 'pay-2' })).body).toMatchObject({
    code: 'order_confirmed',
    order: paid,
  });
  expect((await buy(1)).body.order).toEqual(paid);
  expect((await shop.b.buy({ productId, buyerId: 'ann' })).body.code).toBe('limit_reached');

  expect((await act(1, order, 'refund')).body.status).toBe('refunded');
  expect((await shop.a.buy({ productId, buyerId: 'ann', quantity: 2 })).status).toBe(201);
  expect((await allPages(shop.b, `/products/${productId}/events`)).map(({ type }) => type)).toEqual([
    'product.created',
    'order.held',
    'order.extended',
    'order.confirmed',
    'order.refunded',
    'order.held',
  ]);
});

test('a sale is scheduled, opened, paused and ended by PATCH', async () => {
  const productId = await shop.product({ stock: 5, startsAt: '2999-01-01T00:00:00Z' });
  const after = async (changes: object) => {
    const { body } = await shop.a.shop('PATCH', `/products/${productId}`, changes);
    const purchase = await shop.b.buy({ productId });
    return [body.state, purchase.body.code ?? purchase.body.order.status];
  };
  expect(await after({})).toEqual(['scheduled', 'not_started']);
  expect(await after({ startsAt: null })).toEqual(['open', 'confirmed']);
  expect(await after({ paused: true })).toEqual(['paused', 'paused']);
  expect(await after({ paused: false, holdSeconds: 60 })).toEqual(['open', 'held']);
  expect(await after({ endsAt: '2001-01-01T00:00:00Z' })).toEqual(['ended', 'ended']);
  expect((await allPages(shop.a, `/products/${productId}/events`)).at(-1).changes).toEqual({
    endsAt: '2001-01-01T00:00:00.000Z',
  });
});

test("an instance's wrong clock has no effect", async () => {
  const skew = 'data:text/javascript,const%20now=Date.now;Date.now=()=>now()+864e5';
  const early = await Instance.start({ STORE_URL: shop.store.url, NODE_OPTIONS: `--import=${skew}` });
  try {
    const inAnHour = new Date(Date.now() + 3_600_000).toISOString();
    expect(
      (await early.buy({ productId: await shop.product({ stock: 1, startsAt: inAnHour }) })).body.code,
    ).toBe('not_started');
    const productId = await shop.product({ stock: 1, endsAt: inAnHour, holdSeconds: 600 });
    const { order } = (await early.buy({ productId })).body;
    expect(order.createdAt < inAnHour).toBe(true);
    expect((await early.shop('POST', `/products/${productId}/orders/${order.id}/confirm`)).status).toBe(200);
    // Its log shows that the clock is wrong.
    expect(JSON.parse(early.child.stdout.split('\n')[0]!).time > inAnHour).toBe(true);
  } finally {
    await early.stop();
  }
});

test('payment, cancelling and expiry race, and each order has one ending', async () => {
  const productId = await shop.product({ stock: 60, holdSeconds: 1 });
  const orders = (await crowd(60, 20, (i) => shop.at(i).buy({ productId, buyerId: `u${i % 7}` }))).map(
    ({ body }) => body.order,
  );
  const races = await Promise.all(
    orders.map(async (order, i) => {
      // From well before the deadline to just after it.
      const at = Date.parse(order.expiresAt) + 20 - i * 5;
      await new Promise((resolve) => setTimeout(resolve, at - Date.now()));
      return Promise.all([
        act(i, order, 'confirm', { reference: 'a' }),
        act(i + 1, order, 'confirm', { reference: 'b' }),
        act(i >> 1, order, 'cancel'),
      ]);
    }),
  );

  const events = await allPages(shop.a, `/products/${productId}/events`);
  const endings = events.filter(({ type, order }) => order && type !== 'order.held');
  expect(endings.map(({ order }) => order.id).sort()).toEqual(orders.map(({ id }) => id).sort());
  for (const [i, [first, second, cancel]] of races.entries()) {
    const { status } = endings.find(({ order }) => order.id === orders[i].id).order;
    const expected =
      status === 'confirmed' ? { 200: 1, order_confirmed: 2 } : { 200: 1, [`order_${status}`]: 2 };
    expect(tally([first, second, cancel])).toEqual(expected);
  }
  const sold = endings.filter(({ type }) => type === 'order.confirmed').length;
  expect(await shop.state(productId)).toMatchObject({ available: 60 - sold, held: 0, sold });
  expect(await audit(productId)).toMatchObject({ ok: true });
});

test('a lapsed hold is never shown as held, nor as expired before that is committed', async () => {
  const productId = await shop.product({ stock: 1, holdSeconds: 600 });
  await shop.a.shop('PATCH', `/products/${productId}`, { holdSeconds: 2 });
  const { order } = (await shop.a.buy({ productId })).body;
  await shop.store.lock(productId);
  await passed(order.expiresAt);

  let answered = 0;
  const calls = [shop.b.shop('GET', `/products/${productId}/orders/${order.id}`), act(0, order, 'confirm')];
  calls.forEach((call) => void call.then(() => answered++));
  expect(await shop.state(productId)).toMatchObject({ held: 1 });
  await audit(productId);
  expect(answered).toBe(0);
  await shop.store.unlock(productId);
  expect((await calls[0]!).body.status).toBe('expired');
  expect((await calls[1]!).body).toMatchObject({ code: 'order_expired', order: { status: 'expired' } });
});

async function hasStoredHolds(productId: string) {
  const { server } = shop.store;
  if ('client' in server) return (await server.client.exists(`seckill:{${productId}}:holds`)) > 0;
  const held = `SELECT FROM nest_seckill.orders_v1 WHERE product_id = $1 AND status = 'held'`;
  return (await server.query(held, [productId])).length > 0;
}

/** Eleven minutes pass, as far as the holds can tell. */
async function ageHolds(productId: string) {
  const { server } = shop.store;
  if ('query' in server) {
    const age = `
      WITH p AS (UPDATE nest_seckill.products SET first_hold_at = first_hold_at - interval '11 min' WHERE id = $1 RETURNING ref)
      UPDATE nest_seckill.orders SET expires_at = expires_at - interval '11 min' FROM p WHERE product_ref = ref`;
    await server.query(age, [productId]);
    return;
  }
  const [ordersKey, holdsKey] = [`seckill:{${productId}}:orders`, `seckill:{${productId}}:holds`];
  const aging = shop.redis.client.pipeline();
  for (const [number, stored] of Object.entries(await shop.redis.client.hgetall(ordersKey))) {
    const row = JSON.parse(stored);
    row[5] -= 660_000;
    aging.hset(ordersKey, number, JSON.stringify(row)).zadd(holdsKey, row[5], number);
  }
  await aging.exec();
}

test('a hold lapses with no requests coming', async () => {
  const productId = await shop.product({ stock: 1, holdSeconds: 1 });
  await shop.a.buy({ productId });
  await until('the unit to return', async () => !(await hasStoredHolds(productId)));
  expect(await shop.state(productId)).toMatchObject({ available: 1, held: 0 });
});

test('holds that lapsed while every instance was down return in bounded steps', async () => {
  const productId = await shop.product({ stock: 1300, holdSeconds: 600, perBuyerLimit: 1 });
  await crowd(1300, 100, (i) => shop.at(i).buy({ productId, buyerId: `u${i}` }));
  await Promise.all([shop.a.stop(), shop.b.stop()]);
  await ageHolds(productId);

  await Promise.all([shop.a.revive(), shop.b.revive()]);
  await until('the units to return', async () => (await shop.state(productId)).available === 1300);
  const expiries = (await allPages(shop.a, `/products/${productId}/events`)).filter(
    ({ type }) => type === 'order.expired',
  );
  expect(expiries).toHaveLength(1300);
  expect(new Set(expiries.map(({ id }) => id.split('-')[1])).size).toBe(2);
  expect((await shop.b.buy({ productId, buyerId: 'u1299' })).status).toBe(201);
  expect(await audit(productId)).toMatchObject({ ok: true });
});
