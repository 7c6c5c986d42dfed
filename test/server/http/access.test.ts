import { once } from 'node:events';
import { createServer } from 'node:http';
import { NestFactory } from '@nestjs/core';
import { exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from 'jose';
import { SeckillClient } from '../../../src/client/index.js';
import { StockModule, StockService } from '../../../src/stock/index.js';
import { ADMIN_TOKEN, Instance } from '../../support/instance.js';
import { freePort } from '../../support/ports.js';
import { buyerToken, crowd, JWT_SECRET, Shop, tally } from '../../support/shop.js';

const ORIGIN = 'https://shop.example';
const READ_TOKEN = 'test-read-token-0123456789';
const STAFF = {
  read: 'rita-0123456789abcdef',
  support: 'sam-0123456789abcdef',
  admin: 'ada-0123456789abcdef',
};
const TOKENS = {
  READ_TOKEN,
  STAFF_TOKENS: `Rita:read:${STAFF.read}, Sam:support:${STAFF.support}\nAda:admin:${STAFF.admin}`,
  STAFF_TOKENS_PREVIOUS: `Sam:support:old-${STAFF.support},Rita:admin:${STAFF.read}`,
};
let shop: Shop;
/** Two more instances of the shop, both with buyer tokens off. */
let closed: Instance;
let open: Instance;
beforeAll(async () => {
  shop = await Shop.start({
    BUYER_JWT_SECRET: JWT_SECRET,
    ...TOKENS,
    RATE_LIMIT_PER_MINUTE: '60',
    CORS_ORIGINS: `${ORIGIN}/`,
    DEMO: 'true',
  });
  const start = (OPEN_SALE: string) =>
    Instance.start({ STORE_URL: shop.store.url, ...TOKENS, OPEN_SALE, LOG_LEVEL: 'trace' });
  [closed, open] = await Promise.all([start(''), start('true')]);
});
afterAll(() => Promise.all([closed.stop(), open.stop(), shop.stop()]));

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

// The first four statuses are with buyer tokens on. The last two are for a caller with no token while they are off.
// prettier-ignore
const routes: [method: string, path: string, body: object | undefined, nobody: number, owner: number, other: number, theShop: number, tokensOff: number, openSale: number][] = [
  ['POST',   '/seckill',                          { buyerId: 'ann' }, 401, 201, 403, 201, 401, 201],
  ['GET',    '/seckill',                          undefined,          405, 405, 405, 405, 405, 405],
  ['GET',    '/deduct-stock?workMs=0',            undefined,          200, 200, 200, 200, 404, 404],
  ['POST',   '/deduct-stock?workMs=0',            undefined,          200, 200, 200, 200, 404, 404],
  ['GET',    '/products',                         undefined,          401, 403, 403, 200, 401, 401],
  ['GET',    '/products/{id}',                    undefined,          200, 200, 200, 200, 200, 200],
  ['PUT',    '/products/{id}',                    { stock: 1 },       401, 403, 403, 409, 401, 401],
  ['PATCH',  '/products/{id}',                    { paused: true },   401, 403, 403, 200, 401, 401],
  ['DELETE', '/products/{id}?force=true',         undefined,          401, 403, 403, 204, 401, 401],
  ['POST',   '/products/{id}/restock',            { delta: 1 },       401, 403, 403, 200, 401, 401],
  ['GET',    '/products/{id}/events',             undefined,          401, 403, 403, 200, 401, 401],
  ['GET',    '/products/{id}/audit',              undefined,          401, 403, 403, 200, 401, 401],
  ['GET',    '/products/{id}/orders?buyerId=ann', undefined,          401, 200, 403, 200, 401, 401],
  ['GET',    '/products/{id}/orders.csv',         undefined,          401, 403, 403, 200, 401, 401],
  ['GET',    ORDER,                               undefined,          401, 200, 404, 200, 401, 401],
  ['POST',   `${ORDER}/cancel`,                   undefined,          401, 200, 404, 200, 401, 401],
  ['POST',   `${ORDER}/confirm`,                  undefined,          401, 403, 403, 200, 401, 401],
  ['POST',   `${ORDER}/extend`,                   LATER,              401, 403, 403, 200, 401, 401],
  ['POST',   `${ORDER}/refund`,                   undefined,          401, 403, 403, 409, 401, 401],
  ['PUT',    '/products/{id}/variants/{variantId}', {},                 401, 403, 403, 200, 401, 401],
  ['GET',    '/products/{id}/variants',           undefined,          200, 200, 200, 200, 200, 200],
  ['PUT',    '/products/{id}/stock',              { total: 9 },       401, 403, 403, 200, 401, 401],
  ['POST',   '/products/{id}/blocked-buyers',     { buyerIds: ['x'] }, 401, 403, 403, 200, 401, 401],
  ['GET',    '/products/{id}/blocked-buyers',     undefined,          401, 403, 403, 200, 401, 401],
  ['DELETE', '/products/{id}/blocked-buyers/{buyerId}', undefined,    401, 403, 403, 204, 401, 401],
  ['GET',    '/availability?ids={id}',            undefined,          200, 200, 200, 200, 200, 200],
  ['POST',   '/products/{id}/entries',            { buyerId: 'ann' }, 401, 200, 403, 200, 401, 200],
  ['GET',    '/products/{id}/entries',            undefined,          401, 403, 403, 200, 401, 401],
  ['GET',    '/products/{id}/entries/{buyerId}',  undefined,          401, 200, 403, 200, 401, 200],
  ['DELETE', '/products/{id}/entries/{buyerId}',  undefined,          401, 204, 403, 404, 401, 204],
  ['PUT',    '/products/{id}/webhook-cursor',     { after: null },    401, 403, 403, 200, 401, 401],
  ['POST',   '/products/{id}/webhook-retry',      undefined,          401, 403, 403, 200, 401, 401],
  ['GET',    `${ORDER}/events`,                   undefined,          401, 403, 403, 200, 401, 401],
  ['GET',    '/orders?buyerId=ann',               undefined,          401, 403, 403, 200, 401, 401],
  ['GET',    '/ledger.csv?productId={id}',        undefined,          401, 403, 403, 200, 401, 401],
  ['GET',    '/webhooks/backlog',                 undefined,          401, 403, 403, 200, 401, 401],
  ['GET',    '/whoami',                           undefined,          401, 403, 403, 200, 401, 401],
  ['GET',    '/health/live',                      undefined,          200, 200, 200, 200, 200, 200],
  ['GET',    '/health/ready',                     undefined,          200, 200, 200, 200, 200, 200],
  ['GET',    '/metrics',                          undefined,          401, 403, 403, 200, 401, 401],
  ['GET',    '/dashboard',                        undefined,          200, 200, 200, 200, 200, 200],
  ['GET',    '/dashboard/main.js',                undefined,          200, 200, 200, 200, 200, 200],
  ['GET',    '/dashboard/state',                  undefined,          401, 403, 403, 200, 401, 401],
  ['GET',    '/client.js',                        undefined,          200, 200, 200, 200, 200, 200],
  ['GET',    '/docs',                             undefined,          200, 200, 200, 200, 200, 200],
  ['GET',    '/docs/start.js',                    undefined,          200, 200, 200, 200, 200, 200],
  ['GET',    '/docs-json',                        undefined,          200, 200, 200, 200, 200, 200],
];

/** The changes that the role support may make. */
const FOR_SUPPORT = /\/(confirm|cancel|extend|refund)$|\/blocked-buyers/;

test('the table has every route that an instance serves', () => {
  const served = [...closed.child.output.matchAll(/Mapped {(\S+), (\w+)} route/g)];
  const rows = routes.map(([method, path]) => `${method} ${path.split('?')[0]}`);
  const missing = served.filter(([, path, method]) => {
    // A row names an id as the route does, and a page's file by an example.
    const pattern = path!.replace(/:name|\*\w+/, '[\\w/-]+\\.js').replace(/:(\w+)/g, '\\{$1\\}');
    return !rows.some((row) => new RegExp(`^${method === 'ALL' ? 'GET' : method} ${pattern}$`).test(row));
  });
  expect(served.length).toBeGreaterThan(30);
  expect(missing.map(([line]) => line)).toEqual([]);
});

/** Makes a product on which ann has what the route is about: an entry, or else a hold. */
async function prepare(template: string) {
  if (template.includes('/entries')) {
    const productId = await shop.product({ stock: 9, draw: true, startsAt: LATER.expiresAt });
    await open.shop('POST', `/products/${productId}/entries`, { buyerId: 'ann' });
    return { productId, path: template.replace('{id}', productId).replace('{buyerId}', 'ann') };
  }
  const units = template.includes('/variants') ? { variants: [{ id: 'S', stock: 9 }] } : { stock: 9 };
  const productId = await shop.product({ ...units, holdSeconds: 600 });
  const variantId = 'variants' in units ? 'S' : undefined;
  const { order } = (await open.shop('POST', '/seckill', { productId, variantId, buyerId: 'ann' })).body;
  const path = template.replace('{id}', productId).replace('{orderId}', order.id).replace('{variantId}', 'M');
  return { productId, path };
}

test.each(routes)('%s %s', async (method, template, body, nobody, owner, other, theShop) => {
  const { productId, path } = await prepare(template);
  const statusFor = async (token?: string) =>
    (
      await shop.b.call(method, path, {
        token,
        key: path.endsWith('/restock') ? 'k' : undefined,
        body: body && path === '/seckill' ? { productId, ...body } : body,
      })
    ).status;

  for (const token of [undefined, ...(await badTokens())]) expect(await statusFor(token)).toBe(nobody);
  expect(await statusFor(await buyerToken('bo'))).toBe(other);
  // The read token gets the shop's answer to any GET, and changes nothing that a stranger could not.
  expect(await statusFor(READ_TOKEN)).toBe(method === 'GET' || nobody !== 401 ? theShop : 403);
  expect((await shop.a.shop('GET', `/products/${productId}/events`)).body.items).toHaveLength(2);
  expect(await statusFor(await buyerToken('ann'))).toBe(owner);
  expect(await statusFor(ADMIN_TOKEN)).toBe(theShop);
});

test.each(routes)('with buyer tokens off: %s %s', async (method, template, body, ...statuses) => {
  const [nobody, owner, , theShop, tokensOff, openSale] = statuses;
  for (const [app, withoutToken] of [
    [closed, tokensOff],
    [open, openSale],
  ] as const) {
    const { productId, path } = await prepare(template);
    const statusFor = async (token?: string) =>
      (
        await app.call(method, path, {
          token,
          key: path.endsWith('/restock') ? 'k' : undefined,
          body: body && path === '/seckill' ? { productId, ...body } : body,
        })
      ).status;
    const isPublic = nobody !== 401;

    for (const token of [await buyerToken('ann'), ADMIN_TOKEN.slice(0, -1), ''])
      expect(await statusFor(token)).toBe(isPublic ? withoutToken : 401);
    expect(await statusFor(READ_TOKEN)).toBe(isPublic ? withoutToken : method === 'GET' ? theShop : 403);
    expect((await app.shop('GET', `/products/${productId}/events`)).body.items).toHaveLength(2);
    expect(await statusFor()).toBe(withoutToken);
    // In the table the shop comes last, when the owner has already withdrawn.
    if (!isPublic && withoutToken === 401)
      expect(await statusFor(ADMIN_TOKEN)).toBe(theShop === 404 ? owner : theShop);
  }
});

test.each(routes)(
  'staff, with buyer tokens on, off and open: %s %s',
  async (method, template, body, ...statuses) => {
    const [nobody, owner, , theShop, tokensOff, openSale] = statuses;
    const allowed = theShop === 404 ? owner : theShop;
    const forReader = method === 'GET' ? allowed : 403;
    const expected = {
      read: forReader,
      support: FOR_SUPPORT.test(template) ? allowed : forReader,
      admin: allowed,
    };
    for (const [app, withoutToken] of [
      [shop.b, nobody],
      [closed, tokensOff],
      [open, openSale],
    ] as const) {
      let prepared = await prepare(template);
      for (const role of ['read', 'support', 'admin'] as const) {
        if (role === 'admin' && FOR_SUPPORT.test(template)) prepared = await prepare(template);
        const { productId, path } = prepared;
        const call = {
          token: STAFF[role],
          key: path.endsWith('/restock') ? 'k' : undefined,
          body: body && path === '/seckill' ? { productId, ...body } : body,
        };
        const { status } = await app.call(method, path, call);
        expect([role, status]).toEqual([role, nobody === 401 ? expected[role] : withoutToken]);
      }
    }
  },
);

test('a token tells its role and name, and a previous list gives way to the current one', async () => {
  const tokens = [ADMIN_TOKEN, READ_TOKEN, STAFF.admin, STAFF.read, `old-${STAFF.support}`];
  expect(
    await Promise.all(tokens.map((token) => new SeckillClient({ url: closed.url, token }).whoami())),
  ).toEqual([
    { role: 'admin', name: null },
    { role: 'read', name: null },
    { role: 'admin', name: 'Ada' },
    { role: 'read', name: 'Rita' },
    { role: 'support', name: 'Sam' },
  ]);
  await closed.child.printed(/STAFF_TOKENS_PREVIOUS.*Sam/);
});

test.each([
  [{ stock: 9 }, 201],
  [{ variants: [{ id: 'S', stock: 9 }], endsAt: LATER.expiresAt }, 201],
  [{ stock: 9, perBuyerLimit: 1 }, 401],
  [{ stock: 9, holdSeconds: 60 }, 401],
  [{ stock: 9, price: 0, currency: 'EUR' }, 401],
  [{ variants: [{ id: 'S', stock: 9, price: 1 }], currency: 'EUR' }, 401],
  [{ stock: 9, waitingList: true }, 401],
])('with no token, buying %j is %i unless the sale is open', async (terms, status) => {
  const purchase = { productId: await shop.product(terms), buyerId: 'ann', variantId: 'S' };
  const { body, status: answered } = await closed.buy(purchase);
  expect(answered).toBe(status);
  if (status === 401) expect(body.detail).toMatch(/admin token.*BUYER_JWT_SECRET.*OPEN_SALE=true/);
  expect((await open.buy(purchase)).status).toBe(201);
});

test("a token with no scheme is refused, and a proxy's password is no token", async () => {
  const productId = await shop.product({ stock: 9 });
  const statusFor = async (authorization: string) =>
    (await closed.buy({ productId }, { headers: { authorization } })).status;
  expect([await statusFor(ADMIN_TOKEN), await statusFor('Basic dTpw')]).toEqual([401, 201]);
});

test("a caller with no token can neither repeat nor take the shop's key", async () => {
  const purchase = { productId: await shop.product({ stock: 9 }), buyerId: 'ann' };
  const byShop = (key: string) =>
    closed.shop('POST', '/seckill', { ...purchase, metadata: { cart: '7' } }, { key });
  const answers = [await byShop('a'), await closed.buy(purchase, { key: 'a' })];
  answers.push(await open.buy(purchase, { key: 'b' }), await byShop('b'));
  expect(answers.map(({ body }) => body.remaining)).toEqual([8, 7, 6, 5]);
  expect((await byShop('a')).body.order).toEqual(answers[0]!.body.order);
  expect((await open.buy(purchase, { key: 'a' })).body.order).toEqual(answers[1]!.body.order);
});

test('a caller with no token never sees a reference', async () => {
  const productId = await shop.product({ stock: 2, waitingList: true });
  const path = `/products/${productId}`;
  const buy = () => open.buy({ productId, buyerId: 'ann' }, { key: 'mine' });
  const enter = () => open.call('POST', `${path}/entries`, { body: { buyerId: 'bo' } });
  const ids = [(await buy()).body.order.id, (await enter()).body.order.id];
  for (const id of ids) await open.shop('POST', `${path}/orders/${id}/confirm`, { reference: 'pay-1' });
  expect((await open.shop('GET', `${path}/entries/bo`)).body.order.reference).toBe('pay-1');

  const answers = [await buy(), await enter(), await open.call('GET', `${path}/entries/bo`)];
  await open.shop('POST', `${path}/orders/${ids[0]}/refund`);
  answers.push(await buy());
  expect(answers.map(({ body }) => body.order.status)).toEqual([
    'confirmed',
    'confirmed',
    'confirmed',
    'refunded',
  ]);
  expect(JSON.stringify(answers)).not.toContain('pay-1');
});

test.each(['buyerId', 'reference'])(
  'an empty %s is refused, and does not match every order',
  async (name) => {
    const productId = await shop.product({ stock: 9 });
    for (const route of ['orders', 'orders.csv'])
      expect((await closed.shop('GET', `/products/${productId}/${route}?${name}=`)).body.detail).toMatch(
        `${name} is empty`,
      );
  },
);

test.each([undefined, null, ''])(
  'the buyerId %j reaches no order, embedded or through the client',
  async (empty) => {
    const imports = [StockModule.forRoot({ storeUrl: 'memory:' })];
    const host = await NestFactory.createApplicationContext(
      { module: class Host {}, imports },
      { logger: false },
    );
    const owner = { buyerId: empty as string };
    try {
      for (const sale of [
        host.get(StockService),
        new SeckillClient({ url: closed.url, token: ADMIN_TOKEN }),
      ]) {
        await sale.createProduct('owned', { stock: 9, holdSeconds: 600 });
        const { order } = await sale.purchase({ productId: 'owned', buyerId: 'ann' });
        for (const call of [
          () => sale.listOrders('owned', owner),
          () => sale.exportOrders('owned', owner).next(),
          () => sale.getOrder('owned', order.id, owner),
          () => sale.cancel('owned', order.id, owner),
        ])
          await expect(call()).rejects.toMatchObject({ code: 'invalid_request' });
        expect((await sale.getOrder('owned', order.id)).status).toBe('held');
      }
    } finally {
      await host.close();
    }
  },
);

test('a buyer may cancel or withdraw ten times for a product, and the shop any number', async () => {
  const productId = await shop.product({ stock: 1, holdSeconds: 600, waitingList: true });
  const [path, token] = [`/products/${productId}`, await buyerToken('fickle')];
  const cancel = async (by: string) => {
    const { order } = (await shop.a.buy({ productId }, { token })).body;
    return await shop.b.call('POST', `${path}/orders/${order.id}/cancel`, { token: by });
  };
  const withdraw = async (by: string) => {
    await shop.a.call('POST', `${path}/entries`, { token, body: { quantity: 2 } });
    return await shop.b.call('DELETE', `${path}/entries/fickle`, { token: by });
  };
  expect(tally(await crowd(4, 1, () => cancel(token)))).toEqual({ 200: 4 });
  expect(tally(await crowd(8, 1, () => withdraw(token)))).toEqual({ 204: 6, limit_reached: 2 });
  expect(tally([await withdraw(ADMIN_TOKEN), await cancel(ADMIN_TOKEN), await cancel(token)])).toEqual({
    204: 1,
    200: 1,
    limit_reached: 1,
  });
  expect((await shop.a.shop('GET', `${path}/audit`)).body.ok).toBe(true);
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
