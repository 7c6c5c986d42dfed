// Terms on three levels, a warehouse's counts, and what serving a list costs in a product with many variants.
import type { Command } from '../../../src/stock/rules/commands.js';
import { MAX_VARIANTS } from '../../../src/stock/rules/model.js';
import { listDueAt } from '../../../src/stock/rules/waiting-list.js';
import {
  basket,
  buy,
  cancel,
  create,
  createWithVariants,
  enter,
  inDrawOrder,
  refund,
  restock,
} from './commands.js';
import { setStock, SWEEP, update } from './commands.js';
import { StoredProduct, tell } from './stored-product.js';
import { amounts, buyers, refusalOf, testStories, waiting } from './story.js';

const LIST = { waitingList: true };
const times = <T>(count: number, make: (i: number) => T) => Array.from({ length: count }, (_, i) => make(i));
const naming = (code: string, facts: object) =>
  expect.objectContaining({ code, facts: expect.objectContaining(facts) }) as unknown;
const shortfall = (product: StoredProduct) => product.view()!.shortfall;

describe('terms on three levels', () => {
  const EVENING = create(15, {
    perBuyerLimit: 3,
    price: 100,
    currency: 'CNY',
    groups: [{ id: 'tee', price: 49 }],
    variants: [
      { id: 'S', group: 'tee', stock: 5 },
      { id: 'M', group: 'tee', stock: 5, price: 59 },
      { id: 'tv', stock: 5, startsAt: 100, endsAt: 200 },
    ],
  });
  testStories({
    'each has its limit, which counts what the buyer had before it was set': [
      [100, EVENING, '15 of 15'],
      [100, basket('ann', { S: 1 }), 'confirmed #1, 14 left'],
      [
        100,
        update({}, { groups: [{ id: 'tee', perBuyerLimit: 1 }], variants: [{ id: 'tv', perBuyerLimit: 2 }] }),
        '14 of 15',
      ],
      [100, refusalOf(basket('ann', { M: 1 })), naming('limit_reached', { groupId: 'tee' })],
      [100, refusalOf(basket('bo', { S: 1, M: 1 })), naming('limit_reached', { groupId: 'tee' })],
      [100, refusalOf(basket('bo', { tv: 3 })), naming('limit_reached', { variantId: 'tv' })],
      [100, refund('#1'), 'refunded #1, 15 left'],
      [100, basket('ann', { M: 1, tv: 2 }), 'confirmed #2, 12 left'],
    ],
    'the nearest price applies, and each window and pause holds by itself': [
      [0, EVENING, '15 of 15'],
      [99, refusalOf(basket('ann', { S: 1, tv: 1 })), naming('not_started', { variantId: 'tv' })],
      [100, basket('ann', { S: 1, M: 1, tv: 1 }), 'confirmed #1, 12 left'],
      [100, amounts, [49 + 59 + 100]],
      [100, update({ paused: true }, { groups: [{ id: 'tee', paused: true }] }), '12 of 15'],
      [100, update({ paused: false }), '12 of 15'],
      [100, refusalOf(basket('bo', { S: 1 })), naming('paused', { groupId: 'tee' })],
      [199, basket('bo', { tv: 1 }), 'confirmed #2, 11 left'],
      [200, refusalOf(basket('bo', { tv: 1 })), naming('ended', { variantId: 'tv' })],
    ],
    "a draw serves each variant when it opens, with nobody's request": [
      [
        0,
        create(2, {
          draw: true,
          startsAt: 100,
          variants: [
            { id: 'S', stock: 1 },
            { id: 'tv', stock: 1, startsAt: 200 },
          ],
        }),
        '2 of 2',
      ],
      [0, enter('ann', { variantId: 'tv' }), 'entered'],
      [0, enter('bo', { variantId: 'S' }), 'entered'],
      [100, SWEEP, 'done'],
      [100, buyers, ['bo']],
      [150, refund('#1'), 'refunded #1, 2 left'],
      [150, ({ stored }) => listDueAt(stored.product!), 200],
      [200, basket('script', { tv: 1 }), 'sold_out'],
      [200, buyers, ['bo', 'ann']],
    ],
    'a unit that returns to a binding cap goes to the first entry of any variant': [
      [0, createWithVariants({ S: 5, M: 5, L: 5 }, { ...LIST, stock: 1 }), '1 of 1'],
      [0, basket('first', { S: 1 }), 'confirmed #1, 0 left'],
      [0, enter('ann', { variantId: 'L' }), 'entered'],
      [0, enter('bo', { variantId: 'S' }), 'entered'],
      [0, refund('#1'), 'refunded #1, 1 left'],
      [0, waiting, ['bo']],
    ],
  });

  test("a purchase must be committed before its variant's end", () => {
    const product = new StoredProduct();
    product.run([EVENING], 0);
    expect(product.decide([basket('ann', { tv: 1 })], 100).changes).toMatchObject({ notAfter: 199 });
  });
});

describe("a warehouse's count", () => {
  testStories({
    'is safe to repeat, and each total ignores a lower sequence than its own': [
      [0, createWithVariants({ S: 0, M: 0 }), '0 of 0'],
      [0, setStock({ S: 5 }, 2), '5 of 5'],
      [0, basket('ann', { S: 1 }), 'confirmed #1, 4 left'],
      [0, setStock({ S: 5 }, 2), 'still 4 of 5'],
      [0, setStock({ S: 9, M: 3 }, 1), '7 of 8'],
      [0, setStock({ S: 6 }, 2), 'changed_meanwhile'],
      [0, setStock({ M: 9, XL: 1 }, 3), 'unknown_variant'],
      [0, setStock(9, 3), 'invalid_request'],
      [0, setStock({ M: 3 }), 'still 7 of 8'],
    ],
    'that confirms a total still outranks an older one': [
      [0, create(5), '5 of 5'],
      [0, setStock(5, 2), '5 of 5'],
      [0, setStock(9, 1), 'still 5 of 5'],
    ],
    'below what is taken leaves a shortfall, which is covered before any entry or buyer gets a unit': [
      [0, create(3, { ...LIST, holdSeconds: 1 }), '3 of 3'],
      [0, buy('a'), 'held #1, 2 left'],
      [0, buy('b'), 'held #2, 1 left'],
      [500, buy('c'), 'held #3, 0 left'],
      [500, enter('ann'), 'entered'],
      [500, setStock(1, 1), '0 of 3'],
      [500, shortfall, 2],
      [500, cancel('#1'), 'cancelled #1, 0 left'],
      [1000, buy('script'), 'sold_out'],
      [1000, waiting, ['ann']],
      [1000, shortfall, 0],
      [1500, SWEEP, 'done'],
      [1500, buyers, ['a', 'b', 'c', 'ann']],
    ],
  });
});

/** Sweeps as long as the product says that it is due, and returns how many commits that took. */
function serveAll(product: StoredProduct, now: number, beside: () => Command[] = () => []) {
  const before = product.stored.log.length;
  while (listDueAt(product.stored.product!) <= now && product.stored.log.length < before + 300) {
    const results = product.turn([...beside(), SWEEP], now).slice(0, -1);
    expect(results.filter(({ kind }) => kind !== 'order')).toEqual([]);
  }
  return product.stored.log.length - before;
}

test('a list holds up only the units that it could use, and a return restarts no scan that it cannot affect', async () => {
  const product = new StoredProduct();
  const waiters = times(3500, (i) => `waiter${i}`);
  product.run(
    [createWithVariants({ 42: 0, 43: 4000 }, { ...LIST, perBuyerLimit: 1 }), basket('other', { 43: 1 })],
    0,
  );
  product.run(
    waiters.map((id) => enter(id, { variantId: '42' })),
    0,
  );
  product.run(
    waiters.map((id) => basket(id, { 43: 1 })),
    0,
  );
  product.turn([restock(5, 'k', '42')], 0);
  let next = 0;
  const buy43 = () => [basket(`direct${next++}`, { 43: 1 })];
  expect(serveAll(product, 0, buy43)).toBeLessThan(12);

  const { state, results } = product.decide(
    [product.withRealOrderId(refund('#1')), ...buy43(), basket('cy', { 42: 1 })],
    0,
  );
  expect([state.waiting, state.allVariants, ...results.map(({ kind }) => kind)]).toEqual([
    undefined,
    false,
    'order',
    'order',
    'order',
  ]);

  product.run([product.withRealOrderId(refund('#11'))], 0);
  expect(serveAll(product, 0)).toBe(0);
  expect(Object.keys(product.view()!.winners)).toEqual(['waiter9']);
  expect(await product.problems()).toEqual([]);
});

test('entrants who buy at a raised price and do not pay restart no scan of those who would not pay it', async () => {
  const product = new StoredProduct();
  const terms = { ...LIST, perBuyerLimit: 2, holdSeconds: 1, price: 50, currency: 'EUR' };
  product.run(
    [createWithVariants({ S: 0, M: 1 }, terms), ...times(300, (i) => enter(`b${i}`, { variantId: 'S' }))],
    0,
  );
  product.run([update({ price: 90 }), restock(1, 'k', 'S')], 0);
  product.run([basket('b0', { M: 1 })], 0);
  product.run([basket('b1', { S: 1 })], 500);
  // The first hold lapses while S is sold out, and the second returns a unit of it.
  for (const now of [1000, 1500]) product.turn([SWEEP], now);
  expect(product.turn([basket('direct', { S: 1 })], 1500).map(tell)).toEqual(['held #3, 1 left']);
  expect(await product.problems()).toEqual([]);
});

describe('a draw takes about one commit for each thousand winners', () => {
  type Wish = { variantId: string; quantity: number };
  const ONE_SIZE: Wish[] = [
    ...times(5000, () => ({ variantId: 'v0', quantity: 1 })),
    ...times(100, (i) => ({ variantId: `v${1 + (i % 10)}`, quantity: 1 + Math.floor(i / 10) })),
  ];
  const ALL_SIZES: Wish[] = times(4000, (i) => ({ variantId: `v${(i * i) % 1999}`, quantity: 1 + (i % 2) }));

  test.each([
    ['with most entries for one size', ONE_SIZE, 11, 5000, undefined],
    ['with most entries for one size, under a cap', ONE_SIZE, 11, 5000, 4000],
    ['over 2,000 variants', ALL_SIZES, MAX_VARIANTS, 4, undefined],
    ['over 2,000 variants, under a cap', ALL_SIZES, MAX_VARIANTS, 4, 3000],
  ])('%s', async (_, wishes, variantCount, stock, cap) => {
    const stocks = Object.fromEntries(times(variantCount, (i) => [`v${i}`, stock]));
    const byBuyer = new Map(wishes.map((wish, i) => [`b${i}`, wish]));
    const product = new StoredProduct();
    product.run([createWithVariants(stocks, { draw: true, startsAt: 100, ...(cap && { stock: cap }) })], 0);
    product.run(
      [...byBuyer].map(([id, wish]) => enter(id, wish)),
      0,
    );
    const commits = serveAll(product, 100);

    let capLeft = cap ?? Infinity;
    const winners = inDrawOrder([...byBuyer.keys()]).filter((id) => {
      const { variantId, quantity } = byBuyer.get(id)!;
      if (quantity > Math.min(capLeft, stocks[variantId]!)) return false;
      [capLeft, stocks[variantId]] = [capLeft - quantity, stocks[variantId]! - quantity];
      return true;
    });
    expect(buyers(product).sort().join()).toBe(winners.sort().join());
    expect(commits).toBeLessThanOrEqual(Math.ceil(winners.length / 1000) + 2);
    expect(await product.problems()).toEqual([]);
  });
});

test('a lone order reads and writes one variant, however many there are and whoever waits for the others', () => {
  const product = new StoredProduct();
  const stocks = Object.fromEntries(times(MAX_VARIANTS, (i) => [`v${i}`, i % 2]));
  product.run(
    [createWithVariants(stocks, LIST), ...times(1000, (i) => enter(`b${i}`, { variantId: `v${2 * i}` }))],
    0,
  );
  const { state, results, changes } = product.decide([basket('ann', { v1: 1 })], 0);
  expect([tell(results[0]!), state.variants.size]).toEqual(['confirmed #1, 999 left', 1]);
  const written = JSON.stringify(changes, (_, value) => (value instanceof Map ? [...value] : value));
  expect(written.length).toBeLessThan(1500);
});
