import { ADMIN_TOKEN, Instance } from '../../support/instance.js';
import { freePort } from '../../support/ports.js';
import { RedisServer } from '../../support/redis-server.js';
import { startSlowReplica } from '../../support/sentinel.js';
import { buyerToken, crowd, JWT_SECRET, tally } from '../../support/shop.js';

const PASSWORD = 'the-password-of-redis';
const WEBHOOK_SECRET = 'whsec_dGhlLXdlYmhvb2stc2VjcmV0LTAxMjM0';
const WEBHOOK_KEY = 'the-key-in-the-webhook-url';

let redis: RedisServer;
let instance: Instance;

async function start(env = {}) {
  instance = await Instance.start({
    REDIS_URL: `redis://:${PASSWORD}@127.0.0.1:${redis.port}`,
    BUYER_JWT_SECRET: JWT_SECRET,
    ...env,
  });
}

const lines = () =>
  instance.child.output
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));

beforeAll(async () => {
  redis = await RedisServer.start(['--requirepass', PASSWORD]);
});
afterEach(() => instance.stop());
afterAll(() => redis.stop());

test('a sale writes no line at the default level, and every line is JSON', async () => {
  await start({ INSTANCE_NAME: 'one', SHUTDOWN_DELAY_MS: '0' });
  await instance.shop('PUT', '/products/quiet', { stock: 50 });
  const answers = await crowd(100, 10, () => instance.shop('POST', '/seckill', { productId: 'quiet' }));
  expect(tally(answers)).toEqual({ 201: 50, sold_out: 50 });
  expect(await instance.child.kill('SIGTERM')).toBe(0);

  const line = { level: 'info', instance: 'one', time: expect.stringMatching(/^\d{4}-.*Z$/) };
  expect(lines()).toMatchObject([
    { ...line, msg: expect.stringContaining('Listening') },
    { ...line, msg: 'The shop changed a product', productId: 'quiet' },
    { ...line, msg: 'Shutting down' },
  ]);
});

test('each change that the shop makes to a product is one line with its request id', async () => {
  await start();
  const restock = (id: string) =>
    instance.shop(
      'POST',
      '/products/logged/restock',
      { delta: 2 },
      { key: 'once', headers: { 'x-request-id': id } },
    );
  const created = await instance.shop('PUT', '/products/logged', { stock: 5, holdSeconds: 60 });
  await instance.shop('PUT', '/products/logged', { stock: 5, holdSeconds: 60 });
  await restock('first');
  await restock('repeat');
  const { order } = (await instance.shop('POST', '/seckill', { productId: 'logged' })).body;
  await instance.shop('POST', `/products/logged/orders/${order.id}/confirm`);
  await instance.shop('PATCH', '/products/logged', { paused: true });
  expect((await instance.shop('DELETE', '/products/logged')).status).toBe(409);
  await instance.shop('DELETE', '/products/logged?force=true');
  await instance.child.printed(/force=true.*\n/);

  const line = { level: 'info', productId: 'logged', requestId: expect.any(String) };
  expect(lines().filter(({ context }) => context === 'Changes')).toMatchObject([
    { ...line, method: 'PUT', fields: { stock: 5 }, requestId: created.headers.get('x-request-id') },
    { ...line, method: 'POST', fields: { delta: 2 }, requestId: 'first' },
    { ...line, method: 'PATCH', fields: { paused: true } },
    { ...line, method: 'DELETE', url: '/products/logged?force=true' },
  ]);
});

test("an error's line has the request id of its answer, and no level shows a secret", async () => {
  redis.client.options.password = PASSWORD;
  const replica = await startSlowReplica(redis, ['--masterauth', PASSWORD]);
  await start({
    LOG_LEVEL: 'trace',
    WEBHOOK_URL: `http://127.0.0.1:${await freePort()}/hook?key=${WEBHOOK_KEY}`,
    WEBHOOK_SECRET,
  });
  const headers = { 'x-request-id': 'from-the-balancer' };
  replica.holdBack();
  const doubted = await instance.shop('PUT', '/products/doubted', { stock: 1 }, { headers });
  const token = await buyerToken('ann');
  const forbidden = await instance.call('GET', '/products', { token });
  await instance.child.printed(/A webhook failed/);
  await Promise.all([redis.kill(), replica.stop()]);
  await instance.child.printed(/Cannot reach REDIS_URL/);
  await instance.stop();

  expect(doubted.body.requestId).toBe('from-the-balancer');
  expect(lines()).toEqual(
    expect.arrayContaining([
      expect.objectContaining({ level: 'warn', code: 'outcome_unknown', requestId: 'from-the-balancer' }),
      expect.objectContaining({ level: 'debug', code: 'forbidden', requestId: forbidden.body.requestId }),
    ]),
  );
  for (const secret of [ADMIN_TOKEN, PASSWORD, JWT_SECRET, WEBHOOK_SECRET.slice(6), WEBHOOK_KEY, token])
    expect(instance.child.output).not.toContain(secret);
});
