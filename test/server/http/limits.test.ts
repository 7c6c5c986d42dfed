import { once } from 'node:events';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { MAX_PIPELINED } from '../../../src/server/http/connection-limits.js';
import { metric } from '../../support/metric.js';
import { ADMIN_TOKEN, Instance } from '../../support/instance.js';
import { RedisServer } from '../../support/redis-server.js';
import { crowd } from '../../support/shop.js';
import { until } from '../../support/until.js';

let redis: RedisServer;
let app: Instance;
beforeAll(async () => {
  redis = await RedisServer.start();
  const env = {
    REDIS_URL: redis.url,
    CORS_ORIGINS: 'https://a.example,https://b.example',
    LOCK_WAIT_MS: '30000',
    NODE_OPTIONS: '--max-old-space-size=256',
  };
  app = await Instance.start(env);
});
afterAll(() => Promise.all([app.stop(), redis.stop()]));

const open = () => connect(app.port, '127.0.0.1').on('error', () => undefined);
const purchase = (productId: string, buyer: number | string, headers = '') =>
  `POST /seckill?productId=${productId}&buyerId=${buyer} HTTP/1.1\r\nHost: x\r\n${headers}\r\n`;
const waiting = (count: number) =>
  until(`${count} to wait`, async () => (await metric('seckill_queue_depth', app)) === count);

async function lockedProduct(productId: string, stock: number) {
  await app.shop('PUT', `/products/${productId}`, { stock });
  await until('the lock', () => redis.client.set(`lock:${productId}`, 'x', 'NX'));
  return () => redis.client.del(`lock:${productId}`);
}

describe('pipelined purchases', () => {
  test('start a few at a time, and are all answered in order', async () => {
    const unlock = await lockedProduct('ordered', 3000);
    const socket = open();
    const buyers = Array.from({ length: 3000 }, (_, i) => `${i}`);
    socket.write(
      buyers.map((i) => purchase('ordered', i, i === '2999' ? 'Connection: close\r\n' : '')).join(''),
    );
    await waiting(1 + MAX_PIPELINED);
    await unlock();
    expect([...(await text(socket)).matchAll(/"buyerId":"(\d+)"/g)].map(([, id]) => id)).toEqual(buyers);
  });

  test('stay in the network, not in the heap', async () => {
    const unlock = await lockedProduct('flooded', 1);
    const sockets = Array.from({ length: 10 }, open);
    for (const socket of sockets) socket.write(purchase('flooded', 'ann').repeat(10_000));
    await waiting(10 * (1 + MAX_PIPELINED));
    expect((await app.call('GET', '/health/ready')).status).toBe(200);
    expect(sockets.filter(({ destroyed }) => destroyed)).toEqual([]);

    // Each of these brings a thousand requests in its first read.
    const more = Array.from({ length: 150 }, () => open().resume());
    for (const socket of more) socket.write(purchase('flooded', 'bob').repeat(2000));
    await until('a connection to be closed', () => more.some(({ destroyed }) => destroyed));
    expect((await app.call('GET', '/health/ready')).status).toBe(200);
    for (const socket of [...sockets, ...more]) socket.destroy();
    await unlock();
  });
});

describe('a body over the limit gets 413 before it has arrived', () => {
  test.each([
    ['with its length declared', 'Content-Length: 1000000000\r\n\r\n{'],
    ['instead of 100 Continue', 'Content-Length: 1000000000\r\nExpect: 100-continue\r\n\r\n'],
    ['in chunks', `Transfer-Encoding: chunked\r\n\r\n5000\r\n${' '.repeat(0x5000)}\r\n`],
  ])('%s', async (_, rest) => {
    const socket = open();
    socket.write(`POST /seckill HTTP/1.1\r\nHost: x\r\n${rest}`);
    expect(await text(socket)).toMatch(/^HTTP\/1.1 413 [^]*Connection: close[^]*"code":"too_large"/);
  });

  test('from a client that is still sending', async () => {
    const answer = await app.call('POST', '/seckill', { body: ' '.repeat(20_000_000) });
    expect([answer.status, answer.body.code]).toEqual([413, 'too_large']);
  });
});

test('a body within the limit is asked for with 100 Continue', async () => {
  await app.shop('PUT', '/products/polite', { stock: 1 });
  const [socket, body] = [open(), '{"productId":"polite"}'];
  const headers = `Connection: close\r\nExpect: 100-continue\r\nContent-Length: ${body.length}`;
  socket.write(`POST /seckill HTTP/1.1\r\nHost: x\r\n${headers}\r\n\r\n`);
  expect(String(await once(socket, 'data'))).toMatch(/^HTTP\/1.1 100/);
  socket.write(body);
  expect(await text(socket)).toMatch(/^HTTP\/1.1 201/);
});

test.each([
  ['with its length declared', (body: string) => `Content-Length: ${body.length}\r\n\r\n${body}`],
  [
    'in chunks',
    (body: string) => `Transfer-Encoding: chunked\r\n\r\n${body.length.toString(16)}\r\n${body}\r\n0\r\n\r\n`,
  ],
])("the shop's body may be 1 MiB, and nobody else's, %s", async (id, framed) => {
  await app.shop('PUT', `/products/${id}`, { stock: 9 });
  const statusFor = async (headers: string, bytes: number) => {
    const socket = open();
    const body = framed(JSON.stringify({ productId: id }).padEnd(bytes));
    socket.write(`POST /seckill HTTP/1.1\r\nHost: x\r\nConnection: close\r\n${headers}${body}`);
    return Number((await text(socket)).slice(9, 12));
  };
  const asShop = `Authorization: Bearer ${ADMIN_TOKEN}\r\n`;
  expect([await statusFor('', 2 ** 14), await statusFor('', 2 ** 14 + 1)]).toEqual([201, 413]);
  expect([await statusFor(asShop, 2 ** 20), await statusFor(asShop, 2 ** 20 + 1)]).toEqual([201, 413]);
  expect((await app.call('GET', `/products/${id}`)).body.sold).toBe(2);
});

test('large requests that are under way are bounded, and a purchase gets in beside them', async () => {
  await app.shop('PUT', '/products/beside', { stock: 1e6 });
  const large = () => app.buy({ productId: 'beside', padding: ' '.repeat(16_300) });
  const sockets = Array.from({ length: 1100 }, open);
  for (const socket of sockets) socket.write(purchase('beside', 'ann', 'Content-Length: 16000\r\n'));
  expect(String(await Promise.race(sockets.map((socket) => once(socket, 'data'))))).toMatch(/^HTTP\/1.1 503/);
  expect((await app.buy({ productId: 'beside' })).status).toBe(201);
  for (const socket of sockets) socket.destroy();
  await until('room', async () => (await large()).status === 201);
});

describe('a public read', () => {
  const asking = (ids: string[]) => `/availability?${ids.map((id) => `ids=${id}`).join('&')}`;
  const get = (path: string) => `GET ${path} HTTP/1.1\r\nHost: x\r\n\r\n`;
  const wide = Array.from({ length: 200 }, (_, i) => `wide-${i}`);
  beforeAll(async () => {
    const variants = Array.from({ length: 50 }, (_, i) => ({ id: `${i}`.padEnd(120, '.'), stock: 1 }));
    await crowd(wide.length, 10, (i) => app.shop('PUT', `/products/${wide[i]}`, { variants }));
    await app.shop('PUT', '/products/watched', { stock: 1e6 });
  });

  test('of /availability is kept for a moment, for each origin, and never for staff or from them', async () => {
    const read = (origin: string, token?: string) =>
      app.call('GET', asking(['watched']), { token, headers: { origin } });
    await until('the same answer twice', async () => {
      const [first, again] = [await read('https://a.example'), await read('https://a.example', 'any')];
      const [other, staff] = [await read('https://b.example'), await read('https://a.example', ADMIN_TOKEN)];
      if (again.body.items[0].serverTime !== first.body.items[0].serverTime) return false;
      const shown = [again, other, staff].map(
        ({ headers }) => `${headers.get('access-control-allow-origin')} ${headers.get('cache-control')}`,
      );
      return (
        shown.join() ===
        'https://a.example public, max-age=1,https://b.example public, max-age=1,https://a.example private, no-store'
      );
    });
    const { remaining } = (await app.buy({ productId: 'watched' })).body;
    expect((await app.call('GET', '/products/watched')).body.available).toBe(remaining);
    await until(
      'the new stock',
      async () => (await read('https://a.example')).body.items[0].available === remaining,
    );
    expect((await app.shop('GET', '/metrics')).body).not.toContain('method="GET",route="none"');
  });

  test('is refused if its answer would be over 1 MiB', async () => {
    const { status, body, headers } = await app.call('GET', asking(wide));
    expect([status, body.detail, headers.get('cache-control')]).toEqual([
      400,
      expect.stringMatching(/fewer ids/),
      null,
    ]);
    expect((await app.call('GET', asking(wide.slice(0, 90)))).body.items.map(({ id }: any) => id)).toEqual(
      wide.slice(0, 90),
    );
  });

  test('waits among a bounded number, and purchases go on', async () => {
    const unknown = (i: number) => Array.from({ length: 200 }, (_, j) => `${i}-${j}`);
    const sockets = Array.from({ length: 1500 }, open);
    const statuses = Promise.all(
      sockets.map(async (socket, i) => {
        socket.write(get(asking(unknown(i))));
        return String(await once(socket, 'data')).slice(9, 12);
      }),
    );
    expect((await app.buy({ productId: 'watched' })).status).toBe(201);
    expect(new Set(await statuses)).toEqual(new Set(['200', '503']));
    for (const socket of sockets) socket.destroy();
    expect((await app.call('GET', asking(unknown(0)))).status).toBe(200);
  });

  test('that is pipelined and never read leaves one answer unsent, and too many such callers are cut off', async () => {
    const sockets = Array.from({ length: 100 }, open);
    for (const socket of sockets) socket.pause().write(get(asking(wide.slice(0, 90))).repeat(33));
    // A paused socket notices a reset only when it writes. Writing also keeps it from counting as stalled.
    await until('a caller to be cut off', () =>
      sockets.some((socket) => socket.destroyed || void socket.write('\r\n')),
    );
    expect((await app.buy({ productId: 'watched' })).status).toBe(201);
    for (const socket of sockets) socket.destroy();
  });
});
