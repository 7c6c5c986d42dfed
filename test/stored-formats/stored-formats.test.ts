import { createHash, createHmac } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { SECRET, WebhookReceiver } from '../support/webhook-receiver.js';
import { isSentAsWebhook } from '../../src/contract/events.js';
import { Instance } from '../support/instance.js';
import { PostgresServer } from '../support/postgres-server.js';
import { RedisServer } from '../support/redis-server.js';
import { allPages, buyerToken, JWT_SECRET } from '../support/shop.js';
import { until } from '../support/until.js';

/** What the build that stored the data answered on it. README.md describes the fields. */
interface Answers {
  pages: Record<string, any[]>;
  audits: Record<string, object>;
  repeats: { method: string; path: string; body: object; key?: string; status: number; answer: object }[];
  delivered: string[];
  restocks: { body: object; winners: string[] }[];
}

const FORMATS = [
  { folder: 'redis-1', Server: RedisServer, hasDraws: false },
  { folder: 'redis-2', Server: RedisServer, hasDraws: true },
  { folder: 'postgres-1', Server: PostgresServer, hasDraws: true },
];

const pathOf = (productId: string) => `/products/${encodeURIComponent(productId)}`;

describe.each(FORMATS)('data stored as $folder', ({ folder, Server, hasDraws }) => {
  const read = (name: string) => readFileSync(new URL(`${folder}/${name}`, import.meta.url), 'utf8');
  const old = JSON.parse(read('answers.json')) as Answers;
  const productIds = Object.keys(old.audits);
  const oldOrders = (productId: string) => old.pages[`${pathOf(productId)}/orders`]!;
  const oldProduct = (productId: string) => old.pages['/products']!.find(({ id }) => id === productId);
  let server: RedisServer | PostgresServer;
  let receiver: WebhookReceiver;
  let app: Instance;

  const get = async (path: string) => (await app.shop('GET', path)).body;
  const feed = (productId: string) => allPages(app, `${pathOf(productId)}/events`);
  const buy = async (body: object) => (await app.shop('POST', '/seckill', body)).body;
  const change = async (order: any, action: string, body?: object) =>
    (await app.shop('POST', `${pathOf(order.productId)}/orders/${order.id}/${action}`, body)).body;

  async function load() {
    if (server instanceof PostgresServer) await server.query(read('data.sql'));
    else {
      for (const line of read('data.jsonl').trimEnd().split('\n')) {
        await server.client.call(...(JSON.parse(line) as [string, ...string[]]));
      }
    }
  }

  async function expectOldPages() {
    for (const [path, items] of Object.entries(old.pages)) {
      // The old count of undelivered events took in those that are never sent. `deliverBacklog` checks what is.
      const expected = items.map(({ undelivered: _count, ...item }: any) => item);
      const { items: found } = await get(path);
      // The log goes on with the events of the upgrade.
      expect({ path, items: path.includes('/events') ? found.slice(0, items.length) : found }).toMatchObject({
        path,
        items: expected,
      });
    }
  }

  async function expectSoundBooks(productId: string) {
    expect(await get(`${pathOf(productId)}/audit`)).toMatchObject({ ok: true, problems: [] });
  }

  beforeAll(async () => {
    [server, receiver] = await Promise.all([Server.start(), WebhookReceiver.start()]);
    await load();
    // The receiver is still down, so the backlog stays as it was stored.
    receiver.reply = () => 503;
    app = await Instance.start({
      STORE_URL: server.url,
      BUYER_JWT_SECRET: JWT_SECRET,
      WEBHOOK_URL: receiver.url,
      WEBHOOK_SECRET: SECRET,
    });
  });
  afterAll(() => Promise.all([app?.stop(), server.stop(), receiver.stop()]));

  // This is one test, because each step needs the data as the step before left it.
  test('opens whole, and its sales go on', async () => {
    await until('the hold that lapsed in storage to expire', async () =>
      (await feed('ticket')).some(({ type }) => type === 'order.expired'),
    );
    await expectOldPages();
    for (const id of productIds) {
      const { checked } = old.audits[id] as any;
      await until(
        'the backfill',
        async () => checked.orders === 0 || (await feed(id)).some(({ type }) => type === 'product.indexed'),
      );
      const events = (await feed(id)).length;
      expect(await get(`${pathOf(id)}/audit`)).toMatchObject({
        ...old.audits[id],
        checked: { ...checked, events },
      });
    }
    await findOrdersByReference();
    await repeatOldRequests();
    await deliverBacklog();

    await sellPlainProduct();
    if (hasDraws) {
      await serveWaitingList();
      await sellVariants();
      await makeComingDraw();
    }
    for (const id of productIds) await expectSoundBooks(id);
    // The first commit may store a product anew, which must lose nothing.
    await findOrdersByReference();
    await expectKeysRemembered();
  });

  async function findOrdersByReference() {
    const paid = productIds.flatMap(oldOrders).filter(({ reference }) => reference);
    expect(paid.length).toBeGreaterThanOrEqual(2);
    for (const { id, productId, reference } of paid) {
      const found = await allPages(app, `${pathOf(productId)}/orders?reference=${reference}`);
      expect(found).toMatchObject([{ id, reference }]);
    }
  }

  async function repeatOldRequests() {
    for (const { method, path, body, key, status, answer } of old.repeats) {
      const repeat = await app.shop(method, path, body, { key });
      expect({ path, ...repeat }).toMatchObject({ path, status, body: answer });
    }
    await expectOldPages();
  }

  async function expectKeysRemembered() {
    const feeds = () => Promise.all(productIds.map(feed));
    const before = await feeds();
    for (const { method, path, body, key, answer } of old.repeats) {
      const repeat = await app.shop(method, path, body, { key });
      expect(repeat.status < 300 || repeat.body.code.startsWith('order_')).toBe(true);
      expect(repeat.body.order?.id).toBe((answer as any).order?.id);
    }
    expect(await feeds()).toEqual(before);
  }

  async function deliverBacklog() {
    receiver.reply = () => 204;
    await until('the backlog to clear', async () =>
      (await allPages(app, '/webhooks/backlog')).every(({ undelivered }) => undelivered === 0),
    );
    for (const productId of productIds) {
      const due = (await feed(productId)).filter(
        ({ id, type }) => !old.delivered.includes(id) && isSentAsWebhook(type),
      );
      expect(receiver.accepted(productId)).toEqual(due);
    }
  }

  async function sellPlainProduct() {
    const productId = 'a{b';
    const [paid, held] = oldOrders(productId);
    // This buyer may have three units, has paid for two, and had one refunded.
    const purchase = { productId, buyerId: '张三' };
    expect(await buy({ ...purchase, quantity: 2 })).toMatchObject({ code: 'limit_reached' });
    const { order } = await buy(purchase);
    expect(order).toMatchObject({ id: expect.stringMatching(/^o6-/), status: 'held' });
    expect(await buy(purchase)).toMatchObject({ code: 'limit_reached' });

    expect(await change(held, 'confirm', { reference: 'pay-new' })).toMatchObject({ status: 'confirmed' });
    expect(await change(paid, 'confirm', { reference: 'pay-twice' })).toMatchObject({
      code: 'order_confirmed',
    });
    expect(await change(paid, 'refund')).toMatchObject({ status: 'refunded' });
    expect(await buy({ ...purchase, quantity: 2 })).toMatchObject({ order: { quantity: 2 } });
    expect(await change(order, 'cancel')).toMatchObject({ status: 'cancelled' });
    expect(await get(pathOf(productId))).toMatchObject({ total: 10, available: 6, held: 2, sold: 2 });
  }

  /** The cap is used up, so the sizes' new units go out in the order of the whole list as the cap is raised. */
  async function serveWaitingList() {
    const winners = old.restocks.flatMap((restock) => restock.winners);
    expect(winners.length).toBeGreaterThan(3);
    let seen = oldOrders('shoe').length;
    for (const restock of old.restocks) {
      expect((await app.shop('POST', '/products/shoe/restock', restock.body)).status).toBe(200);
      const orders = await until('the winners', async () => {
        const added = (await allPages(app, '/products/shoe/orders')).slice(seen);
        return added.length >= restock.winners.length ? added : undefined;
      });
      expect(orders).toMatchObject(restock.winners.map((buyerId) => ({ buyerId, fromEntry: true })));
      seen += orders.length;
    }
  }

  async function sellVariants() {
    const basket = oldOrders('shoe').find(({ buyerId }) => buyerId === 'kim');
    const held = oldOrders('shoe').find(({ status }) => status === 'held');
    const { requires } = oldProduct('shoe');
    // Nobody waits for size 45. Of the basket's three units, one has been written off.
    const purchase = { productId: 'shoe', variantId: '45', claims: { [requires.claim]: requires.value } };
    await app.shop('POST', '/products/shoe/restock', { delta: 20 });
    expect((await app.buy(purchase, { token: await buyerToken('pat') })).body.code).toBe('not_eligible');
    expect(await buy({ ...purchase, buyerId: 'kim', quantity: 2 })).toMatchObject({ code: 'limit_reached' });
    expect(await buy({ ...purchase, buyerId: 'kim' })).toMatchObject({
      order: { amount: 13900, currency: 'EUR' },
    });

    // A new limit counts what was bought before the upgrade.
    const { variantId } = basket.items.find(
      ({ quantity, refundedQuantity = 0 }: any) => quantity > refundedQuantity,
    );
    await app.shop('PATCH', '/products/shoe', {
      perBuyerLimit: null,
      variants: [{ id: variantId, perBuyerLimit: 1 }],
    });
    expect(await buy({ ...purchase, variantId, buyerId: 'kim' })).toMatchObject({
      code: 'limit_reached',
      variantId,
    });

    expect(await change(held, 'confirm')).toMatchObject({ status: 'confirmed', amount: held.amount });
    expect(await change(basket, 'refund')).toMatchObject({ status: 'refunded', refundedAmount: 37700 });
    const { variants } = await get('/products/shoe');
    expect(variants.at(-1)).toMatchObject({ id: '45', total: 2, available: 1, held: 1, sold: 0 });
  }

  async function makeComingDraw() {
    const startsAt = new Date(Date.now() + 1000);
    expect((await app.shop('PATCH', '/products/jacket', { startsAt })).status).toBe(200);
    await until('the draw', async () => (await get('/products/jacket')).sold === 2);

    const { seed } = (await get('/products/jacket')).draw;
    expect(createHash('sha256').update(seed).digest('hex')).toBe(oldProduct('jacket').draw.seedHash);
    const numberOf = ({ buyerId }: any) => createHmac('sha256', seed).update(buyerId).digest('hex');
    const drawn = old.pages['/products/jacket/entries']!.toSorted((a, b) =>
      numberOf(a) < numberOf(b) ? -1 : 1,
    );
    expect(await allPages(app, '/products/jacket/orders')).toMatchObject(
      drawn.slice(0, 2).map(({ buyerId }) => ({ buyerId })),
    );
  }
});
