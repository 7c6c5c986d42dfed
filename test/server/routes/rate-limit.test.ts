import { Instance } from '../../support/instance.js';
import { onRedis, redisOf, startStore, type SaleStore } from '../../support/sale-store.js';
import { crowd, tally } from '../../support/shop.js';

const LIMIT = 5;
const FREE_TRIES = 60;
const LATER = '2999-01-01T00:00:00Z';

let store: SaleStore;
let app: Instance;
beforeAll(async () => {
  store = await startStore();
  const env = { RATE_LIMIT_PER_MINUTE: `${LIMIT}`, TRUST_PROXY: '1', LOCK_WAIT_MS: '0' };
  app = await Instance.start({ STORE_URL: store.url, ...env });
});
afterAll(() => Promise.all([app.stop(), store.stop()]));

/** The address is only ever text in a header. */
const from = (address: string) => ({ 'x-forwarded-for': address });
let sales = 0;

/** Makes a product, and returns a way to click on it as a buyer of the same name, from an address of their own. */
async function sale(id: string, terms = {}) {
  await app.shop('PUT', `/products/${id}`, { stock: 1000, ...terms });
  const headers = from(`198.51.100.${++sales}`);
  return async (times: number, key?: string, atOnce = 1) =>
    tally(await crowd(times, atOnce, () => app.buy({ productId: id, buyerId: id }, { key, headers })));
}

test('clicks before the start and during a pause leave the whole allowance', async () => {
  const click = await sale('early', { startsAt: LATER });
  expect(await click(20, undefined, 20)).toEqual({ not_started: 20 });
  await app.shop('PATCH', '/products/early', { startsAt: null, paused: true });
  expect(await click(8)).toEqual({ paused: 8 });
  await app.shop('PATCH', '/products/early', { paused: false });
  expect(await click(8)).toEqual({ 201: LIMIT, rate_limited: 3 });
});

test('503s and replays leave the allowance', async () => {
  const click = await sale('outage');
  await store.lock('outage');
  expect(await click(8, 'mine')).toEqual({ busy: 8 });
  await store.unlock('outage');
  expect(await click(9, 'mine')).toEqual({ 201: 9 });
  expect(await click(8)).toEqual({ 201: LIMIT - 1, rate_limited: 4 });
});

test('a name with no token is limited by its address too, and leaves the allowance of the real buyer', async () => {
  await sale('names', { draw: true, startsAt: LATER });
  const enter = (buyerId: string, address: string) =>
    app.call('POST', '/products/names/entries', { body: { buyerId }, headers: from(address) });
  expect(tally(await crowd(8, 1, (i) => enter(`name-${i}`, '203.0.113.1')))).toEqual({
    201: LIMIT,
    rate_limited: 3,
  });

  await sale('one-name');
  const purchase = { productId: 'one-name', buyerId: 'ann' };
  const tries = await crowd(8, 1, (i) => app.buy(purchase, { headers: from(`203.0.113.1${i}`) }));
  expect(tally(tries)).toEqual({ 201: LIMIT, rate_limited: 3 });
  expect((await app.shop('POST', '/seckill', purchase)).status).toBe(201);
});

test('a flood is limited even before the start', async () => {
  const click = await sale('flood', { startsAt: LATER });
  expect(await click(FREE_TRIES + LIMIT + 10, 'mine')).toEqual({
    not_started: FREE_TRIES + LIMIT,
    rate_limited: 10,
  });
});

onRedis(() => {
  test('a winner is answered past the limit and while the store is full, and a new key is not', async () => {
    const click = await sale('winner', { holdSeconds: 600 });
    const { order } = (
      await app.buy(
        { productId: 'winner', buyerId: 'winner' },
        { key: 'won', headers: from(`198.51.100.${sales}`) },
      )
    ).body;
    expect(await click(80, undefined, 10)).toEqual({ 201: LIMIT - 1, rate_limited: 76 });
    expect(await click(2, 'won')).toEqual({ 201: 2 });
    expect(await click(2, 'new')).toEqual({ rate_limited: 2 });

    await redisOf(store).client.config('SET', 'maxmemory', '1');
    try {
      expect(await click(2, 'won')).toEqual({ 201: 2 });
      expect(await click(2, 'new')).toEqual({ busy: 2 });
    } finally {
      await redisOf(store).client.config('SET', 'maxmemory', '0');
    }
    expect((await app.call('GET', '/products/winner')).body.held).toBe(LIMIT);
    await app.shop('POST', `/products/winner/orders/${order.id}/cancel`);
    expect(await click(1, 'won')).toEqual({ order_cancelled: 1 });
  });
});

// These addresses are only ever text in a header.
test.each([
  [
    '2001:db8:0:1::1 2001:DB8:0:1::2 2001:0db8:0000:0001:a:b:c:d [2001:db8:0:1::4]:443 [2001:db8:0:1::5] 2001:db8:0:1::6',
    '2001:db8:0:2::1',
  ],
  ['192.0.2.1 192.0.2.1:5000 192.0.2.1:5001 ::ffff:192.0.2.1 ::FFFF:c000:201 192.0.2.1', '::ffff:192.0.2.2'],
])('%s are one caller', async (spellings, neighbour) => {
  await sale('anonymous');
  const statuses = [];
  for (const address of [...spellings.split(' '), neighbour])
    statuses.push(
      (await app.buy({ productId: 'anonymous' }, { headers: { 'x-forwarded-for': address } })).status,
    );
  expect(statuses).toEqual([201, 201, 201, 201, 201, 429, 201]);
});
