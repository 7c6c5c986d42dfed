import { ADMIN_TOKEN, Instance } from '../support/instance.js';
import { RedisServer } from '../support/redis-server.js';
import { runSeckill } from '../support/seckill-command.js';

const SOUND = '茶/50% off?';

let redis: RedisServer;
let instance: Instance;

const audit = (...args: string[]) =>
  runSeckill(['audit', ...args], { env: { ADMIN_TOKEN, PORT: `${instance.port}` } });

beforeAll(async () => {
  redis = await RedisServer.start();
  instance = await Instance.start({ REDIS_URL: redis.url });
  for (const productId of [SOUND, 'damaged']) {
    await instance.shop('PUT', `/products/${encodeURIComponent(productId)}`, { stock: 5 });
    await instance.buy({ productId, buyerId: 'alice' });
  }
  const [buyers] = await redis.client.keys('*{damaged}:buyers');
  await redis.client.hset(buyers!, 'alice', 3);
});
afterAll(() => Promise.all([instance?.stop(), redis.stop()]));

test('passes a sound product', async () => {
  const { code, output } = await runSeckill(['audit', SOUND, '--url', instance.url, '--token', ADMIN_TOKEN]);
  expect(output).toBe(`PASS  ${SOUND}: 1 order, 2 events and 1 buyer agree with the counters\n`);
  expect(code).toBe(0);
});

test('checks every product, names the difference and exits 1', async () => {
  const { code, output } = await audit();
  expect(output).toMatch(/FAIL +damaged: 1 problem.*\n +buyer: .*"alice" is 3/);
  expect(output).toContain(`PASS  ${SOUND}`);
  expect(code).toBe(1);
});

test('--json', async () => {
  const { code, stdout } = await audit('damaged', '--json');
  expect(JSON.parse(stdout)).toMatchObject({
    ok: false,
    products: [{ productId: 'damaged', problemCount: 1 }],
  });
  expect(code).toBe(1);
});

test('does not pass a product that does not exist', async () => {
  const { code, output } = await audit('misspelt');
  expect(output).toMatch('has no product "misspelt"');
  expect(code).toBe(1);
});
