import { ADMIN_TOKEN, Instance } from '../support/instance.js';
import { Nginx } from '../support/nginx.js';
import { freePort } from '../support/ports.js';
import { FaultProxy } from '../support/proxy.js';
import { RedisServer } from '../support/redis-server.js';
import { until } from '../support/until.js';

const BUYERS = 30;
const LIMIT_PER_MINUTE = 3;

let redis: RedisServer;
let instances: [Instance, Instance];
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
  const crowd = Array.from({ length: BUYERS }, async () => {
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
    await Promise.all(crowd);
  }
  const { sold } = (await instances[0].call('GET', `/products/${productId}`)).body;
  return { statuses, sold, buyers };
}

beforeAll(async () => {
  redis = await RedisServer.start();
  const env = {
    REDIS_URL: redis.url,
    TRUST_PROXY: '1',
    DEMO: 'true',
    SHUTDOWN_DELAY_MS: '0',
    LOCK_WAIT_MS: '20000',
    RATE_LIMIT_PER_MINUTE: `${LIMIT_PER_MINUTE}`,
  };
  instances = await Promise.all([Instance.start(env), Instance.start(env)]);
  nginx = await Nginx.start(instances[0].port, instances[1].port);
});
afterAll(() => Promise.all([nginx, ...(instances ?? []), redis].map((server) => server?.stop())));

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
    for (let i = 1; i < LIMIT_PER_MINUTE; i++) await buy(purchase);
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

  test('a second try that is refused for its rate is outcome_unknown too', async () => {
    const purchase = { productId: 'keyed', buyerId: 'eager' };
    await createProduct('keyed');
    for (let i = 0; i < LIMIT_PER_MINUTE; i++) await buy(purchase);
    expect((await sendOnce(instances[1].port, 'POST', '/seckill', purchase)).text).toMatch(
      /outcome_unknown.*Too many tries/,
    );
  });

  test('GET /deduct-stock sells once, and still passes over an instance that is down', async () => {
    const path = '/deduct-stock?workMs=0';
    expect(await sendOnce(instances[1].port, 'GET', path)).toMatchObject({ lost: 1, status: 502 });
    expect((await product('product001')).sold).toBe(1);
    expect((await sendOnce(instances[1].port, 'GET', path, undefined, await freePort())).text).toMatch(
      /^success/,
    );
    expect((await product('product001')).sold).toBe(2);
  });
});
