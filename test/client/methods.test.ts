import { NestFactory } from '@nestjs/core';
import { SeckillClient } from '../../src/client/index.js';
import { StockModule, StockService } from '../../src/stock/index.js';
import { ADMIN_TOKEN, Instance } from '../support/instance.js';

/** The compiler holds the client to the service's methods, arguments and results. */
type Sale = Omit<StockService, 'submit'>;

const ID = '茶/50% off?#';
let instance: Instance;
let client: SeckillClient;

async function all<Item>(items: AsyncIterable<Item>) {
  const list: Item[] = [];
  for await (const item of items) list.push(item);
  return list;
}

beforeAll(async () => {
  instance = await Instance.start({ STORE_URL: 'memory:' });
  client = new SeckillClient({ url: `${instance.url}/`, token: () => Promise.resolve(ADMIN_TOKEN) });
});
afterAll(() => instance?.stop());

/** Calls every method, and gives what each answered, with the times and the random ids blanked. */
async function story(sale: Sale) {
  const answers: unknown[] = [];
  const note = async <Result>(call: Promise<Result>) => {
    const answer = await call.catch(({ code, status, message, order }) => ({ code, status, message, order }));
    answers.push(answer);
    return answer as Result;
  };
  const terms = {
    variants: [{ id: 'a/b', stock: 4 }],
    price: 100,
    currency: 'EUR',
    holdSeconds: 60,
    waitingList: true,
  };
  const purchase = {
    productId: ID,
    buyerId: 'ann',
    variantId: 'a/b',
    quantity: 3,
    idempotencyKey: ' "é\\" ',
  };
  for (let i = 0; i < 2; i++) {
    await note(sale.createProduct(ID, terms));
    await note(sale.setVariant(ID, 'c', { price: 5 }));
    await note(sale.restock(ID, { variantId: 'a/b', delta: 1, idempotencyKey: 'more' }));
    await note(sale.enter(ID, { buyerId: 'b/o', variantId: 'c' }));
    await note(sale.purchase(purchase));
  }
  const { id } = (await sale.purchase(purchase)).order;
  await note(sale.getOrder(ID, id, { buyerId: 'ann' }));
  await note(sale.getOrder(ID, id, { buyerId: 'eve' }));
  await note(sale.cancel(ID, id, { buyerId: 'eve' }));
  await note(sale.extend(ID, id, { expiresAt: new Date('2099-01-01') }));
  await note(sale.confirm(ID, id, { reference: 'a&b' }));
  await note(sale.cancel(ID, id));
  await note(sale.refund(ID, id, { items: [{ variantId: 'a/b' }], idempotencyKey: 'one' }));
  await note(sale.listOrders(ID, { reference: 'a&b' }));
  await note(sale.refund(ID, id));
  await note(all(sale.exportOrders(ID, { status: 'refunded' })).then((pieces) => pieces.join('')));
  await note(sale.findOrders({ reference: 'a&b' }));
  await note(sale.listOrderEvents(ID, id));
  await note(all(sale.exportLedger({ productId: ID, from: new Date(0) })).then((pieces) => pieces.join('')));
  await note(sale.getEntry(ID, 'b/o'));
  await note(sale.listEntries(ID, { status: 'waiting' }));
  for (let i = 0; i < 2; i++) await note(sale.withdraw(ID, 'b/o'));
  await note(sale.setStock(ID, { variants: [{ id: 'a/b', total: 9 }], sequence: 1 }));
  for (const ids of [['a/b'], ['c', 'a/b']]) await note(sale.listVariants(ID, { ids }));
  await note(sale.blockBuyers(ID, { buyerIds: ['b/o'], reason: 'A script' }));
  await note(sale.listBlockedBuyers(ID));
  await note(sale.unblockBuyer(ID, 'b/o', { actor: 'kim', reason: 'A person after all' }));
  await note(sale.updateProduct(ID, { holdSeconds: null }));
  await note(sale.updateProduct(ID, { limit: 1 } as object));
  await note(sale.getAvailability([ID, 'absent']));
  await note(sale.getAvailability([]));
  await note(sale.listProducts({ limit: 1 }));
  await note(sale.listEvents(ID));
  await note(sale.audit(ID));
  await note(sale.deleteProduct(ID));
  await note(sale.deleteProduct(ID, { force: true }));
  await note(sale.getProduct(ID));
  await note(sale.createProduct(ID, { stock: 1 }));
  await note(sale.createProduct(ID, { stock: 1, reopen: true }));
  return JSON.parse(JSON.stringify(answers).replace(/([oe]\d+)-\w{8,}|\d{4}-[\d-]+T[\d:.]+Z/g, '$1'));
}

test('it answers as StockService does', async () => {
  const root = { module: class {}, imports: [StockModule.forRoot({ storeUrl: 'memory:' })] };
  const app = await NestFactory.createApplicationContext(root, { logger: false });
  const embedded = await story(app.get(StockService)).finally(() => app.close());
  expect(embedded.flatMap((answer: any) => answer?.code ?? [])).toEqual([
    ...['unknown_order', 'unknown_order', 'order_confirmed', 'unknown_entry'],
    ...['invalid_request', 'product_in_use', 'unknown_product', 'product_deleted'],
  ]);
  expect(await story(client)).toEqual(embedded);
});

test('it iterates over pages, and has the routes that the service lacks', async () => {
  await client.createProduct('p', { stock: 9 });
  for (const buyerId of ['a', 'b', 'a', 'a']) await client.purchase({ productId: 'p', buyerId });
  expect(await all(client.iterateOrders('p', { buyerId: 'a', limit: 2 }))).toHaveLength(3);
  expect(await all(client.iterateEvents('p', { limit: 2 }))).toHaveLength(5);
  expect(await client.setWebhookCursor('p', { after: null })).toEqual(
    (await all(client.iterateWebhookBacklog()))[0],
  );
  expect(await client.metrics()).toMatch(/^seckill_/m);
  await Promise.all([client.live(), client.ready()]);
});

test.each<[string, () => unknown]>([
  ['an empty id, which would list the orders', () => client.getOrder('p', '')],
  ['an id that would delete the product', () => client.withdraw('p', '..')],
  ['a missing id', () => client.getProduct(undefined as never)],
  ['NaN, which would clear a limit', () => client.updateProduct('p', { perBuyerLimit: NaN })],
  [
    'an invalid Date, which would open the sale',
    () => client.updateProduct('p', { startsAt: new Date('soon') }),
  ],
  ['a misspelt owner', () => client.cancel('p', 'o1', { userId: 'a' } as object)],
  ['a key that no header can carry', () => client.purchase({ productId: 'p', idempotencyKey: '茶' })],
  ["a restock with no key of the caller's own", () => client.restock('p', { delta: 1 } as never)],
  ['a deadline of 0', () => client.getProduct('p', { timeoutMs: 0 })],
  ['a URL with no scheme', () => new SeckillClient({ url: 'localhost:8888' })],
])('it refuses %s', async (_, call) => {
  await expect(Promise.resolve().then(call)).rejects.toMatchObject({ code: 'invalid_request' });
});
