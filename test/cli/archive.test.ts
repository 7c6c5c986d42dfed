import { appendFileSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { SeckillClient } from '../../src/client/index.js';
import { Gateway, loseReply, pass, refuse, type Step } from '../client/gateway.js';
import { SECRET, WebhookReceiver } from '../support/webhook-receiver.js';
import { ADMIN_TOKEN } from '../support/instance.js';
import { onRedis } from '../support/sale-store.js';
import { finished, scratchFolder, startSeckill } from '../support/seckill-command.js';
import { Shop } from '../support/shop.js';
import { until } from '../support/until.js';

let servers: Shop;
let receiver: WebhookReceiver;
let gateway: Gateway;
let shop: SeckillClient;
let id: string;
let folder: string;
let orderId: string;
let made = 0;

const scratch = scratchFolder();

const start = (...args: string[]) =>
  startSeckill(['archive', id, '--to', folder, '--url', gateway.url, '--token', ADMIN_TOKEN, ...args]);
const archive = (...args: string[]) => finished(start(...args));
const lines = (name: string) =>
  readFileSync(join(folder, name), 'utf8')
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
const exists = async () =>
  (await servers.b.shop('GET', `/products/${encodeURIComponent(id)}`)).status === 200;

/** Treats the first request whose method and URL match in another way. */
function onFirst(pattern: RegExp, step: Step) {
  gateway.plan([], (exchange) => {
    if (!pattern.test(`${exchange.request.method} ${exchange.request.url}`)) return pass(exchange);
    gateway.plan([]);
    return step(exchange);
  });
}

async function expectKept(run: ReturnType<typeof archive>, cause: string | RegExp) {
  const { code, output } = await run;
  expect(output).toMatch(cause);
  expect(output).toMatch('Nothing was deleted');
  expect([code, await exists()]).toEqual([1, true]);
}

beforeAll(async () => {
  receiver = await WebhookReceiver.start();
  receiver.reply = ({ events }) => (events[0].productId === 'unheard' ? 500 : 204);
  servers = await Shop.start({ WEBHOOK_URL: receiver.url, WEBHOOK_SECRET: SECRET });
  gateway = await Gateway.start(servers.a.url);
  shop = new SeckillClient({ url: servers.b.url, token: ADMIN_TOKEN });
});
beforeEach(async () => {
  gateway.plan([]);
  [id, folder] = [`sale-${++made}`, join(scratch, `${made}`)];
  await shop.createProduct(id, { stock: 5 });
  orderId = (await shop.purchase({ productId: id, buyerId: '007' })).order.id;
});
afterAll(async () => {
  gateway?.stop();
  rmSync(scratch, { recursive: true });
  await Promise.all([servers?.stop(), receiver.stop()]);
});

test('ends the sale, waits for a hold, saves its payment, and deletes', async () => {
  await shop.updateProduct(id, { holdSeconds: 600 });
  const { order } = await shop.purchase({ productId: id, buyerId: '茶, "late"' });
  const run = start();
  await until('the wait', () => run.output.includes('1 unit on hold'));
  await expect(shop.purchase({ productId: id })).rejects.toMatchObject({ code: 'ended' });
  const paid = await shop.confirm(id, order.id, { reference: 'pay-1' });
  const first = await shop.getOrder(id, orderId);

  expect(await finished(run)).toMatchObject({ code: 0, output: expect.stringContaining('Deleted') });
  await expect(shop.createProduct(id, { stock: 5 })).rejects.toMatchObject({ code: 'product_deleted' });
  expect(readdirSync(folder)).toEqual([
    'archive.json',
    'events.jsonl',
    'ledger.csv',
    'orders.csv',
    'orders.jsonl',
  ]);
  expect(lines('orders.jsonl')).toEqual([first, paid]);
  expect(lines('events.jsonl').at(-1)).toMatchObject({ type: 'order.confirmed', order: paid });
  expect(readFileSync(join(folder, 'orders.csv'), 'utf8')).toMatch(/^\uFEFFid,.*"茶, ""late""".*pay-1/s);
});

test('a draw that is still to come is refused, and once it is called off, its entries are saved', async () => {
  await shop.createProduct((id = 'raffle'), { stock: 1, draw: true, startsAt: '2099-01-01T00:00:00Z' });
  for (const buyerId of ['ann', 'bo', 'cy']) await shop.enter(id, { buyerId });
  await shop.withdraw(id, 'bo');
  await shop.updateProduct(id, { paused: true });
  await expectKept(archive(), 'does not open until 2099');
  await shop.updateProduct(id, { endsAt: (await shop.getProduct(id)).serverTime });
  expect(await archive()).toMatchObject({ code: 0 });
  expect(lines('entries.jsonl')).toMatchObject([
    { buyerId: 'ann', status: 'lost' },
    { buyerId: 'cy', status: 'lost' },
  ]);
  expect(JSON.parse(readFileSync(join(folder, 'archive.json'), 'utf8')).product).toMatchObject({
    sold: 0,
    draw: { seedHash: expect.any(String) },
  });
});

test('a refund while the files are written is in the archive', async () => {
  onFirst(/orders\.csv/, (exchange) => shop.refund(id, orderId).then(() => pass(exchange)));
  expect(await archive()).toMatchObject({ code: 0, output: expect.stringContaining('saved again') });
  expect(lines('orders.jsonl')).toMatchObject([{ status: 'refunded' }]);
});

test('each refund and late payment that races the deletion is in the archive, or is refused', async () => {
  await shop.createProduct((id = 'raced'), { stock: 40, holdSeconds: 1, price: 500, currency: 'EUR' });
  const buy = () =>
    Promise.all(Array.from({ length: 20 }, async () => (await shop.purchase({ productId: id })).order.id));
  const unpaid = await buy();
  await shop.updateProduct(id, { holdSeconds: null });
  const paid = await buy();
  const answers: { id: string; status: number; wanted: string }[] = [];
  const send = async (turn: number) => {
    const [order, action, body, wanted] =
      turn % 2 === 0
        ? [paid.pop()!, 'refund', {}, 'refunded']
        : [unpaid.pop()!, 'confirm', { evenIfExpired: true }, 'confirmed'];
    const { status } = await servers
      .at(turn >> 1)
      .shop('POST', `/products/${id}/orders/${order}/${action}`, body);
    answers.push({ id: order, status, wanted });
  };
  // One of each comes just before a deletion. Then twelve come together with each of the next two.
  let deletions = 0;
  const races: Promise<unknown>[] = [];
  gateway.plan([], async (exchange) => {
    if (exchange.request.method !== 'DELETE' || ++deletions > 4) return pass(exchange);
    if (deletions <= 2) await send(deletions);
    // An undelivered webhook would stop the deletion by itself.
    await until('the webhooks', async () =>
      (await shop.listWebhookBacklog()).items.every((one) => one.productId !== id || one.undelivered === 0),
    );
    races.push(Promise.resolve(pass(exchange)));
    if (deletions > 2) races.push(...Array.from({ length: 12 }, (_, turn) => send(turn)));
  });

  expect(await archive()).toMatchObject({ code: 0 });
  await Promise.all(races);
  const saved = new Map(lines('orders.jsonl').map((order) => [order.id, order.status]));
  expect(answers.map(({ status }) => status)).toEqual(
    answers.map(({ id, wanted }) => (saved.get(id) === wanted ? 200 : 404)),
  );
  const ledger = parse<{ amount: string }>(readFileSync(join(folder, 'ledger.csv')), {
    bom: true,
    columns: true,
  });
  const kept = [...saved.values()].filter((status) => status === 'confirmed').length;
  expect(ledger).toHaveLength(20 + answers.filter(({ status }) => status === 200).length);
  expect(ledger.reduce((sum, { amount }) => sum + Number(amount), 0)).toBe(kept * 5);
  expect([answers[0]!.status, answers[1]!.status, await exists()]).toEqual([200, 200, false]);
});

test('--keep saves an open sale with a hold, and leaves it so', async () => {
  await shop.updateProduct(id, { holdSeconds: 600 });
  await shop.purchase({ productId: id });
  expect(await archive('--keep')).toMatchObject({ code: 0 });
  expect(lines('orders.jsonl')).toMatchObject([{ status: 'confirmed' }, { status: 'held' }]);
  expect(await shop.getProduct(id)).toMatchObject({ state: 'open', endsAt: null, held: 1 });
});

test('it can be run again after a kill or a refused deletion, and outlasts a lost reply', async () => {
  const run = start();
  onFirst(/orders\.csv/, () => run.kill());
  await run.exited;
  expect([existsSync(join(folder, 'orders.jsonl')), await exists()]).toEqual([false, true]);

  onFirst(/^DELETE/, refuse(403, 'forbidden'));
  expect(await archive()).toMatchObject({
    code: 1,
    output: expect.stringContaining('The archive is complete'),
  });
  onFirst(/^DELETE/, loseReply);
  expect([(await archive()).code, await exists()]).toEqual([0, false]);
  expect(await archive()).toMatchObject({ code: 0, output: expect.stringContaining('already deleted') });
  appendFileSync(join(folder, 'orders.jsonl'), '{}\n');
  expect(await archive()).toMatchObject({ code: 1, output: expect.stringContaining('orders.jsonl differs') });
});

describe('it deletes nothing', () => {
  test('when an export looks whole but lacks an order', async () => {
    onFirst(/orders\.csv/, ({ response }) =>
      response.writeHead(200, { 'content-type': 'text/csv' }).end('id\r\n'),
    );
    await expectKept(archive(), 'orders.csv has 0 records, and should have 1');
  });

  onRedis(() => {
    test('when the audit fails', async () => {
      await servers.redis.client.hset(`seckill:{${id}}:buyers`, '007', 3);
      await expectKept(archive(), /FAIL.*"007" is 3/s);
    });
  });

  test('while a webhook is undelivered', async () => {
    await shop.createProduct((id = 'unheard'), { stock: 1 });
    await expectKept(archive('--wait', '0'), '2 undelivered events');
  });

  test('and ends nothing, while one of its time slots is still to come', async () => {
    const groups = [{ id: 'late', startsAt: '2099-01-01T00:00:00Z' }];
    await shop.createProduct((id = 'slots'), {
      groups,
      variants: [
        { id: 'a', stock: 1 },
        { id: 'b', stock: 1, group: 'late' },
      ],
    });
    await expectKept(archive(), '"late" does not open until 2099');
    expect((await shop.getProduct(id)).state).toBe('open');
  });

  test("and ends nothing, when the folder has another sale or someone's own files", async () => {
    expect((await archive()).code).toBe(0);
    await shop.createProduct(id, { stock: 5, reopen: true });
    await expectKept(archive(), 'an earlier sale of this name');
    expect(lines('orders.jsonl')).toHaveLength(1);

    folder = scratch;
    writeFileSync(join(folder, 'orders.csv'), 'mine');
    await expectKept(archive(), 'no part of an archive');
    expect((await shop.getProduct(id)).state).toBe('open');
  });
});
