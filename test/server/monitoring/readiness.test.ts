import { Instance } from '../../support/instance.js';
import { RedisServer } from '../../support/redis-server.js';
import { runSeckill } from '../../support/seckill-command.js';
import { QUICK_SYNC, replicated } from '../../support/sentinel.js';
import { allPages, crowd, tally } from '../../support/shop.js';
import { until } from '../../support/until.js';
import { SECRET, WebhookReceiver } from '../../support/webhook-receiver.js';
import { ACL } from '../../support/manual-acl.js';

let redis: RedisServer;
let replica: RedisServer;
let receiver: WebhookReceiver;
let env: Record<string, string>;
let app: Instance;
let other: Instance;

const setUser = (...rules: string[]) => redis.client.acl('SETUSER', 'seckill', ...rules);
const ready = async () => (await app.call('GET', '/health/ready')).body;
const doctor = (more = {}) => runSeckill(['doctor'], { env: { ...env, ...more } });

beforeAll(async () => {
  [redis, receiver] = await Promise.all([RedisServer.start(QUICK_SYNC), WebhookReceiver.start()]);
  replica = await RedisServer.start(['--replicaof', '127.0.0.1', `${redis.port}`]);
  await Promise.all([setUser(...ACL), replicated(redis, 1)]);
  env = { REDIS_URL: redis.url.replace('//', '//seckill:secret@') };
  const more = { WEBHOOK_URL: receiver.url, WEBHOOK_SECRET: SECRET, RATE_LIMIT_PER_MINUTE: '1000' };
  const start = () => Instance.start({ ...env, ...more });
  [app, other] = await Promise.all([start(), start()]);
});
afterAll(() => Promise.all([app, other, redis, replica, receiver].map((each) => each.stop())));
afterEach(async () => {
  await setUser('resetkeys', ...ACL.filter((rule) => rule !== 'resetchannels'));
  await app.ready();
});

test("the manual's ACL is enough for everything that a shop does", async () => {
  const shop = async (method: string, path: string, body?: object) => {
    const answer = await app.shop(method, path, body);
    expect([method, path, answer.status < 300 || answer.body]).toEqual([method, path, true]);
    return answer.body;
  };
  await shop('PUT', '/products/p', { stock: 100, holdSeconds: 60, perBuyerLimit: 2 });
  const answers = await crowd(100, 20, (i) =>
    (i % 2 ? app : other).buy({ productId: 'p', buyerId: `b${i}` }, { key: `k${i}` }),
  );
  expect(tally(answers)).toEqual({ 201: 100 });
  const [paid, dropped] = answers.map(({ body }) => `/products/p/orders/${body.order.id}`);
  for (const path of [`${paid}/confirm`, `${paid}/refund`, `${dropped}/cancel`]) await shop('POST', path);
  await shop('PUT', '/products/d', {
    variants: [{ id: 'v', stock: 1 }],
    draw: true,
    startsAt: '2999-01-01T00:00:00Z',
  });
  for (const buyerId of ['a', 'b', 'c'])
    await shop('POST', '/products/d/entries', { buyerId, variantId: 'v' });
  await shop('DELETE', '/products/d/entries/c');
  await shop('PATCH', '/products/d', { startsAt: new Date() });
  await until('the draw', async () => (await shop('GET', '/products/d')).sold === 1);
  for (const part of ['entries', 'entries/a', 'entries/b', 'audit']) await shop('GET', `/products/d/${part}`);
  for (const part of ['', '/orders?buyerId=b1', '/orders.csv', '/events'])
    await shop('GET', `/products/p${part}`);
  for (const path of ['/products', '/metrics', '/dashboard/state', '/availability?ids=p&ids=d'])
    await shop('GET', path);
  expect((await shop('GET', '/products/p/audit')).ok).toBe(true);
  await until('the webhooks', async () =>
    (await allPages(app, '/webhooks/backlog')).every(({ undelivered }) => undelivered === 0),
  );
  await shop('DELETE', '/products/p?force=true');

  const { code, stdout } = await doctor();
  expect([code, stdout]).toEqual([0, expect.stringMatching(/^PASS /)]);
  const log = (await redis.client.call('ACL', 'LOG', 100)) as string[][];
  const refused = new Set(log.map((entry) => entry[entry.indexOf('object') + 1]));
  // The client's attempts to name itself are optional.
  expect([...refused].filter((name) => !name!.startsWith('client'))).toEqual([]);
});

test.each([
  ['resetkeys ~seckill:*', /The lock is not available: .*NOPERM.*lock:\* and __lock:\*/],
  ['resetkeys ~seckill:* ~lock:*', /The lock is not available: .*__lock:\*/],
  ['resetkeys ~*lock:*', /Redis refuses a script on the keys seckill:\*/],
  ['resetkeys ~seckill:{* ~*lock:*', /some of the keys seckill:\*/],
  ['-wait', /refuses this user WAIT\./],
  ['-xadd -zadd', /refuses this user XADD, ZADD\./],
  ['-config|get', /does not show whether it syncs every write.*SKIP_DURABILITY_CHECK/],
  ['-info', /does not show its maxmemory-policy.*Let this user run INFO/],
  ['-eval', /refuses this user EVAL/],
  ['-evalsha', /NOPERM.*evalsha/],
])('with %s an instance is not ready, and says what is refused', async (rules, cause) => {
  await setUser(...rules.split(' '));
  expect(await ready()).toMatchObject({ status: 503, detail: expect.stringMatching(cause) });
});

test('a refused command stops a change before it could be applied halfway', async () => {
  await app.shop('PUT', '/products/whole', { stock: 1 });
  await setUser('-hset');
  await ready();
  expect((await app.buy({ productId: 'whole' })).body).toMatchObject({
    code: 'busy',
    detail: expect.stringContaining('refuses this user HSET'),
  });
  await setUser('+hset');
  expect((await app.shop('GET', '/products/whole/audit')).body.ok).toBe(true);
});

test('the doctor names a refused command, and the refused lock', async () => {
  await setUser('-unlink', 'resetkeys', '~seckill:*');
  const { code, stdout } = await doctor();
  expect(stdout).toMatch(
    /access \(changes are refused\): Redis refuses this user UNLINK\..*FAIL {2}lock.*__lock:\*.*2 findings/s,
  );
  expect(code).toBe(1);
});

test.each([
  ['maxmemory', '1', '0', /OOM/],
  ['min-replicas-to-write', '2', '0', /NOREPLICAS/],
])('a Redis that refuses writes for its %s is not ready', async (name, bad, good, cause) => {
  await redis.client.config('SET', name, bad);
  const answer = await ready();
  await redis.client.config('SET', name, good);
  expect(answer).toMatchObject({ status: 503, detail: expect.stringMatching(cause) });
});

test('an instance on a database that does not exist writes nothing, and says why', async () => {
  const stray = await Instance.spawn({ REDIS_URL: `${redis.url}/16`, KEY_PREFIX: 'stray:' });
  try {
    await stray.child.printed(/refused database 16/);
    const { body } = await until('it to listen', () => stray.call('GET', '/health/ready'));
    expect(body).toMatchObject({ status: 503, detail: expect.stringMatching(/refused database 16/) });
    expect((await stray.shop('PUT', '/products/p', { stock: 1 })).body.code).toBe('busy');
    expect(await redis.client.keys('stray:*')).toEqual([]);
  } finally {
    await stray.stop();
  }
});
