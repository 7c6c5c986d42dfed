import { once } from 'node:events';
import { createServer } from 'node:http';
import { exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from 'jose';
import { ADMIN_TOKEN, Instance } from '../support/instance.js';
import { freePort } from '../support/ports.js';
import { buyerToken, crowd, JWT_SECRET, Shop, tally } from '../support/shop.js';

const ORIGIN = 'https://shop.example';
const READ_TOKEN = 'test-read-token-0123456789';
let shop: Shop;
beforeAll(async () => {
  shop = await Shop.start({
    BUYER_JWT_SECRET: JWT_SECRET,
    READ_TOKEN,
    RATE_LIMIT_PER_MINUTE: '60',
    CORS_ORIGINS: `${ORIGIN}/`,
    DEMO: 'true',
  });
});
afterAll(() => shop.stop());

const secret = Buffer.from(JWT_SECRET);
const badTokens = () =>
  Promise.all(
    [
      buyerToken('ann', { expires: '-1m' }),
      buyerToken('ann', { secret: 'another-secret-of-the-same-kind-but-not-the-shops' }),
      new UnsecuredJWT().setSubject('ann').setExpirationTime('10m').encode(),
      new SignJWT()
        .setProtectedHeader({ alg: 'HS512' })
        .setSubject('ann')
        .setExpirationTime('10m')
        .sign(secret),
      new SignJWT().setProtectedHeader({ alg: 'HS256' }).setSubject('ann').sign(secret),
      new SignJWT().setProtectedHeader({ alg: 'HS256' }).setExpirationTime('10m').sign(secret),
      ADMIN_TOKEN.slice(0, -1),
      `${READ_TOKEN}0`,
    ].map((token) => Promise.resolve(token)),
  );

const ORDER = '/products/{id}/orders/{orderId}';
const LATER = { expiresAt: '2999-01-01T00:00:00Z' };

// prettier-ignore
const routes: [method: string, path: string, body: object | undefined, nobody: number, owner: number, other: number, theShop: number][] = [
  ['POST',   '/seckill',                          { buyerId: 'ann' }, 401, 201, 403, 201],
  ['GET',    '/deduct-stock?workMs=0',            undefined,          200, 200, 200, 200],
  ['POST',   '/deduct-stock?workMs=0',            undefined,          200, 200, 200, 200],
  ['GET',    '/products',                         undefined,          401, 403, 403, 200],
  ['GET',    '/products/{id}',                    undefined,          200, 200, 200, 200],
  ['PUT',    '/products/{id}',                    { stock: 1 },       401, 403, 403, 409],
  ['PATCH',  '/products/{id}',                    { paused: true },   401, 403, 403, 200],
  ['DELETE', '/products/{id}?force=true',         undefined,          401, 403, 403, 204],
  ['POST',   '/products/{id}/restock',            { delta: 1 },       401, 403, 403, 200],
  ['GET',    '/products/{id}/events',             undefined,          401, 403, 403, 200],
  ['GET',    '/products/{id}/audit',              undefined,          401, 403, 403, 200],
  ['GET',    '/products/{id}/orders?buyerId=ann', undefined,          401, 200, 403, 200],
  ['GET',    '/products/{id}/orders.csv',         undefined,          401, 403, 403, 200],
  ['GET',    ORDER,                               undefined,          401, 200, 404, 200],
  ['POST',   `${ORDER}/cancel`,                   undefined,          401, 200, 404, 200],
  ['POST',   `${ORDER}/confirm`,                  undefined,          401, 403, 403, 200],
  ['POST',   `${ORDER}/extend`,                   LATER,              401, 403, 403, 200],
  ['POST',   `${ORDER}/refund`,                   undefined,          401, 403, 403, 409],
  ['PUT',    '/products/{id}/variants/{variantId}', {},                 401, 403, 403, 200],
  ['GET',    '/availability?ids={id}',            undefined,          200, 200, 200, 200],
  ['POST',   '/products/{id}/entries',            { buyerId: 'ann' }, 401, 200, 403, 200],
  ['GET',    '/products/{id}/entries',            undefined,          401, 403, 403, 200],
  ['GET',    '/products/{id}/entries/{buyerId}',  undefined,          401, 200, 403, 200],
  ['DELETE', '/products/{id}/entries/{buyerId}',  undefined,          401, 204, 403, 404],
  ['PUT',    '/products/{id}/webhook-cursor',     { after: null },    401, 403, 403, 200],
  ['GET',    '/webhooks/backlog',                 undefined,          401, 403, 403, 200],
  ['GET',    '/health/live',                      undefined,          200, 200, 200, 200],
  ['GET',    '/health/ready',                     undefined,          200, 200, 200, 200],
  ['GET',    '/metrics',                          undefined,          401, 403, 403, 200],
  ['GET',    '/dashboard',                        undefined,          200, 200, 200, 200],
  ['GET',    '/dashboard/main.js',                undefined,          200, 200, 200, 200],
  ['GET',    '/dashboard/state',                  undefined,          401, 403, 403, 200],
  ['GET',    '/docs',                             undefined,          200, 200, 200, 200],
  ['GET',    '/docs/start.js',                    undefined,          200, 200, 200, 200],
  ['GET',    '/docs-json',                        undefined,          200, 200, 200, 200],
];

test('the table has every route of the API', async () => {
  const { paths } = (await shop.a.call('GET', '/docs-json')).body;
  const served = Object.entries<object>(paths).flatMap(([path, item]) =>
    Object.keys(item).map((method) => `${method.toUpperCase()} ${path}`),
  );
  expect(served.length).toBeGreaterThan(20);
  expect(routes.map(([method, path]) => `${method} ${path.split('?')[0]}`)).toEqual(
    expect.arrayContaining(served),
  );
});

/** Makes a product on which ann has what the route is about: an entry, or else a hold. */
async function prepare(template: string) {
  const token = await buyerToken('ann');
  if (template.includes('/entries')) {
    const productId = await shop.product({ stock: 9, draw: true, startsAt: LATER.expiresAt });
    await shop.a.call('POST', `/products/${productId}/entries`, { token });
    return { productId, path: template.replace('{id}', productId).replace('{buyerId}', 'ann') };
  }
  const units = template.includes('/variants') ? { variants: [{ id: 'S', stock: 9 }] } : { stock: 9 };
  const productId = await shop.product({ ...units, holdSeconds: 600 });
  const { order } = (await shop.a.buy({ productId, variantId: 'S' }, { token })).body;
  const path = template.replace('{id}', productId).replace('{orderId}', order.id).replace('{variantId}', 'M');
  return { productId, path };
}

test.each(routes)('%s %s', async (method, template, body, nobody, owner, other, theShop) => {
  const { productId, path } = await prepare(template);
  const statusFor = async (token?: string) =>
    (await shop.b.call(method, path, { token, body: path === '/seckill' ? { productId, ...body } : body }))
      .status;

  for (const token of [undefined, ...(await badTokens())]) expect(await statusFor(token)).toBe(nobody);
  expect(await statusFor(await buyerToken('bo'))).toBe(other);
  // The read token gets the shop's answer to any GET, and changes nothing that a stranger could not.
  expect(await statusFor(READ_TOKEN)).toBe(method === 'GET' || nobody < 400 ? theShop : 403);
  expect((await shop.a.shop('GET', `/products/${productId}/events`)).body.items).toHaveLength(2);
  expect(await statusFor(await buyerToken('ann'))).toBe(owner);
  expect(await statusFor(ADMIN_TOKEN)).toBe(theShop);
});

test('a buyer lists only their own orders', async () => {
  const productId = await shop.product({ stock: 9 });
  const [token, others] = await Promise.all([buyerToken('cy'), buyerToken('di')]);
  const { order } = (await shop.a.buy({ productId }, { token })).body;
  await shop.a.buy({ productId }, { token: others });
  expect((await shop.b.call('GET', `/products/${productId}/orders`, { token })).body).toEqual({
    items: [order],
    next: null,
  });
  expect(shop.a.child.output).not.toContain('open to anyone');
});

test("the read token sees every buyer's orders, and is told of a filter in the wrong place", async () => {
  const productId = await shop.product({ stock: 9 });
  for (const buyer of ['cy', 'di']) await shop.a.buy({ productId }, { token: await buyerToken(buyer) });
  const read = (path: string) => shop.b.call('GET', `/products/${productId}/${path}`, { token: READ_TOKEN });
  expect((await read('orders')).body.items).toHaveLength(2);
  expect((await read('audit?buyerId=cy')).status).toBe(400);
});

test('the rate limit counts one buyer across instances, and refuses before the lock', async () => {
  const productId = await shop.product({ stock: 100 });
  const token = await buyerToken('eager');
  expect(tally(await crowd(70, 10, (i) => shop.at(i).buy({ productId }, { token })))).toEqual({
    201: 60,
    rate_limited: 10,
  });
  expect((await shop.a.buy({ productId }, { token: await buyerToken('calm') })).status).toBe(201);

  await shop.store.lock(productId);
  const { status, headers } = await shop.b.buy({ productId }, { token });
  expect(status).toBe(429);
  expect(Number(headers.get('retry-after'))).toBeGreaterThan(0);
});

test('a listed storefront may call from a browser and read our headers', async () => {
  const asking = {
    'access-control-request-method': 'POST',
    'access-control-request-headers': 'authorization,idempotency-key',
  };
  const preflight = await shop.a.call('OPTIONS', '/seckill', { headers: { origin: ORIGIN, ...asking } });
  expect(preflight.status).toBe(204);
  expect(preflight.headers.get('access-control-allow-headers')).toBe('authorization,idempotency-key');

  const { headers } = await shop.a.call('POST', '/seckill', { headers: { origin: ORIGIN }, body: '{' });
  expect(headers.get('access-control-allow-origin')).toBe(ORIGIN);
  expect(headers.get('access-control-expose-headers')).toBe(
    'Seckill-Instance,Idempotent-Replayed,Retry-After',
  );
  const foreign = await shop.a.call('GET', '/health/live', { headers: { origin: 'https://other.example' } });
  expect(foreign.headers.has('access-control-allow-origin')).toBe(false);
});

test('tokens are checked against a JWKS, with their issuer and audience', async () => {
  const [rsa, ec, unknown] = await Promise.all(
    ['RS256', 'ES256', 'ES256'].map((alg) => generateKeyPair(alg)),
  );
  const keys = await Promise.all([rsa!, ec!].map(({ publicKey }) => exportJWK(publicKey)));
  const port = await freePort();
  const server = createServer((_, response) => response.end(JSON.stringify({ keys })));
  const app = await Instance.start({
    STORE_URL: shop.store.url,
    BUYER_JWKS_URL: `http://127.0.0.1:${port}/keys`,
    BUYER_JWT_ISSUER: 'shop',
    BUYER_JWT_AUDIENCE: 'sale',
  });
  const productId = await shop.product({ stock: 9 });
  const statusFor = async (alg: string, key: any, claims = {}) => {
    const token = new SignJWT({ sub: 'ann', iss: 'shop', aud: 'sale', ...claims }).setExpirationTime('10m');
    return (await app.buy({ productId }, { token: await token.setProtectedHeader({ alg }).sign(key) }))
      .status;
  };
  try {
    expect(await statusFor('RS256', rsa!.privateKey)).toBe(503);
    await once(server.listen(port, '127.0.0.1'), 'listening');
    expect(await statusFor('RS256', rsa!.privateKey)).toBe(201);
    expect(await statusFor('ES256', ec!.privateKey)).toBe(201);
    expect(await statusFor('ES256', unknown!.privateKey)).toBe(401);
    expect(await statusFor('ES256', ec!.privateKey, { iss: 'other' })).toBe(401);
    expect(await statusFor('ES256', ec!.privateKey, { aud: 'other' })).toBe(401);
    expect(await statusFor('HS256', Buffer.from(JSON.stringify(keys[0])))).toBe(401);
  } finally {
    await app.stop();
    server.close();
  }
});
