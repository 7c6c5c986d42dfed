import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import supertest from 'supertest';
import { ADMIN_TOKEN, Instance } from '../../support/instance.js';
import { redisOf, startStore, STORE, type SaleStore } from '../../support/sale-store.js';
import { allPages } from '../../support/shop.js';

let store: SaleStore;
let app: Instance;
beforeAll(async () => {
  store = await startStore();
  app = await Instance.start({ STORE_URL: store.url, KEY_PREFIX: 'shop-1:', INSTANCE_NAME: 'one' });
  await app.shop('PUT', '/products/42', { stock: 1000 });
});
afterAll(() => Promise.all([app.stop(), store.stop()]));

const post = (query = '') => supertest(app.url).post(`/seckill${query}`);
const json = (body: string) => post().type('json').send(body);
const form = (body: string, charset = 'UTF-8') =>
  post().set('Content-Type', `application/x-www-form-urlencoded; charset=${charset}`).send(body);
const version = async () => (await allPages(app, '/products/42/events')).at(-1).id;
const raw = (request: string | Buffer) => {
  const socket = connect(app.port, '127.0.0.1');
  socket.write(request);
  return text(socket);
};

test.each([
  ['JSON', () => json('{"productId":"42","quantity":2,"buyerId":"张三"}')],
  [
    'JSON with a byte order mark and CRLF',
    () => json('\uFEFF{\r\n"productId":"42","quantity":2,"buyerId":"张三"}\r\n'),
  ],
  ['JSON with numbers and strings swapped', () => json('{"productId":42,"quantity":"2","buyerId":"张三"}')],
  ['a form', () => post().type('form').send('productId=42&quantity=2&buyerId=张三&utm_source=mail\n')],
  ['the query string', () => post('?productId=42&quantity=2&buyerId=%E5%BC%A0%E4%B8%89&_=1')],
  [
    'a query and a body that agree',
    () => post('?productId=42&quantity=2').send({ quantity: 2, buyerId: '张三' }),
  ],
])('a purchase as %s', async (_, send) => {
  const { body } = await send().expect(201).expect('Seckill-Instance', 'one');
  expect(body).toEqual({
    order: {
      id: expect.any(String),
      productId: '42',
      buyerId: '张三',
      quantity: 2,
      status: 'confirmed',
      createdAt: expect.stringMatching(/^\d{4}-.*Z$/),
      expiresAt: null,
    },
    remaining: expect.any(Number),
  });
});

test.each([
  ['an empty form', () => form('productId=42&buyerId=&quantity=&idempotencyKey=')],
  ['nulls', () => json('{"productId":"42","buyerId":null,"quantity":null,"idempotencyKey":null}')],
  [
    'an empty field beside a filled one',
    () => post('?productId=42&quantity=').send({ productId: '', quantity: 1 }),
  ],
  ['ASCII labelled as Latin-1', () => form('productId=%34%32', 'ISO-8859-1')],
])('a purchase with %s takes the defaults', async (_, send) => {
  expect((await send().expect(201)).body.order).toMatchObject({
    productId: '42',
    buyerId: null,
    quantity: 1,
  });
});

test('every spelling of the idempotency key names the same purchase', async () => {
  const spellings = [
    () => post('?productId=42').set('X-Idempotency-Key', '7001'),
    () => post('?productId=42').set('Idempotency-Key', '7001'),
    () => post('?productId=42&idempotency_key=7001'),
    () => json('{"productId":"42","idempotencyKey":7001}'),
    () => json('{"productId":"42","idempotencyKey":"7001"}'),
    () => form('productId=42&idempotency-key=7001'),
    () => form('productId=42&idempotencyKey=other').set('Idempotency-Key', '7001'),
  ];
  const ids = new Set();
  for (const send of spellings) ids.add((await send().expect(201)).body.order.id);
  expect(ids.size).toBe(1);
  // The shop's keys are its own, in whichever place it gives them.
  for (const send of spellings)
    ids.add((await send().auth(ADMIN_TOKEN, { type: 'bearer' }).expect(201)).body.order.id);
  expect(ids.size).toBe(2);
});

test('a restock takes its key from the body too', async () => {
  await app.shop('PUT', '/products/restocked', { stock: 1 });
  await app.shop(
    'POST',
    '/products/restocked/restock',
    { delta: 5, idempotencyKey: 'once' },
    { key: undefined },
  );
  expect(
    (await app.shop('POST', '/products/restocked/restock', { delta: 5 }, { key: 'once' })).body.total,
  ).toBe(6);
});

test('in an update, null clears a term and an empty value never does', async () => {
  const headers = { 'content-type': 'application/x-www-form-urlencoded' };
  const send = async (method: string, body: string) =>
    (await app.shop(method, '/products/terms', body, { headers })).body;
  expect(
    await send('PUT', 'stock=5&perBuyerLimit=2&holdSeconds=60&startsAt=&endsAt=2999-01-01T20:00:00+08:00'),
  ).toMatchObject({ startsAt: null, endsAt: '2999-01-01T12:00:00.000Z' });
  expect(await send('PATCH', 'paused=true&perBuyerLimit=')).toMatchObject({
    state: 'paused',
    perBuyerLimit: 2,
  });
  expect((await send('PATCH', 'endsAt=')).detail).toMatch(/"endsAt" is empty.*null/);
  expect(await send('PATCH', 'endsAt=null&paused=')).toMatchObject({ state: 'paused', endsAt: null });
  expect((await app.shop('PATCH', '/products/terms', { holdSeconds: null })).body).toMatchObject({
    holdSeconds: null,
    perBuyerLimit: 2,
  });
  expect((await app.shop('GET', '/products/terms/orders?status=&limit=&cursor=')).status).toBe(200);
});

test.each(['.', '..', '%2E%2e'])('a product named %s is not made, but is still looked for', async (id) => {
  const rest = `HTTP/1.1\r\nHost: x\r\nConnection: close\r\nAuthorization: Bearer ${ADMIN_TOKEN}\r\n`;
  expect(await raw(`PUT /products/${id} ${rest}Content-Length: 11\r\n\r\n{"stock":1}`)).toMatch(
    /^HTTP\/1.1 400.*no URL could/s,
  );
  expect(await raw(`GET /products/${id} ${rest}\r\n`)).toContain('unknown_product');
  expect(await raw(`DELETE /products/${id} ${rest}\r\n`)).not.toContain('invalid_request');
});

test('a body with no Content-Type is JSON', async () => {
  const head = 'POST /seckill HTTP/1.1\r\nHost: x\r\nConnection: close\r\nContent-Length: 18\r\n\r\n';
  expect(await raw(`${head}{"productId":"42"}`)).toMatch(/^HTTP\/1.1 201/);
});

const buying = (fields: object) => () => post().send({ productId: '42', ...fields });

test.each([
  ['malformed JSON', () => json('{"productId":'), 400, 'invalid_request', /not valid JSON/],
  ['an array', () => json('[]'), 400, 'invalid_request', /JSON object/],
  ['no productId', () => post(), 400, 'invalid_request', /productId is required.*curl -X POST/],
  [
    'JSON labelled as a form',
    () => post().type('form').send('{"productId":"42"}'),
    400,
    'invalid_request',
    /Content-Type: application\/json/,
  ],
  [
    'a query and a body that disagree',
    () => post('?productId=43').send({ productId: '42' }),
    400,
    'invalid_request',
    /productId differs.*curl/,
  ],
  [
    'a field given twice',
    () => post('?productId=42&quantity=1&quantity=2'),
    400,
    'invalid_request',
    /quantity must be one value/,
  ],
  ['a misspelt field', buying({ qty: 2 }), 400, 'invalid_request', /"qty" is not a field/],
  ...[0, -1, 1.5, 'abc', true, 1e21].map(
    (quantity) =>
      [
        `a quantity of ${JSON.stringify(quantity)}`,
        buying({ quantity }),
        400,
        'invalid_request',
        /quantity must be a whole number/,
      ] as const,
  ),
  ...[' ann', 'ann ', 'a\nb', 'a\u0000', '\u200Bann', '\uD800', 'x'.repeat(129), {}].map(
    (buyerId) =>
      [
        `a buyerId of ${JSON.stringify(buyerId).slice(0, 12)}`,
        buying({ buyerId }),
        400,
        'invalid_request',
        /buyerId must be 1 to 128/,
      ] as const,
  ),
  [
    'an id that JSON rounds',
    () => json('{"productId":"42","buyerId":9007199254740993}'),
    400,
    'invalid_request',
    /send a string/,
  ],
  [
    'an id that is not UTF-8',
    () => post('?productId=42&buyerId=%D5%C5%C8%FD'),
    400,
    'invalid_request',
    /UTF-8/,
  ],
  [
    'an empty key',
    () => buying({})().set('Idempotency-Key', '""'),
    400,
    'invalid_request',
    /Idempotency-Key/,
  ],
  [
    'a key with a NUL',
    () => json('{"productId":"42","idempotencyKey":"a\\u0000"}'),
    400,
    'invalid_request',
    /NUL/,
  ],
  [
    'a key with half an emoji',
    () => json('{"productId":"42","idempotencyKey":"a\\ud83d"}'),
    400,
    'invalid_request',
    /surrogate/,
  ],
  ['a long key', () => buying({})().set('Idempotency-Key', 'k'.repeat(256)), 400, 'invalid_request', /255/],
  ['an unknown product', buying({ productId: 'nothing' }), 404, 'unknown_product', /no such product/],
  ['an oversized body', buying({ padding: 'x'.repeat(20_000) }), 413, 'too_large', /16384 bytes/],
  [
    'a + that a form made a space',
    () => form('productId=42&buyerId=+8613800000000'),
    400,
    'invalid_request',
    /%2B/,
  ],
  ...[
    () => form('productId=42&buyerId=%C2%AC%CE%B0', 'GBK'),
    () => form('productId=42&buyerId=%C2%AC%CE%B0', '"gb2312"'),
    () => form('productId=42&buyerId=%C2%AC%CE%B0&_charset_=GBK'),
    () => form('productId=42', 'GBK').query('buyerId=%C2%AC%CE%B0'),
    () => form('productId=42&buyerId=%u5362%u4F1F'),
  ].map(
    (send, i) =>
      [`escapes that are not UTF-8 (${i + 1})`, send, 415, 'unsupported_media_type', /UTF-8/] as const,
  ),
  ['XML', () => post().type('xml').send('<a/>'), 415, 'unsupported_media_type', /JSON or a form/],
  [
    'GET',
    () => supertest(app.url).get('/seckill?productId=42').expect('Allow', 'POST'),
    405,
    'method_not_allowed',
    /curl -X POST/,
  ],
  [
    'a wrong method elsewhere',
    () => supertest(app.url).get('/products/42/restock').expect('Allow', 'POST'),
    405,
    'method_not_allowed',
    /Use POST/,
  ],
  ['an unknown route', () => supertest(app.url).get('/nothing'), 404, 'not_found', /no such route/],
  ['/deduct-stock without DEMO', () => supertest(app.url).get('/deduct-stock'), 404, 'not_found', /DEMO/],
  [
    'a broken escape in a path',
    () => supertest(app.url).get('/products/%E5'),
    400,
    'invalid_request',
    /decode/,
  ],
] as const)('%s gets its clear 4xx and changes nothing', async (_, send, status, code, detail) => {
  const before = await version();
  const { body } = await send().expect(status).expect('Content-Type', 'application/problem+json');
  expect(body).toMatchObject({
    status,
    code,
    detail: expect.stringMatching(detail),
    requestId: expect.any(String),
  });
  expect(await version()).toBe(before);
});

test('a URL that is not percent-encoded is told so', async () => {
  expect(await raw('POST /seckill?productId=手机 HTTP/1.1\r\nHost: x\r\n\r\n')).toMatch(
    /^HTTP\/1.1 400.*percent-encode/s,
  );
});

test.each([
  [{ stock: 1, perBuyerLimt: 1 }, /"perBuyerLimt" is not a field.*perBuyerLimit/],
  [{}, /stock is required/],
  [{ stock: -1 }, /stock must be/],
  [{ stock: 1, startsAt: '2027-01-01T20:00:00' }, /startsAt has no offset/],
  [{ stock: 1, startsAt: '2027-02-30T20:00:00Z' }, /startsAt must be a real time/],
  [{ stock: 1, endsAt: '01/02/2027' }, /endsAt must be a real time/],
  [{ stock: 1, endsAt: 1798761600000 }, /endsAt must be a real time/],
  [
    { stock: 1, startsAt: '2027-01-01T08:00:00+08:00', endsAt: '2027-01-01T00:00:00Z' },
    /endsAt must be after/,
  ],
])('a product of %j is refused with the reason', async (body, detail) => {
  expect(await app.shop('PUT', '/products/new', body)).toMatchObject({
    status: 400,
    body: { detail: expect.stringMatching(detail) },
  });
  expect((await app.call('GET', '/products/new')).status).toBe(404);
});

test.each([
  '2027-01-01T20:00:00+08:00',
  '2027-01-01T20:00:00 08:00',
  '2027-01-01 20:00+0800',
  '2027-01-01 20:00:00+08',
  '2027-01-01t12:00:00.000000z',
])('the time %s is read with its offset', async (startsAt) => {
  const { body } = await app.shop('PUT', '/products/timed', { stock: 1, startsAt });
  expect(body).toMatchObject({ startsAt: '2027-01-01T12:00:00.000Z' });
});

test('an unknown field from the shop is refused in a purchase too', async () => {
  expect((await app.buy({ productId: '42', amount: 2 }, { token: ADMIN_TOKEN })).status).toBe(400);
});

test('a field that a route would not read is refused, so the shop never gets a 200 for something else', async () => {
  const { order } = (await app.buy({ productId: '42', quantity: 3 })).body;
  const before = await version();
  const calls: [string, string, object | undefined, RegExp][] = [
    ['PATCH', '42?paused=true', undefined, /"paused" .* query string.* body/],
    ['PUT', 'new?perBuyerLimit=1', { stock: 1 }, /"perBuyerLimit" .* query string.* body/],
    ['POST', `42/orders/${order.id}/cancel`, { quantity: 1 }, /"quantity" .* takes no fields/],
    ['GET', '42/audit?status=confirmed', undefined, /"status" .* takes no fields/],
    ['DELETE', '42', { force: true }, /"force" .* body.* query string/],
  ];
  for (const [method, path, body, detail] of calls) {
    expect((await app.shop(method, `/products/${path}`, body)).body).toMatchObject({
      code: 'invalid_request',
      detail: expect.stringMatching(detail),
    });
  }
  expect(await version()).toBe(before);
  expect((await app.call('GET', '/products/42?_=1')).status).toBe(200);
  expect((await app.shop('POST', '/seckill?productId=42')).status).toBe(201);
  expect((await app.shop('POST', `/products/42/orders/${order.id}/refund`, {})).status).toBe(200);
});

test('ids with braces, slashes and other scripts are different products', async () => {
  const ids = ['{a}', '%7Ba%7D', 'a}:log', 'a/b', '手机 📱', '__proto__', "a'\\"];
  for (const [i, id] of ids.entries())
    await app.shop('PUT', `/products/${encodeURIComponent(id)}`, { stock: 10 + i });
  const answers = await Promise.all(ids.map((productId) => app.buy({ productId, buyerId: productId })));
  expect(answers.map(({ body }) => [body.order.productId, body.remaining])).toEqual(
    ids.map((id, i) => [id, 9 + i]),
  );
});

test('every key has the prefix, and start-up says that purchases are open', async () => {
  if (STORE === 'redis')
    expect((await redisOf(store).client.keys('*')).filter((key) => !key.startsWith('shop-1:'))).toEqual([]);
  expect(app.child.output).toContain('The sale is open to anyone');
});
