import { parse } from 'csv-parse/sync';
import { guideProgram, runProgram } from '../lock/guide.js';
import { ADMIN_TOKEN, Instance } from '../support/instance.js';
import { PostgresServer } from '../support/postgres-server.js';
import { STORE } from '../support/sale-store.js';
import { allPages, crowd, Shop, tally } from '../support/shop.js';
import { until } from '../support/until.js';

const AGENTS = { Ada: 'the-token-of-ada-0123456789', Bea: 'the-token-of-bea-0123456789' };
const PRICED = { stock: 50, price: 5000, currency: 'EUR' };
let shop: Shop;
beforeAll(async () => {
  shop = await Shop.start({ STAFF_TOKENS: `Ada:support:${AGENTS.Ada},Bea:support:${AGENTS.Bea}` });
});
afterAll(() => shop.stop());

const buy = async (productId: string, buyerId: string, quantity = 1) =>
  (await shop.a.shop('POST', '/seckill', { productId, buyerId, quantity })).body.order;
const pathOf = ({ productId, id }: any) => `/products/${productId}/orders/${id}`;
const act = (name: keyof typeof AGENTS, order: any, action: string, body: object, key?: string) =>
  (name === 'Ada' ? shop.a : shop.b).call('POST', `${pathOf(order)}/${action}`, {
    token: AGENTS[name],
    body,
    key,
  });
const expectSoundBooks = async (id: string) =>
  expect((await shop.b.shop('GET', `/products/${id}/audit`)).body.problems).toEqual([]);

test('any id that a customer has finds the order, and its history says who did what and why', async () => {
  const ids = [await shop.product({ ...PRICED, holdSeconds: 600 }), await shop.product(PRICED)];
  const orders = [
    await buy(ids[0]!, 'finder', 2),
    await buy(ids[0]!, 'finder'),
    await buy(ids[1]!, 'finder'),
  ];
  await buy(ids[0]!, 'another');
  expect((await act('Ada', orders[0], 'confirm', { reference: 'pi_1', amount: 5000 })).body.code).toBe(
    'amount_mismatch',
  );
  await act('Ada', orders[0], 'confirm', { reference: 'pi_1', amount: 10_000 });
  await act('Ada', orders[2], 'confirm', { reference: 'pi_1' });
  await act(
    'Bea',
    orders[0],
    'refund',
    { quantity: 1, amount: 4500, reference: 're_1', reason: 'Too small' },
    'k',
  );
  await act('Bea', orders[1], 'cancel', { reason: 'By phone' });
  expect((await act('Bea', orders[0], 'refund', { actor: 'Ada' })).status).toBe(403);

  const found = async (query: string, limit?: number) =>
    (await allPages(shop.b, `/orders?${query}`, limit)).map(({ id }) => id);
  for (const limit of [1, 2, 100])
    expect(await found('buyerId=finder', limit)).toEqual(orders.map(({ id }) => id));
  expect(await found('reference=pi_1', 1)).toEqual([orders[0].id, orders[2].id]);
  expect(await found(`orderId=${orders[2].id}`)).toEqual([orders[2].id]);
  for (const query of ['reference=pi_', 'reference=pi_1&buyerId=another', 'orderId=junk'])
    expect(await found(query)).toEqual([]);
  expect((await shop.a.shop('GET', '/orders')).status).toBe(400);

  const history = (order: any) => allPages(shop.b, `${pathOf(order)}/events`, 2);
  expect(await history(orders[0])).toMatchObject([
    { type: 'order.held', actor: 'shop' },
    { type: 'order.confirmed', actor: 'Ada' },
    {
      actor: 'Bea',
      reason: 'Too small',
      refund: { quantity: 1, amount: 4500, reference: 're_1' },
      order: { netAmount: 5500 },
    },
  ]);
  expect((await history(orders[1]))[1]).toMatchObject({
    type: 'order.cancelled',
    actor: 'Bea',
    reason: 'By phone',
  });
  expect((await history(orders[2]))[1]).toMatchObject({ changes: { orderReference: { reference: 'pi_1' } } });
  await expectSoundBooks(ids[0]!);
});

test('two agents who refund one order at once never return more than was paid', async () => {
  const order = await buy(await shop.product(PRICED), 'ann');
  const answers = await crowd(20, 20, (i) =>
    act(i % 2 ? 'Ada' : 'Bea', order, 'refund', { amount: 1500 }, `k${i}`),
  );
  expect(tally(answers)).toEqual({ 200: 3, invalid_request: 17 });
  expect((await act('Ada', order, 'refund', { expect: { refundedAmount: 0 } })).body.code).toBe(
    'changed_meanwhile',
  );
  expect((await act('Ada', order, 'refund', {})).body).toMatchObject({
    status: 'refunded',
    refundedAmount: 5000,
    netAmount: 0,
  });
  const other = await buy(order.productId, 'bo');
  const wholes = await crowd(3, 1, (i) =>
    act('Bea', other, 'refund', { reference: ['re_1', 're_1', 're_2'][i] }),
  );
  expect(wholes.map(({ status }) => status)).toEqual([200, 200, 409]);
  await expectSoundBooks(order.productId);
  if (!(shop.store.server instanceof PostgresServer)) return;
  const columns = 'refunded_amount, net_amount, refunded_at IS NOT NULL AS dated';
  expect(
    await shop.store.server.query(`SELECT ${columns} FROM nest_seckill.orders_v1 WHERE id = $1`, [order.id]),
  ).toEqual([{ refunded_amount: '5000', net_amount: '0', dated: true }]);
});

test("in both CSVs amounts add up, and users' text stays text", async () => {
  const productId = await shop.product({ ...PRICED, price: 129_950 });
  const buyers = ['1.10', '1,5', '3-4', 'MAR1', 'true', '=1+1', '-5', '42', 'ann', 'mary'];
  const orders = await crowd(buyers.length, 1, (i) => buy(productId, buyers[i]!));
  await act('Ada', orders[0], 'confirm', { reference: 'late;1' });
  await act('Ada', orders[0], 'refund', { restock: false, reason: '@SUM(A1)' });
  const rowsOf = async (path: string) =>
    parse<Record<string, string>>((await shop.b.shop('GET', `${path}decimalMark=comma`)).body, {
      bom: true,
      columns: true,
      delimiter: ';',
    });

  const shown = [...buyers.slice(0, -3).map((id) => `'${id}`), ...buyers.slice(-3)];
  const listed = await rowsOf(`/products/${productId}/orders.csv?`);
  expect(listed.map(({ buyerId }) => buyerId)).toEqual(shown);
  expect(listed[0]).toMatchObject({ amount: '1299,50', netAmount: '0,00', writtenOffQuantity: '1' });
  const ledger = await rowsOf(`/ledger.csv?productId=${productId}&`);
  expect(ledger.map(({ buyerId }) => buyerId)).toEqual([...shown, shown[0]]);
  expect([ledger[0], ledger.at(-1)]).toMatchObject([
    { type: 'payment', amount: '1299,50', reference: 'late;1' },
    {
      type: 'refund',
      amount: '-1299,50',
      quantity: '-1',
      writtenOffQuantity: '1',
      actor: 'Ada',
      reason: "'@SUM(A1)",
    },
  ]);
});

test('no freed unit reaches one of 1,000 blocked accounts, though the instance dies in the middle', async () => {
  const productId = await shop.product({ stock: 1000, holdSeconds: 600, waitingList: true });
  const buyerIds = Array.from({ length: 1000 }, (_, i) => `bot-${i}`);
  const enter = (buyerId: string, turn = 0) =>
    shop.at(turn).shop('POST', `/products/${productId}/entries`, { buyerId });
  await crowd(1000, 100, (i) => buy(productId, buyerIds[i]!));
  await crowd(1000, 100, (i) => enter(buyerIds[i]!, i));
  await enter('honest');

  const doomed = await Instance.start({ STORE_URL: shop.store.url });
  try {
    const block = doomed.shop('POST', `/products/${productId}/blocked-buyers`, {
      buyerIds,
      reason: 'Reseller',
    });
    await until('the block', async () => (await shop.state(productId)).waiting <= 1);
    await Promise.allSettled([doomed.stop(), block]);
  } finally {
    await doomed.stop();
  }
  expect((await shop.b.buy({ productId, buyerId: 'bot-999' })).body.code).toBe('not_eligible');
  await until('the holds to be cancelled', async () => (await shop.state(productId)).available === 999);

  const orders = await allPages(shop.b, `/products/${productId}/orders`);
  expect(orders.slice(1000)).toMatchObject([{ buyerId: 'honest', status: 'held' }]);
  const blocked = await allPages(shop.a, `/products/${productId}/blocked-buyers`, 300);
  expect(blocked.map(({ buyerId }) => buyerId)).toEqual(buyerIds.toSorted());
  expect(blocked[0]).toMatchObject({ actor: 'shop', reason: 'Reseller' });
  await shop.a.shop('DELETE', `/products/${productId}/blocked-buyers/bot-999`);
  expect((await shop.b.buy({ productId, buyerId: 'bot-999' })).status).toBe(201);
  await expectSoundBooks(productId);
});

// The recipe needs a PostgreSQL of the shop's, and that run has one.
if (STORE === 'postgres') {
  test("the manual's recipe copies each order once, with a reference that came late", async () => {
    const server = shop.store.server as PostgresServer;
    const productId = await shop.product({ ...PRICED, stock: 150 });
    const { program } = await guideProgram('ts', 'docs/support.md');
    const copy = () =>
      runProgram(program, {
        URL: shop.a.url,
        TOKEN: ADMIN_TOKEN,
        PRODUCT: productId,
        DATABASE_URL: server.url,
      });
    const orders = await crowd(150, 10, (i) => buy(productId, `b${i}`));
    expect(await copy()).toEqual([0, '']);
    await act('Ada', orders[0], 'confirm', { reference: 'late' });
    await act('Ada', orders[1], 'refund', { amount: 700 }, 'k');
    expect(await Promise.all([copy(), copy()])).toEqual([
      [0, ''],
      [0, ''],
    ]);
    expect(
      await server.query(
        "SELECT count(*), sum(net_amount), array_agg(id) FILTER (WHERE reference = 'late') AS late FROM sale_orders",
      ),
    ).toEqual([{ count: '150', sum: String(150 * 5000 - 700), late: [orders[0].id] }]);
  });
}
