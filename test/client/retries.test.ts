import { SeckillClient, SeckillError, type SeckillClientOptions } from '../../src/client/index.js';
import { ADMIN_TOKEN, Instance } from '../support/instance.js';
import { freePort } from '../support/ports.js';
import { RedisServer } from '../support/redis-server.js';
import { until } from '../support/until.js';
import { Gateway, loseReply, neverReply, page, pass, refuse, type Step } from './gateway.js';

let redis: RedisServer;
let instance: Instance;
let gateway: Gateway;
let direct: SeckillClient;
let productId: string;
let made = 0;

const client = (options: Partial<SeckillClientOptions> = {}) =>
  new SeckillClient({ url: gateway.url, token: ADMIN_TOKEN, ...options });
const sold = async () => (await direct.getProduct(productId)).sold;
const failure = (call: Promise<unknown>) =>
  call.then(
    () => Promise.reject(new Error('The call succeeded.')),
    (error: SeckillError) => error,
  );

beforeAll(async () => {
  redis = await RedisServer.start();
  instance = await Instance.start({ REDIS_URL: redis.url, DEMO: 'true' });
  gateway = await Gateway.start(instance.url);
  direct = client({ url: instance.url });
});
beforeEach(async () => {
  gateway.plan([]);
  await direct.createProduct((productId = `p${++made}`), { stock: 5 });
});
afterAll(() => {
  gateway?.stop();
  return Promise.all([instance?.stop(), redis.stop()]);
});

describe('after a lost reply', () => {
  test('a purchase and a restock keep their key, and count once', async () => {
    gateway.plan([loseReply, page(502), loseReply]);
    expect(await client().purchase({ productId })).toMatchObject({ replayed: true, remaining: 4 });
    expect(new Set(gateway.seen.map(({ request }) => request.headers['idempotency-key'])).size).toBe(1);
    gateway.plan([loseReply]);
    expect(await client().restock(productId, { delta: 2, idempotencyKey: 'delivery' })).toMatchObject({
      total: 7,
      sold: 1,
    });
  });

  test.each<[string, Step]>([
    ['429', refuse(429, 'rate_limited')],
    ['401', refuse(401, 'unauthorized')],
    ['400', refuse(400, 'invalid_request')],
    ['busy', refuse(503, 'busy')],
    ["a balancer's 404", page(404)],
  ])('%s leaves the outcome unknown, and the key then settles it', async (_, step) => {
    gateway.plan([loseReply], step);
    const { code, idempotencyKey } = await failure(client({ maxTries: 2 }).purchase({ productId }));
    expect(code).toBe('outcome_unknown');
    expect(await direct.purchase({ productId, idempotencyKey })).toMatchObject({ replayed: true });
    expect(await sold()).toBe(1);
  });

  test('a token function that fails leaves the outcome unknown', async () => {
    gateway.plan([loseReply]);
    const token = () => (gateway.seen.length === 0 ? ADMIN_TOKEN : Promise.reject(new Error('Signed out')));
    expect(await failure(client({ token }).purchase({ productId }))).toMatchObject({
      code: 'outcome_unknown',
    });
    expect(await failure(client({ token }).purchase({ productId }))).toMatchObject({ code: 'unauthorized' });
  });

  test("a refusal by the sale's rules is the answer", async () => {
    gateway.plan([loseReply]);
    const error = await failure(client().purchase({ productId, quantity: 6 }));
    expect(error).toBeInstanceOf(SeckillError);
    expect(error).toMatchObject({ code: 'insufficient_stock', status: 409, remaining: 5 });
  });

  test('a deletion that finds nothing has succeeded', async () => {
    gateway.plan([loseReply]);
    await client().deleteProduct(productId);
    expect(await failure(client().deleteProduct(productId))).toMatchObject({ code: 'unknown_product' });
  });

  test('a forced deletion is repeated, and spares a new sale of the same name', async () => {
    const afterRemaking: Step = (exchange) =>
      direct.createProduct(productId, { stock: 7 }).then(() => pass(exchange));
    gateway.plan([pass, loseReply, afterRemaking]);
    await client().deleteProduct(productId, { force: true });
    expect((await direct.getProduct(productId)).total).toBe(7);
  });

  test("the demo's route, and a forced deletion of a product that could not be read, are not sent again", async () => {
    gateway.plan([], loseReply);
    const calls = [client().deleteProduct(productId, { force: true }), client().deductStock({ workMs: 0 })];
    for (const error of await Promise.all(calls.map(failure))) expect(error.code).toBe('outcome_unknown');
    expect(gateway.seen.filter(({ request }) => request.method !== 'GET')).toHaveLength(2);
  });

  test('a read is busy, never unknown', async () => {
    gateway.plan([], loseReply);
    expect(await failure(client({ maxTries: 2 }).getProduct(productId))).toMatchObject({ code: 'busy' });
  });
});

test('it waits out Retry-After, and a crowd does not return together', async () => {
  gateway.plan(Array<Step>(20).fill(refuse(429, 'rate_limited', { 'retry-after': '1' })));
  const ids = Array.from({ length: 20 }, (_, i) => `absent${i}`);
  await Promise.all(ids.map((id) => failure(client().getProduct(id))));
  const waits = ids.map((id) => {
    const [first, second] = gateway.seen.filter(({ request }) => request.url === `/products/${id}`);
    return second!.at - first!.at;
  });
  expect(Math.min(...waits)).toBeGreaterThanOrEqual(1000);
  expect(Math.max(...waits) - Math.min(...waits)).toBeGreaterThan(100);
});

test('a Retry-After beyond the deadline ends the call at once, as the refusal that it is', async () => {
  gateway.plan([page(429, { 'retry-after': '120' })]);
  const error = await failure(client().purchase({ productId }));
  expect(error).toMatchObject({ code: 'rate_limited', retryAfter: 120 });
  expect([gateway.seen.length, await sold()]).toEqual([1, 0]);
});

test('it moves on from an instance that is down or silent, and stays with the one that answers', async () => {
  gateway.plan([], neverReply);
  const url = [`http://127.0.0.1:${await freePort()}`, gateway.url, instance.url];
  const moving = client({ url, tryTimeoutMs: 1000 });
  await moving.purchase({ productId });
  await moving.purchase({ productId }, { tryTimeoutMs: 10_000 });
  expect([gateway.seen.length, await sold()]).toEqual([1, 2]);
});

test('a connection that was refused did nothing', async () => {
  const url = `http://127.0.0.1:${await freePort()}`;
  const error = await failure(client({ url, timeoutMs: 2000, maxTries: 2 }).purchase({ productId }));
  expect(error).toMatchObject({ code: 'busy', url, message: `No answer from ${url} (ECONNREFUSED).` });
});

test('the deadline and a signal stop it, and it says whether a request was under way', async () => {
  gateway.plan([], neverReply);
  const late = await failure(client().purchase({ productId, idempotencyKey: 'a' }, { timeoutMs: 200 }));
  expect(late).toMatchObject({ code: 'outcome_unknown', idempotencyKey: 'a' });

  const controller = new AbortController();
  const { signal } = controller;
  const aborted = failure(client().purchase({ productId, idempotencyKey: 'b' }, { signal }));
  await until('the purchase', () =>
    gateway.seen.some(({ request }) => request.headers['idempotency-key'] === '"b"'),
  );
  controller.abort();
  expect(await aborted).toMatchObject({ code: 'outcome_unknown', idempotencyKey: 'b' });

  gateway.plan([]);
  expect(await failure(client().purchase({ productId }, { signal }))).toMatchObject({ code: 'busy' });
  expect(gateway.seen).toEqual([]);
});

test('a page or a redirect from something else is never taken for an answer', async () => {
  gateway.plan([page(200), page(302, { location: instance.url }), page(200)]);
  expect((await failure(client().getProduct(productId))).message).toMatch('not as a seckill instance does');
  expect(await failure(client().purchase({ productId }))).toMatchObject({ code: 'not_found' });
  expect(await failure(client().exportOrders(productId).next())).toMatchObject({ code: 'not_found' });
});

test('a download that breaks off throws', async () => {
  let breakOff = () => {};
  gateway.plan([
    ({ response }) => {
      response.writeHead(200, { 'content-type': 'text/csv' }).write('id\r\n');
      breakOff = () => void response.destroy();
    },
  ]);
  const pieces = client().exportOrders(productId);
  expect((await pieces.next()).value).toBe('id\r\n');
  breakOff();
  expect((await failure(pieces.next())).message).toMatch('incomplete');
});

test('it follows the feed through an outage, with no event lost or doubled, until the signal', async () => {
  const controller = new AbortController();
  const types: string[] = [];
  const call = { signal: controller.signal, maxTries: 1 };
  for await (const { type } of client().followEvents(productId, { limit: 1, pollMs: 10 }, call)) {
    gateway.plan([loseReply, page(502)]);
    if (types.push(type) === 3) controller.abort();
    else if (types.length === 1) await direct.purchase({ productId });
    else await direct.restock(productId, { delta: 1, idempotencyKey: 'delivery' });
  }
  expect(types).toEqual(['product.created', 'order.confirmed', 'product.restocked']);
});
