import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { Instance } from '../support/instance.js';
import { FaultProxy } from '../support/proxy.js';
import { DURABLE } from '../support/redis-server.js';
import { onRedis, redisOf, startStore, type SaleStore } from '../support/sale-store.js';
import { allPages, tally } from '../support/shop.js';
import { until } from '../support/until.js';
import { metric } from '../support/metric.js';

let store: SaleStore;
let proxy: FaultProxy;
/** Reaches its stock through the proxy, and its lock directly. */
let shaky: Instance;
let steady: Instance;
let productId: string;
let made = 0;

beforeAll(async () => {
  store = await startStore(DURABLE);
  proxy = await FaultProxy.start(store.server.port);
  const env = { LOCK_URL: store.url, LOCK_LEASE_MS: '500', LOCK_WAIT_MS: '4000' };
  [shaky, steady] = await Promise.all([
    Instance.start({ ...env, STORE_URL: store.urlAt(proxy.port) }),
    Instance.start({ ...env, STORE_URL: store.url }),
  ]);
});
afterAll(() => Promise.all([shaky.stop(), steady.stop(), proxy.stop(), store.stop()]));

beforeEach(async () => {
  proxy.heal();
  await Promise.all([shaky.ready(), steady.ready()]);
  productId = `p${++made}`;
  expect((await shaky.shop('PUT', `/products/${productId}`, { stock: 2 })).status).toBe(201);
});

const isCommit = (bytes: Buffer) => bytes.includes('eventCount');
const state = async () => (await steady.call('GET', `/products/${productId}`)).body;
const orders = () => allPages(steady, `/products/${productId}/orders`);

/** Lets the next commit reach the store, and holds back all replies until `then` has run. Then the line is cut. */
function loseNextReply(then: () => Promise<unknown>) {
  return new Promise<void>((resolve, reject) => {
    proxy.onRequest = (bytes) => {
      if (!isCommit(bytes)) return 'pass';
      proxy.onRequest = () => 'pass';
      proxy.onReply = () => 'swallow';
      then()
        .then(() => {
          proxy.heal();
          proxy.cutAll();
        })
        .then(resolve, reject);
      return 'pass';
    };
  });
}

/** Sends bytes on a connection of their own, and gives all the replies. */
async function sendToStore(bytes: Buffer) {
  const { server } = store;
  // PostgreSQL needs a StartupMessage first, and ends at a Terminate.
  const [hello, goodbye] =
    'client' in server ? ['', 'QUIT\r\n'] : ['\0\0\0\x17\0\x03\0\0user\0postgres\0\0', 'X\0\0\0\x04'];
  const socket = connect(server.port, '127.0.0.1');
  socket.write(Buffer.concat([Buffer.from(hello), bytes, Buffer.from(goodbye)]));
  // The store calls a repeated commit applied.
  return (await text(socket)).replace('repeated', 'applied');
}

/** Takes the next commit off the line, and gives a function that sends it to the store later. */
function stealNextCommit(after: () => void = () => proxy.heal()) {
  return new Promise<() => Promise<string>>((resolve) => {
    proxy.onRequest = (bytes) => {
      if (!isCommit(bytes)) return 'pass';
      after();
      resolve(() => sendToStore(bytes));
      return 'cut';
    };
  });
}

test("a purchase whose commit's reply is lost counts once, though others committed since", async () => {
  const lost = loseNextReply(async () => {
    await until('the commit', async () => (await state()).sold === 1);
    await store.unlock(productId);
    expect((await steady.buy({ productId })).status).toBe(201);
  });
  const [answer] = await Promise.all([shaky.buy({ productId }), lost]);
  expect(answer).toMatchObject({ status: 201, body: { remaining: 1 } });
  expect((await orders()).map(({ id }) => id)).toEqual([answer.body.order.id, expect.any(String)]);
});

test("a restock whose commit's reply is lost counts once", async () => {
  const lost = loseNextReply(() => until('the commit', async () => (await state()).total === 7));
  const [answer] = await Promise.all([
    shaky.shop('POST', `/products/${productId}/restock`, { delta: 5 }),
    lost,
  ]);
  expect([answer.status, (await state()).total]).toEqual([200, 7]);
});

test('a commit that arrives after its resend counts once', async () => {
  const stolen = stealNextCommit();
  expect((await shaky.buy({ productId })).status).toBe(201);
  expect(await (await stolen)()).toContain('applied');
  expect(await state()).toMatchObject({ sold: 1, available: 1 });
});

test("a product's first commit, arriving after its resend and a deletion, does not bring it back", async () => {
  const stolen = stealNextCommit();
  expect((await shaky.shop('PUT', '/products/brief', { stock: 2 })).status).toBe(201);
  expect((await steady.shop('DELETE', '/products/brief')).status).toBe(204);
  const sendFirstCopy = await stolen;
  expect(await sendFirstCopy()).toContain('late');
  expect((await steady.call('GET', '/products/brief')).status).toBe(404);
});

test('a commit that cannot be settled is outcome_unknown, and cannot land after that answer', async () => {
  const stolen = stealNextCommit(() => (proxy.onRequest = () => 'cut'));
  const answer = await shaky.buy({ productId }, { key: 'k' });
  expect(answer).toMatchObject({
    status: 503,
    body: { code: 'outcome_unknown', orderId: expect.any(String) },
  });
  expect(answer.headers.get('retry-after')).toBe('1');

  expect(await (await stolen)()).toContain('late');
  expect(await orders()).toEqual([]);
  expect((await steady.buy({ productId }, { key: 'k' })).status).toBe(201);
});

test('outcome_unknown names the order that repeating the key then finds', async () => {
  proxy.onRequest = (bytes) => {
    if (isCommit(bytes)) proxy.onReply = () => 'swallow';
    return 'pass';
  };
  const { body } = await shaky.buy({ productId }, { key: 'k' });
  expect(body.code).toBe('outcome_unknown');
  proxy.cutAll();
  expect((await steady.buy({ productId }, { key: 'k' })).body).toMatchObject({
    order: { id: body.orderId },
    remaining: 1,
  });
});

test('a holder frozen past its lease cannot commit over the next one', async () => {
  const conflicts = await metric('seckill_commit_conflicts_total', shaky);
  const frozen = stealNextCommit(() => {
    shaky.child.freeze();
    proxy.heal();
  });
  const stale = shaky.buy({ productId, quantity: 2, buyerId: 'frozen' });
  const sendStaleCommit = await frozen;
  try {
    expect((await steady.buy({ productId, buyerId: 'next' })).status).toBe(201);
    expect(await sendStaleCommit()).toContain('conflict');
  } finally {
    shaky.child.thaw();
  }
  expect((await stale).body).toMatchObject({ code: 'insufficient_stock', remaining: 1 });
  expect((await orders()).map(({ buyerId }) => buyerId)).toEqual(['next']);
  expect(await metric('seckill_commit_conflicts_total', shaky)).toBe(conflicts + 1);
});

onRedis(() => {
  test.each([0, 1, 2])(
    'an audit under which Redis is rolled back, and then sells %i more, raises no alarm',
    async (soldSince) => {
      await steady.shop('POST', `/products/${productId}/restock`, { delta: 5 });
      await steady.buy({ productId, buyerId: 'ann' });
      const keys = await redisOf(store).client.keys(`seckill:{${productId}}:*`);
      const replica = await Promise.all(keys.map((key) => redisOf(store).client.dumpBuffer(key)));
      await steady.buy({ productId, buyerId: 'bo' });

      const failOver = async () => {
        await Promise.all(
          keys.map((key, i) => redisOf(store).client.restore(key, 0, replica[i]!, 'REPLACE')),
        );
        for (let i = 0; i < soldSince; i++) await steady.buy({ productId, buyerId: 'cy' });
      };
      proxy.onRequest = (bytes) => {
        if (!bytes.includes('ZMSCORE')) return 'pass';
        proxy.heal();
        return failOver();
      };
      expect((await shaky.shop('GET', `/products/${productId}/audit`)).body).toMatchObject({ code: 'busy' });
      expect((await steady.shop('GET', `/products/${productId}/audit`)).body.ok).toBe(true);
    },
  );
});

test('a store that never answers gives busy', async () => {
  proxy.onRequest = () => 'swallow';
  const answers = await Promise.all([
    shaky.buy({ productId }),
    shaky.call('GET', `/products/${productId}`),
    shaky.call('GET', '/health/ready'),
  ]);
  expect(tally(answers)).toEqual({ busy: 3 });
  proxy.cutAll();
  expect(await orders()).toEqual([]);
});

test('with the store down every request gets 503, and the service recovers by itself', async () => {
  const first = await steady.buy({ productId });
  await store.server.kill();
  const answers = [
    await steady.buy({ productId }),
    await steady.buy({ productId }),
    await steady.call('GET', '/health/ready'),
  ];
  expect(tally(answers)).toEqual({ busy: 3 });
  expect((await steady.call('GET', '/health/live')).status).toBe(200);
  const late = await Instance.spawn({ STORE_URL: store.url });
  try {
    await late.child.printed(/Listening/);
    await store.server.revive();
    await Promise.all([steady.ready(), late.ready()]);
    expect((await late.buy({ productId })).body.remaining).toBe(0);
    expect((await orders())[0]).toEqual(first.body.order);
  } finally {
    await late.stop();
  }
});

onRedis(() => {
  test('with memory full a purchase is busy and writes nothing, while reads and deletion work', async () => {
    await steady.buy({ productId }, { key: 'k' });
    await redisOf(store).client.config('SET', 'maxmemory', '1');
    try {
      expect((await steady.buy({ productId })).body.code).toBe('busy');
      expect((await steady.buy({ productId }, { key: 'k' })).status).toBe(201);
      expect((await steady.shop('GET', `/products/${productId}/audit`)).body).toMatchObject({
        ok: true,
        checked: { orders: 1 },
      });
      expect((await steady.shop('DELETE', `/products/${productId}?force=true`)).status).toBe(204);
    } finally {
      await redisOf(store).client.config('SET', 'maxmemory', '0');
    }
  });

  test.each(['product', 'orders', 'keys', 'buyers', 'log'])(
    'a product that lost its %s key is never read as fresh stock',
    async (part) => {
      await steady.buy({ productId, buyerId: 'ann' }, { key: 'k' });
      expect(await redisOf(store).client.del(`seckill:{${productId}}:${part}`)).toBe(1);

      expect((await steady.buy({ productId, buyerId: 'ann' }, { key: 'k' })).body).toMatchObject({
        code: 'busy',
        detail: expect.stringContaining('lost'),
      });
      expect((await steady.shop('PUT', `/products/${productId}`, { stock: 2 })).status).toBe(503);
      expect((await steady.shop('GET', `/products/${productId}/audit`)).body.problems[0].code).toBe('keys');
      expect((await steady.shop('DELETE', `/products/${productId}?force=true`)).status).toBe(204);
      expect(await redisOf(store).client.keys(`seckill:{${productId}}*`)).toEqual([
        `seckill:{${productId}}:product`,
      ]);
      expect((await steady.shop('PUT', `/products/${productId}`, { stock: 2 })).body.code).toBe(
        'product_deleted',
      );
    },
  );

  test('data of a newer format is refused, by a running instance and at start-up', async () => {
    await redisOf(store).client.hset(`seckill:{${productId}}:product`, 'format', 4);
    expect((await steady.buy({ productId })).body).toMatchObject({
      code: 'busy',
      detail: expect.stringContaining('format 4'),
    });
    expect(await redisOf(store).client.exists(`seckill:{${productId}}:orders`)).toBe(0);

    await redisOf(store).client.set('seckill:format', 99);
    const { child } = await Instance.spawn({ STORE_URL: store.url });
    expect(await child.exited).toBe(1);
    expect(child.output).toContain('format 99');
  });
});
