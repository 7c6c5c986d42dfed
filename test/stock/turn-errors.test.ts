// Bugs inside a turn, on a real Redis: what the caller is told, and what is stored.
import { jest } from '@jest/globals';
import { Test, type TestingModule } from '@nestjs/testing';
import { StockModule, StockService } from '../../src/stock/index.js';
import { Draft } from '../../src/stock/rules/draft.js';
import { StockStore } from '../../src/stock/store/store.js';
import { TurnEvents } from '../../src/stock/turn/turn-events.js';
import { ProductIndexes } from '../../src/stores/redis/product-indexes.js';
import { RedisServer } from '../support/redis-server.js';

let redis: RedisServer;
let app: TestingModule;
let stock: StockService;
const logged: unknown[] = [];
// eslint-disable-next-line @typescript-eslint/unbound-method -- It is called with its own `this`.
const { record } = Draft.prototype;

beforeAll(async () => {
  redis = await RedisServer.start();
  const logger = { log() {}, warn() {}, error: (entry: unknown) => logged.push(entry) };
  const imports = [StockModule.forRoot({ storeUrl: redis.url })];
  app = await (await Test.createTestingModule({ imports }).setLogger(logger).compile()).init();
  stock = app.get(StockService);
});
afterEach(() => void jest.restoreAllMocks());
afterAll(() => app.close().then(() => redis.stop()));

/** One batch of purchases. Each outcome is a status or an error. */
function buyTogether(productId: string, buyerIds: string[]) {
  const purchases = buyerIds.map((buyerId) => stock.purchase({ productId, buyerId }));
  return Promise.all(
    purchases.map((purchase) =>
      purchase.then(
        ({ order }) => order.status,
        (error) => error,
      ),
    ),
  );
}

/** Gives the rules a bug that shows when they record an order of bob's. */
function breakRulesForBob(bug: (draft: Draft) => void) {
  jest.spyOn(Draft.prototype, 'record').mockImplementation(function (this: Draft, ...args) {
    const order = record.apply(this, args);
    if (order.buyerId === 'bob') bug(this);
    return order;
  });
}

test('a rule that throws is an internal error for its own command alone, and is logged with its cause', async () => {
  await stock.createProduct('thrown', { stock: 10 });
  const bug = new TypeError('a bug in the rules');
  breakRulesForBob(() => {
    throw bug;
  });
  expect(await buyTogether('thrown', ['ann', 'cy', 'bob', 'di', 'ed'])).toEqual([
    'confirmed',
    'confirmed',
    expect.objectContaining({ code: 'internal_error', status: 500, cause: bug }),
    'confirmed',
    'confirmed',
  ]);
  expect(logged).toContainEqual(expect.objectContaining({ cause: bug.message, productId: 'thrown' }));
  expect((await stock.listOrders('thrown')).items.map(({ buyerId }) => buyerId)).toEqual([
    'ann',
    'cy',
    'di',
    'ed',
  ]);
});

test.each<[string, (draft: Draft) => void]>([
  ['a unit appears', ({ product }) => void product!.available++],
  [
    'more is sold than there is',
    ({ product }) => void Object.assign(product!, { available: -1, total: product!.sold - 1 }),
  ],
  ['an order takes no unit', ({ product }) => void (product!.available++, product!.sold--)],
  ['a sold unit is counted as held', ({ product }) => void (product!.held++, product!.sold--)],
  ["an order's number is given out again", ({ product }) => void product!.orderCount--],
  ["a buyer's total is negative", ({ buyers }) => void buyers.set('bob', { units: -1 })],
])('a commit in which %s is never sent', async (productId, bug) => {
  await stock.createProduct(productId, { stock: 10 });
  breakRulesForBob(bug);
  const commit = jest.spyOn(app.get<StockStore>(StockStore), 'commit');
  const [refusal] = await buyTogether(productId, ['bob']);
  expect([refusal.code, refusal.cause.message]).toEqual([
    'internal_error',
    expect.stringMatching(/invariant/),
  ]);
  expect(commit).not.toHaveBeenCalled();
  expect(await buyTogether(productId, ['ann'])).toEqual(['confirmed']);
  expect(await stock.audit(productId)).toMatchObject({ ok: true, checked: { orders: 1 } });
});

test('a listener that throws after a commit changes no answer, and silences no other listener', async () => {
  await stock.createProduct('heard', { stock: 10 });
  let ordersHeard = 0;
  const fail = () => {
    throw new Error('a bug in a listener');
  };
  app
    .get(TurnEvents)
    .on('batch', fail)
    .on('orders', fail)
    .on('orders', (count) => (ordersHeard += count));
  expect(await buyTogether('heard', ['ann', 'bob'])).toEqual(['confirmed', 'confirmed']);
  expect([ordersHeard, (await stock.getProduct('heard')).sold]).toEqual([2, 2]);
  expect(logged).toContainEqual(expect.objectContaining({ cause: 'a bug in a listener' }));
});

test("a failure in the store's own lists after a commit neither repeats it nor changes an answer", async () => {
  await stock.createProduct('unlisted', { stock: 10 });
  const recordCommit = jest.spyOn(ProductIndexes.prototype, 'recordCommit').mockImplementation(() => {
    throw new Error('a bug in the lists');
  });
  expect(await buyTogether('unlisted', ['ann', 'bob'])).toEqual(['confirmed', 'confirmed']);
  expect([recordCommit.mock.calls.length > 0, (await stock.getProduct('unlisted')).sold]).toEqual([true, 2]);
});

test('a failure while a commit is reported neither repeats it nor changes an answer', async () => {
  await stock.createProduct('unreported', { stock: 10 });
  const emit = jest.spyOn(app.get(TurnEvents), 'emit').mockImplementation(() => {
    throw new Error('a bug after the commit');
  });
  expect(await buyTogether('unreported', ['ann', 'bob'])).toEqual(['confirmed', 'confirmed']);
  expect([emit.mock.calls.length > 0, (await stock.getProduct('unreported')).sold]).toEqual([true, 2]);
});

test('a lock that is lost during an applied commit changes no answer', async () => {
  await stock.createProduct('unlocked', { stock: 10 });
  const store = app.get<StockStore>(StockStore);
  const commit = store.commit.bind(store);
  jest.spyOn(store, 'commit').mockImplementation((commits) =>
    commit(commits).map(async (verdict) => {
      expect(await redis.client.del('lock:unlocked')).toBe(1);
      return verdict;
    }),
  );
  expect(await buyTogether('unlocked', ['ann'])).toEqual(['confirmed']);
  expect((await stock.getProduct('unlocked')).sold).toBe(1);
});
