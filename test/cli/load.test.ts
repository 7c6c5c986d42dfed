import { SECRET, WebhookReceiver } from '../support/webhook-receiver.js';
import { ADMIN_TOKEN, Instance } from '../support/instance.js';
import { RedisServer } from '../support/redis-server.js';
import { finished, runSeckill, startSeckill } from '../support/seckill-command.js';
import { until } from '../support/until.js';
import { Meddler, type Meddling } from './meddler.js';

let redis: RedisServer;
let receiver: WebhookReceiver;
let a: Instance;
let b: Instance;

const products = async () => (await a.shop('GET', '/products')).body.items;
const startLoad = (...args: string[]) =>
  startSeckill(['load', '-c', '10', ...args], { env: { ADMIN_TOKEN } });
const soldMoreThan = (units: number) => until('orders', async () => (await products())[0]?.sold > units);

async function load(...args: string[]) {
  const { code, stdout } = await finished(startLoad('--json', ...args));
  return { code, ...JSON.parse(stdout) };
}

async function loadThrough(meddling: Meddling, stock = 30) {
  const meddler = await Meddler.start(a, meddling);
  return load(meddler.url, '--requests', '60', '--stock', `${stock}`).finally(() => meddler.stop());
}

beforeAll(async () => {
  [redis, receiver] = await Promise.all([RedisServer.start(), WebhookReceiver.start()]);
  const env = {
    REDIS_URL: redis.url,
    BUYER_JWT_SECRET: 'buyer-tokens-are-on-for-these-tests',
    WEBHOOK_URL: receiver.url,
    WEBHOOK_SECRET: SECRET,
  };
  [a, b] = await Promise.all([Instance.start(env), Instance.start(env)]);
});
afterEach(async () => expect(await products()).toEqual([]));
afterAll(() => Promise.all([a, b, redis, receiver].map((server) => server?.stop())));

test('reports orders apart from refusals, and sales by instance', async () => {
  const report = await load(a.url, b.url, '--requests', '1000', '--stock', '600');
  expect(report).toMatchObject({ code: 0, ok: true, requests: 1000, repeated: 0, problems: [] });
  expect(report).toMatchObject({ ordersAcknowledged: 600, ordersStored: 600, unitsGone: 600 });
  expect(report.answers).toEqual({ ordered: 600, sold_out: 400 });
  const [first, second] = Object.values<number>(report.salesByInstance);
  expect(first! + second!).toBe(600);
  expect(Math.min(report.ordersPerSecond, report.refusalsPerSecond, report.latencyMs.p50)).toBeGreaterThan(0);
  expect(report.latencyMs.max).toBeGreaterThan(report.latencyMs.p50);
});

test('counts the purchases that were in flight when its time ran out', async () => {
  const report = await load(a.url, b.url, '--duration', '1');
  expect(report).toMatchObject({ code: 0, endedBy: 'duration', ordersStored: report.requests });
  expect(report.answers.in_flight_at_end).toBe(10);
});

test('sends no webhooks, and checks the books and tidies up after Ctrl-C', async () => {
  const running = startLoad(a.url, '--duration', '50');
  await soldMoreThan(0);
  const [{ id }] = await products();
  await a.shop('PUT', '/products/real', { stock: 1 });
  await until("a real product's webhook", () => receiver.accepted('real').length > 0);
  await a.shop('DELETE', '/products/real?force=true');
  expect(receiver.accepted(id)).toEqual([]);
  expect(await running.kill('SIGINT')).toBe(0);
  expect(running.stdout).toMatch(
    /interrupted[^]*PASS +([\d,]+) orders? acknowledged = \1 orders? stored = \1 unit/,
  );
});

test('settles lost replies, outcome_unknown and 502s by their keys', async () => {
  const report = await loadThrough(async ({ number, forward }) => {
    if (number === 4) return { status: 502, body: '<html>' };
    // The first repeat: it says nothing of the purchase that it repeats.
    if (number === 61) return { status: 503, body: { code: 'busy' } };
    const answer = await forward();
    if (number === 2) return 'hang up';
    return number === 3 ? { status: 503, body: { code: 'outcome_unknown' } } : answer;
  });
  expect(report).toMatchObject({ code: 0, repeated: 3, ordersAcknowledged: 30, ordersStored: 30 });
  expect(report.answers).toMatchObject({ no_answer: 1, outcome_unknown: 1, http_502: 1 });
});

test('spreads the crowd and the stock over several products', async () => {
  const report = await load(a.url, b.url, '--products', '7', '--requests', '140', '--stock', '60');
  expect(report).toMatchObject({ code: 0, products: 7, ordersStored: 60, unitsGone: 60 });
  expect(report.answers).toEqual({ ordered: 60, sold_out: 80 });
});

describe('an opening', () => {
  const open = async (...args: string[]) => {
    const { code, stdout } = await runSeckill(['load', '--json', ...args], { env: { ADMIN_TOKEN } });
    return { code, ...JSON.parse(stdout) };
  };

  test('on one instance is won by the earliest buyers, none of whom comes before the start', async () => {
    const report = await open(a.url, '--opening', '--buyers', '300');
    expect(report).toMatchObject({ code: 0, requests: 300, ordersStored: 30 });
    expect(report.answers).toEqual({ ordered: 30, sold_out: 270 });
    expect(report.opening).toMatchObject({ earliest: 30, earliestWon: 30, retries: 0 });
    expect(report.opening.lastAnswerMs).toBeGreaterThanOrEqual(report.opening.firstSaleMs);
  });

  test('repeats a busy answer and a lost reply under their keys, and shows who lost a place', async () => {
    const meddler = await Meddler.start(a, async ({ number, forward }) => {
      if (number === 1) return { status: 503, body: { code: 'busy' } };
      const answer = await forward();
      return number === 2 ? 'hang up' : answer;
    });
    const args = ['--buyers', '20', '--stock', '19', '--new-connections'];
    const report = await open(meddler.url, ...args).finally(() => meddler.stop());
    expect(report).toMatchObject({ code: 0, ordersStored: 19, opening: { earliestWon: 18, retries: 2 } });
    expect(report.answers).toEqual({ ordered: 19, sold_out: 1, busy: 1, no_answer: 1 });
  });

  test('cannot be given a number of connections', async () => {
    const { code, output } = await runSeckill(['load', a.url, '--opening', '-c', '5']);
    expect([code, output]).toEqual([
      1,
      expect.stringMatching(/--opening.* cannot be used with .*--connections/),
    ]);
  });
});

describe('exits 1', () => {
  const first =
    (meddling: Meddling): Meddling =>
    (purchase) =>
      purchase.number === 1 ? meddling(purchase) : purchase.forward();

  test('when an order is not the one stored, though every count agrees', async () => {
    const report = await loadThrough(
      first(async ({ forward }) => ({ ...(await forward()), body: { order: { id: 'invented' } } })),
      100,
    );
    expect(report).toMatchObject({
      code: 1,
      ok: false,
      ordersAcknowledged: 60,
      ordersStored: 60,
      unitsGone: 60,
    });
    expect(report.problems).toEqual([
      '1 order acknowledged but not stored',
      '1 order stored but never acknowledged',
    ]);
  });

  test('when more is sold than the stock', async () => {
    const report = await loadThrough(
      first(({ productId, forward }) =>
        a.shop('POST', `/products/${productId}/restock`, { delta: 2 }).then(() => forward()),
      ),
    );
    expect(report).toMatchObject({
      code: 1,
      problems: ['30 units gone for 32 stored orders', '32 orders for a stock of 30'],
    });
  });

  test('when buyers are turned away with units left', async () => {
    const report = await loadThrough(() => Promise.resolve({ status: 409, body: { code: 'sold_out' } }));
    expect(report.problems).toEqual([
      'No purchase succeeded, so the run shows nothing',
      'Buyers were told sold_out with 30 units left',
    ]);
    expect(report.code).toBe(1);
  });

  test('when Redis forgets everything mid-run', async () => {
    const report = await loadThrough(async ({ number, forward }) => {
      if (number === 40) await redis.client.flushall();
      return forward();
    });
    expect(report).toMatchObject({ code: 1, ordersStored: 0, problems: [expect.stringMatching(/vanished/)] });
  });

  test('when the token is wrong', async () => {
    const { code, output } = await runSeckill(['load', a.url, '--token', 'wrong']);
    expect(output).toBe(`${a.url} refused the admin token. Give its ADMIN_TOKEN with --token.\n`);
    expect(code).toBe(1);
  });
});

test('keeps true books when an instance is killed under it', async () => {
  const running = startLoad(b.url, a.url, '--duration', '50', '--json');
  await soldMoreThan(0);
  await b.stop();
  await soldMoreThan((await products())[0].sold + 50);
  expect(await running.kill('SIGINT')).toBe(0);
  expect(JSON.parse(running.stdout).answers.no_connection).toBeGreaterThan(0);
});
