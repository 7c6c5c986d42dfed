import { setTimeout as sleep } from 'node:timers/promises';
import { jest } from '@jest/globals';
import { Webhook } from 'standardwebhooks';
import type { EventView } from '../../../src/contract/events.js';
import { batchMessage, MAX_BODY_BYTES } from '../../../src/server/webhooks/webhook-sender.js';
import { Retries } from '../../../src/server/webhooks/retries.js';
import { Instance } from '../../support/instance.js';
import { PostgresServer } from '../../support/postgres-server.js';
import { startStore, type SaleStore } from '../../support/sale-store.js';
import { allPages, crowd } from '../../support/shop.js';
import { until } from '../../support/until.js';
import { SECRET, secretOf, WebhookReceiver, type Delivery } from '../../support/webhook-receiver.js';

const PREVIOUS = secretOf('the previous key');
let store: SaleStore;
let receiver: WebhookReceiver;
/** Two deployments, on databases of their own, whose locks share a third. */
let single: Instance;
let batched: Instance;

async function databaseUrl(number: number) {
  if (store.server instanceof PostgresServer) await store.server.query(`CREATE DATABASE "${number}"`);
  return new URL(`/${number}`, store.url).href;
}

beforeAll(async () => {
  [store, receiver] = await Promise.all([startStore(), WebhookReceiver.start()]);
  const [first, second] = [await databaseUrl(1), await databaseUrl(2)];
  const env = { LOCK_URL: store.url, WEBHOOK_URL: receiver.url, WEBHOOK_SECRET: SECRET };
  [single, batched] = await Promise.all([
    Instance.start({
      ...env,
      STORE_URL: first,
      WEBHOOK_URL: receiver.url.replace('//', '//shop:p%40ss%3A100%@'),
      WEBHOOK_SECRET_PREVIOUS: PREVIOUS,
    }),
    Instance.start({ ...env, STORE_URL: second, WEBHOOK_BATCH_SIZE: '8' }),
  ]);
});
afterAll(() => Promise.all([single.stop(), batched.stop(), store.stop(), receiver.stop()]));
beforeEach(() => (receiver.reply = () => 204));

const feed = (app: Instance, id: string) => allPages(app, `/products/${id}/events`);
const backlog = async (app: Instance, id: string) =>
  (await allPages(app, '/webhooks/backlog')).find(({ productId }) => productId === id);
const cleared = (app: Instance, id: string) =>
  until(`the backlog of ${id} to clear`, async () => (await backlog(app, id)).undelivered === 0);
const setCursor = (app: Instance, id: string, after: unknown) =>
  app.shop('PUT', `/products/${id}/webhook-cursor`, { after });

async function sell(app: Instance, productId: string, orders: number) {
  await app.shop('PUT', `/products/${productId}`, { stock: orders + 1 });
  await crowd(orders, 10, (i) => app.buy({ productId, buyerId: `buyer-${i}` }));
  return feed(app, productId);
}

test('two deployments that share a lock server both deliver', async () => {
  const [first, second] = await Promise.all([sell(single, 'first', 1), sell(batched, 'second', 1)]);
  await Promise.all([cleared(single, 'first'), cleared(batched, 'second')]);
  expect([receiver.accepted('first'), receiver.accepted('second')]).toEqual([first, second]);
});

test("a request carries the URL's password, and a signature for the previous secret too", async () => {
  const [created] = await sell(single, 'signed', 0);
  const { headers, body } = await until('a delivery', () => receiver.deliveriesOf('signed')[0]);
  expect(headers.authorization).toBe(`Basic ${btoa('shop:p@ss:100%')}`);
  expect(new Webhook(PREVIOUS).verify(body, headers as Record<string, string>)).toEqual(created);
});

test('batches arrive in order, within their size, and no id stands for two bodies', async () => {
  const failures = [503, 503];
  receiver.reply = () => failures.shift() ?? 204;
  const events = await sell(batched, 'rush', 100);
  await cleared(batched, 'rush');
  expect(receiver.accepted('rush')).toEqual(events);

  const deliveries = receiver.deliveriesOf('rush');
  expect(deliveries.every(({ body }) => body.startsWith('{"events":['))).toBe(true);
  expect(Math.max(...deliveries.map((each) => each.events.length))).toBe(8);
  const distinct = (of: (delivery: Delivery) => unknown) => new Set(deliveries.map(of)).size;
  expect(distinct(({ headers }) => headers['webhook-id'])).toBe(distinct(({ body }) => body));
});

test("entries are passed over, also inside a batch, and the winners' orders arrive", async () => {
  await batched.shop('PUT', '/products/draw', { stock: 3, draw: true, startsAt: '2999-01-01T00:00:00Z' });
  await crowd(150, 50, (i) => batched.shop('POST', '/products/draw/entries', { buyerId: `buyer-${i}` }));
  await batched.shop('PATCH', '/products/draw', { startsAt: new Date() });
  await until('the draw', async () => (await batched.call('GET', '/products/draw')).body.sold === 3);
  await cleared(batched, 'draw');
  await setCursor(batched, 'draw', null);
  await cleared(batched, 'draw');
  const sent = (await feed(batched, 'draw')).filter(({ type }) => !type.startsWith('entry.'));
  expect(sent.filter(({ order }) => order)).toHaveLength(3);
  expect(receiver.accepted('draw')).toEqual([...sent, ...sent]);
});

test('a batch is cut where its body would pass the limit in bytes', () => {
  const events = Array(1000).fill({ changes: { name: '鞋'.repeat(1000) } }) as EventView[];
  const { body, eventCount } = batchMessage(events);
  expect(JSON.parse(body).events).toHaveLength(eventCount);
  expect(MAX_BODY_BYTES - Buffer.byteLength(body)).toBeGreaterThanOrEqual(0);
  expect(MAX_BODY_BYTES - Buffer.byteLength(body)).toBeLessThan(3100);
});

test('the one event of a batch that is rejected is found, shown with its error, and can be skipped', async () => {
  receiver.reply = ({ events }) => (events.some(({ order }) => order?.buyerId === 'buyer-5') ? 422 : 204);
  const events = await sell(batched, 'poison', 12);
  const index = events.findIndex(({ order }) => order?.buyerId === 'buyer-5');
  const stuck = await until('the rejected event to be next', async () => {
    const item = await backlog(batched, 'poison');
    return item.nextEventId === events[index].id && item.lastError && item;
  });
  expect(stuck).toMatchObject({
    undelivered: 13 - index,
    lastError: 'The receiver rejected this event with 422',
    rejectedAlone: true,
    nextEvent: events[index],
  });

  const skipped = await setCursor(batched, 'poison', stuck.nextEventId);
  expect(skipped.body).toEqual({
    productId: 'poison',
    undelivered: 12 - index,
    nextEventId: events[index + 1].id,
    nextEvent: events[index + 1],
    lastError: null,
    rejectedAlone: false,
  });
  await cleared(batched, 'poison');
  expect(receiver.accepted('poison')).toEqual(events.filter((_, i) => i !== index));
});

test('the cursor repeats deliveries from any event, and refuses a place that the log lacks', async () => {
  const [events, [foreign]] = await Promise.all([sell(single, 'again', 3), sell(single, 'foreign', 0)]);
  await cleared(single, 'again');
  for (const after of [events[1].id, null]) {
    expect((await setCursor(single, 'again', after)).status).toBe(200);
    await cleared(single, 'again');
  }
  expect(receiver.accepted('again')).toEqual([...events, ...events.slice(2), ...events]);

  const beyond = events[3].id.replace('e4-', 'e5-');
  const answers = await Promise.all([
    ...[foreign.id, beyond, 'yesterday', '', undefined].map((after) => setCursor(single, 'again', after)),
    setCursor(single, 'nothing', null),
  ]);
  expect(answers.map(({ status }) => status)).toEqual([410, 410, 400, 400, 400, 404]);
  expect((await backlog(single, 'again')).undelivered).toBe(0);
});

test('Retry-After is honoured in seconds and as a date, until the operator sets the cursor', async () => {
  const waits: Record<string, string> = {
    seconds: '2',
    date: new Date(Date.now() + 120_000).toUTCString(),
  };
  receiver.reply = ({ events: [{ productId }] }) =>
    receiver.deliveriesOf(productId).length === 1
      ? { status: 429, headers: { 'retry-after': waits[productId]! } }
      : 204;
  await Promise.all([sell(single, 'date', 0), sell(single, 'seconds', 0)]);
  await cleared(single, 'seconds');
  const [refused, accepted] = receiver.deliveriesOf('seconds');
  expect(accepted!.at - refused!.at).toBeGreaterThanOrEqual(2000);
  expect(receiver.deliveriesOf('date')).toHaveLength(1);
  expect((await backlog(single, 'date')).lastError).toMatch(/answered 429 and asked to wait 1\d\d s/);

  await setCursor(single, 'date', null);
  await cleared(single, 'date');
});

test('sixteen slow products do not keep a seventeenth waiting for their backlogs', async () => {
  const slow = Array.from({ length: 16 }, (_, i) => `slow-${i}`);
  await crowd(16, 4, (i) => sell(single, slow[i]!, 20));
  for (const id of slow) await cleared(single, id);
  // Delivering again gives each its whole backlog at once.
  receiver.deliveries.length = 0;
  receiver.reply = () => sleep(200, 204);
  await Promise.all(slow.map((id) => setCursor(single, id, null)));
  await until('all sixteen to be under way', () => slow.every((id) => receiver.deliveriesOf(id).length > 0));

  await sell(single, 'seventeenth', 0);
  await until('its delivery', () => receiver.deliveriesOf('seventeenth').length);
  expect(Math.max(...slow.map((id) => receiver.accepted(id).length))).toBeLessThan(21);
  receiver.reply = () => 204;
  for (const id of slow) await cleared(single, id);
});

test('retries on which the receiver hangs leave places for other products', async () => {
  const failing = Array.from({ length: 20 }, (_, i) => `failing-${i}`);
  const hanging: ((status: number) => void)[] = [];
  receiver.reply = ({ events: [{ productId }] }) => {
    if (!failing.includes(productId)) return 204;
    if (receiver.deliveriesOf(productId).length === 1) return 500;
    return new Promise((resolve) => hanging.push(resolve));
  };
  await crowd(20, 20, (i) => sell(single, failing[i]!, 0));
  await until('the retries', () => hanging.length >= 12);
  await sell(single, 'healthy', 0);
  await cleared(single, 'healthy');
  expect(hanging).toHaveLength(12);
  receiver.reply = () => 204;
  for (const answer of hanging) answer(204);
});

test('a 410 stops delivery until it is asked to go on, and the backlog counts only what is sent', async () => {
  const gauge = async () =>
    /^seckill_webhook_backlog (\d+)$/m.exec((await single.shop('GET', '/metrics')).body)![1];
  for (const { productId } of await allPages(single, '/webhooks/backlog'))
    await single.shop('POST', `/products/${productId}/webhook-retry`);
  await until('the earlier backlogs to clear', async () => (await gauge()) === '0');
  receiver.reply = () => 410;
  await single.shop('PUT', '/products/gone', { stock: 0, waitingList: true });
  await crowd(250, 10, (i) => single.shop('POST', '/products/gone/entries', { buyerId: `b${i}` }));
  const stopped = await until('the 410', async () => {
    const item = await backlog(single, 'gone');
    return item.lastError && item;
  });
  expect(stopped).toMatchObject({
    undelivered: 1,
    rejectedAlone: false,
    lastError: expect.stringMatching(/410.*stopped/),
  });
  expect(await gauge()).toBe('1');

  // Another product's failure, which came later, is tried again twice meanwhile.
  receiver.reply = () => 503;
  await sell(single, 'down', 1);
  await until('two retries', () => receiver.deliveriesOf('down').length >= 3);
  expect(receiver.deliveriesOf('gone')).toHaveLength(1);
  expect((await single.shop('DELETE', '/products/down?force=true')).body.code).toBe('webhooks_pending');

  receiver.reply = () => 204;
  for (const id of ['gone', 'down']) await single.shop('POST', `/products/${id}/webhook-retry`);
  await Promise.all([cleared(single, 'gone'), cleared(single, 'down')]);
  expect(receiver.accepted('gone').map(({ type }) => type)).toEqual(['product.created']);
  expect((await single.shop('DELETE', '/products/down?force=true')).status).toBe(204);
});

test('a rehearsal sends no webhook', async () => {
  await single.shop('PUT', '/products/rehearsal', { stock: 1, rehearsal: true });
  await single.buy({ productId: 'rehearsal' });
  await sell(single, 'after the rehearsal', 0);
  await cleared(single, 'after the rehearsal');
  expect(receiver.deliveriesOf('rehearsal')).toEqual([]);
  expect((await single.shop('DELETE', '/products/rehearsal?force=true')).status).toBe(204);
});

test('winners have the whole of their time after the shop is told, however slow or long down its receiver is', async () => {
  const path = '/products/raffle';
  receiver.reply = () => 503;
  await single.shop('PUT', path, { stock: 6, holdSeconds: 1, draw: true, startsAt: '2999-01-01T00:00:00Z' });
  await crowd(18, 6, (i) => single.shop('POST', `${path}/entries`, { buyerId: `b${i}` }));
  await single.shop('PATCH', path, { startsAt: new Date() });
  const typesOf = async () => (await feed(single, 'raffle')).map(({ type }) => type);
  await until('the deadline to pass', async () => (await typesOf()).includes('product.holds_postponed'));

  const toldAt = new Map<string, number>();
  receiver.reply = async ({ events: [{ type, order }] }) => {
    await sleep(100);
    if (type === 'order.held') toldAt.set(order.id, Date.now());
    return 204;
  };
  await single.shop('POST', `${path}/webhook-retry`);
  const firstSix = async () => (await single.shop('GET', `${path}/orders?limit=6`)).body.items;
  await until('the unpaid holds to expire', async () =>
    (await firstSix()).every(({ status }: any) => status === 'expired'),
  );
  await single.shop('PATCH', path, { endsAt: new Date() });

  const events = await feed(single, 'raffle');
  for (const { id } of await firstSix()) {
    const story = events.filter(({ order }) => order?.id === id);
    expect(story.map(({ type }) => type)).toEqual(['order.held', 'order.extended', 'order.expired']);
    expect(Date.parse(story[2].at) - toldAt.get(id)!).toBeGreaterThanOrEqual(1000);
  }
  expect((await single.shop('GET', `${path}/audit`)).body.problems).toEqual([]);
});

test('a receiver that is down gets one try at a time, however many products wait', () => {
  const retries = new Retries();
  const fail = (i: number) =>
    retries.recordFailure({ incarnation: `p${i}` } as never, { delivered: 0, span: 1, saved: true });
  const now = jest.spyOn(performance, 'now').mockReturnValue(0);
  let tries = 0;
  for (let ms = 0; ms < 10_000; ms++) {
    now.mockReturnValue(ms);
    if (retries.mayStart()) fail(tries++);
  }
  now.mockRestore();
  expect(tries).toBe(20 + 50);
});
