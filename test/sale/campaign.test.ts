import { allPages, crowd, Shop, tally } from '../support/shop.js';
import { until } from '../support/until.js';

let shop: Shop;
beforeAll(async () => (shop = await Shop.start()));
afterAll(() => shop.stop());

const LATER = '2999-01-01T00:00:00.000Z';
const call = (method: string, path: string, body?: object, turn = 0) =>
  shop.at(turn).shop(method, `/products/${path}`, body);
const buy = (fields: Record<string, unknown>, turn = 0) => shop.at(turn).buy(fields);
const expectSoundBooks = async (id: string) =>
  expect((await call('GET', `${id}/audit`)).body.problems).toEqual([]);

test("a buyer who clicks 200 SKUs at once gets exactly the evening's limit, and at most each group's", async () => {
  const productId = await shop.product({ variants: [], perBuyerLimit: 7, currency: 'CNY', price: 100 });
  const groupOf = (sku: number) => `g${sku % 4}`;
  const added = await call('PATCH', productId, {
    groups: [0, 1, 2, 3].map((i) => ({ id: groupOf(i), perBuyerLimit: 2 })),
    variants: Array.from({ length: 2000 }, (_, sku) => ({ id: `sku-${sku}`, group: groupOf(sku), stock: 5 })),
  });
  expect(added.body).toMatchObject({ total: 10_000, variantCount: 2000 });

  const answers = await crowd(200, 200, (i) =>
    buy({ productId, buyerId: 'ann', variantId: `sku-${i}` }, i >> 2),
  );
  expect(tally(answers)).toEqual({ 201: 7, limit_reached: 193 });
  const groups = answers.flatMap(({ status }, sku) => (status === 201 ? groupOf(sku) : []));
  expect([0, 1, 2, 3].map((i) => groups.filter((id) => id === groupOf(i)).length).sort()).toEqual([
    1, 2, 2, 2,
  ]);

  const page = await allPages(shop.b, `/products/${productId}/variants?group=g1`, 300);
  expect(page.map(({ id }) => id)).toEqual(Array.from({ length: 500 }, (_, i) => `sku-${i * 4 + 1}`));
  const [listed] = (await shop.b.call('GET', `/availability?ids=${productId}`)).body.items;
  expect([listed.variantCount, listed.variants, listed.remaining]).toEqual([2000, undefined, 9993]);
  await expectSoundBooks(productId);
});

test('each level has its own window, pause, limit and price, and a refusal names the level', async () => {
  const productId = await shop.product({
    currency: 'EUR',
    price: 1000,
    groups: [{ id: 'tee', price: 4900 }],
    variants: [
      { id: 'S', group: 'tee', stock: 9 },
      { id: 'M', group: 'tee', stock: 9, price: 5900, paused: true },
      { id: 'tv', stock: 1, startsAt: LATER },
      { id: 'mug', stock: 9 },
    ],
  });
  const ask = async (variantId: string) => (await buy({ productId, buyerId: 'ann', variantId }, 1)).body;
  expect([(await ask('S')).order.amount, (await ask('mug')).order.amount]).toEqual([4900, 1000]);
  expect(await ask('tv')).toMatchObject({ code: 'not_started', variantId: 'tv', startsAt: LATER });

  await call('PATCH', productId, { paused: true });
  expect(await ask('mug')).toMatchObject({ code: 'paused' });
  await call('PATCH', productId, { paused: false, groups: [{ id: 'tee', perBuyerLimit: 1 }] });
  expect(await ask('M')).toMatchObject({ code: 'paused', variantId: 'M' });
  expect(await ask('S')).toMatchObject({ code: 'limit_reached', groupId: 'tee' });
  expect(
    (await shop.a.call('GET', `/products/${productId}/variants?ids=M&ids=tv&ids=S`)).body.items,
  ).toMatchObject([
    { id: 'S', group: 'tee', state: 'open', price: 4900 },
    { id: 'M', state: 'paused', price: 5900, ownPrice: 5900 },
    { id: 'tv', state: 'scheduled', price: 1000, opensAt: LATER },
  ]);

  const before = await allPages(shop.a, `/products/${productId}/events`);
  for (const variant of [
    { id: 'S', stock: 10 },
    { id: 'mug', group: 'tee' },
    { id: 's', paused: true },
    { id: 'L', stock: 1, group: 'te' },
  ])
    expect(
      (await call('PATCH', productId, { perBuyerLimit: 5, variants: [variant] })).status,
    ).toBeGreaterThan(399);
  expect((await call('PATCH', productId, { variants: [{ id: 'S', stock: 9, group: 'tee' }] })).status).toBe(
    200,
  );
  expect(await allPages(shop.a, `/products/${productId}/events`)).toEqual(before);
  await expectSoundBooks(productId);
});

test('a list that is added later follows a variant that opens by itself', async () => {
  const productId = await shop.product({
    variants: [
      { id: 'a', stock: 0 },
      { id: 'b', stock: 5 },
    ],
  });
  await call('PATCH', productId, { waitingList: true });
  await call('POST', `${productId}/entries`, { buyerId: 'ann', variantId: 'a' });
  await call('PATCH', productId, { variants: [{ id: 'a', startsAt: new Date(Date.now() + 1000) }] });
  await call('PUT', `${productId}/stock`, { variants: [{ id: 'a', total: 1 }] });
  expect((await buy({ productId, variantId: 'b' })).status).toBe(201);
  const { variants } = await until('the entry to win', async () => {
    const product = await shop.state(productId);
    return product.waiting === 0 && product;
  });
  expect(variants[0]).toMatchObject({ sold: 1, servedTo: 'z000000000000001' });

  // An entry is lost with its variant's end, and its buyer can enter for another.
  const enter = async (variantId: string) =>
    (await call('POST', `${productId}/entries`, { buyerId: 'bo', variantId })).body;
  expect([(await enter('a')).status, (await enter('b')).code]).toEqual(['waiting', 'already_entered']);
  await call('PATCH', productId, { variants: [{ id: 'a', startsAt: null, endsAt: new Date() }] });
  expect([(await call('GET', `${productId}/entries/bo`)).body.status, (await enter('b')).status]).toEqual([
    'lost',
    'won',
  ]);
  await expectSoundBooks(productId);
});

test("the warehouse's messages, doubled and out of order in a rush with holds, never sell beyond the latest count", async () => {
  const productId = await shop.product({ variants: [{ id: 'a', stock: 200 }], holdSeconds: 600 });
  const totals = [200, 90, 150, 20, 60, 10];
  const send = (sequence: number, turn: number) =>
    call('PUT', `${productId}/stock`, { variants: [{ id: 'a', total: totals[sequence] }], sequence }, turn);
  const arrivals = [1, 3, 2, 1, 3, 5, 4, 5, 2, 0];
  await crowd(300, 20, async (i) => {
    if (i % 30 === 15) expect((await send(arrivals[Math.floor(i / 30)]!, i >> 1)).status).toBe(200);
    const { order } = (await buy({ productId, variantId: 'a' }, i)).body;
    if (order && i % 3 === 0) await call('POST', `${productId}/orders/${order.id}/cancel`, undefined, i + 1);
  });

  let [count, taken, highest] = [200, 0, 0];
  for (const { type, changes } of await allPages(shop.a, `/products/${productId}/events`)) {
    if (type === 'product.stock_set') count = totals[(highest = Math.max(highest, changes.sequence))]!;
    if (type === 'order.held') expect(++taken).toBeLessThanOrEqual(count);
    if (type === 'order.cancelled') taken--;
  }
  expect(count).toBe(10);
  expect(taken).toBeGreaterThan(10);
  expect(await shop.state(productId)).toMatchObject({
    total: taken,
    held: taken,
    available: 0,
    shortfall: taken - 10,
  });

  const holds = await allPages(shop.a, `/products/${productId}/orders?status=held`);
  await crowd(taken - 9, 10, (i) => call('POST', `${productId}/orders/${holds[i].id}/cancel`, undefined, i));
  const { total, available, shortfall } = await shop.state(productId);
  expect([total, available, shortfall]).toEqual([10, 1, undefined]);
  const clash = await call('PUT', `${productId}/stock`, { variants: [{ id: 'a', total: 11 }], sequence: 5 });
  expect(clash.body).toMatchObject({ code: 'changed_meanwhile', variantId: 'a' });
  await expectSoundBooks(productId);
});

describe("the shop's slips", () => {
  test('a deleted product that has sold keeps its name, and a rehearsal does not', async () => {
    for (const [rehearsal, code] of [
      [false, 'product_deleted'],
      [true, undefined],
    ] as const) {
      const productId = await shop.product({ stock: 50, rehearsal });
      const stale = (await call('GET', `${productId}/events`)).body.next;
      await buy({ productId });
      expect((await call('DELETE', `${productId}?force=true&ifLastEvent=${stale}`)).body.code).toBe(
        'changed_meanwhile',
      );
      const last = (await call('GET', `${productId}/events`)).body.next;
      expect((await call('DELETE', `${productId}?force=true&ifLastEvent=${last}`)).status).toBe(204);
      expect((await allPages(shop.b, '/products')).map(({ id }) => id)).not.toContain(productId);
      expect((await call('PUT', productId, { stock: 50 }, 1)).body.code).toBe(code);
      expect((await call('PUT', `${productId}?reopen=true`, { stock: 50 })).body.available).toBe(50);
    }
  });

  test("a restock needs a key of the caller's own", async () => {
    const productId = await shop.product({ stock: 0 });
    const restock = (key?: string) =>
      shop.a.shop('POST', `/products/${productId}/restock`, { delta: 100 }, { key });
    expect(
      tally([await restock(), await restock('fallback:1'), await restock('k'), await restock('k')]),
    ).toEqual({
      200: 2,
      invalid_request: 2,
    });
    expect((await shop.state(productId)).total).toBe(100);
  });

  test("metadata is the shop's on every level, but for the keys in publicMetadata", async () => {
    const metadata = { cost: '3', name: 'Tee' };
    const productId = await shop.product({
      metadata,
      groups: [{ id: 'g', metadata }],
      variants: [{ id: 'S', group: 'g', stock: 1, metadata }],
    });
    const paths = [
      `/products/${productId}`,
      `/products/${productId}/variants`,
      `/availability?ids=${productId}`,
    ];
    const seenBy = async (turn: number) =>
      JSON.stringify(await Promise.all(paths.map((path) => shop.at(turn).call('GET', path))));
    expect(await seenBy(0)).not.toMatch(/cost|Tee/);
    await call('PATCH', productId, { publicMetadata: ['name'] });
    expect((await seenBy(1)).match(/cost|Tee/g)).toEqual(Array(7).fill('Tee'));
    expect((await call('GET', productId)).body).toMatchObject({
      metadata,
      groups: [{ metadata }],
      variants: [{ metadata }],
    });
    expect((await call('GET', `${productId}/variants`)).body.items).toMatchObject([{ metadata }]);
  });

  test('a change acts only on what its caller saw, and nobody pays more than they agreed to', async () => {
    const productId = await shop.product({ stock: 0, price: 5000, currency: 'XCG', waitingList: true });
    const seen = (await call('GET', productId)).body;
    expect(seen.currencyDecimals).toBe(2);
    await shop.a.call('POST', `/products/${productId}/entries`, { body: { buyerId: 'ann' } });
    expect(
      (await call('PATCH', productId, { price: 9000, expect: { price: 5000, paused: false } })).status,
    ).toBe(200);
    expect((await call('PATCH', productId, { price: 5500, expect: { price: 5000 } })).body.code).toBe(
      'changed_meanwhile',
    );
    await call('PUT', `${productId}/stock`, { total: 1 });
    expect((await call('GET', `${productId}/entries/ann`)).body).toMatchObject({
      status: 'waiting',
      maxAmount: 5000,
    });
    expect((await buy({ productId, maxAmount: 5000 })).body).toMatchObject({
      code: 'price_changed',
      amount: 9000,
    });
    await call('PATCH', productId, { price: 4500 });
    expect((await call('GET', `${productId}/entries/ann`)).body.order.amount).toBe(4500);
    await expectSoundBooks(productId);
  });

  test('a line that is blank or 0 is left out, and a span of time is no offset', async () => {
    const productId = await shop.product({ variants: ['S', 'M', 'L'].map((id) => ({ id, stock: 5 })) });
    const lines = (...quantities: unknown[]) =>
      quantities.map((quantity, i) => ({ variantId: 'SML'[i], quantity }));
    for (const blank of ['', ' ', null, 0, '0']) {
      expect((await buy({ productId, items: lines(blank, 1, blank) })).body.order.items).toEqual([
        { variantId: 'M', quantity: 1 },
      ]);
      expect((await buy({ productId, items: lines(blank, blank) })).status).toBe(400);
    }
    for (const startsAt of ['2099-01-31 18:00-19:30', '2099-01-31 08:00-09:30', '2099-01-31T18:00:00-19:30'])
      expect((await call('PATCH', productId, { startsAt })).status).toBe(400);
  });
});
