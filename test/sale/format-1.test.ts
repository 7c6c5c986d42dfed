import { Instance } from '../support/instance.js';
import { RedisServer } from '../support/redis-server.js';
import { allPages } from '../support/shop.js';

// Format 1, as it lies in users' Redis. This data must open in every release, so it never changes.
const terms = '"perBuyerLimit":3,"holdSeconds":600,"startsAt":1700000000000,"endsAt":null';
const held = '["o1-00000000000000a1","张三",2,"held",1700000001000,1700000601000,null]';
const paid = '["o1-00000000000000a1","张三",2,"confirmed",1700000001000,null,"pay-1"]';
const waiting = '["o2-00000000000000a2","bo",1,"held",1700000001000,32472144000000,null]';
const state = `{${terms},"paused":false,"total":7,"available":4,"held":1,"sold":2,"orderCount":2,"definition":{"stock":5,${terms}}}`;
const key = (part: string) => `seckill:{a%7Bb}:${part}`;
const commit = (first: number, id: string, at: number, events: string) => [
  'XADD',
  key('log'),
  `${first}-0`,
  'commit',
  id,
  'at',
  at,
  'events',
  events,
];
const STORED = [
  ['SET', 'seckill:format', 1],
  ['ZADD', 'seckill:products', 0, 'a{b\x001700000005750-00000000000000c1'],
  [
    'HSET',
    key('product'),
    'format',
    1,
    'origin',
    '1700000005750-00000000000000c1',
    'version',
    '00000000000000c3',
  ],
  ['HSET', key('product'), 'eventCount', 5, 'keyCount', 7, 'delivered', 3, 'state', state],
  ['HSET', key('orders'), 1, paid, 2, waiting],
  ['HSET', key('keys'), 'nqnVQ1LsiVSO4PFL9zBl88', 1, 'bCBReuKmjsaZrMispPaEym', 2],
  ['HSET', key('buyers'), '张三', 2, 'bo', 1],
  ['ZADD', key('buyer-orders'), 0, '张三\x000000000001', 0, 'bo\x000000000002'],
  ['ZADD', key('holds'), 32472144000000, 2],
  commit(1, '00000000000000c1', 1700000000000, `[["product.created",{"stock":5,${terms}}]]`),
  commit(2, '00000000000000c2', 1700000001000, `[["order.held",${held}],["order.held",${waiting}]]`),
  commit(
    4,
    '00000000000000c3',
    1700000002000,
    `[["order.confirmed",${paid}],["product.restocked",{"delta":2,"total":7}]]`,
  ),
];

test('data in format 1 opens whole, and its sale goes on', async () => {
  const redis = await RedisServer.start();
  for (const [command, ...args] of STORED) await redis.client.call(command as string, ...args);
  const app = await Instance.start({ REDIS_URL: redis.url });
  const path = '/products/a%7Bb';
  try {
    expect(await allPages(app, '/products')).toMatchObject([
      { id: 'a{b', total: 7, available: 4, held: 1, sold: 2, perBuyerLimit: 3 },
    ]);
    expect(await allPages(app, `${path}/orders?buyerId=${encodeURIComponent('张三')}`)).toMatchObject([
      { id: 'o1-00000000000000a1', reference: 'pay-1' },
    ]);
    expect((await app.shop('GET', `${path}/events?cursor=e4-00000000000000c3`)).body.items).toMatchObject([
      { changes: { delta: 2 } },
    ]);

    const purchase = { productId: 'a{b', buyerId: '张三', quantity: 2 };
    expect((await app.shop('POST', '/seckill', purchase, { key: 'k' })).body.order.id).toBe(
      'o1-00000000000000a1',
    );
    expect((await app.buy(purchase)).body.code).toBe('limit_reached');
    expect((await app.shop('POST', `${path}/restock`, { delta: 2 }, { key: 'k' })).body.total).toBe(7);
    expect((await app.shop('POST', `${path}/orders/o2-00000000000000a2/cancel`)).body.status).toBe(
      'cancelled',
    );
    expect((await app.shop('GET', `${path}/audit`)).body).toMatchObject({
      ok: true,
      checked: { orders: 2, events: 6, buyers: 2 },
    });
  } finally {
    await Promise.all([app.stop(), redis.stop()]);
  }
});
