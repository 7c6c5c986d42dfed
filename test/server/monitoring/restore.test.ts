import { SECRET, WebhookReceiver } from '../../sale/webhook-receiver.js';
import { Instance } from '../../support/instance.js';
import { RedisServer, VOLATILE } from '../../support/redis-server.js';
import { allPages } from '../../support/shop.js';
import { until } from '../../support/until.js';

const started: { stop(): Promise<unknown> }[] = [];
afterAll(() => Promise.all(started.map((each) => each.stop())));

test("the manual's steps keep the orders that were paid after the backup", async () => {
  const [redis, receiver] = await Promise.all([RedisServer.start(VOLATILE), WebhookReceiver.start()]);
  const store = { REDIS_URL: redis.url, SKIP_DURABILITY_CHECK: 'true' };
  const usual = { ...store, WEBHOOK_URL: receiver.url, WEBHOOK_SECRET: SECRET };
  started.push(redis, receiver);
  let app = await Instance.start(usual);
  started.push({ stop: () => app.stop() });

  const shop = async (method: string, path: string, body?: object) =>
    (await app.shop(method, `/products/${path}`, body)).body;
  const buy = async (productId: string, buyerId: string) =>
    (await app.shop('POST', '/seckill', { productId, buyerId }, { key: buyerId })).body.order;
  const confirm = ({ productId, id, buyerId }: any, more = {}) =>
    shop('POST', `${productId}/orders/${id}/confirm`, { reference: `pay-${buyerId}`, ...more });
  const late = { evenIfExpired: true };

  await shop('PUT', 'plain', { stock: 2, holdSeconds: 3 });
  await shop('PUT', 'listed', { stock: 1, holdSeconds: 3, waitingList: true });
  const [ann, cat] = await Promise.all([buy('plain', 'ann'), buy('listed', 'cat')]);
  await shop('POST', 'listed/entries', { buyerId: 'dan' });
  await shop('PATCH', 'listed', { holdSeconds: 600 });
  await redis.client.save();
  const bob = await buy('plain', 'bob');
  await Promise.all([ann, bob, cat].map((order) => confirm(order, late)));

  // This Redis keeps nothing but its snapshot, so a restart restores the backup.
  await Promise.all([app.stop(), redis.kill()]);
  await redis.revive();
  receiver.deliveries.length = 0;
  app = await Instance.start(store);
  await until('the paid holds to expire', async () => {
    const orders = await Promise.all(
      [ann, cat].map(({ productId, id }) => shop('GET', `${productId}/orders/${id}`)),
    );
    return orders.every(({ status }) => status === 'expired');
  });
  expect((await confirm(ann)).code).toBe('order_expired');

  expect(await confirm(ann, late)).toMatchObject({ id: ann.id, status: 'confirmed' });
  expect((await confirm(bob, late)).code).toBe('unknown_order');
  expect((await confirm(await buy('plain', 'bob'))).status).toBe('confirmed');

  const won = await until(
    'the list to be served',
    async () => (await shop('GET', 'listed/entries/dan')).order,
  );
  expect((await confirm(cat, late)).code).toBe('order_expired');
  await shop('PATCH', 'listed', { paused: true });
  await shop('POST', `listed/orders/${won.id}/cancel`);
  expect(await confirm(cat, late)).toMatchObject({ id: cat.id, status: 'confirmed' });
  await shop('PATCH', 'listed', { paused: false });

  for (const id of ['plain', 'listed']) {
    expect((await shop('GET', `${id}/audit`)).ok).toBe(true);
    expect(await shop('GET', id)).toMatchObject({ available: 0, held: 0 });
    const after = (await allPages(app, `/products/${id}/events`)).at(-1).id;
    await shop('PUT', `${id}/webhook-cursor`, { after });
  }
  await app.stop();
  app = await Instance.start(usual);
  await shop('POST', 'plain/restock', { delta: 1 });
  await until('the next webhook', () => receiver.deliveries.length);
  expect(receiver.deliveries.map(({ events }) => events[0].type)).toEqual(['product.restocked']);
});
