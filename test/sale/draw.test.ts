import { createHash, createHmac } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { SignJWT } from 'jose';
import { Child } from '../support/child.js';
import { ADMIN_TOKEN } from '../support/instance.js';
import { allPages, buyerToken, crowd, JWT_SECRET, Shop, tally } from '../support/shop.js';
import { until } from '../support/until.js';
import { metric } from '../support/metric.js';

let shop: Shop;
beforeAll(async () => (shop = await Shop.start({ LOCK_WAIT_MS: '30000', BUYER_JWT_SECRET: JWT_SECRET })));
afterAll(() => shop.stop());

const LATER = '2999-01-01T00:00:00Z';
const call = (method: string, path: string, body?: object) => shop.a.shop(method, `/products/${path}`, body);
const enter = (id: string, buyerId: string, fields = {}, at = 0) =>
  shop.at(at).shop('POST', `/products/${id}/entries`, { buyerId, ...fields });
const entry = async (id: string, buyerId: string) =>
  (await shop.b.shop('GET', `/products/${id}/entries/${buyerId}`)).body;
const buy = (fields: Record<string, unknown>, at = 0) => shop.at(at).buy(fields, { token: ADMIN_TOKEN });
const openIn = (id: string, ms: number) => call('PATCH', id, { startsAt: new Date(Date.now() + ms) });
const audit = async (id: string) => (await call('GET', `${id}/audit`)).body.problems;
const winners = async (id: string) =>
  (await allPages(shop.a, `/products/${id}/orders`)).map(({ buyerId }) => buyerId);
const numberOf = (seed: string, buyerId: string) => createHmac('sha256', seed).update(buyerId).digest('hex');
const inDrawOrder = (seed: string, ids: string[]) =>
  ids
    .map((id) => numberOf(seed, id) + id)
    .sort()
    .map((text) => text.slice(64));

describe('a draw', () => {
  test('of 3,000 entries for 50 units goes to the 50 lowest numbers, and scripts at the opening get nothing', async () => {
    const productId = await shop.product({ stock: 50, perBuyerLimit: 1, draw: true, startsAt: LATER });
    const buyers = Array.from({ length: 3000 }, (_, i) => `买家${i}`);
    expect(tally(await crowd(3000, 100, (i) => enter(productId, buyers[i]!, {}, i)))).toEqual({ 201: 3000 });
    const before = (await openIn(productId, 500)).body;
    expect(before).toMatchObject({ waiting: 3000, draw: { seed: null } });

    const scripts = await crowd(20, 20, async (i) => {
      for (;;) {
        const answer = await buy({ productId, buyerId: `script-${i}` }, i);
        if (answer.body.code !== 'not_started') return answer;
      }
    });
    expect(tally(scripts)).toEqual({ sold_out: 20 });
    const { draw, waiting } = await shop.state(productId);
    expect([createHash('sha256').update(draw.seed).digest('hex'), waiting]).toEqual([
      before.draw.seedHash,
      2950,
    ]);
    const order = inDrawOrder(draw.seed, buyers);
    expect(await winners(productId)).toEqual(order.slice(0, 50));
    expect(await entry(productId, order[0]!)).toMatchObject({
      status: 'won',
      position: null,
      order: { status: 'confirmed', fromEntry: true },
    });
    expect(await entry(productId, order[2999]!)).toMatchObject({
      status: 'waiting',
      position: 2950,
      order: null,
    });
    expect((await enter(productId, 'late')).body.position).toBe(2951);
    expect((await allPages(shop.b, `/products/${productId}/entries`, 700)).length).toBe(3001);
    expect(await allPages(shop.b, `/products/${productId}/entries?status=won`)).toHaveLength(50);
    expect(await audit(productId)).toEqual([]);
  });

  test('opens with no request, keeps its seed secret until then, and is made once', async () => {
    const productId = await shop.product({ stock: 1, draw: true, startsAt: LATER, holdSeconds: 600 });
    const answers = [
      await enter(productId, 'ann'),
      await enter(productId, 'bo'),
      await enter(productId, 'ann'),
    ];
    expect(answers.map(({ status, body }) => [status, body.position])).toEqual([
      [201, null],
      [201, null],
      [200, null],
    ]);
    expect((await call('PATCH', productId, { startsAt: null })).status).toBe(400);
    const shown = [
      answers,
      await allPages(shop.a, `/products/${productId}/events`),
      await allPages(shop.a, `/products/${productId}/entries`),
      await openIn(productId, 300),
    ];

    await until('the draw', async () => (await shop.state(productId)).held === 1);
    const { seed } = (await shop.state(productId)).draw;
    for (const secret of [seed, numberOf(seed, 'ann').slice(0, 16)])
      expect(JSON.stringify(shown) + shop.a.child.output + shop.b.child.output).not.toContain(secret);
    await call('PATCH', productId, { startsAt: LATER });
    expect((await enter(productId, 'cy')).body.position).toBe(2);
    expect((await openIn(productId, 0)).body.draw.seed).toBe(seed);
    expect(
      (await allPages(shop.a, `/products/${productId}/events`)).filter(
        ({ type }) => type === 'product.drawn',
      ),
    ).toHaveLength(1);

    const code = /```js\n(.*?)```/s.exec(
      readFileSync(new URL('../../docs/draw.md', import.meta.url), 'utf8'),
    )![1]!;
    const check = new Child(process.execPath, ['--input-type=module', '-e', code], {
      env: {
        PRODUCT_URL: `${shop.a.url}/products/${productId}`,
        SEED_HASH: (shown[3] as any).body.draw.seedHash,
        BUYER_ID: 'ann',
      },
    });
    expect([await check.exited, check.output]).toEqual([
      0,
      `The seed matches its hash: true\nYour number: ${numberOf(seed, 'ann')}\n`,
    ]);
  });

  test('with more winners than one turn serves, over sizes and a cap, goes in order of number', async () => {
    const sizes = ['S', 'M', 'L'];
    const productId = await shop.product({
      variants: sizes.map((id) => ({ id, stock: id === 'S' ? 5 : 2000 })),
      stock: 1700,
      draw: true,
      startsAt: LATER,
    });
    const wish = (buyerId: string) => ({
      variantId: sizes[Number(buyerId) % 3]!,
      quantity: Number(buyerId) % 7 === 0 ? 2 : 1,
    });
    const buyers = Array.from({ length: 2400 }, (_, i) => `${i}`);
    await crowd(2400, 100, (i) => enter(productId, buyers[i]!, wish(buyers[i]!), i));
    const { seed } = (await openIn(productId, 0)).body.draw;

    const left: Record<string, number> = { S: 5, M: 2000, L: 2000, cap: 1700 };
    const expected = inDrawOrder(seed, buyers).filter((buyerId) => {
      const { variantId, quantity } = wish(buyerId);
      if (quantity > Math.min(left[variantId]!, left.cap!)) return false;
      for (const name of [variantId, 'cap']) left[name]! -= quantity;
      return true;
    });
    await until('the serving', async () => (await shop.state(productId)).available === left.cap);
    expect(await winners(productId)).toEqual(expected);
    expect(await audit(productId)).toEqual([]);
  });
});

describe('a waiting list', () => {
  const returns: Record<string, (id: string, orderId: string) => Promise<unknown>> = {
    cancelled: (id, orderId) => call('POST', `${id}/orders/${orderId}/cancel`),
    expired: (id, orderId) =>
      until(
        'the expiry',
        async () => (await call('GET', `${id}/orders/${orderId}`)).body.status === 'expired',
      ),
    refunded: (id, orderId) =>
      call('POST', `${id}/orders/${orderId}/confirm`).then(() =>
        call('POST', `${id}/orders/${orderId}/refund`),
      ),
    restocked: (id) => call('POST', `${id}/restock`, { delta: 1, variantId: 'M' }),
  };

  test('gives a cancelled unit to the next entry, and not to a purchase in the very same batch', async () => {
    const productId = await shop.product({ stock: 1, waitingList: true, holdSeconds: 600 });
    const { order } = (await buy({ productId, buyerId: 'first' })).body;
    await enter(productId, 'next');
    const queued = (count: number) =>
      until('the queue', async () => (await metric('seckill_queue_depth', shop.a)) === count);

    await shop.store.lock(productId);
    const cancelled = returns.cancelled!(productId, order.id);
    await queued(1);
    const script = buy({ productId, buyerId: 'script' });
    await queued(2);
    await shop.store.unlock(productId);
    await cancelled;
    expect((await script).body.code).toBe('sold_out');
    expect(await winners(productId)).toEqual(['first', 'next']);
  });

  test.each(Object.keys(returns))(
    'gives a unit that is %s to the next entry that it fits, and not to a purchase that races for it',
    async (how) => {
      const variants = [
        { id: 'M', stock: 1 },
        { id: 'L', stock: 0 },
      ];
      const productId = await shop.product({
        variants,
        waitingList: true,
        holdSeconds: how === 'expired' ? 3 : 600,
      });
      const { order } = (await buy({ productId, buyerId: 'first', variantId: 'M' })).body;
      await call('PATCH', productId, { holdSeconds: 600 });
      await enter(productId, 'other-size', { variantId: 'L' });
      await enter(productId, 'wants-two', { variantId: 'M', quantity: 2 });
      expect((await enter(productId, 'next', { variantId: 'M' })).body).toMatchObject({
        status: 'waiting',
        position: 2,
      });
      await enter(productId, 'after', { variantId: 'M' });

      let racing = true;
      const scripts = crowd(6, 6, async (i) => {
        while (racing)
          expect((await buy({ productId, buyerId: `script-${i}`, variantId: 'M' }, i)).body.code).toBe(
            'sold_out',
          );
      });
      await returns[how]!(productId, order.id).finally(() => (racing = false));
      await scripts;
      expect(await winners(productId)).toEqual(['first', 'next']);
      expect([
        (await entry(productId, 'wants-two')).position,
        (await entry(productId, 'after')).position,
      ]).toEqual([1, 2]);
      expect(await audit(productId)).toEqual([]);
    },
  );

  test('passes over buyers at their limit, who keep their places, and leaves to a purchase what no entry can use', async () => {
    const productId = await shop.product({
      variants: [
        { id: 'M', stock: 0 },
        { id: 'L', stock: 40 },
      ],
      perBuyerLimit: 1,
      waitingList: true,
      holdSeconds: 600,
    });
    await crowd(40, 1, (i) => enter(productId, `u${i}`, { variantId: 'M' }));
    const others = await crowd(40, 10, (i) => buy({ productId, buyerId: `u${i}`, variantId: 'L' }, i));
    await enter(productId, 'last', { variantId: 'M' });
    await call('POST', `${productId}/restock`, { delta: 3, variantId: 'M' });
    expect((await buy({ productId, buyerId: 'direct', variantId: 'M' })).status).toBe(201);
    expect((await winners(productId)).slice(40)).toEqual(['last', 'direct']);
    await call('POST', `${productId}/orders/${others[35]!.body.order.id}/cancel`);
    expect([(await entry(productId, 'u35')).status, (await entry(productId, 'u0')).position]).toEqual([
      'won',
      1,
    ]);
    expect(await audit(productId)).toEqual([]);
  });

  test('lets a buyer withdraw and enter again, but win only once', async () => {
    const productId = await shop.product({ stock: 1, waitingList: true, holdSeconds: 600 });
    const won = (await enter(productId, 'ann')).body;
    expect(won).toMatchObject({ status: 'won', order: { status: 'held' } });
    await crowd(2, 1, (i) => enter(productId, ['bo', 'cy'][i]!));
    expect((await enter(productId, 'bo', { quantity: 2 })).body.code).toBe('already_entered');
    expect((await call('DELETE', `${productId}/entries/bo`)).status).toBe(204);
    expect((await call('DELETE', `${productId}/entries/bo`)).body.code).toBe('unknown_entry');
    expect((await enter(productId, 'bo')).body.position).toBe(2);
    expect(
      (await allPages(shop.a, `/products/${productId}/entries`, 1)).map(({ buyerId }) => buyerId),
    ).toEqual(['ann', 'cy', 'bo']);

    await call('POST', `${productId}/orders/${won.order.id}/cancel`);
    expect((await call('DELETE', `${productId}/entries/ann`)).body.code).toBe('already_entered');
    expect((await enter(productId, 'ann')).body).toMatchObject({
      status: 'won',
      order: { status: 'cancelled' },
    });
    expect([await winners(productId), await audit(productId)]).toEqual([['ann', 'cy'], []]);
  });

  test('is not served during a pause, and never after the end', async () => {
    const productId = await shop.product({ stock: 0, waitingList: true });
    await crowd(2, 1, (i) => enter(productId, ['ann', 'bo'][i]!));
    expect((await call('DELETE', productId)).body.code).toBe('product_in_use');
    await call('PATCH', productId, { paused: true });
    await call('POST', `${productId}/restock`, { delta: 1 });
    expect((await entry(productId, 'ann')).status).toBe('waiting');
    await call('PATCH', productId, { paused: false });
    await call('PATCH', productId, { endsAt: new Date(Date.now() - 1000) });
    await call('PATCH', productId, { endsAt: null });
    await call('POST', `${productId}/restock`, { delta: 1 });
    expect([(await entry(productId, 'ann')).status, (await entry(productId, 'bo')).status]).toEqual([
      'won',
      'lost',
    ]);
    expect((await enter(productId, 'cy')).body.code).toBe('ended');
    expect([(await buy({ productId })).status, await audit(productId)]).toEqual([201, []]);
  });

  test.each([
    [{}, {}, 'no_waiting_list'],
    [{ waitingList: true, startsAt: LATER }, {}, 'not_started'],
    [{ waitingList: true }, { quantity: 11 }, 'invalid_request'],
    [{ waitingList: true }, { buyerId: undefined }, 'invalid_request'],
    [{ waitingList: true, perBuyerLimit: 1 }, { quantity: 2 }, 'limit_reached'],
    [{ waitingList: true, variants: [{ id: 'M', stock: 0 }] }, {}, 'invalid_request'],
    [{ waitingList: true, variants: [{ id: 'M', stock: 0 }] }, { variantId: 'L' }, 'unknown_variant'],
  ])('on %j, the entry %j is %s', async (terms, fields, code) => {
    expect((await enter(await shop.product({ stock: 0, ...terms }), 'ann', fields)).body.code).toBe(code);
  });

  test("hides one buyer's entry from another", async () => {
    const path = `/products/${await shop.product({ stock: 0, waitingList: true })}/entries`;
    const [ann, bo] = await Promise.all([buyerToken('ann'), buyerToken('bo')]);
    expect((await shop.a.call('POST', path, { token: ann })).body.buyerId).toBe('ann');
    const statuses = (method: string) =>
      crowd(
        3,
        1,
        async (i) => (await shop.b.call(method, `${path}/ann`, { token: [undefined, bo, ann][i] })).status,
      );
    expect([await statuses('GET'), await statuses('DELETE')]).toEqual([
      [401, 403, 200],
      [401, 403, 204],
    ]);
  });
});

test('a presale admits only tokens with the claim until its time, and always answers a replay', async () => {
  const productId = await shop.product({
    stock: 20,
    waitingList: true,
    requires: { claim: 'groups', value: 'members', until: LATER },
  });
  const tokenWith = (groups: unknown) =>
    new SignJWT({ groups })
      .setProtectedHeader({ alg: 'HS256' })
      .setSubject('ann')
      .setExpirationTime('10m')
      .sign(Buffer.from(JWT_SECRET));
  const buyWith = async (groups: unknown, key?: string) =>
    (await shop.a.buy({ productId }, { token: await tokenWith(groups), key })).status;
  for (const groups of ['members', ['staff', 'members'], 'staff members'])
    expect(await buyWith(groups)).toBe(201);
  for (const groups of [undefined, 'non-members', ['member'], { members: true }])
    expect(await buyWith(groups)).toBe(403);
  expect(
    (await shop.a.call('POST', `/products/${productId}/entries`, { token: await tokenWith([]) })).body.code,
  ).toBe('not_eligible');
  expect([
    await buyWith('members', 'k'),
    await buyWith('none', 'k'),
    (await buy({ productId })).status,
    (await buy({ productId, claims: { groups: ['members'] } })).status,
    (await buy({ productId, override: true })).status,
  ]).toEqual([201, 201, 403, 201, 201]);
  await call('PATCH', productId, {
    requires: { claim: 'groups', value: 'members', until: new Date(Date.now() - 1000) },
  });
  expect(await buyWith(undefined)).toBe(201);
});
