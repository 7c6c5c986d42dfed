import { once } from 'node:events';
import { connect } from 'node:net';
import { ADMIN_TOKEN, Instance } from '../support/instance.js';
import { Nginx } from '../support/nginx.js';
import { freePort } from '../support/ports.js';
import { FaultProxy } from '../support/proxy.js';
import { RedisServer } from '../support/redis-server.js';
import { crowd } from '../support/shop.js';
import { until } from '../support/until.js';

const BUYERS = 30;
const LIMIT_PER_MINUTE = 3;
const ORIGINS = ['https://one.example', 'https://two.example'];
const AS_SHOP = { authorization: `Bearer ${ADMIN_TOKEN}` };

let redis: RedisServer;
let instances: [Instance, Instance];
/** The second instance reaches Redis through this. */
let link: FaultProxy;
let nginx: Nginx;

function buy(body: object, headers: Record<string, string> = {}) {
  return fetch(`${nginx.url}/seckill`, {
    method: 'POST',
    body: JSON.stringify(body),
    headers: { 'content-type': 'application/json', ...headers },
  });
}

const createProduct = (id: string) => instances[0].shop('PUT', `/products/${id}`, { stock: 1_000_000 });

/** Buys without keys, and without a pause, for as long as `disturb` takes. */
async function sellThrough(productId: string, disturb: (instance: Instance) => Promise<unknown>) {
  await createProduct(productId);
  const statuses: Record<number, number> = {};
  const sellers = new Set<string | null>();
  let going = true;
  let buyers = 0;
  const buying = Array.from({ length: BUYERS }, async () => {
    while (going) {
      const response = await buy(
        { productId, buyerId: `${productId}-${++buyers}` },
        { authorization: `Bearer ${ADMIN_TOKEN}` },
      );
      await response.text();
      statuses[response.status] = (statuses[response.status] ?? 0) + 1;
      sellers.add(response.headers.get('seckill-instance'));
    }
  });
  try {
    await until('both instances to sell', () => sellers.size >= 2);
    for (const instance of instances) await disturb(instance);
  } finally {
    going = false;
    await Promise.all(buying);
  }
  const { sold } = (await instances[0].call('GET', `/products/${productId}`)).body;
  return { statuses, sold, buyers };
}

beforeAll(async () => {
  redis = await RedisServer.start();
  link = await FaultProxy.start(redis.port);
  const env = {
    REDIS_URL: redis.url,
    CORS_ORIGINS: ORIGINS.join(),
    TRUST_PROXY: '1',
    DEMO: 'true',
    SHUTDOWN_DELAY_MS: '0',
    LOCK_WAIT_MS: '20000',
    RATE_LIMIT_PER_MINUTE: `${LIMIT_PER_MINUTE}`,
  };
  instances = await Promise.all([Instance.start(env), Instance.start({ ...env, REDIS_URL: link.redisUrl })]);
  nginx = await Nginx.start(instances[0].port, instances[1].port);
});
// Every caller here has one address, and so one allowance.
beforeEach(async () => {
  for (const key of await redis.client.keys('*rate*')) await redis.client.del(key);
});
afterAll(() => Promise.all([nginx, ...(instances ?? []), link, redis].map((server) => server?.stop())));

test.each([
  ['restarted', 'SIGTERM'],
  ['killed', 'SIGKILL'],
] as const)(
  'no purchase fails or counts twice while each instance in turn is %s',
  async (name, signal) => {
    const { statuses, sold, buyers } = await sellThrough(name, async (instance) => {
      await instance.child.kill(signal);
      await instance.revive();
    });
    expect({ statuses, sold }).toEqual({ statuses: { 201: buyers }, sold: buyers });
  },
  120_000,
);

test('no purchase fails while one instance is cut off from Redis', async () => {
  await createProduct('cut');
  link.moveTo(await freePort());
  try {
    await until(
      'the instance to notice',
      async () => (await instances[1].call('GET', '/health/ready')).status === 503,
    );
    const statuses = await crowd(200, 10, async () => (await buy({ productId: 'cut' }, AS_SHOP)).status);
    expect(statuses).toEqual(Array(200).fill(201));
    expect((await instances[0].call('GET', '/products/cut')).body.sold).toBe(200);
  } finally {
    link.moveTo(redis.port);
    await instances[1].ready();
  }
});

/** Runs `work` with a new nginx, and counts the requests for `path` that reach the instance behind it. */
async function countUpstream(port: number, path: string, work: (url: string) => Promise<unknown>) {
  const counter = await FaultProxy.start(port);
  const balancer = await Nginx.start(counter.port, counter.port);
  let count = 0;
  counter.onRequest = (bytes) => ((count += Number(bytes.includes(` ${path}`))), 'pass');
  await work(balancer.url).finally(() => Promise.all([balancer.stop(), counter.stop()]));
  return count;
}

test('a purchase that an overloaded instance refuses is not sent to the other', async () => {
  const overloaded = await Instance.start({ REDIS_URL: redis.url, LOCK_WAIT_MS: '100' });
  await createProduct('slow');
  await redis.client.set('lock:slow', 'another holder', 'PX', 60_000);
  const sent = await countUpstream(overloaded.port, '/seckill', async (url) => {
    const response = await fetch(`${url}/seckill?productId=slow`, { method: 'POST' });
    expect([response.status, (await response.json()).code]).toEqual([503, 'busy']);
  }).finally(() => overloaded.stop());
  expect(sent).toBe(1);
});

describe('the cache', () => {
  test.each(['/availability?ids=watched', '/products/watched/variants', '/client.js'])(
    'answers a crowd that reads %s, with one request upstream each second at most',
    async (path) => {
      await instances[0].shop('PUT', '/products/watched', { variants: [{ id: 'S', stock: 1 }] });
      const start = performance.now();
      const sent = await countUpstream(instances[0].port, path, async (url) => {
        expect(await crowd(100, 50, async () => (await fetch(url + path)).status)).toEqual(
          Array(100).fill(200),
        );
      });
      expect(sent).toBeLessThanOrEqual(Math.ceil((performance.now() - start) / 1000));
    },
  );

  test('keeps no answer to a token, gives none to one, and serves each origin its own', async () => {
    await instances[0].shop('PUT', '/products/secret', {
      variants: [{ id: 'S', stock: 1, metadata: { cost: '12' } }],
    });
    const read = (headers = {}) => fetch(`${nginx.url}/products/secret/variants`, { headers });
    for (const headers of [AS_SHOP, {}, AS_SHOP, {}])
      expect((await (await read(headers)).text()).includes('cost')).toBe(headers === AS_SHOP);
    for (const origin of ORIGINS)
      expect((await read({ origin })).headers.get('access-control-allow-origin')).toBe(origin);
    await buy({ productId: 'secret', variantId: 'S' }, AS_SHOP);
    await until('the sale to show', async () => (await (await read()).json()).items[0].sold === 1);
  });
});

describe("the API's limits and error format", () => {
  const send = async (request: string) => {
    const socket = connect(nginx.port, '127.0.0.1');
    socket.write(request);
    const [answer] = await once(socket, 'data').finally(() => socket.destroy());
    return String(answer);
  };
  const head = (line: string, more = '') =>
    `${line} HTTP/1.1\r\nHost: shop\r\nConnection: close\r\n${more}\r\n`;

  test.each([
    ['a 9 kB header', head('GET /health/live', `Cookie: ${'c'.repeat(9000)}\r\n`)],
    ['a health check with no Host', 'GET /health/ready HTTP/1.0\r\n\r\n'],
  ])('it takes %s', async (_, request) => {
    expect(await send(request)).toMatch(/^HTTP\/1.1 200/);
  });

  test("it takes the shop's body of 1 MiB", async () => {
    const headers = { ...AS_SHOP, 'content-type': 'application/json' };
    const body = '{"stock":1}'.padEnd(2 ** 20);
    expect((await fetch(`${nginx.url}/products/large`, { method: 'PUT', headers, body })).status).toBe(201);
  });

  test.each([
    ['a malformed URL', 400, 'invalid_request', head('GET /products/100%')],
    ['a larger body', 413, 'too_large', head('PUT /products/p', `Content-Length: ${2 ** 20 + 1}\r\n`)],
    ['a 17 kB header', 431, 'too_large', head('GET /health/live', `Cookie: ${'c'.repeat(17_000)}\r\n`)],
    ['a 17 kB URL', 431, 'too_large', head(`GET /${'u'.repeat(17_000)}`)],
  ])('it refuses %s with %i, as JSON that a page can read', async (_, status, code, request) => {
    const [headers, body] = (await send(request)).split('\r\n\r\n');
    expect(headers).toMatch(new RegExp(`^HTTP/1.1 ${status}.*problem\\+json.*Allow-Origin: \\*`, 's'));
    expect(JSON.parse(body!)).toMatchObject({ status, code });
  });
});

test("a buyer's own key is passed on", async () => {
  await createProduct('keyed');
  const send = () => buy({ productId: 'keyed', buyerId: 'alice' }, { 'idempotency-key': 'mine' });
  await send();
  expect((await send()).headers.get('idempotent-replayed')).toBe('true');
});

test.each([
  ['in the body', { idempotencyKey: 'body' }, {}],
  ['in X-Idempotency-Key', {}, { 'x-idempotency-key': 'header' }],
])("a key %s wins over nginx's own", async (buyerId, fields, headers) => {
  await createProduct('keyed');
  const send = () => buy({ productId: 'keyed', buyerId, ...fields }, headers);
  await send();
  expect((await send()).headers.get('idempotent-replayed')).toBe('true');
});

test("nginx's own key does not stand in for the one that a partial refund needs", async () => {
  await createProduct('refunded');
  const { order } = await (await buy({ productId: 'refunded', buyerId: 'ann', quantity: 3 })).json();
  const refund = async (quantity: number) => {
    const response = await fetch(`${nginx.url}/products/refunded/orders/${order.id}/refund`, {
      method: 'POST',
      body: JSON.stringify({ quantity }),
      headers: { 'content-type': 'application/json', authorization: `Bearer ${ADMIN_TOKEN}` },
    });
    return await response.json();
  };
  expect((await refund(1)).detail).toMatch(/needs an Idempotency-Key/);
  expect(await refund(3)).toMatchObject({ id: order.id, status: 'refunded' });
  expect(await refund(3)).toMatchObject({ id: order.id, status: 'refunded' });
});

test("the instances see the caller's address, whatever the caller claims", async () => {
  await createProduct('limited');
  const statuses = [];
  for (let i = 0; i <= LIMIT_PER_MINUTE; i++) {
    statuses.push((await buy({ productId: 'limited' }, { 'x-forwarded-for': `192.0.2.${i}` })).status);
  }
  expect(statuses).toEqual([201, 201, 201, 429]);
});

describe("when the first instance's reply is lost", () => {
  let lossy: FaultProxy;
  let withoutStore: Instance;
  beforeAll(async () => {
    lossy = await FaultProxy.start(instances[0].port);
    withoutStore = await Instance.spawn({ REDIS_URL: `redis://127.0.0.1:${await freePort()}` });
    await Promise.all([withoutStore.child.printed(/Listening/), createProduct('lost')]);
  });
  afterAll(() => Promise.all([lossy.stop(), withoutStore.stop()]));

  const product = async (id: string) => (await instances[0].call('GET', `/products/${id}`)).body;

  /** Sends one request through a new nginx, which tries the lossy instance first. */
  async function sendOnce(
    secondPort: number,
    method: string,
    path: string,
    body?: object,
    firstPort = lossy.port,
  ) {
    lossy.heal();
    // The check that nginx listens takes the first turn.
    const balancer = await Nginx.start(secondPort, firstPort);
    let lost = 0;
    lossy.onReply = () => (lost++, 'cut');
    try {
      const headers = { authorization: `Bearer ${ADMIN_TOKEN}`, 'content-type': 'application/json' };
      const response = await fetch(balancer.url + path, { method, headers, body: JSON.stringify(body) });
      return { lost, status: response.status, text: await response.text() };
    } finally {
      await balancer.stop();
    }
  }

  test('a purchase that used the last of the allowance is answered with its order', async () => {
    const purchase = { productId: 'lost', buyerId: 'last' };
    for (let i = 1; i < LIMIT_PER_MINUTE; i++) await buy(purchase, AS_SHOP);
    expect(await sendOnce(instances[1].port, 'POST', '/seckill', purchase)).toMatchObject({
      lost: 1,
      status: 201,
    });
    expect((await product('lost')).sold).toBe(LIMIT_PER_MINUTE);
  });

  test.each([
    ['POST', '/seckill', { productId: 'lost' }],
    ['PUT', '/products/made-once', { stock: 1 }],
  ])('%s %s is outcome_unknown if the second instance is busy', async (method, path, body) => {
    expect((await withoutStore.shop(method, path, body)).body.code).toBe('busy');
    expect(await sendOnce(withoutStore.port, method, path, body)).toEqual({
      lost: 1,
      status: 503,
      text: expect.stringContaining('"outcome_unknown"'),
    });
  });

  test('with no instance left, a change is outcome_unknown only if it was sent', async () => {
    const [down, purchase] = [await freePort(), { productId: 'keyed' }];
    const answers = [
      await sendOnce(down, 'POST', '/seckill', purchase, down),
      await sendOnce(lossy.port, 'GET', '/products/keyed'),
      await sendOnce(lossy.port, 'POST', '/seckill', purchase),
    ];
    expect(answers.map(({ status, text }) => `${status} ${JSON.parse(text).code}`)).toEqual([
      '503 busy',
      '503 busy',
      '503 outcome_unknown',
    ]);
  });

  test('when no instance reaches the store, the caller gets their 503 and its cause', async () => {
    const { port } = withoutStore;
    expect(await sendOnce(port, 'POST', '/seckill', { productId: 'lost' }, port)).toMatchObject({
      status: 503,
      text: expect.stringMatching(/"busy".*is not available/),
    });
  });

  test('a second try that is refused for its rate is outcome_unknown too', async () => {
    const purchase = { productId: 'keyed', buyerId: 'eager' };
    await createProduct('keyed');
    for (let i = 0; i < LIMIT_PER_MINUTE; i++) await buy(purchase, AS_SHOP);
    expect((await sendOnce(instances[1].port, 'POST', '/seckill', purchase)).text).toMatch(
      /outcome_unknown.*Too many tries/,
    );
  });

  test('GET /deduct-stock sells once, and still passes over an instance that is down', async () => {
    const path = '/deduct-stock?workMs=0';
    expect(await sendOnce(instances[1].port, 'GET', path)).toMatchObject({
      lost: 1,
      text: expect.stringContaining('"outcome_unknown"'),
    });
    expect((await product('product001')).sold).toBe(1);
    expect((await sendOnce(instances[1].port, 'GET', path, undefined, await freePort())).text).toMatch(
      /^success/,
    );
    expect((await product('product001')).sold).toBe(2);
  });
});
