import { Instance } from '../support/instance.js';
import { RedisServer } from '../support/redis-server.js';

let redis: RedisServer;
let app: Instance;
let made = 0;
beforeAll(async () => {
  redis = await RedisServer.start();
  app = await Instance.start({ REDIS_URL: redis.url });
});
afterAll(() => Promise.all([app.stop(), redis.stop()]));

interface Drawn {
  productId: string;
  keys: string;
  winner: string;
  /** Those who wait, in their order. */
  waiting: string[];
}

const edit = async (key: string, field: string, from: string | RegExp, to: string) =>
  redis.client.hset(key, field, (await redis.client.hget(key, field))!.replace(from, to));

/** Moves the last entry to the front, in its row and in the index alike. */
async function moveUp({ keys, waiting }: Drawn) {
  const buyerId = waiting.at(-1)!;
  const member = (await redis.client.zrange(`${keys}waiting`, '0', '-1')).at(-1)!;
  const rank = member.slice(-16 - buyerId.length, -buyerId.length);
  await edit(`${keys}entries`, buyerId, rank, '0'.repeat(16));
  await redis.client
    .multi()
    .zrem(`${keys}waiting`, member)
    .zadd(`${keys}waiting`, 0, member.replace(rank, '0'.repeat(16)))
    .exec();
}

test.each<[string, (drawn: Drawn) => Promise<unknown>, RegExp]>([
  ['an entry with a better place', moveUp, /has another place in the list/],
  [
    'a win out of turn',
    (drawn) =>
      Promise.all([moveUp(drawn), edit(`${drawn.keys}parts`, 'vM', /"from":"\w+"/, '"from":""')]).then(() =>
        app.shop('POST', `/products/${drawn.productId}/restock`, { delta: 1, variantId: 'M' }),
      ),
    /gives order o2-\w+ out of turn: entry \d was first in line/,
  ],
  [
    'an entry for another quantity',
    ({ keys, waiting }) => edit(`${keys}entries`, waiting[0]!, ' 1 ', ' 2 '),
    /differs from its event/,
  ],
  [
    'a deleted entry',
    ({ keys, waiting }) => redis.client.hdel(`${keys}entries`, waiting[0]!),
    /stored entries is 3, but the events give 4/,
  ],
  [
    'an entry dropped from the list',
    ({ keys }) => redis.client.zpopmin(`${keys}waiting`),
    /about whether it waits/,
  ],
  [
    'an entry that was never made',
    ({ keys }) => redis.client.hset(`${keys}entries`, 'eve', '9 1 0000000000000000 1 0 M'),
    /"eve" has no event/,
  ],
  [
    'an unreadable entry',
    ({ keys, winner }) => redis.client.hset(`${keys}entries`, winner, '['),
    /cannot be read/,
  ],
  [
    'a win given to another entry',
    ({ keys, waiting }) => edit(`${keys}entries`, waiting[0]!, ' 0 M', ' 1 M'),
    /whether, or what, it won/,
  ],
  [
    "a winner's order given to another",
    ({ keys, winner }) => edit(`${keys}orders`, '1', `"${winner}"`, '"eve"'),
    /has another buyer/,
  ],
  [
    'another seed',
    ({ keys }) => edit(`${keys}product`, 'state', /"seed":"\w+"/, '"seed":"0"'),
    /seed does not have the hash/,
  ],
  [
    "a variant's counter",
    ({ keys }) => edit(`${keys}parts`, 'vM', '"total":1', '"total":2'),
    /total of variant "M" is 2/,
  ],
  ["an order's amount", ({ keys }) => edit(`${keys}orders`, '1', '"amount":500', '"amount":5'), /its amount/],
])('the audit names %s', async (_, tamper, detail) => {
  const productId = `p${++made}`;
  const call = (method: string, path: string, body?: object) =>
    app.shop(method, `/products/${productId}${path}`, body);
  await call('PUT', '', {
    variants: [{ id: 'M', stock: 1 }],
    price: 500,
    currency: 'EUR',
    draw: true,
    startsAt: '2999-01-01T00:00:00Z',
  });
  for (const buyerId of ['ann', 'bo', 'cy', 'di'])
    await call('POST', '/entries', { buyerId, variantId: 'M' });
  await call('PATCH', '', { startsAt: new Date() });
  const [winner, ...waiting] = (await call('GET', '/entries')).body.items
    .sort((a: any, b: any) => a.position - b.position)
    .map(({ buyerId }: any) => buyerId);
  expect((await call('GET', '/audit')).body.problems).toEqual([]);

  await tamper({ productId, keys: `seckill:{${productId}}:`, winner, waiting });
  expect((await call('GET', '/audit')).body.problems).toContainEqual({
    code: expect.any(String),
    detail: expect.stringMatching(detail),
  });
});
