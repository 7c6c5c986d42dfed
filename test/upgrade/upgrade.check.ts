import { Instance } from '../support/instance.js';
import { DURABLE, RedisServer } from '../support/redis-server.js';
import { releasedBuild } from '../support/released.js';
import { allPages, crowd, tally } from '../support/shop.js';
import { until } from '../support/until.js';
import { Receiver } from './receiver.js';
import { keyOf, must, pathOf, readSale, writeSale } from './sale.js';

type Build = 'the release' | 'this build';

const WEBHOOK_SECRET = `whsec_${Buffer.from('a key of thirty-two bytes, or so').toString('base64')}`;
let releasedMain: string;
let redis: RedisServer;
let receiver: Receiver;
let running: Instance[] = [];

async function start(build: Build) {
  const env = { REDIS_URL: redis.url, WEBHOOK_URL: receiver.url, WEBHOOK_SECRET, SHUTDOWN_DELAY_MS: '0' };
  const instance = await Instance.start(env, build === 'the release' ? releasedMain : undefined);
  running.push(instance);
  return instance;
}

async function stopAll() {
  await Promise.all(running.map((instance) => instance.child.kill('SIGTERM')));
  running = [];
}

async function undelivered(app: Instance, productId: string) {
  const backlog = await allPages(app, '/webhooks/backlog');
  return backlog.find((item) => item.productId === productId)?.undelivered ?? 0;
}

beforeAll(async () => {
  releasedMain = await releasedBuild();
  [redis, receiver] = await Promise.all([RedisServer.start(DURABLE), Receiver.start()]);
}, 600_000);
afterAll(async () => {
  await stopAll();
  receiver?.stop();
  await redis?.stop();
});

// The second direction is a rollback. It runs on the same Redis, after this build has started there.
describe.each<[Build, Build]>([
  ['the release', 'this build'],
  ['this build', 'the release'],
])('what %s stored, opened by %s', (writer, reader) => {
  const productId = `{${writer}} 鞋%`;
  const [stuck, lapsing] = [`stuck ${writer}`, `lapsing ${writer}`];
  const path = pathOf(productId);
  let definition: object;
  let written: Awaited<ReturnType<typeof readSale>>;
  let app: Instance;

  const buy = (buyerId: string, quantity: number, key?: string) =>
    app.shop('POST', '/seckill', { productId, buyerId, quantity }, { key });

  beforeAll(async () => {
    const first = await start(writer);
    receiver.accepts = (event) => event.order?.buyerId !== 'undelivered';
    definition = await writeSale(first, productId);
    written = await readSale(first, productId);

    await must(first, 'PUT', pathOf(stuck), { stock: 5 });
    for (const buyerId of ['delivered', 'undelivered', 'behind it'])
      await must(first, 'POST', '/seckill', { productId: stuck, buyerId });
    await until('deliveries to stop at an event', async () => (await undelivered(first, stuck)) === 2);
    await until('the other deliveries', async () => (await undelivered(first, productId)) === 0);

    await must(first, 'PUT', pathOf(lapsing), { stock: 1, holdSeconds: 4 });
    await must(first, 'POST', '/seckill', { productId: lapsing });
    await stopAll();
    expect(receiver.eventsOf(lapsing).map(({ type }) => type)).not.toContain('order.expired');

    receiver.accepts = () => true;
    app = await start(reader);
  });
  afterAll(stopAll);

  test('the product, its orders in every status, its events, its cursors and its audit read the same', async () => {
    const statuses = written.orders.map(({ status }) => status);
    expect(statuses).toEqual(['expired', 'held', 'confirmed', 'cancelled', 'refunded', 'held']);
    expect(written).toMatchObject({ isListed: true, audit: { ok: true, checked: { orders: 6 } } });
    // This build may add fields to what the release shows.
    const read = await readSale(app, productId);
    if (writer === 'the release') expect(read).toMatchObject(written);
    else expect(written).toMatchObject(read);
  });

  test('repeated requests change nothing', async () => {
    const replay = await buy('张三', 2, keyOf('张三'));
    expect([replay.headers.get('idempotent-replayed'), replay.body.order.id]).toEqual([
      'true',
      written.ordersOfBuyer[0].id,
    ]);
    for (const status of ['expired', 'cancelled', 'refunded'])
      expect((await buy(status, 2, keyOf(status))).body.code).toBe(`order_${status}`);
    expect((await buy('held', 1, keyOf('held'))).body.code).toBe('idempotency_key_reused');
    expect((await must(app, 'POST', `${path}/restock`, { delta: 5 }, 'restock')).total).toBe(45);
    expect((await app.shop('PUT', path, definition)).status).toBe(200);
    expect(await allPages(app, `${path}/events`)).toHaveLength(written.events.length);
  });

  test("buyers' totals still count toward the limit", async () => {
    for (const buyerId of ['held', 'confirmed'])
      expect((await buy(buyerId, 2)).body.code).toBe('limit_reached');
    for (const buyerId of ['expired', 'cancelled', 'refunded'])
      expect((await buy(buyerId, 3)).status).toBe(201);
  });

  test('a hold can be confirmed and a payment refunded, and the audit passes', async () => {
    const [, held, confirmed] = written.orders.map(({ id }) => `${path}/orders/${id}`);
    expect((await must(app, 'POST', `${held}/confirm`)).status).toBe('confirmed');
    expect((await app.shop('POST', `${confirmed}/confirm`, { reference: 'pay-2' })).status).toBe(409);
    expect((await must(app, 'POST', `${confirmed}/refund`)).status).toBe('refunded');
    expect(await must(app, 'GET', `${path}/audit`)).toMatchObject({ ok: true, problems: [] });
  });

  test('webhooks go on from where they stopped', async () => {
    await until('the remaining events', () => receiver.eventsOf(stuck).length >= 4);
    const ids = (events: any[]) => events.map(({ id }) => id);
    expect(ids(receiver.eventsOf(stuck))).toEqual(ids(await allPages(app, `${pathOf(stuck)}/events`)));
  });

  test('a hold expires although nobody asks for its product', async () => {
    await until('the expiry', () => receiver.eventsOf(lapsing).some(({ type }) => type === 'order.expired'));
    expect(await must(app, 'GET', pathOf(lapsing))).toMatchObject({ available: 1, held: 0 });
  });
});

describe.each<Build>(['the release', 'this build'])('both builds sell a product made by %s', (maker) => {
  const productId = `shared by ${maker}`;
  const path = pathOf(productId);
  let both: Instance[];
  const at = (turn: number) => both[turn % 2]!;

  beforeAll(async () => {
    both = await Promise.all([start('the release'), start('this build')]);
    await must(at(maker === 'the release' ? 0 : 1), 'PUT', path, {
      stock: 300,
      perBuyerLimit: 1,
      holdSeconds: 3600,
    });
  });
  afterAll(stopAll);

  test('they sell exactly the stock, once to each buyer and each key', async () => {
    // Each buyer sends one key to both builds at once, and then a second key.
    const clicks = await crowd(400, 40, async (i) => {
      const buy = (turn: number, key: string) => at(turn).buy({ productId, buyerId: `buyer-${i}` }, { key });
      const [first, repeat] = await Promise.all([buy(0, 'first'), buy(1, 'first')]);
      expect(repeat.body.order?.id).toBe(first.body.order?.id);
      return [first, await buy(i, 'second')] as const;
    });
    expect(tally(clicks.map(([first]) => first))).toEqual({ 201: 300, sold_out: 100 });
    expect(tally(clicks.map(([, second]) => second))).toEqual({ limit_reached: 300, sold_out: 100 });

    const acknowledged = clicks.flatMap(([first]) => first.body.order?.id ?? []).sort();
    for (const app of both) {
      expect((await allPages(app, `${path}/orders`)).map(({ id }) => id).sort()).toEqual(acknowledged);
      expect(await must(app, 'GET', `${path}/audit`)).toMatchObject({ ok: true, checked: { orders: 300 } });
    }
  });

  test('they take the same lock', async () => {
    await until('the lock', () => redis.client.set(`lock:${productId}`, 'x', 'PX', 500, 'NX'));
    const restock = async (app: Instance) => {
      await must(app, 'POST', `${path}/restock`, { delta: 1 });
      return redis.client.get(`lock:${productId}`);
    };
    expect(await Promise.all(both.map(restock))).not.toContain('x');
  });

  test('they deliver each event once, in order', async () => {
    await until('the backlog to clear', async () => (await undelivered(at(0), productId)) === 0);
    const feed = await allPages(at(1), `${path}/events`);
    expect(receiver.eventsOf(productId).map(({ id }) => id)).toEqual(feed.map(({ id }) => id));
  });
});
