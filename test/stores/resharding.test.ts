import { RedisCluster } from '../support/cluster.js';
import { Instance } from '../support/instance.js';
import { scrape } from '../support/metrics.js';
import { runSeckill } from '../support/seckill-command.js';
import { until } from '../support/until.js';
import { CLUSTER_ACL } from '../support/manual-acl.js';

let cluster: RedisCluster;
let app: Instance;
beforeAll(async () => {
  cluster = await RedisCluster.start({ masters: 2, nodeTimeoutMs: 15_000 });
  for (const { client } of cluster.nodes) await client.acl('SETUSER', 'seckill', ...CLUSTER_ACL);
  app = await Instance.start({ REDIS_URL: cluster.url.replace('//', '//seckill:secret@') });
});
afterAll(() => Promise.all([app.stop(), cluster.stop()]));

test('while a slot moves, only changes to its own product wait', async () => {
  await app.shop('PUT', '/products/moving', { stock: 5 });
  await app.shop('PUT', '/products/staying', { stock: 5, holdSeconds: 1 });
  await app.buy({ productId: 'moving' });
  const listed = async () =>
    (await app.shop('GET', '/products')).body.items?.map(({ id, state, sold }: any) => [id, state, sold]);
  const both = [
    ['moving', 'open', 1],
    ['staying', 'open', 0],
  ];

  const { moveKeys, finish } = await cluster.startMove('{moving}');
  expect(await listed()).toEqual(both);
  await moveKeys('seckill:{moving}:product');
  expect(await listed()).toEqual(both);
  expect((await app.call('GET', '/products/moving')).body.available).toBe(4);
  expect(await scrape(app)).toMatchObject({ seckill_store_up: 1, seckill_damaged_products: 0 });
  expect((await app.call('GET', '/health/ready')).status).toBe(200);

  const refused = app.buy({ productId: 'moving' });
  expect((await app.buy({ productId: 'staying' })).status).toBe(201);
  await until('the hold to expire', async () => (await app.call('GET', '/products/staying')).body.held === 0);
  expect((await refused).body.code).toBe('busy');

  const waiting = app.buy({ productId: 'moving' });
  await finish();
  expect((await waiting).body.remaining).toBe(3);
  expect((await app.shop('GET', '/products/moving/audit')).body).toMatchObject({
    ok: true,
    checked: { orders: 2 },
  });
});

test('a command that one master refuses makes the instance unready', async () => {
  const { client } = cluster.nodes[1]!;
  await client.acl('SETUSER', 'seckill', '-xadd');
  expect((await app.call('GET', '/health/ready')).body.detail).toMatch(/refuses this user XADD/);
  await client.acl('SETUSER', 'seckill', '+xadd');
  await app.ready();
});

test("a Cluster's node that is given as a single server is named as such", async () => {
  const { code, stdout } = await runSeckill(['doctor'], { env: { REDIS_URL: cluster.nodes[0]!.url } });
  expect(stdout).toMatch(/This Redis is a node of a Cluster.* redis\+cluster:/s);
  expect(code).toBe(1);
});
