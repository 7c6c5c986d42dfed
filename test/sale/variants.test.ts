import { parse } from 'csv-parse/sync';
import { ADMIN_TOKEN } from '../support/instance.js';
import { allPages, crowd, Shop, tally } from '../support/shop.js';
import { until } from '../support/until.js';

let shop: Shop;
beforeAll(async () => (shop = await Shop.start({ LOCK_WAIT_MS: '30000' })));
afterAll(() => shop.stop());

const SIZES = ['38', '39', '40', '41', '42', '43', '44', '45'];
const PRICED = {
  variants: [
    { id: '42', stock: 10 },
    { id: '43', stock: 5, price: 12900 },
  ],
  price: 9900,
  currency: 'EUR',
};
const BASKET = [
  { variantId: '42', quantity: 2 },
  { variantId: '43', quantity: 1 },
];

const post = (path: string, body?: object, key?: string) =>
  shop.a.shop('POST', `/products/${path}`, body, { key });
const audit = async (id: string) => (await shop.b.shop('GET', `/products/${id}/audit`)).body.problems;
const bought = async (fields: Record<string, unknown>) => (await shop.a.buy(fields)).body.order;
const csv = async (path: string) =>
  parse<any>((await shop.a.shop('GET', `/products/${path}`)).body, { columns: true, bom: true });

describe('variants', () => {
  test('100 buyers who each click all eight sizes at once get one pair each', async () => {
    const productId = await shop.product({
      variants: SIZES.map((id) => ({ id, stock: 100 })),
      perBuyerLimit: 1,
    });
    const answers = await crowd(800, 200, (i) =>
      shop.at(i).buy({ productId, buyerId: `u${i >> 3}`, variantId: SIZES[i % 8] }),
    );
    expect(tally(answers)).toEqual({ 201: 100, limit_reached: 700 });
    expect(new Set(answers.flatMap(({ body }) => body.order?.buyerId ?? [])).size).toBe(100);
    expect(await shop.state(productId)).toMatchObject({ total: 800, sold: 100, capped: false });
    expect(await audit(productId)).toEqual([]);
  });

  test('baskets in opposite orders, racing for a cap, sell what fits and never part of a basket', async () => {
    const productId = await shop.product({
      variants: ['42', '43'].map((id) => ({ id, stock: 100 })),
      stock: 61,
    });
    const answers = await crowd(100, 100, (i) =>
      shop.at(i).buy({ productId, items: i % 2 ? BASKET : BASKET.toReversed() }),
    );
    expect(tally(answers)).toEqual({ 201: 20, insufficient_stock: 80 });
    expect(answers.find(({ status }) => status === 409)!.body).not.toHaveProperty('variantId');
    expect(await shop.state(productId)).toMatchObject({
      available: 1,
      sold: 60,
      variants: [
        { id: '42', total: 100, available: 60, sold: 40, remaining: 1 },
        { id: '43', total: 100, available: 80, sold: 20, remaining: 1 },
      ],
    });
    expect(await audit(productId)).toEqual([]);
  });

  test('a key stands for the whole basket, in any order of its lines', async () => {
    const productId = await shop.product(PRICED);
    const { order } = (await shop.a.buy({ productId, items: BASKET }, { key: 'k' })).body;
    expect(order).toMatchObject({
      quantity: 3,
      amount: 32700,
      currency: 'EUR',
      items: [{ price: 9900 }, { price: 12900 }],
    });
    expect((await shop.b.buy({ productId, items: BASKET.toReversed() }, { key: 'k' })).body.order).toEqual(
      order,
    );
    expect((await shop.b.buy({ productId, variantId: '42', quantity: 3 }, { key: 'k' })).status).toBe(422);
  });

  test.each([
    [{}, { code: 'invalid_request' }],
    [{ variantId: '44' }, { status: 404, code: 'unknown_variant' }],
    [
      { variantId: 43, quantity: 6 },
      { code: 'insufficient_stock', remaining: 5, variantId: '43' },
    ],
    [
      {
        items: [
          { variantId: '43', quantity: 3 },
          { variantId: '43', quantity: 3 },
        ],
      },
      { code: 'insufficient_stock' },
    ],
    [{ items: [{ variantId: '42', price: 1 }] }, { detail: expect.stringMatching(/items\[0\].*"price"/) }],
    [{ items: Array(21).fill({ variantId: '42' }) }, { detail: expect.stringContaining('1 to 20') }],
    [{ items: BASKET, variantId: '42' }, { detail: expect.stringContaining('not both') }],
    [{ items: BASKET, quantity: 2 }, { detail: expect.stringContaining('their sum') }],
  ])('%j is refused', async (fields, refusal) => {
    const productId = await shop.product(PRICED);
    expect((await shop.a.buy({ productId, ...fields })).body).toMatchObject(refusal);
    expect((await shop.a.buy({ productId, ...fields }, { token: ADMIN_TOKEN })).body).toMatchObject(refusal);
    expect((await shop.state(productId)).sold).toBe(0);
  });

  test("a plain product ignores a buyer's variantId, price and metadata, and refuses items and the shop's variantId", async () => {
    const productId = await shop.product({ stock: 5 });
    const order = await bought({
      productId,
      quantity: 2,
      variantId: {},
      price: 1,
      metadata: { a: 'b' },
    });
    expect(Object.keys(order)).toEqual([
      'id',
      'productId',
      'buyerId',
      'quantity',
      'status',
      'createdAt',
      'expiresAt',
    ]);
    for (const items of [BASKET, 'junk', [{ productId: 'other', quantity: 2 }]])
      expect((await shop.a.buy({ productId, items })).status).toBe(400);
    expect((await shop.a.buy({ productId, variantId: '42' }, { token: ADMIN_TOKEN })).status).toBe(400);
  });

  test('a variant is added, priced and restocked, and a repeat of the first PUT still changes nothing', async () => {
    const productId = await shop.product(PRICED);
    const put = (path: string, body: object) => shop.a.shop('PUT', `/products/${productId}${path}`, body);
    expect((await put('/variants/44', {})).body.variants[2]).toMatchObject({
      id: '44',
      total: 0,
      price: 9900,
    });
    expect((await shop.a.buy({ productId, variantId: '44' })).body).toMatchObject({
      code: 'sold_out',
      variantId: '44',
    });
    expect((await post(`${productId}/restock`, { delta: 3 })).status).toBe(400);
    for (let i = 0; i < 2; i++)
      expect((await post(`${productId}/restock`, { delta: 3, variantId: '44' }, 'k')).body.total).toBe(18);
    expect((await post(`${productId}/restock`, { delta: 3, variantId: '42' }, 'k')).status).toBe(422);
    expect((await put('/variants/44', { price: 100 })).body.variants[2]).toMatchObject({
      total: 3,
      price: 100,
    });
    expect([(await put('', PRICED)).status, (await put('', { ...PRICED, stock: 15 })).status]).toEqual([
      200, 409,
    ]);
    expect(await audit(productId)).toEqual([]);
  });

  test.each([
    [{ stock: 1, price: 5 }, /currency is required/],
    [{ stock: 1, price: 9.99, currency: 'EUR' }, /price must be a whole number/],
    [{ stock: 1, price: 5, currency: 'EURO' }, /ISO 4217/],
    [
      {
        variants: [
          { id: 'a', stock: 1, price: 5 },
          { id: 'b', stock: 1 },
        ],
        currency: 'EUR',
      },
      /"b" has no price/,
    ],
    [
      {
        variants: [
          { id: 'a', stock: 1 },
          { id: 'a', stock: 1 },
        ],
      },
      /"a" twice/,
    ],
    [{ variants: [{ id: '..', stock: 1 }] }, /no URL/],
    [{ variants: Array.from({ length: 2001 }, (_, id) => ({ id, stock: 1 })) }, /0 to 2000/],
    [{ stock: 1, metadata: { a: 1 } }, /metadata must be/],
    [{ stock: 1, metadata: { a: 'x'.repeat(1024) } }, /metadata must be/],
    [{}, /stock is required/],
  ])('product %# cannot be made', async (body, detail) => {
    expect((await shop.a.shop('PUT', '/products/never', body)).body).toMatchObject({
      status: 400,
      detail: expect.stringMatching(detail),
    });
  });
});

describe('prices', () => {
  test('an order keeps the price at which it was made', async () => {
    const productId = await shop.product({
      stock: 5,
      price: 100,
      currency: 'eur',
      holdSeconds: 600,
      metadata: { name: 'Cap' },
    });
    const { order } = (
      await shop.a.buy({ productId, quantity: 2, metadata: { cart: '7' } }, { token: ADMIN_TOKEN })
    ).body;
    expect(order).toMatchObject({ amount: 200, currency: 'EUR', confirmedAt: null, metadata: { cart: '7' } });
    expect((await shop.b.shop('PATCH', `/products/${productId}`, { price: 300 })).body).toMatchObject({
      price: 300,
      metadata: { name: 'Cap' },
    });
    expect((await post(`${productId}/orders/${order.id}/confirm`)).body).toMatchObject({
      amount: 200,
      confirmedAt: expect.any(String),
    });
    expect((await bought({ productId })).amount).toBe(300);
    expect(await audit(productId)).toEqual([]);
  });

  test('an amount too large to hold exactly is refused', async () => {
    const productId = await shop.product({ stock: 5, price: Number.MAX_SAFE_INTEGER, currency: 'JPY' });
    expect((await shop.a.buy({ productId, quantity: 2 })).body.code).toBe('invalid_request');
    expect((await bought({ productId })).amount).toBe(Number.MAX_SAFE_INTEGER);
    expect((await csv(`${productId}/orders.csv`))[0].amount).toBe('9007199254740991');
  });

  test('the CSV has decimal amounts that add up, the filters of the list, and local times', async () => {
    const productId = await shop.product({ ...PRICED, holdSeconds: 600 });
    const paid = await bought({ productId, items: BASKET });
    await bought({ productId, variantId: '42' });
    await post(`${productId}/orders/${paid.id}/confirm`, { reference: 'pay-1' });
    await post(`${productId}/orders/${paid.id}/refund`, { items: [{ variantId: '43' }] }, 'k');
    expect(await csv(`${productId}/orders.csv`)).toMatchObject([
      {
        reference: 'pay-1',
        items: '2 x 42, 1 x 43',
        currency: 'EUR',
        amount: '327.00',
        refundedAmount: '129.00',
        netAmount: '198.00',
      },
      { status: 'held', amount: '99.00', refundedAmount: '0.00', netAmount: '0.00', confirmedAt: '' },
    ]);
    const inTokyo = new Date(Date.parse(paid.createdAt) + 9 * 3600_000)
      .toISOString()
      .slice(0, 19)
      .replace('T', ' ');
    expect(await csv(`${productId}/orders.csv?reference=pay-1&timezone=Asia/Tokyo`)).toMatchObject([
      { id: paid.id, createdAt: inTokyo, timezone: 'Asia/Tokyo' },
    ]);
    expect((await shop.a.shop('GET', `/products/${productId}/orders.csv?timezone=Mars`)).status).toBe(400);
  });
});

describe('after the purchase', () => {
  test('the same partial refund at both instances counts once, and refunds never exceed the order', async () => {
    const productId = await shop.product({ stock: 10 });
    const { id } = await bought({ productId, quantity: 5 });
    const refund = (i: number, key?: string) =>
      shop.at(i).shop('POST', `/products/${productId}/orders/${id}/refund`, { quantity: 2 }, { key });
    expect((await refund(0)).body.detail).toMatch(/Idempotency-Key/);
    for (const { body } of await crowd(10, 10, (i) => refund(i, 'same')))
      expect(body).toMatchObject({ status: 'confirmed', refundedQuantity: 2 });
    expect(tally(await crowd(10, 10, (i) => refund(i, `k${i}`)))).toEqual({ 200: 1, invalid_request: 9 });
    expect((await post(`${productId}/orders/${id}/refund`, { quantity: 1 }, 'same')).status).toBe(422);
    expect((await post(`${productId}/orders/${id}/refund`, { quantity: '' })).status).toBe(400);
    expect((await post(`${productId}/orders/${id}/refund`)).body).toMatchObject({
      status: 'refunded',
      refundedQuantity: 5,
    });
    const types = (await allPages(shop.a, `/products/${productId}/events`)).map(({ type }) => type);
    expect(types.slice(2)).toEqual([
      'order.partially_refunded',
      'order.partially_refunded',
      'order.refunded',
    ]);
    expect([(await shop.state(productId)).available, await audit(productId)]).toEqual([10, []]);
  });

  test('units that are not restocked leave the total, and give the allowance back', async () => {
    const productId = await shop.product({ ...PRICED, perBuyerLimit: 3 });
    const { id } = await bought({ productId, buyerId: 'ann', items: BASKET });
    expect((await post(`${productId}/orders/${id}/refund`, { quantity: 1 }, 'j')).body.detail).toMatch(
      /several variants/,
    );
    await post(`${productId}/orders/${id}/refund`, { items: [{ variantId: '42' }], restock: false }, 'k');
    expect(await shop.state(productId)).toMatchObject({
      total: 14,
      available: 12,
      sold: 2,
      variants: [{ total: 9, available: 8, sold: 1 }, { total: 5 }],
    });
    expect((await shop.a.buy({ productId, buyerId: 'ann', variantId: '43' })).status).toBe(201);
    expect(await audit(productId)).toEqual([]);
  });

  test('a late payment is honoured while its units are available, whatever the pause, and past the limit only with override', async () => {
    const productId = await shop.product({ stock: 2, holdSeconds: 1, perBuyerLimit: 1 });
    const [first, second] = [
      await bought({ productId, buyerId: 'ann' }),
      await bought({ productId, buyerId: 'bo' }),
    ];
    await until('both to expire', async () => (await shop.state(productId)).available === 2);
    await shop.a.shop('PATCH', `/products/${productId}`, { holdSeconds: null });
    await bought({ productId, buyerId: 'ann' });
    await shop.a.shop('PATCH', `/products/${productId}`, { paused: true });
    const confirm = (id: string, evenIfExpired: boolean, override?: boolean) =>
      post(`${productId}/orders/${id}/confirm`, { reference: id, evenIfExpired, override });
    expect((await confirm(first.id, false)).body.code).toBe('order_expired');
    expect((await confirm(first.id, true)).body.detail).toMatch(/The limit is 1 per buyer.* override/);
    expect((await confirm(first.id, true, true)).body).toMatchObject({
      override: true,
      status: 'confirmed',
      reference: first.id,
      expiresAt: null,
    });
    expect((await confirm(second.id, true, true)).body).toMatchObject({
      code: 'order_expired',
      detail: expect.stringMatching(/No units are available/),
    });
    expect(await audit(productId)).toEqual([]);
  });

  test('an instant sale keeps its first reference, with no second order event', async () => {
    const productId = await shop.product({ stock: 2 });
    const byShop = { key: 'k', token: ADMIN_TOKEN };
    const { id } = (await shop.a.buy({ productId }, byShop)).body.order;
    const answers = await crowd(2, 2, (i) =>
      shop.at(i).shop('POST', `/products/${productId}/orders/${id}/confirm`, { reference: `pay-${i}` }),
    );
    expect(tally(answers)).toEqual({ 200: 1, order_confirmed: 1 });
    const { reference } = answers.find(({ status }) => status === 200)!.body;
    expect(await allPages(shop.b, `/products/${productId}/orders?reference=${reference}`)).toMatchObject([
      { id, reference },
    ]);
    expect(await allPages(shop.b, `/products/${productId}/orders?reference=other`)).toEqual([]);
    expect((await shop.b.buy({ productId }, byShop)).body.order.reference).toBe(reference);
    expect(
      (await allPages(shop.a, `/products/${productId}/events`)).filter(({ order }) => order),
    ).toHaveLength(1);
    expect(await audit(productId)).toEqual([]);
    expect((await post(`${productId}/orders/${id}/refund`)).body.reference).toBe(reference);
    expect(await audit(productId)).toEqual([]);
  });
});

test('one call gives the availability of 200 products, and may be cached for a second', async () => {
  const ids = [await shop.product(PRICED, 'a,b'), await shop.product({ stock: 1 })];
  const ask = (all: string[]) =>
    shop.b.call(
      'GET',
      `/availability?${new URLSearchParams(all.map((id) => ['ids', id] as [string, string])).toString()}`,
    );
  const unknown = Array.from({ length: 198 }, (_, i) => `none-${i}`);
  const { body, headers } = await ask([...unknown, ...ids]);
  expect(body.items).toEqual(
    await Promise.all(ids.map(async (id) => ({ ...(await shop.state(id)), serverTime: expect.any(String) }))),
  );
  expect(headers.get('cache-control')).toBe('public, max-age=1');
  expect((await ask(['a,b'])).body.items).toHaveLength(1);
  for (const refused of [await ask([]), await ask([...unknown, ...ids, 'more'])])
    expect([refused.status, refused.headers.get('cache-control')]).toEqual([400, null]);
});
