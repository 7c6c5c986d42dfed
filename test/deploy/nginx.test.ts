import { ADMIN_TOKEN, Instance } from '../support/instance.js';
import { Nginx } from '../support/nginx.js';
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

test("the instances see the caller's address, whatever the caller claims", async () => {
  await createProduct('limited');
  const statuses = [];
  for (let i = 0; i <= LIMIT_PER_MINUTE; i++) {
    statuses.push((await buy({ productId: 'limited' }, { 'x-forwarded-for': `192.0.2.${i}` })).status);
  }
  expect(statuses).toEqual([201, 201, 201, 429]);
});
