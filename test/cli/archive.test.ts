import { once } from 'node:events';
import { appendFileSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { SeckillClient } from '../../src/client/index.js';
import { Gateway, loseReply, pass, type Step } from '../client/gateway.js';
import { ADMIN_TOKEN, Instance } from '../support/instance.js';
import { RedisServer } from '../support/redis-server.js';
import { finished, scratchFolder, startSeckill } from '../support/seckill-command.js';
import { until } from '../support/until.js';

let redis: RedisServer;
let instance: Instance;
let gateway: Gateway;
let shop: SeckillClient;
let id: string;
let folder: string;
let orderId: string;
let made = 0;

const scratch = scratchFolder();
const receiver = createServer((request, response) => {
  request.once('data', (body) => response.writeHead(`${body}`.includes('"unheard"') ? 500 : 204).end());
});

const start = (...args: string[]) =>
  startSeckill(['archive', id, '--to', folder, '--url', gateway.url, '--token', ADMIN_TOKEN, ...args]);
const archive = (...args: string[]) => finished(start(...args));
const lines = (name: string) =>
  readFileSync(join(folder, name), 'utf8')
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
const exists = async () => (await instance.shop('GET', `/products/${encodeURIComponent(id)}`)).status === 200;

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
  await once(receiver.listen(0, '127.0.0.1'), 'listening');
  redis = await RedisServer.start();
  instance = await Instance.start({
    REDIS_URL: redis.url,
    WEBHOOK_URL: `http://127.0.0.1:${(receiver.address() as AddressInfo).port}/`,
    WEBHOOK_SECRET: `whsec_${'A'.repeat(32)}`,
  });
  gateway = await Gateway.start(instance.url);
  shop = new SeckillClient({ url: instance.url, token: ADMIN_TOKEN });
});
beforeEach(async () => {
  gateway.plan([]);
  [id, folder] = [`sale-${++made}`, join(scratch, `${made}`)];
  await shop.createProduct(id, { stock: 5 });
  orderId = (await shop.purchase({ productId: id, buyerId: '007' })).order.id;
});
afterAll(async () => {
  gateway?.stop();
  receiver.close().closeAllConnections();
  rmSync(scratch, { recursive: true });
  await Promise.all([instance?.stop(), redis.stop()]);
});

test('ends the sale, waits for a hold, saves its payment, and deletes', async () => {
  await shop.updateProduct(id, { holdSeconds: 600 });
  const { order } = await shop.purchase({ productId: id, buyerId: '茶, "late"' });
  const run = start();
  await until('the wait', () => run.output.includes('1 unit on hold'));
  await expect(shop.purchase({ productId: id })).rejects.toMatchObject({ code: 'ended' });
  const paid = await shop.confirm(id, order.id, { reference: 'pay-1' });
  const first = await shop.getOrder(id, orderId);

  expect(await finished(run)).toMatchObject({ code: 0, output: expect.stringContaining('open a new sale') });
  expect(await exists()).toBe(false);
  expect(readdirSync(folder)).toEqual(['archive.json', 'events.jsonl', 'orders.csv', 'orders.jsonl']);
  expect(lines('orders.jsonl')).toEqual([first, paid]);
  expect(lines('events.jsonl').at(-1)).toMatchObject({ type: 'order.confirmed', order: paid });
  expect(readFileSync(join(folder, 'orders.csv'), 'utf8')).toMatch(/^\uFEFFid,.*"茶, ""late""".*pay-1/s);
});

test("a draw's entries are saved, also if it had not opened", async () => {
  await shop.createProduct((id = 'raffle'), { stock: 1, draw: true, startsAt: '2099-01-01T00:00:00Z' });
  for (const buyerId of ['ann', 'bo', 'cy']) await shop.enter(id, { buyerId });
  await shop.withdraw(id, 'bo');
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

test('it can be run again after a kill, and after a deletion whose reply was lost', async () => {
  const run = start();
  onFirst(/orders\.csv/, () => run.kill());
  await run.exited;
  expect([existsSync(join(folder, 'orders.jsonl')), await exists()]).toEqual([false, true]);

  onFirst(/^DELETE/, loseReply);
  expect(await archive()).toMatchObject({
    code: 1,
    output: expect.stringContaining('The archive is complete'),
  });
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

  test('when the audit fails', async () => {
    await redis.client.hset(`seckill:{${id}}:buyers`, '007', 3);
    await expectKept(archive(), /FAIL.*"007" is 3/s);
  });

  test('while a webhook is undelivered, also of a sale that had not started', async () => {
    await shop.createProduct((id = 'unheard'), { stock: 1, startsAt: '2099-01-01T00:00:00Z' });
    await expectKept(archive('--wait', '0'), '2 undelivered events');
  });

  test("and ends nothing, when the folder has another sale or someone's own files", async () => {
    expect((await archive()).code).toBe(0);
    await shop.createProduct(id, { stock: 5 });
    await expectKept(archive(), 'an earlier sale of this name');
    expect(lines('orders.jsonl')).toHaveLength(1);

    folder = scratch;
    writeFileSync(join(folder, 'orders.csv'), 'mine');
    await expectKept(archive(), 'no part of an archive');
    expect((await shop.getProduct(id)).state).toBe('open');
  });
});
