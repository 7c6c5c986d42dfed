import type { Command } from '../../../src/stock/rules/commands.js';
import { decide } from '../../../src/stock/rules/decide.js';
import { MAX_UNITS } from '../../../src/contract/terms.js';
import { create as open, reopen, restock, update as change } from './commands.js';
import { StoredProduct, tell } from './stored-product.js';
import { testStories, type Line } from './story.js';

const buy = (buyerId: string | null, quantity = 1, key?: string): Command => ({
  type: 'buy',
  buyerId,
  quantity,
  key,
  nonce: 'n',
});
const confirm = (n: number, reference: string | null = null): Command => ({
  type: 'confirm',
  orderId: `o${n}-n`,
  reference,
});
const cancel = (n: number, onlyFor?: string): Command => ({ type: 'cancel', orderId: `o${n}-n`, onlyFor });
const extend = (n: number, expiresAt: number): Command => ({ type: 'extend', orderId: `o${n}-n`, expiresAt });
const refund = (n: number): Command => ({ type: 'refund', orderId: `o${n}-n` });
const erase = (force: boolean): Command => ({ type: 'erase', force });

const stories: Record<string, Line[]> = {
  'a request for too many does not block a smaller one': [
    [0, buy('ann'), 'unknown_product'],
    [0, open(2), '2 of 2'],
    [0, buy('ann', 3), 'insufficient_stock'],
    [0, buy('bo', 2), 'confirmed #1, 0 left'],
    [0, buy('ann'), 'sold_out'],
  ],
  'the window includes its start and not its end': [
    [0, open(9, { startsAt: 100, endsAt: 100 }), 'invalid_request'],
    [0, open(9, { startsAt: 100, endsAt: 200 }), '9 of 9'],
    [99, buy('ann'), 'not_started'],
    [100, buy('ann'), 'confirmed #1, 8 left'],
    [199, buy('ann'), 'confirmed #2, 7 left'],
    [200, buy('ann'), 'ended'],
    [200, change({ startsAt: 200 }), 'invalid_request'],
    [200, change({ endsAt: null }), '7 of 9'],
    [200, buy('ann'), 'confirmed #3, 6 left'],
  ],
  'checks go in order: replay, ended, paused, not started, limit, stock': [
    [0, open(1, { perBuyerLimit: 1 }), '1 of 1'],
    [0, buy('ann', 1, 'k'), 'confirmed #1, 0 left'],
    [0, buy('bo'), 'sold_out'],
    [0, buy('ann'), 'limit_reached'],
    [0, change({ startsAt: 10, endsAt: 20 }), '0 of 1'],
    [0, buy('ann'), 'not_started'],
    [0, change({ paused: true }), '0 of 1'],
    [0, buy('ann'), 'paused'],
    [20, buy('ann'), 'ended'],
    [20, buy('ann', 1, 'k'), 'still confirmed #1, 0 left'],
  ],
  'a limit counts held and confirmed units, also those from before it was set': [
    [0, open(9, { holdSeconds: 1 }), '9 of 9'],
    [0, buy('ann', 2), 'held #1, 7 left'],
    [0, confirm(1), 'confirmed #1, 7 left'],
    [0, change({ perBuyerLimit: 3 }), '7 of 9'],
    [0, buy(null), 'invalid_request'],
    [0, buy('ann', 2), 'limit_reached'],
    [0, buy('ann'), 'held #2, 6 left'],
    [999, buy('ann'), 'limit_reached'],
    [1000, buy('ann'), 'held #3, 6 left'],
    [1000, refund(1), 'refunded #1, 8 left'],
    [1000, refund(1), 'still refunded #1, 8 left'],
    [1000, buy('ann', 3), 'limit_reached'],
    [1000, buy('ann', 2), 'held #4, 6 left'],
  ],
  'a key belongs to its buyer, and a refusal is not remembered': [
    [0, open(1), '1 of 1'],
    [0, buy('ann', 1, 'k'), 'confirmed #1, 0 left'],
    [0, buy('ann', 2, 'k'), 'idempotency_key_reused'],
    [0, buy('bo', 1, 'k'), 'sold_out'],
    [0, restock(2, 'k'), '2 of 3'],
    [0, restock(2, 'k'), 'still 2 of 3'],
    [0, restock(1, 'k'), 'idempotency_key_reused'],
    [0, buy('bo', 1, 'k'), 'confirmed #2, 1 left'],
    [0, buy(null, 1, 'k'), 'confirmed #3, 0 left'],
    [0, refund(1), 'refunded #1, 1 left'],
    [0, buy('ann', 1, 'k'), 'order_refunded'],
  ],
  'a late payment is told so, unless the hold was extended': [
    [0, open(2, { holdSeconds: 1 }), '2 of 2'],
    [0, buy('ann', 1, 'k'), 'held #1, 1 left'],
    [0, buy('bo'), 'held #2, 0 left'],
    [500, extend(2, 999), 'invalid_request'],
    [500, extend(2, 2000), 'held #2, 0 left'],
    [500, extend(2, 2000), 'still held #2, 0 left'],
    [1000, confirm(1), 'order_expired'],
    [1000, buy('ann', 1, 'k'), 'order_expired'],
    [1999, confirm(2), 'confirmed #2, 1 left'],
    [9000, confirm(2), 'still confirmed #2, 1 left'],
  ],
  'a second payment for one order is refused': [
    [0, open(1, { holdSeconds: 1 }), '1 of 1'],
    [0, buy('ann'), 'held #1, 0 left'],
    [0, confirm(1, 'pay-1'), 'confirmed #1, 0 left'],
    [0, confirm(1, 'pay-1'), 'still confirmed #1, 0 left'],
    [0, confirm(1, 'pay-2'), 'order_confirmed'],
  ],
  'orders live on while the sale is paused or ended': [
    [0, open(2, { holdSeconds: 1, endsAt: 10 }), '2 of 2'],
    [0, buy('ann'), 'held #1, 1 left'],
    [0, buy('bo'), 'held #2, 0 left'],
    [0, change({ paused: true }), '0 of 2'],
    [0, cancel(1, 'bo'), 'unknown_order'],
    [0, cancel(1, 'ann'), 'cancelled #1, 1 left'],
    [10, confirm(2), 'confirmed #2, 1 left'],
    [10, { type: 'refund', orderId: 'o2-other' }, 'unknown_order'],
  ],
  'a restock never takes units that are sold': [
    [0, open(3), '3 of 3'],
    [0, buy('ann'), 'confirmed #1, 2 left'],
    [0, restock(-3), 'insufficient_stock'],
    [0, restock(-2), '0 of 1'],
    [0, restock(MAX_UNITS), 'invalid_request'],
  ],
  'a product is made once and erased only on purpose': [
    [0, open(3), '3 of 3'],
    [0, buy('ann', 1, 'k'), 'confirmed #1, 2 left'],
    [0, change({ perBuyerLimit: 1 }), '2 of 3'],
    [0, open(3), 'still 2 of 3'],
    [0, open(3, { perBuyerLimit: 1 }), 'product_exists'],
    [0, erase(false), 'product_in_use'],
    [0, erase(true), 'done'],
    [0, buy('ann', 1, 'k'), 'unknown_product'],
    [0, reopen(open(5)), '5 of 5'],
    [0, erase(false), 'done'],
  ],
};

testStories(stories);

describe("an order's life", () => {
  const LATE = 1000;
  const waysTo = {
    held: [0, []],
    confirmed: [0, [confirm(1)]],
    cancelled: [0, [cancel(1)]],
    expired: [LATE, []],
    refunded: [0, [confirm(1), refund(1)]],
  } satisfies Record<string, [number, Command[]]>;

  // prettier-ignore
  test.each([
    // status      confirm                         cancel                          extend               refund
    ['held',      'confirmed #1, 0 left',         'cancelled #1, 1 left',         'held #1, 0 left',   'order_held'],
    ['confirmed', 'still confirmed #1, 0 left',   'order_confirmed',              'order_confirmed',   'refunded #1, 1 left'],
    ['cancelled', 'order_cancelled',              'still cancelled #1, 1 left',   'order_cancelled',   'order_cancelled'],
    ['expired',   'order_expired',                'still expired #1, 1 left',     'order_expired',     'order_expired'],
    ['refunded',  'order_refunded',               'order_refunded',               'order_refunded',    'still refunded #1, 1 left'],
  ] as const)('from %s', (status, ...answers) => {
    const [now, steps] = waysTo[status];
    const answerTo = (command: Command) => {
      const stored = new StoredProduct();
      stored.run([open(1, { holdSeconds: 1 }), buy('ann'), ...steps], 0);
      return tell(stored.run([command], now)[0]!);
    };
    expect([confirm(1), cancel(1), extend(1, 5000), refund(1)].map(answerTo)).toEqual(answers);
  });
});

describe('one batch', () => {
  const after = (...commands: Command[]) => {
    const stored = new StoredProduct();
    stored.run(commands, 0);
    return stored.state([...commands, confirm(1)], 0);
  };

  test('of refusals has nothing to write', () => {
    expect(decide(after(open(0)), [buy('ann'), confirm(7), restock(-1)], 0).changes).toBeUndefined();
  });

  test('says order_expired only along with the expiry to commit', () => {
    const { results, changes } = decide(after(open(1, { holdSeconds: 1 }), buy('ann')), [confirm(1)], 1000);
    expect(results.map(tell)).toEqual(['order_expired']);
    expect(changes).toMatchObject({ events: [{ type: 'order.expired' }] });
  });

  test('refuses nobody for lack of units while lapsed holds are still unread', () => {
    const state = { ...after(open(1, { perBuyerLimit: 1 }), buy('ann')), moreLapsed: true };
    const commands: Command[] = [buy('ann'), buy('bo'), restock(-1), { type: 'sweep' }];
    expect(decide(state, commands, 0).results.map(tell)).toEqual(Array(4).fill('deferred'));
  });

  test('with a purchase in it must be committed before the sale ends', () => {
    expect(decide(after(open(1, { endsAt: 500 })), [buy('ann')], 0).changes).toMatchObject({ notAfter: 499 });
  });
});
