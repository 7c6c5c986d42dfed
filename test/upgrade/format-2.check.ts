import { Instance } from '../support/instance.js';
import { RedisServer } from '../support/redis-server.js';
import { releasedBuild } from '../support/released.js';
import { must, pathOf } from './sale.js';

let redis: RedisServer;
let releasedMain: string;
let current: Instance;
let released: Instance;

beforeAll(async () => {
  [releasedMain, redis] = await Promise.all([releasedBuild(), RedisServer.start()]);
  const env = { REDIS_URL: redis.url };
  [current, released] = await Promise.all([Instance.start(env), Instance.start(env, releasedMain)]);
}, 600_000);
afterAll(() => Promise.all([current?.stop(), released?.stop(), redis?.stop()]));

const formatOf = (productId: string) => redis.client.hget(`seckill:{${productId}}:product`, 'format');

test.each<[string, object, (path: string, orderId: string) => Promise<unknown>]>([
  ['variants', { variants: [{ id: 'M', stock: 5 }] }, () => Promise.resolve()],
  ['a waiting list', { waitingList: true }, () => Promise.resolve()],
  ['a price', {}, (path) => must(current, 'PATCH', path, { price: 1, currency: 'EUR' })],
  [
    'a requirement',
    {},
    (path) => must(current, 'PATCH', path, { requires: { claim: 'member', value: true } }),
  ],
  [
    'a partial refund',
    {},
    (path, id) => must(current, 'POST', `${path}/orders/${id}/refund`, { quantity: 1 }, 'k'),
  ],
  ['a write-off', {}, (path, id) => must(current, 'POST', `${path}/orders/${id}/refund`, { restock: false })],
])('the release never sells a product with %s', async (productId, terms, use) => {
  await must(current, 'PUT', pathOf(productId), { stock: 5, ...terms });
  const purchase = { productId, quantity: 2, variantId: 'M' };
  await use(pathOf(productId), (await current.buy(purchase)).body.order.id);
  expect((await released.buy(purchase)).body).toMatchObject({
    code: 'busy',
    detail: expect.stringContaining('format 2'),
  });
  expect([
    await formatOf(productId),
    (await current.shop('POST', '/seckill', { productId, variantId: 'variants' in terms ? 'M' : undefined }))
      .status,
  ]).toEqual(['2', 201]);
});

test('requests that the release accepted leave a product in format 1, where a restarted release sells and audits it', async () => {
  const path = pathOf('plain');
  await must(current, 'PUT', path, { stock: 5 });
  const buy = async (app: Instance) =>
    (await app.buy({ productId: 'plain', variantId: 'M', items: 7, metadata: { a: 'b' } })).body.order.id;
  const [kept, refunded, refundedByRelease] = [await buy(current), await buy(current), await buy(released)];
  for (const id of [kept, refunded, refundedByRelease])
    await must(current, 'POST', `${path}/orders/${id}/confirm`, { reference: `pay-${id}` });
  await must(current, 'POST', `${path}/orders/${refunded}/refund`, undefined, 'k'.repeat(300));
  expect(await formatOf('plain')).toBe('1');

  await released.stop();
  await released.revive();
  await must(released, 'POST', `${path}/orders/${refundedByRelease}/refund`);
  await buy(released);
  for (const app of [released, current])
    expect(await must(app, 'GET', `${path}/audit`)).toMatchObject({ problems: [], checked: { orders: 4 } });
  expect((await must(current, 'GET', `${path}/orders/${refundedByRelease}`)).reference).toBe(
    `pay-${refundedByRelease}`,
  );
});
