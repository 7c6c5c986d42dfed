import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { freePort } from '../../support/ports.js';
import { onRedis } from '../../support/sale-store.js';
import { allPages, crowd, Shop, tally } from '../../support/shop.js';
import { until } from '../../support/until.js';

const SECRET = `whsec_${Buffer.from('a key of thirty-two bytes, or so').toString('base64')}`;
let shop: Shop;
let receiver: Server;
/** Every delivery whose signature held. */
const tries: { id: string; event: any }[] = [];
let statusFor: (event: any) => number | Promise<number>;

beforeAll(async () => {
  const port = await freePort();
  receiver = createServer((request, response) => {
    void text(request).then(async (body) => {
      const event = new Webhook(SECRET).verify(body, request.headers as Record<string, string>);
      tries.push({ id: request.headers['webhook-id'] as string, event });
      response.writeHead(await statusFor(event), { location: '/elsewhere' }).end();
    });
  });
  await once(receiver.listen(port, '127.0.0.1'), 'listening');
  shop = await Shop.start({
    WEBHOOK_URL: `http://127.0.0.1:${port}/hook`,
    WEBHOOK_SECRET: SECRET,
    SHUTDOWN_DELAY_MS: '0',
    LOCK_LEASE_MS: '4000',
  });
});
afterAll(async () => {
  await shop.stop();
  receiver.closeAllConnections();
  receiver.close();
});
beforeEach(() => (statusFor = () => 204));

const sent = (productId: string) =>
  tries.map(({ event }) => event).filter((event) => event.productId === productId);
const feed = (productId: string) => allPages(shop.a, `/products/${productId}/events`);
const backlog = async (productId: string) =>
  (await allPages(shop.b, '/webhooks/backlog')).find((item) => item.productId === productId).undelivered;
const delivered = (productId: string) =>
  until('the backlog to clear', async () => (await backlog(productId)) === 0);

test("two instances deliver each event once, in order, signed, with the feed's id and body", async () => {
  const productId = await shop.product({ stock: 150 });
  await crowd(150, 30, (i) => shop.at(i).buy({ productId, buyerId: '张三' }));
  await delivered(productId);
  expect(sent(productId)).toEqual(await feed(productId));
  expect(tries.filter(({ id, event }) => id !== event.id)).toEqual([]);
});

test('a failed event is sent again before any later one, and holds up no other product', async () => {
  const failures = [500, 302];
  let otherArrived!: () => void;
  const other = new Promise<void>((resolve) => (otherArrived = resolve));
  statusFor = async (event) => {
    if (event.productId === 'other') otherArrived();
    if (event.order?.buyerId !== 'first') return 200;
    await other;
    return failures.shift() ?? 200;
  };
  const productId = await shop.product({ stock: 2 });
  for (const buyerId of ['first', 'second']) await shop.a.buy({ productId, buyerId });
  await until('the first try', () => sent(productId).length === 2);
  await shop.product({ stock: 1 }, 'other');

  await delivered(productId);
  const [created, first, second] = await feed(productId);
  expect(sent(productId)).toEqual([created, first, first, first, second]);
});

test('a receiver that hangs slows no sale, shows as a backlog, and gets the rest after a restart', async () => {
  const productId = await shop.product({ stock: 50 });
  await shop.a.buy({ productId });
  await delivered(productId);
  statusFor = () => new Promise(() => undefined);
  expect(tally(await crowd(49, 10, (i) => shop.at(i).buy({ productId })))).toEqual({ 201: 49 });
  await until('the delivery that hangs', () => sent(productId).length === 3);
  expect(await backlog(productId)).toBe(49);

  expect(await Promise.all([shop.a.child.kill('SIGTERM'), shop.b.child.kill('SIGTERM')])).toEqual([0, 0]);
  const before = sent(productId).length;
  statusFor = () => 204;
  await Promise.all([shop.a.revive(), shop.b.revive()]);
  await delivered(productId);
  expect(sent(productId).slice(before)).toEqual((await feed(productId)).slice(2));
});

onRedis(() => {
  test('the backlog clears while Redis is out of memory', async () => {
    let resume!: (status: number) => void;
    const resumed = new Promise<number>((resolve) => (resume = resolve));
    statusFor = () => resumed;
    const productId = await shop.product({ stock: 1 });
    await shop.a.buy({ productId });
    await shop.redis.client.config('SET', 'maxmemory', '1');
    try {
      resume(204);
      await delivered(productId);
      expect(sent(productId)).toEqual(await feed(productId));
    } finally {
      await shop.redis.client.config('SET', 'maxmemory', '0');
    }
  });
});

test('a product made anew is delivered from its start', async () => {
  await shop.product({ stock: 1 }, 'twice');
  await delivered('twice');
  await shop.a.shop('DELETE', '/products/twice');
  await shop.product({ stock: 2 }, 'twice');
  await delivered('twice');
  expect(sent('twice').map(({ changes }) => changes.stock)).toEqual([1, 2]);
});
