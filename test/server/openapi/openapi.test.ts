import { copyFileSync, mkdtempSync, rmSync } from 'node:fs';
import { Ajv } from 'ajv';
import formats from 'ajv-formats';
import { STATUS_OF } from '../../../src/contract/errors.js';
import { Child } from '../../support/child.js';
import { launchChromium } from '../../support/chromium.js';
import { ADMIN_TOKEN, Instance, type Answer } from '../../support/instance.js';
import { RedisServer } from '../../support/redis-server.js';
import { startSlowReplica } from '../../support/sentinel.js';
import { finished } from '../../support/seckill-command.js';
import { buyerToken, JWT_SECRET } from '../../support/shop.js';
import { until } from '../../support/until.js';
import { SECRET } from '../../support/webhook-receiver.js';
import { freePort } from '../../support/ports.js';

/** What serves the two pages, and the answer to a purchase by the wrong method. */
const NO_PART_OF_THE_API = [
  'ALL /seckill',
  'GET /dashboard/state',
  'GET /dashboard/{name}',
  'GET /docs/{name}',
];

let redis: RedisServer;
let instance: Instance;
let document: any;
const ajv = formats.default(new Ajv({ strict: false }));
const answered = new Set<string>();
const codes = new Set<string>();

beforeAll(async () => {
  redis = await RedisServer.start();
  const env = { BUYER_JWT_SECRET: JWT_SECRET, RATE_LIMIT_PER_MINUTE: '20', DEMO: 'true', LOG_LEVEL: 'trace' };
  instance = await Instance.start({ REDIS_URL: redis.url, ...env });
  document = (await instance.call('GET', '/docs-json')).body;
});
afterAll(() => Promise.all([instance.stop(), redis.stop()]));

const operations = () =>
  Object.entries<any>(document.paths).flatMap(([path, item]) =>
    Object.entries<any>(item).map(([method, operation]) => ({
      name: `${method.toUpperCase()} ${path}`,
      ...operation,
    })),
  );

/** The document leaves room for new fields. Here, one that it does not name is a fault. */
function faultsOf(value: unknown, schema: object) {
  const closed = JSON.stringify(document.components).replaceAll(
    '"properties":',
    '"additionalProperties":false,$&',
  );
  const key = JSON.stringify(schema);
  if (!ajv.getSchema(`id:${encodeURIComponent(key)}`))
    ajv.addSchema({ ...schema, components: JSON.parse(closed) }, `id:${encodeURIComponent(key)}`);
  return ajv.validate(`id:${encodeURIComponent(key)}`, value) ? [] : ajv.errors;
}

/** Makes a call as the shop, and holds the request and its answer to the document. */
async function checked(call: string, expected: number | string, body?: unknown, more = {}) {
  const [method, url] = call.split(' ') as [string, string];
  const answer: Answer = await instance.shop(method, url, body, more);
  expect([call, answer.body.code ?? answer.status]).toEqual([call, expected]);
  const matches = ({ name }: any) => new RegExp(`^${name.replace(/{\w+}/g, '[^/]+')}(\\?|$)`).test(call);
  const { name, responses, requestBody, parameters } = operations().find(matches);

  const { content, headers = {} } = responses[answer.status];
  const type = answer.headers.get('content-type')?.split(';')[0];
  expect(Object.keys(content ?? {})).toEqual(type ? [type] : []);
  if (type) expect([call, faultsOf(answer.body, content[type].schema)]).toEqual([call, []]);
  for (const header of ['Retry-After', 'Idempotent-Replayed'])
    if (answer.headers.has(header)) expect(headers).toHaveProperty(header);

  if (answer.status >= 400) return codes.add(answer.body.code) && answer.body;
  if (body) expect(faultsOf(body, requestBody.content['application/json'].schema)).toEqual([]);
  for (const field of new URLSearchParams(url.split('?')[1]).keys())
    expect(parameters).toContainEqual(expect.objectContaining({ name: field, in: 'query' }));
  answered.add(`${name} ${answer.status}`);
  return answer.body;
}

/** Goes through a drop with variants, prices, a presale and a draw, and reads its events. */
async function sellByDraw() {
  const requires = { claim: 'tier', value: 'gold', until: '2099-01-02T00:00:00Z' };
  const variants = [{ id: '42', stock: 2, price: 100 }];
  const terms = { price: 90, currency: 'EUR', metadata: { name: 'Air' }, requires };
  await checked('PUT /products/d', 201, {
    ...terms,
    variants,
    stock: 2,
    draw: true,
    startsAt: '2099-01-01T00:00:00Z',
  });
  await checked('PUT /products/d/variants/43', 200, { price: 80 });
  await checked('POST /products/d/restock', 200, { variantId: '42', delta: 1 }, { key: 'delivery' });
  await checked('PUT /products/d/stock', 200, { variants: [{ id: '42', total: 4 }], sequence: 1 });
  await checked('GET /products/d/variants?ids=42', 200);
  const claims = { tier: 'gold' };
  for (const status of [201, 200])
    await checked('POST /products/d/entries', status, {
      buyerId: 'ann',
      variantId: '42',
      quantity: 2,
      claims,
    });
  await checked('POST /products/d/entries?buyerId=bo&variantId=43', 201, { claims });
  await checked('DELETE /products/d/entries/bo', 204);
  await checked('PATCH /products/d', 200, {
    startsAt: new Date().toISOString(),
    requires: null,
    metadata: null,
  });
  const order = await until('the win', async () => (await checked('GET /products/d/entries/ann', 200)).order);
  await checked(`POST /products/d/orders/${order.id}/confirm`, 200, { reference: 'pay-2' });
  await checked(
    `POST /products/d/orders/${order.id}/refund`,
    200,
    { items: [{ variantId: '42' }] },
    { key: 'r' },
  );
  await checked('PATCH /products/d', 200, { endsAt: new Date().toISOString() });
  await checked('GET /products/d/entries', 200);
  await checked('GET /availability?ids=d&ids=p', 200);
  const { items } = await checked('GET /products/d/events', 200);
  expect(items.at(-1).type).toBe('product.waiting_list_closed');
}

test('has every route that the instance serves, each under an id of its own', () => {
  const mapped = instance.child.output.matchAll(/Mapped {(\S+), (\w+)} route/g);
  const served = Array.from(mapped, ([, path, method]) => `${method} ${path!.replace(/:(\w+)/g, '{$1}')}`)
    .filter((name) => !NO_PART_OF_THE_API.includes(name))
    .flatMap((name) => (name.startsWith('ALL') ? ['GET', 'POST'].map((m) => name.replace('ALL', m)) : name));
  expect(
    operations()
      .map(({ name }) => name)
      .sort(),
  ).toEqual(served.sort());
  expect(new Set(operations().map(({ operationId }) => operationId)).size).toBe(served.length);
});

test('says truly who may call each route', async () => {
  const tokens = { nobody: undefined, buyer: await buyerToken('ann'), shop: ADMIN_TOKEN };
  expect(Object.keys(document.components.securitySchemes)).toEqual(['shop', 'buyer']);
  for (const { name, security } of operations()) {
    const [method, path] = name.split(' ');
    for (const [caller, token] of Object.entries(tokens)) {
      // The unknown field keeps /deduct-stock from selling.
      const { status } = await instance.call(
        method,
        `${path.replace('{buyerId}', 'ann').replace(/[{}]/g, '')}?unknown=1`,
        { token },
      );
      const listed = security.length === 0 || security.some((way: object) => caller in way);
      expect([name, caller, status !== 401 && status !== 403]).toEqual([name, caller, listed]);
    }
  }
});

test('every success that it lists is given, and fits it', async () => {
  const terms = { stock: 9, perBuyerLimit: 9, holdSeconds: 600, endsAt: '2099-01-01T00:00:00+08:00' };
  await checked('PUT /products/p', 201, terms);
  await checked('PUT /products/p', 200, terms);
  await checked('PATCH /products/p', 200, { perBuyerLimit: null, startsAt: '2001-01-01T00:00:00Z' });
  for (let i = 0; i < 2; i++) await checked('POST /products/p/restock', 200, { delta: 1 }, { key: 'more' });
  const paid = (await checked('POST /seckill', 201, { productId: 'p', buyerId: 'ann' }, { key: 'k' })).order
    .id;
  await checked('POST /seckill?productId=p&buyerId=ann', 201, undefined, { key: 'k' });
  const dropped = (await checked('POST /seckill', 201, { productId: 'p', quantity: 2 })).order.id;
  await checked(`POST /products/p/orders/${paid}/extend`, 200, { expiresAt: '2098-01-01T00:00:00Z' });
  await checked(`POST /products/p/orders/${paid}/confirm`, 200, { reference: 'pay-1' });
  await checked(`POST /products/p/orders/${paid}/refund`, 200);
  await checked(`POST /products/p/orders/${dropped}/cancel`, 200);
  for (const part of ['', '/orders?limit=1', `/orders/${paid}`, '/orders.csv', '/events', '/audit'])
    await checked(`GET /products/p${part}`, 200);
  await checked(`GET /products/p/orders/${paid}/events`, 200);
  await checked('POST /products/p/blocked-buyers', 200, { buyerIds: ['bot'], reason: 'A script' });
  await checked('GET /products/p/blocked-buyers', 200);
  await checked('DELETE /products/p/blocked-buyers/bot', 204);
  await checked('PUT /products/p/webhook-cursor', 200, { after: null });
  await checked('POST /products/p/webhook-retry', 200);
  await sellByDraw();
  for (const path of [
    'products',
    'orders?buyerId=ann',
    'ledger.csv',
    'webhooks/backlog',
    'health/live',
    'health/ready',
    'metrics',
    'whoami',
    'dashboard',
    'docs',
    'docs-json',
    'client.js',
  ])
    await checked(`GET /${path}`, 200);
  for (const method of ['GET', 'POST']) await checked(`${method} /deduct-stock?workMs=0`, 200);
  await redis.client.del('seckill:{p}:buyers');
  expect((await checked('GET /products/p/audit', 200)).problems).not.toEqual([]);
  await checked('DELETE /products/p?force=true', 204);

  const listed = operations().flatMap(({ name, responses }) =>
    Object.keys(responses).flatMap((status) => (status < '300' ? `${name} ${status}` : [])),
  );
  expect([...answered].sort()).toEqual(listed.sort());
});

test('the refusals of every change to an order in every status fit it', async () => {
  await checked('PUT /products/life', 201, { stock: 99, holdSeconds: 600 });
  const change = (id: string, verb: string, body?: object) =>
    instance.shop('POST', `/products/life/orders/${id}/${verb}`, body);
  const buy = async (key: string) =>
    (await checked('POST /seckill', 201, { productId: 'life' }, { key })).order.id;
  const ids: Record<string, string> = {};
  for (const status of ['held', 'confirmed', 'cancelled', 'refunded']) ids[status] = await buy(status);
  await change(ids.cancelled!, 'cancel');
  for (const id of [ids.confirmed!, ids.refunded!]) await change(id, 'confirm', { reference: 'first' });
  await change(ids.refunded!, 'refund');
  await checked('PATCH /products/life', 200, { holdSeconds: 1 });
  ids.expired = await buy('expired');
  await until(
    'a lapse',
    async () => (await checked(`GET /products/life/orders/${ids.expired}`, 200)).status === 'expired',
  );

  const refused = [
    ['confirm', { reference: 'second' }, 'confirmed cancelled expired refunded'],
    ['cancel', undefined, 'confirmed refunded'],
    ['extend', { expiresAt: '2098-01-01T00:00:00Z' }, 'confirmed cancelled expired refunded'],
    ['refund', undefined, 'held cancelled expired'],
  ] as const;
  for (const [verb, body, statuses] of refused) {
    for (const status of statuses.split(' '))
      await checked(`POST /products/life/orders/${ids[status]}/${verb}`, `order_${status}`, body);
  }
  for (const key of ['cancelled', 'expired', 'refunded'])
    await checked('POST /seckill', `order_${key}`, { productId: 'life' }, { key });
});

test('every other error fits it', async () => {
  const buy = (expected: number | string, fields = {}, more = {}) =>
    checked('POST /seckill', expected, { productId: 'q', buyerId: 'bob', ...fields }, more);
  const set = (terms: object) => checked('PATCH /products/q', 200, terms);
  await buy('unknown_product');
  await checked('PUT /products/q', 201, { stock: 2, startsAt: '2099-01-01T00:00:00Z' });
  await buy('not_started');
  await set({ startsAt: null, perBuyerLimit: 3 });
  await buy('limit_reached', { quantity: 4 });
  await buy('insufficient_stock', { quantity: 3 });
  await buy(201, { quantity: 2 }, { key: 'k' });
  await buy('idempotency_key_reused', {}, { key: 'k' });
  await buy('sold_out');
  await set({ paused: true });
  await buy('paused');
  await set({ endsAt: '2001-01-01T00:00:00Z' });
  await buy('ended');
  await buy('invalid_request', { quantity: 0 });
  await buy('too_large', { buyerId: 'b'.repeat(2 ** 20) });
  await buy('unsupported_media_type', {}, { headers: { 'content-type': 'text/xml' } });
  await buy('unauthorized', {}, { token: undefined });
  await buy('forbidden', {}, { token: await buyerToken('ann') });
  await until(
    'the limit',
    async () => (await instance.shop('POST', '/seckill?productId=q&buyerId=bob')).status === 429,
  );
  await buy('rate_limited');
  const enter = (expected: number | string, fields = {}, more = {}) =>
    checked('POST /products/w/entries', expected, { buyerId: 'cy', variantId: 'S', ...fields }, more);
  const requires = { claim: 'member', value: true };
  await checked('PUT /products/w', 201, { variants: [{ id: 'S', stock: 0 }], waitingList: true, requires });
  await enter('not_eligible', {}, { token: await buyerToken('cy') });
  await enter('unknown_variant', { variantId: 'M' });
  await checked('GET /products/w/entries/cy', 'unknown_entry');
  await enter(201, { claims: { member: true } });
  await enter('already_entered', { quantity: 2 });
  await checked('GET /products/q/entries', 'no_waiting_list');
  await checked('PUT /products/q', 'product_exists', { stock: 3 });
  await checked('POST /products/q/restock', 'insufficient_stock', { delta: -1 }, { key: 'less' });
  await checked('DELETE /products/q', 'product_in_use');
  await checked('GET /products/q/orders/o9-none', 'unknown_order');
  await checked('GET /products/q/events?cursor=e1-gone', 'cursor_invalid');
  await checked('GET /products/q/orders?cursor=o1-gone', 'cursor_invalid');
  await checked('PATCH /products/q', 'changed_meanwhile', { paused: false, expect: { total: 9 } });
  await checked('PUT /products/m', 201, { stock: 1, price: 100, currency: 'EUR' });
  await checked('POST /seckill', 'price_changed', { productId: 'm', maxAmount: 99 });
  const { order } = await checked('POST /seckill', 201, { productId: 'm' });
  await checked(`POST /products/m/orders/${order.id}/confirm`, 'amount_mismatch', { amount: 99 });
  await checked('DELETE /products/m?force=true', 204);
  await checked('PUT /products/m', 'product_deleted', { stock: 1 });
});

test('the examples work in the order of the page, and touch only their own rehearsal product', async () => {
  const others = async () => {
    const { items } = (await instance.shop('GET', '/products')).body;
    return items
      .filter(({ id }: any) => id !== 'docs-example')
      .map((one: any) => ({ ...one, serverTime: '' }));
  };
  const anOrder = async (paid: boolean) => {
    const purchase = document.paths['/seckill'].post.requestBody.content['application/json'].example;
    const { id } = (await checked('POST /seckill', 201, purchase)).order;
    if (paid) await instance.shop('POST', `/products/docs-example/orders/${id}/confirm`);
    return id;
  };
  const before = await others();
  const tags = operations().map(({ tags }) => tags[0]);
  const inPageOrder = operations().sort((a, b) => tags.indexOf(a.tags[0]) - tags.indexOf(b.tags[0]));
  for (const { name, parameters, requestBody } of inPageOrder) {
    const [method, path] = name.split(' ');
    // It has no example, and sleeps for seconds on purpose.
    if (path === '/deduct-stock') continue;
    let url = path.includes('{orderId}')
      ? path.replace('{orderId}', await anOrder(path.endsWith('refund')))
      : path;
    let key: string | undefined;
    for (const { name, example, in: place } of parameters.filter(({ example }: any) => example)) {
      if (place === 'header') key = example;
      else url = place === 'path' ? url.replace(`{${name}}`, example) : `${url}?${name}=${example}`;
    }
    if (name === 'DELETE /products/{id}') {
      expect(url).toBe(path);
      continue;
    }
    if (requestBody) expect(Object.keys(requestBody.content)).toEqual(['application/json']);
    const body = { ...requestBody?.content['application/json'].example };
    if (body.expiresAt) body.expiresAt = new Date(Date.now() + 900_000);
    // A rehearsal sends no webhooks, and this example must not move another product's cursor either.
    if (body.after) {
      await checked(`PUT ${url}`, 'invalid_request', body);
      continue;
    }
    const answer = await instance.call(method, url, { token: ADMIN_TOKEN, key, body: requestBody && body });
    expect([name, answer.status < 300 || answer.body]).toEqual([name, true]);
  }
  expect((await instance.shop('GET', '/products/docs-example')).body.rehearsal).toBe(true);
  expect(await others()).toEqual(before);
});

test('a client that openapi-typescript generates compiles for ordinary use, and runs', async () => {
  // Inside the checkout, so that its imports are found.
  const folder = mkdtempSync('node_modules/.generated-client-');
  const node = (...args: string[]) => finished(new Child(process.execPath, args));
  try {
    copyFileSync('test/server/openapi/generated-client.mts.txt', `${folder}/shop.mts`);
    const generated = await node(
      'node_modules/.bin/openapi-typescript',
      `${instance.url}/docs-json`,
      '-o',
      `${folder}/api.d.mts`,
    );
    expect(generated).toMatchObject({ code: 0 });
    const settings = '--ignoreConfig --strict --skipLibCheck --module nodenext --lib es2023,dom'.split(' ');
    expect(await node('node_modules/.bin/tsc', ...settings, `${folder}/shop.mts`)).toMatchObject({
      output: '',
      code: 0,
    });
    const program = `import('./${folder}/shop.mjs').then(({ sell }) => sell('${instance.url}', '${ADMIN_TOKEN}')).then(console.log)`;
    expect((await node('-e', program)).output).toBe(
      'made 2, sold 1, sold 1, sold_out, restocked to 3, paused true\n',
    );
  } finally {
    rmSync(folder, { recursive: true });
  }
});

test('the page works from our own origin, and its example buys', async () => {
  const browser = await launchChromium();
  try {
    const page = await browser.newPage();
    const faults: string[] = [];
    page.on('request', (request) => request.url().startsWith(instance.url) || faults.push(request.url()));
    page.on('console', (line) => line.type() === 'error' && faults.push(line.text()));
    await page.goto(`${instance.url}/docs`);
    await page.getByRole('button', { name: 'Authorize', exact: true }).click();
    await page.locator('.auth-container input').first().fill(ADMIN_TOKEN);
    await page.keyboard.press('Enter');
    await page.getByRole('button', { name: 'Close', exact: true }).last().click();
    expect(await page.locator('.opblock-summary').first().innerText()).toMatch(/^PUT\s+\/products\W+id\W/);
    const product = document.paths['/products/{id}'].put.requestBody.content['application/json'].example;
    await instance.shop('PUT', '/products/docs-example', product);
    await page.getByText('Buy', { exact: true }).click();
    await page.getByRole('button', { name: 'Try it out' }).click();
    expect(await page.locator('tr[data-param-in=header]').count()).toBe(1);
    expect(await page.locator('tr[data-param-in=query]').count()).toBe(0);
    const [bought] = await Promise.all([
      page.waitForResponse('**/seckill'),
      page.getByRole('button', { name: 'Execute' }).click(),
    ]);
    expect([bought.status(), faults]).toEqual([201, []]);

    await page.getByText("Put off a held order's deadline").click();
    const shown = await page.locator('#operations-Orders-ordersExtend .body-param__example').innerText();
    expect(Date.parse(JSON.parse(shown).expiresAt)).toBeGreaterThan(Date.now());
  } finally {
    await browser.close();
  }
}, 120_000);

test('the answers of an outage fit it, and no code is left out of it', async () => {
  await redis.kill();
  await checked('GET /health/ready', 'busy');
  await checked('POST /seckill', 'busy', { productId: 'q' });

  redis = await redis.stop().then(() => RedisServer.start());
  const replica = await startSlowReplica(redis);
  const noReceiver = { WEBHOOK_URL: `http://127.0.0.1:${await freePort()}`, WEBHOOK_SECRET: SECRET };
  instance = await instance.stop().then(() => Instance.start({ REDIS_URL: redis.url, ...noReceiver }));
  await checked('PUT /products/u', 201, { stock: 1 });
  await checked('POST /seckill', 201, { productId: 'u' });
  await checked('DELETE /products/u?force=true', 'webhooks_pending');
  replica.holdBack();
  await checked('PUT /products/r', 'outcome_unknown', { stock: 1 });
  expect(await checked('POST /seckill', 'outcome_unknown', { productId: 'r' })).toHaveProperty('orderId');
  await replica.stop();
  await checked('GET /deduct-stock', 'not_found');

  const all = Object.keys(STATUS_OF);
  expect(all.filter((code) => !document.info.description.includes(`\`${code}\``))).toEqual([]);
  expect(all.filter((code) => !codes.has(code))).toEqual([
    'method_not_allowed',
    'waiting_list_full',
    'internal_error',
  ]);
}, 120_000);
