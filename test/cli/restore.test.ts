import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { SECRET, WebhookReceiver } from '../support/webhook-receiver.js';
import { ADMIN_TOKEN, Instance } from '../support/instance.js';
import { PostgresServer } from '../support/postgres-server.js';
import { startStore } from '../support/sale-store.js';
import { runSeckill, scratchFolder } from '../support/seckill-command.js';
import { allPages } from '../support/shop.js';
import { until } from '../support/until.js';

const started: { stop(): Promise<unknown> }[] = [];
afterAll(() => Promise.all(started.map((each) => each.stop())));

test("the manual's steps keep every paid order, from the payment records alone, also with a waiting list", async () => {
  const [store, receiver] = await Promise.all([startStore(), WebhookReceiver.start()]);
  started.push(store, receiver);
  const { server } = store;
  if (server instanceof PostgresServer) await server.query('CREATE DATABASE "1"');
  const [lost, restored] = [1, 2].map((number) => new URL(`/${number}`, store.url).href);
  let app = await Instance.start({ STORE_URL: lost! });
  started.push({ stop: () => app.stop() });

  const shop = async (method: string, path: string, body?: object) =>
    (await app.shop(method, `/products/shoe${path}`, body)).body;
  const buy = async (buyerId: string) =>
    (await app.shop('POST', '/seckill', { productId: 'shoe', buyerId, variantId: '42' })).body.order;
  await shop('PUT', '', {
    variants: [{ id: '42', stock: 2 }],
    holdSeconds: 2,
    perBuyerLimit: 1,
    waitingList: true,
  });
  const [ann, bo] = await Promise.all([buy('ann'), buy('bo')]);
  for (const buyerId of ['cy', 'di']) await shop('POST', '/entries', { buyerId, variantId: '42' });
  await app.stop();
  if (server instanceof PostgresServer) await server.query('CREATE DATABASE "2" TEMPLATE "1"');
  else
    for (const key of await server.client.select(1).then(() => server.client.keys('seckill:*')))
      await server.client.copy(key, key, 'DB', 2);

  // After the backup ann pays, bo's hold goes to cy, and cy pays. The store is then lost, and both old holds are overdue.
  const file = join(scratchFolder(), 'payments.csv');
  const rows = [`shoe,o3-0123456789abcdef,pay-cy,cy,42,1`, `shoe,${ann.id},pay-ann,ann,42,1`];
  writeFileSync(
    file,
    `\uFEFFproductId,orderId,reference,buyerId,variantId,quantity\r\n${rows.join('\r\n')}\r\n`,
  );
  await until('the holds to be overdue', () => Date.now() > Date.parse(bo.expiresAt));

  const env = { STORE_URL: restored!, ADMIN_TOKEN, WEBHOOK_URL: receiver.url, WEBHOOK_SECRET: SECRET };
  for (let run = 0; run < 2; run++)
    expect(await runSeckill(['restore', file], { env })).toMatchObject({
      code: 0,
      output: expect.stringMatching(/is now o3-/),
    });

  app = await Instance.start(env);
  await shop('PATCH', '', { paused: false });
  const orders = await allPages(app, '/products/shoe/orders');
  expect(orders.map(({ buyerId, status, reference }) => [buyerId, status, reference]).sort()).toEqual([
    ['ann', 'confirmed', 'pay-ann'],
    ['bo', 'cancelled', undefined],
    ['cy', 'confirmed', 'pay-cy'],
  ]);
  expect(await allPages(app, '/products/shoe/entries')).toMatchObject([
    { buyerId: 'di', status: 'waiting', position: 1 },
  ]);
  expect(await shop('GET', '/audit')).toMatchObject({ problems: [], overrides: 1 });
  await until('the next webhook', () => receiver.deliveries.length);
  expect(receiver.deliveries.map(({ events }) => events[0].changes)).toEqual([{ paused: false }]);
});
