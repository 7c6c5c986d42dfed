import { Instance } from '../support/instance.js';
import { RedisServer } from '../support/redis-server.js';
import { replicated, startSlowReplica } from '../support/sentinel.js';
import { until } from '../support/until.js';

let master: RedisServer, replica: Awaited<ReturnType<typeof startSlowReplica>>, instance: Instance;

beforeAll(async () => {
  master = await RedisServer.start();
  replica = await startSlowReplica(master);
  instance = await Instance.start({ REDIS_URL: master.url });
});
afterAll(() => Promise.all([instance.stop(), master.stop(), replica.stop()]));

test('nothing shows an order until the replica has it', async () => {
  await until(
    'the product',
    async () => (await instance.shop('PUT', '/products/p', { stock: 1 })).status < 300,
  );
  const buy = () => instance.buy({ productId: 'p', buyerId: 'ann' }, { key: 'k' });
  const reconnect = replica.holdBack();

  const { body: doubt } = await buy();
  expect(doubt.code).toBe('outcome_unknown');
  expect(await master.client.hlen('seckill:{p}:orders')).toBe(1);
  expect(await replica.client.hlen('seckill:{p}:orders')).toBe(0);

  const paths = [`orders/${doubt.orderId}`, 'orders', 'orders.csv', 'events'];
  const showings = () =>
    Promise.all([
      buy(),
      instance.shop('POST', `/products/p/orders/${doubt.orderId}/confirm`),
      ...paths.map((path) => instance.shop('GET', `/products/p/${path}`)),
    ]);
  expect((await showings()).map(({ body }) => body.code)).toEqual(Array(6).fill('busy'));

  reconnect();
  await replicated(master, 1);
  for (const { body } of await showings()) expect(JSON.stringify(body)).toContain(doubt.orderId);
});

test('no answer tells of an entry, a withdrawal or a moved webhook cursor until the replica has it', async () => {
  const call = async (method: string, path: string, body?: object) =>
    (await instance.shop(method, `/products/list${path}`, body)).body.code;
  await call('PUT', '', { stock: 0, waitingList: true });
  await call('POST', '/entries', { buyerId: 'ann' });
  const reconnect = replica.holdBack();

  const change = (quantity: number) =>
    Promise.all([
      call('DELETE', '/entries/ann'),
      call('POST', '/entries', { buyerId: 'bo', quantity }),
      call('PUT', '/webhook-cursor', { after: null }),
    ]);
  expect(await change(1)).toEqual(Array(3).fill('outcome_unknown'));
  expect(await change(2)).toEqual(['busy', 'busy', 'outcome_unknown']);

  reconnect();
  await replicated(master, 1);
  expect(await change(2)).toEqual(['unknown_entry', 'already_entered', undefined]);
});
