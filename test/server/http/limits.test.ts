import { once } from 'node:events';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { MAX_PIPELINED } from '../../../src/server/http/pipeline-limit.js';
import { metric } from '../../sale/metric.js';
import { Instance } from '../../support/instance.js';
import { RedisServer } from '../../support/redis-server.js';
import { until } from '../../support/until.js';

let redis: RedisServer;
let app: Instance;
beforeAll(async () => {
  redis = await RedisServer.start();
  const env = { REDIS_URL: redis.url, LOCK_WAIT_MS: '30000', NODE_OPTIONS: '--max-old-space-size=256' };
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
    const sockets = Array.from({ length: 40 }, open);
    for (const socket of sockets) socket.write(purchase('flooded', 'ann').repeat(10_000));
    await waiting(40 * (1 + MAX_PIPELINED));
    expect((await app.call('GET', '/health/ready')).status).toBe(200);
    expect(sockets.filter(({ destroyed }) => destroyed)).toEqual([]);

    // Each of these brings a thousand requests in its first read.
    const more = Array.from({ length: 40 }, () => open().resume());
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
