import { ADMIN_TOKEN } from '../support/instance.js';
import { onRedis, STORE } from '../support/sale-store.js';
import { allPages, crowd, Shop } from '../support/shop.js';
import { until } from '../support/until.js';

let shop: Shop;
beforeAll(async () => (shop = await Shop.start({ LOCK_WAIT_MS: '30000' })));
afterAll(() => shop.stop());

const get = (path: string) => shop.b.shop('GET', `/products/${path}`);
const ids = (items: any[]) => items.map(({ id }) => id);

describe('with 1,200 orders', () => {
  let productId: string;
  let orders: any[];
  beforeAll(async () => {
    productId = await shop.product({ stock: 5000, holdSeconds: 600 });
    // Ids that are prefixes of each other.
    const buyers = ['a', 'a 1', 'a0', 'ab'];
    const answers = await crowd(1200, 100, (i) =>
      shop.at(i).buy({ productId, buyerId: i < 1100 ? 'a' : buyers[i % 4] }),
    );
    orders = answers
      .map(({ body }) => body)
      .sort((x, y) => y.remaining - x.remaining)
      .map(({ order }) => order);
  });

  test('pages give every order once, oldest first, and end in null', async () => {
    expect(await allPages(shop.a, `/products/${productId}/orders`, 97)).toEqual(orders);
    const first = (await get(`${productId}/orders?limit=600`)).body;
    expect((await get(`${productId}/orders?limit=600&cursor=${first.next}`)).body.next).toBeNull();
    expect((await get(`${productId}/orders?limit=1001`)).status).toBe(400);
    expect((await get(`${productId}/orders?cursor=nonsense`)).status).toBe(400);
  });

  test('orders are found by buyer and by status', async () => {
    for (const buyerId of ['a', 'a 1', 'a0', 'nobody']) {
      const found = await allPages(
        shop.a,
        `/products/${productId}/orders?buyerId=${encodeURIComponent(buyerId)}`,
        400,
      );
      expect(found).toEqual(orders.filter((order) => order.buyerId === buyerId));
    }
    const paid = [orders[3], orders[1000], orders[1199]];
    for (const { id } of paid) await shop.a.shop('POST', `/products/${productId}/orders/${id}/confirm`);
    expect(ids(await allPages(shop.a, `/products/${productId}/orders?status=confirmed`, 2))).toEqual(
      ids(paid),
    );
    expect(ids((await get(`${productId}/orders?status=confirmed&buyerId=a&limit=2`)).body.items)).toEqual(
      ids(paid.slice(0, 2)),
    );
  });

  test('the feed is the same in pages of any size, and resumes where it ended', async () => {
    const events = await allPages(shop.a, `/products/${productId}/events`);
    expect(await allPages(shop.b, `/products/${productId}/events`, 37)).toEqual(events);
    expect(new Set(ids(events)).size).toBe(events.length);
    expect(events.filter(({ type }) => type === 'order.held').map(({ order }) => order)).toEqual(orders);

    const end = events.at(-1).id;
    expect((await get(`${productId}/events?cursor=${end}`)).body).toEqual({ items: [], next: end });
    await shop.a.shop('POST', `/products/${productId}/restock`, { delta: -5 });
    expect((await get(`${productId}/events?cursor=${end}`)).body.items).toEqual([
      {
        id: expect.any(String),
        type: 'product.restocked',
        at: expect.any(String),
        productId,
        actor: 'shop',
        changes: { delta: -5, total: 4995 },
      },
    ]);
  });

  test('the CSV has every order', async () => {
    const lines = (await get(`${productId}/orders.csv`)).body.trimEnd().split('\r\n');
    expect(lines.slice(1).map((line: string) => line.split(',')[0])).toEqual(ids(orders));
  });

  test('the audit raises no alarm while orders change under it', async () => {
    let busy = true;
    const traffic = crowd(8, 8, async (worker) => {
      for (let i = 0; busy; i++) {
        const { order } = (
          await shop.at(worker).buy({ productId, buyerId: i % 2 ? 'a' : `new-${worker}-${i}` })
        ).body;
        const target = i % 3 ? order : orders[(worker * 150 + i) % 1200];
        await shop
          .at(i)
          .shop('POST', `/products/${productId}/orders/${target.id}/${i % 5 ? 'cancel' : 'confirm'}`);
      }
    });
    const reports = await crowd(12, 1, async () => (await get(`${productId}/audit`)).body).finally(
      () => (busy = false),
    );
    await traffic;
    expect(reports.flatMap(({ problems }) => problems)).toEqual([]);
    expect(reports.at(-1).checked.events).toBeGreaterThan(reports[0].checked.events);
  });
});

test('the CSV opens in a spreadsheet with every id as text', async () => {
  const productId = await shop.product({ stock: 20 }, '手机/1');
  const cells = {
    张三: '张三',
    '=1+1': "'=1+1",
    '+1': "'+1",
    '-1': "'-1",
    '@a': "'@a",
    '＝1': "'＝1",
    'a;=1': '"a;=1"',
    'a,"b"': '"a,""b"""',
    '<img src=x>': '<img src=x>',
    '007': "'007",
    '1234567890123456789': "'1234567890123456789",
  };
  for (const buyerId of Object.keys(cells)) await shop.a.buy({ productId, buyerId });
  const response = await fetch(`${shop.a.url}/products/${encodeURIComponent(productId)}/orders.csv`, {
    headers: { authorization: `Bearer ${ADMIN_TOKEN}` },
  });
  expect(response.headers.get('content-type')).toBe('text/csv; charset=utf-8');
  expect(response.headers.get('content-disposition')).toMatch(/^attachment/);

  const [header, ...lines] = Buffer.from(await response.arrayBuffer())
    .toString()
    .trimEnd()
    .split('\r\n');
  expect(header).toBe('\uFEFFid,productId,buyerId,quantity,status,createdAt,expiresAt,reference');
  expect(lines.map((line) => /,手机\/1,(.*),1,confirmed/.exec(line)?.[1])).toEqual(Object.values(cells));
  expect((await get('nothing/orders.csv')).body.code).toBe('unknown_product');
});

test('deletion leaves only the name, and a product made anew does not take the old cursors', async () => {
  const productId = await shop.product({ stock: 5, holdSeconds: 600 }, 'short-lived');
  const sell = () => crowd(3, 1, (i) => shop.a.buy({ productId, buyerId: 'ann' }, { key: `k${i}` }));
  await sell();
  const cursors = {
    events: (await get(`${productId}/events`)).body.next,
    orders: (await get(`${productId}/orders?limit=1`)).body.next,
  };

  expect((await shop.b.shop('DELETE', `/products/${productId}`)).body.code).toBe('product_in_use');
  expect((await shop.b.shop('DELETE', `/products/${productId}?force=true`)).status).toBe(204);
  expect((await shop.a.buy({ productId })).body.code).toBe('unknown_product');
  if (STORE === 'redis') {
    await until(
      'even the lock to be forgotten',
      async () => (await shop.redis.client.keys('*short-lived*')).join() === 'seckill:{short-lived}:product',
    );
    expect((await shop.redis.client.zrange('seckill:products', '0', '-1')).join()).not.toContain(productId);
  }

  await shop.a.shop('PUT', `/products/${productId}?reopen=true`, { stock: 5, holdSeconds: 600 });
  await sell();
  for (const [route, cursor] of Object.entries(cursors)) {
    expect(await get(`${productId}/${route}?cursor=${cursor}`)).toMatchObject({
      status: 410,
      body: { code: 'cursor_invalid' },
    });
  }
});

onRedis(() => {
  test('products are paged by id, and the list mends itself', async () => {
    const made = ['list', 'list 1', 'list2', '列表'];
    for (const id of made) await shop.product({ stock: 1 }, id);
    // What a crash between listing a product and making it leaves.
    await shop.redis.client.zadd('seckill:products', 0, 'list0\x001-abc', 0, 'list2\x001-abc');
    expect(ids(await allPages(shop.b, '/products', 1)).filter((id) => /^list|列/.test(id))).toEqual(made);
    await until(
      'the stray entries to go',
      async () => !(await shop.redis.client.zrange('seckill:products', '0', '-1')).join().includes('1-abc'),
    );

    await shop.redis.client.zremrangebylex('seckill:products', '[列', '[列\u{10FFFF}');
    await shop.b.buy({ productId: '列表' });
    await until('the entry to return', async () => ids(await allPages(shop.a, '/products')).includes('列表'));
  });
});

onRedis(() => {
  describe('the audit names', () => {
    const edit = async (key: string, field: string, from: string, to: string) =>
      shop.redis.client.hset(key, field, (await shop.redis.client.hget(key, field))!.replace(from, to));
    const rewriteLog = async (key: string, from: string, to: string) => {
      const entries = await shop.redis.client.xrange(key, '-', '+');
      await shop.redis.client.del(key);
      for (const [id, fields] of entries)
        await shop.redis.client.xadd(key, id, ...fields.map((field) => field.replace(from, to)));
    };

    test.each<[string, (keys: string) => Promise<unknown>, RegExp]>([
      [
        'a wrong counter',
        (keys) => edit(`${keys}product`, 'state', '"available":6', '"available":7'),
        /available is 7, but the events give 6/,
      ],
      [
        'a changed order',
        (keys) => edit(`${keys}orders`, '2', '"bo",2', '"bo",1'),
        /Order o2-\w+ has quantity 1, but its last event says 2/,
      ],
      [
        'an order given to another',
        (keys) => edit(`${keys}orders`, '2', '"bo"', '"cy"'),
        /Order o2-\w+ has another buyer/,
      ],
      [
        'a missing order',
        (keys) => shop.redis.client.hdel(`${keys}orders`, '1'),
        /Order number 1 is missing/,
      ],
      [
        'an unreadable order',
        (keys) => shop.redis.client.hset(`${keys}orders`, '1', '{'),
        /Order number 1 cannot be read/,
      ],
      ['a missing event', (keys) => shop.redis.client.xdel(`${keys}log`, '3-0'), /Events 3 to 3 are missing/],
      [
        'a changed event',
        (keys) => rewriteLog(`${keys}log`, '"bo",2', '"bo",5'),
        /held is 4, but the events give 7/,
      ],
      ['an unreadable event', (keys) => rewriteLog(`${keys}log`, '"bo",2', '}'), /event 3 cannot be read/],
      [
        "a buyer's wrong total",
        (keys) => shop.redis.client.hset(`${keys}buyers`, 'ann', 1),
        /buyer "ann" is 1, but the events give 2/,
      ],
      [
        'a total with no orders',
        (keys) => shop.redis.client.hset(`${keys}buyers`, 'cy', 1),
        /"cy" has a total, but no order/,
      ],
      [
        'a hold that would never lapse',
        (keys) => shop.redis.client.zrem(`${keys}holds`, '2'),
        /Order o2-\w+ is held, and the list of holds disagrees/,
      ],
    ])('%s', async (_, damage, detail) => {
      const productId = await shop.product({ stock: 10, holdSeconds: 600 });
      for (const [buyerId, quantity] of [
        ['ann', 1],
        ['bo', 2],
        ['ann', 1],
      ])
        await shop.a.buy({ productId, buyerId, quantity });
      expect((await get(`${productId}/audit`)).body).toEqual({
        ok: true,
        problems: [],
        problemCount: 0,
        checked: { orders: 3, events: 4, buyers: 2 },
      });

      await damage(`seckill:{${productId}}:`);
      const { ok, problems } = (await get(`${productId}/audit`)).body;
      expect(ok).toBe(false);
      expect(problems).toContainEqual({ code: expect.any(String), detail: expect.stringMatching(detail) });
    });
  });
});
