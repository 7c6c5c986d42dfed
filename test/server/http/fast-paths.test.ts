import { once } from 'node:events';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { SignJWT } from 'jose';
import { ADMIN_TOKEN, Instance } from '../../support/instance.js';
import { RedisServer } from '../../support/redis-server.js';
import { JWT_SECRET } from '../../support/shop.js';

let redis: RedisServer;
let app: Instance;
beforeAll(async () => {
  redis = await RedisServer.start();
  app = await Instance.start({
    REDIS_URL: redis.url,
    BUYER_JWT_SECRET: JWT_SECRET,
    BUYER_JWT_ISSUER: 'shop',
    BUYER_JWT_AUDIENCE: 'sale',
  });
  await app.shop('PUT', '/products/p', { stock: 1000 });
});
afterAll(() => Promise.all([app.stop(), redis.stop()]));

function purchase(buyerId: string, { charset = 'utf-8', connection = 'close' } = {}) {
  const body = Buffer.from(JSON.stringify({ productId: 'p', buyerId }), charset as BufferEncoding);
  const head = [
    'POST /seckill HTTP/1.1',
    'Host: shop',
    `Authorization: Bearer ${ADMIN_TOKEN}`,
    `Connection: ${connection}`,
    `Content-Type: application/json; charset=${charset}`,
    `Content-Length: ${body.length}`,
  ];
  return Buffer.concat([Buffer.from(`${head.join('\r\n')}\r\n\r\n`), body]);
}

/** Sends each packet once the service has read the last, and gives the buyers of the orders that come back. */
async function buyersOf(...packets: Buffer[]) {
  const socket = connect({ port: app.port, host: '127.0.0.1', noDelay: true });
  await once(socket, 'connect');
  const answers = text(socket);
  for (const packet of packets.filter(({ length }) => length > 0)) {
    socket.write(packet);
    await app.call('GET', '/products/p');
  }
  return [...(await answers).matchAll(/"buyerId":"([^"]*)"/g)].map(([, buyerId]) => buyerId);
}

test('a body means the same whether it comes with its headers, after them, or cut inside a character', async () => {
  const whole = purchase('张三');
  for (const cut of [whole.length, whole.indexOf('{'), whole.length - 3]) {
    expect(await buyersOf(whole.subarray(0, cut), whole.subarray(cut))).toEqual(['张三']);
  }
});

test('requests that share a packet each get their own body', async () => {
  const both = Buffer.concat([purchase('ann', { connection: 'keep-alive' }), purchase('bob')]);
  expect(await buyersOf(both)).toEqual(['ann', 'bob']);
});

test('a body is read in the charset that it declares', async () => {
  expect(await buyersOf(purchase('zoë', { charset: 'latin1' }))).toEqual(['zoë']);
});

test.each([
  [201, {}],
  [201, { aud: ['other', 'sale'] }],
  [401, { iss: 'other' }],
  [401, { iss: undefined }],
  [401, { aud: 'other' }],
  [401, { aud: undefined }],
  [401, { exp: 'never' }],
  [401, { exp: null }],
  [401, { nbf: 4e9 }],
])('a token signed with the secret gets %i with the claims %p', async (status, claims) => {
  const token = await new SignJWT({ sub: 'ann', iss: 'shop', aud: 'sale', exp: 4e9, ...claims })
    .setProtectedHeader({ alg: 'HS256' })
    .sign(Buffer.from(JWT_SECRET));
  expect((await app.buy({ productId: 'p' }, { token })).status).toBe(status);
});
