// What support and finance do after a purchase.
import { block, buy, confirm, create, enter, refund, restock, SWEEP, unblock, update } from './commands.js';
import type { StoredProduct } from './stored-product.js';
import { buyers, statuses, testStories, waiting } from './story.js';

const EUR = { price: 1000, currency: 'EUR' };
const HOUR = 3_600_000;

const returned = (product: StoredProduct) => product.view()!.orders[0]!.returned;
const cancelBlocked = (product: StoredProduct, at: number) => product.cancelBlocked(at);

describe('a refund', () => {
  testStories({
    'can keep a fee or give goodwill, and never totals more than was paid': [
      [0, create(2, EUR), '2 of 2'],
      [0, buy('ann', { quantity: 2 }), 'confirmed #1, 0 left'],
      [0, refund('#1', { amount: 300 }), 'invalid_request'],
      [0, refund('#1', { amount: 300, key: 'goodwill' }), 'confirmed #1, 0 left'],
      [0, refund('#1', { amount: 400, key: 'goodwill' }), 'idempotency_key_reused'],
      [0, refund('#1', { quantity: 1, amount: 900, key: 'fee' }), 'confirmed #1, 1 left'],
      [0, refund('#1', { amount: 801, key: 'too much' }), 'invalid_request'],
      [0, refund('#1'), 'refunded #1, 2 left'],
      [0, returned, 2000],
    ],
    'can return a fee after all the units are back': [
      [0, create(1, EUR), '1 of 1'],
      [0, buy('ann'), 'confirmed #1, 0 left'],
      [0, refund('#1', { quantity: 1, amount: 900, key: 'a' }), 'refunded #1, 1 left'],
      [0, refund('#1'), 'still refunded #1, 1 left'],
      [0, returned, 900],
      [0, refund('#1', { amount: 100, key: 'b' }), 'refunded #1, 1 left'],
      [0, refund('#1', { amount: 1, key: 'c' }), 'invalid_request'],
    ],
    'that would write off units that are back on sale is no repeat': [
      [0, create(1), '1 of 1'],
      [0, buy('ann'), 'confirmed #1, 0 left'],
      [0, refund('#1'), 'refunded #1, 1 left'],
      [0, refund('#1', { restock: false }), 'order_refunded'],
    ],
  });
});

describe('a block', () => {
  testStories({
    'gives no freed unit to any blocked buyer, and leaves their paid orders': [
      [0, create(2, { waitingList: true, holdSeconds: 60 }), '2 of 2'],
      [0, buy('bot1'), 'held #1, 1 left'],
      [0, buy('bot2'), 'held #2, 0 left'],
      [0, confirm('#2'), 'confirmed #2, 0 left'],
      [0, enter('bot3'), 'entered'],
      [0, enter('ann'), 'entered'],
      [0, block('bot1', 'bot2', 'bot3', 'bot3'), '3 blocked'],
      [0, block('bot1'), '0 blocked'],
      [0, waiting, ['ann']],
      [0, enter('bot3'), 'not_eligible'],
      [0, cancelBlocked, undefined],
      [0, statuses, ['cancelled', 'confirmed', 'held']],
      [0, buyers, ['bot1', 'bot2', 'ann']],
      [0, ({ stored }) => stored.product!.pendingBlocks, undefined],
    ],
    'stops purchases and late payments until it is lifted, but not an override': [
      [0, create(9, { holdSeconds: 1 }), '9 of 9'],
      [0, buy('ann'), 'held #1, 8 left'],
      [500, buy('ann'), 'held #2, 7 left'],
      [1000, block('ann'), '1 blocked'],
      [1000, buy('ann'), 'not_eligible'],
      [1000, confirm('#1', 'pay', true), 'order_expired'],
      [1001, buy('ann', { override: true }), 'held #3, 7 left'],
      [1001, cancelBlocked, undefined],
      [1001, statuses, ['expired', 'cancelled', 'held']],
      [1001, unblock('ann'), 'done'],
      [1001, confirm('#1', 'pay', true), 'confirmed #1, 7 left'],
    ],
  });
});

testStories({
  'an override goes ahead of the list, the window, the pause and the limit, and never past the stock': [
    [0, create(0, { draw: true, startsAt: 100, perBuyerLimit: 1, paused: true }), '0 of 0'],
    [0, enter('ann'), 'entered'],
    [0, restock(2), '2 of 2'],
    [0, buy('vip', { quantity: 2, override: true }), 'confirmed #1, 0 left'],
    [0, buy('vip', { override: true }), 'sold_out'],
  ],
  'holdsUntil keeps every hold until then, also one that had lapsed unseen': [
    [0, create(2, { holdSeconds: 1 }), '2 of 2'],
    [0, buy('ann'), 'held #1, 1 left'],
    [5000, update({ holdsUntil: 31 * 24 * HOUR }), 'invalid_request'],
    [9000, update({ holdsUntil: HOUR }), '1 of 2'],
    [9000, buy('bo'), 'held #2, 0 left'],
    [HOUR - 1, confirm('#1'), 'confirmed #1, 0 left'],
    [HOUR, SWEEP, 'done'],
    [HOUR, statuses, ['confirmed', 'expired']],
  ],
});
