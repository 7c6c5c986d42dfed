import { once } from 'node:events';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { ADMIN_TOKEN, Instance } from '../support/instance.js';
import { redisOf, startStore, STORE, type SaleStore } from '../support/sale-store.js';
import { buyerToken, crowd, JWT_SECRET, tally } from '../support/shop.js';
import { until } from '../support/until.js';
import { metric } from '../support/metric.js';

let store: SaleStore;
let app: Instance;
let slowRequest: Promise<string>;

beforeAll(async () => {
  store = await startStore();
  app = await Instance.start({
    STORE_URL: store.url,
    QUEUE_LIMIT: '5',
    LOCK_WAIT_MS: '30000',
    SHUTDOWN_DELAY_MS: '1500',
  });
  // It takes ten seconds to be cut off, so it starts now.
  const socket = connect(app.port, '127.0.0.1');
  socket.write('POST /seckill HTTP/1.1\r\nHost: x\r\nContent-Length: 100\r\n\r\n{');
  slowRequest = text(socket);
});
afterAll(() => Promise.all([app.stop(), store.stop()]));

const waiting = (count: number) =>
  until(`${count} to wait`, async () => (await metric('seckill_queue_depth', app)) === count);
const state = async (productId: string) => (await app.call('GET', `/products/${productId}`)).body;

test('past the queue limit a purchase is busy at once, while other products, the shop and health are served', async () => {
  await app.shop('PUT', '/products/hot', { stock: 6, holdSeconds: 600 });
  await app.shop('PUT', '/products/cool', { stock: 1 });
  const { order } = (await app.buy({ productId: 'hot' })).body;
  await store.lock('hot');
  const queued = crowd(5, 5, () => app.buy({ productId: 'hot' }));
  await waiting(5);

  const refused = await app.buy({ productId: 'hot' });
  expect([refused.body.code, refused.headers.get('retry-after')]).toEqual(['busy', '1']);
  expect((await app.buy({ productId: 'cool' })).status).toBe(201);
  expect((await app.call('GET', '/health/ready')).status).toBe(200);
  const confirm = app.shop('POST', `/products/hot/orders/${order.id}/confirm`);
  await waiting(6);

  await store.unlock('hot');
  expect(tally([await confirm, ...(await queued)])).toEqual({ 200: 1, 201: 5 });
  // It came last and went first.
  expect((await app.shop('GET', '/products/hot/events')).body.items[2].type).toBe('order.confirmed');
});

test("buyers who cancel their holds cannot fill the shop's line", async () => {
  const env = { STORE_URL: store.url, QUEUE_LIMIT: '2', LOCK_WAIT_MS: '30000', BUYER_JWT_SECRET: JWT_SECRET };
  const [closed, token] = await Promise.all([Instance.start(env), buyerToken('ann')]);
  const queued = (count: number) =>
    until(`${count} to wait`, async () => (await metric('seckill_queue_depth', closed)) >= count);
  try {
    await closed.shop('PUT', '/products/crowded', { stock: 2, holdSeconds: 600 });
    const paid = (await closed.buy({ productId: 'crowded' }, { token: ADMIN_TOKEN })).body.order;
    const { order } = (await closed.buy({ productId: 'crowded' }, { token })).body;
    await store.lock('crowded');
    const orders = '/products/crowded/orders';
    const cancels = crowd(2, 2, () => closed.call('POST', `${orders}/${order.id}/cancel`, { token }));
    await queued(2);
    const confirm = closed.shop('POST', `${orders}/${paid.id}/confirm`);
    await Promise.race([confirm, queued(3).catch(() => undefined)]);

    await store.unlock('crowded');
    expect(tally([await confirm, ...(await cancels)])).toEqual({ 200: 3 });
  } finally {
    await closed.stop();
  }
});

test('a buyer who hangs up before the turn is not sold to', async () => {
  await app.shop('PUT', '/products/left', { stock: 5 });
  await store.lock('left');
  const socket = connect(app.port, '127.0.0.1').resume();
  socket.write('POST /seckill?productId=left HTTP/1.1\r\nHost: x\r\nContent-Length: 0\r\n\r\n');
  await waiting(1);
  await once(socket.end(), 'close');

  await store.unlock('left');
  expect((await app.buy({ productId: 'left' })).body.remaining).toBe(4);
});

test.each(['300', '0'])(
  'with LOCK_WAIT_MS=%s, a buyer whose wait ends is busy and never sold to',
  async (LOCK_WAIT_MS) => {
    const productId = `wait-${LOCK_WAIT_MS}`;
    await app.shop('PUT', `/products/${productId}`, { stock: 5 });
    await store.lock(productId);
    const hasty = await Instance.start({ STORE_URL: store.url, LOCK_WAIT_MS });
    try {
      expect(tally(await crowd(3, 3, () => hasty.buy({ productId })))).toEqual({ busy: 3 });
      await store.unlock(productId);
      await until('a purchase', async () => (await hasty.buy({ productId })).status === 201);
      expect(await state(productId)).toMatchObject({ sold: 1 });
    } finally {
      await hasty.stop();
    }
  },
);

test('a flood of unknown products takes no lock and leaves nothing behind', async () => {
  const locks = await metric('seckill_lock_wait_seconds_count', app);
  expect(tally(await crowd(500, 50, (i) => app.buy({ productId: `ghost-${i}` })))).toEqual({
    unknown_product: 500,
  });
  if (STORE === 'redis') expect(await redisOf(store).client.keys('*ghost*')).toEqual([]);
  expect(await metric('seckill_lock_wait_seconds_count', app)).toBe(locks);
  expect((await app.shop('GET', '/metrics')).body).not.toContain('ghost');
});

test("keep-alive outlasts a balancer's 60 s", async () => {
  expect((await app.call('GET', '/health/live')).headers.get('keep-alive')).toBe('timeout=75');
});

test('a request that never finishes arriving is cut off', async () => {
  expect(await slowRequest).toMatch(/^HTTP\/1.1 408/);
});

test('on SIGTERM it goes unready, finishes what it accepted, frees the lock and exits', async () => {
  await app.shop('PUT', '/products/last', { stock: 5 });
  await store.lock('last');
  const accepted = crowd(3, 3, () => app.buy({ productId: 'last' }));
  await waiting(3);

  const exited = app.child.kill('SIGTERM');
  await until('it to be unready', async () => (await app.call('GET', '/health/ready')).status === 503);
  const refused = () =>
    // One that was still in the queue of the closing port is reset after it has connected.
    once(
      connect(app.port, '127.0.0.1')
        .on('error', () => undefined)
        .end()
        .resume(),
      'connect',
    ).then(
      () => false,
      () => true,
    );
  await until('the port to close', refused);
  await store.unlock('last');

  expect(tally(await accepted)).toEqual({ 201: 3 });
  // Told to keep the connection, a balancer would send its next request into the close.
  for (const { headers } of await accepted) expect(headers.get('connection')).toBe('close');
  expect(await exited).toBe(0);
  expect(await store.isLocked('last')).toBe(false);
});
