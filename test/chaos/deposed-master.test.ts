import { connect, createServer } from 'node:net';
import { Instance } from '../support/instance.js';
import { freePort } from '../support/ports.js';
import { RedisServer } from '../support/redis-server.js';
import { QUICK_SYNC, replicated } from '../support/sentinel.js';
import { until } from '../support/until.js';

let master: RedisServer, replica: RedisServer, deposed: RedisServer, follower: RedisServer;
let current: Instance, behind: Instance;
/** Like a host name that a failover moves: connections already made stay where they are. */
let named: RedisServer;
const name = createServer((client) => {
  const server = connect(named.port, '127.0.0.1').on('error', () => client.destroy());
  client
    .on('error', () => server.destroy())
    .pipe(server)
    .pipe(client);
});

beforeAll(async () => {
  master = await RedisServer.start(QUICK_SYNC);
  const follow = (leader: RedisServer) =>
    RedisServer.start([...QUICK_SYNC, '--replicaof', '127.0.0.1', `${leader.port}`]);
  [replica, deposed] = await Promise.all([follow(master), follow(master)]);
  follower = await follow(deposed);
  named = deposed;
  const port = await freePort();
  name.listen(port, '127.0.0.1');
  const start = (REDIS_URL: string) => Instance.spawn({ REDIS_URL, REDIS_MIN_REPLICAS: '1' });
  [current, behind] = await Promise.all([start(master.url), start(`redis://127.0.0.1:${port}`)]);
  await current.ready();
});
afterAll(async () => {
  await Promise.all([current, behind, master, replica, deposed, follower].map((server) => server.stop()));
  name.close();
});

test('an instance that still reads a deposed master does not tell a winner that they lost', async () => {
  const buy = (instance: Instance, key: string) => instance.buy({ productId: 'p', buyerId: 'ann' }, { key });
  await until(
    'the product',
    async () => (await current.shop('PUT', '/products/p', { stock: 0 })).status < 300,
  );
  await replicated(master, 2);
  await deposed.client.replicaof('NO', 'ONE');
  // An instance is not ready while its Redis is a replica.
  await behind.ready();

  // Only the connection that waits for replicas moves to the new master.
  await buy(behind, 'loser');
  named = master;
  // The other connection shows WAIT only for a moment, while the doctor tries it.
  const id = await until('the connection that waits', async () => {
    const waiting = [...String(await deposed.client.client('LIST')).matchAll(/^id=(\d+) .* cmd=wait /gm)];
    return waiting.length === 1 && waiting[0]![1]!;
  });
  await deposed.client.client('KILL', 'ID', `${id}`);
  await until('a true refusal', async () => (await buy(behind, 'loser')).body.code === 'sold_out');

  await current.shop('POST', '/products/p/restock', { delta: 1 });
  await until('the sale', async () => (await buy(current, 'winner')).status === 201);
  expect((await buy(behind, 'winner')).body.code).toBe('busy');

  // Nor does it deny a product that only the new master has.
  await until(
    'the newer product',
    async () => (await current.shop('PUT', '/products/newer', { stock: 1 })).status < 300,
  );
  const newer = { productId: 'newer', buyerId: 'ann' };
  await until('its sale', async () => (await current.buy(newer, { key: 'winner' })).status === 201);
  expect((await behind.buy(newer, { key: 'winner' })).body.code).toBe('busy');
  expect((await behind.buy(newer)).body.code).toBe('busy');
  expect((await current.buy({ ...newer, productId: 'none' })).body.code).toBe('unknown_product');
});
