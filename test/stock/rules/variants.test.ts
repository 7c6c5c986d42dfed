import type { Command } from '../../../src/stock/rules/commands.js';
import {
  basket,
  buy,
  cancel,
  confirm,
  create,
  createWithVariants,
  lines,
  refund,
  restock,
  update,
} from './commands.js';
import { StoredProduct } from './stored-product.js';
import { amounts, testStories } from './story.js';

const setVariant = (variantId: string, price?: number | null): Command => ({
  type: 'setVariant',
  variantId,
  price,
});
const EUR = { price: 1000, currency: 'EUR' };

const sizes = (product: StoredProduct) =>
  product
    .view()!
    .variants.map(({ id, available, total }) => `${id} ${available}/${total}`)
    .join(', ');
const lastEvent = ({ events }: StoredProduct) => events.at(-1)!.type;

describe('variants', () => {
  testStories({
    'a basket is sold whole or not at all': [
      [0, createWithVariants({ S: 2, M: 1 }), '3 of 3'],
      [0, basket('ann', { S: 1, M: 2 }), 'insufficient_stock'],
      [0, basket('ann', { S: 1, XL: 1 }), 'unknown_variant'],
      [0, buy('ann'), 'invalid_request'],
      [0, sizes, 'S 2/2, M 1/1'],
      [0, basket('ann', { M: 1, S: 1 }), 'confirmed #1, 1 left'],
      [0, basket('bo', { S: 1, M: 1 }), 'sold_out'],
      [0, sizes, 'S 1/2, M 0/1'],
    ],
    'the limit and the cap count across variants': [
      [0, createWithVariants({ S: 5, M: 5 }, { stock: 3, perBuyerLimit: 2 }), '3 of 3'],
      [0, basket('ann', { S: 2, M: 1 }), 'limit_reached'],
      [0, basket('ann', { S: 1, M: 1 }), 'confirmed #1, 1 left'],
      [0, basket('bo', { S: 1, M: 1 }), 'insufficient_stock'],
      [0, basket('bo', { M: 1 }), 'confirmed #2, 0 left'],
      [0, basket('cy', { S: 1 }), 'sold_out'],
      [0, restock(4, undefined, 'S'), '0 of 3'],
      [0, restock(1), '1 of 4'],
      [0, basket('cy', { S: 1 }), 'confirmed #3, 0 left'],
      [0, sizes, 'S 7/9, M 3/5'],
    ],
    'a key stands for the whole basket, in any order of its lines': [
      [0, createWithVariants({ S: 5, M: 5 }), '10 of 10'],
      [0, basket('ann', { S: 1, M: 2 }, 'k'), 'confirmed #1, 7 left'],
      [0, basket('ann', { M: 2, S: 1 }, 'k'), 'still confirmed #1, 7 left'],
      [0, basket('ann', { S: 2, M: 1 }, 'k'), 'idempotency_key_reused'],
    ],
    'a restock names its variant unless there is a cap, and so does its key': [
      [0, createWithVariants({ S: 1 }), '1 of 1'],
      [0, restock(1), 'invalid_request'],
      [0, restock(1, 'k', 'M'), 'unknown_variant'],
      [0, setVariant('M'), '1 of 1'],
      [0, setVariant('M'), 'still 1 of 1'],
      [0, restock(1, 'k', 'M'), '2 of 2'],
      [0, restock(1, 'k', 'S'), 'idempotency_key_reused'],
      [0, restock(-2, undefined, 'S'), 'insufficient_stock'],
    ],
    'a product without variants refuses a basket, and ignores the variantId of a form': [
      [0, create(2), '2 of 2'],
      [0, basket('ann', { S: 5 }), 'invalid_request'],
      [0, { ...basket('ann', { S: 5 }), formVariant: {} }, 'confirmed #1, 1 left'],
    ],
  });

  test('a refusal names the variant that was short, and none if it was the cap', () => {
    const commands = [
      createWithVariants({ S: 9, M: 1 }, { stock: 4 }),
      basket('ann', { S: 1, M: 2 }),
      basket('ann', { S: 4, M: 1 }),
    ];
    const facts = new StoredProduct()
      .run(commands, 0)
      .map((result) => result.kind === 'refused' && result.facts);
    expect(facts).toEqual([false, { variantId: 'M', remaining: 1 }, { remaining: 4 }]);
  });
});

describe('prices', () => {
  testStories({
    'an order keeps the prices at which it was made': [
      [0, createWithVariants({ S: 9, M: 9 }, EUR), '18 of 18'],
      [0, setVariant('M', 1500), '18 of 18'],
      [0, basket('ann', { S: 2, M: 1 }), 'confirmed #1, 15 left'],
      [0, update({ price: 0 }), '15 of 18'],
      [0, basket('bo', { S: 2, M: 1 }), 'confirmed #2, 12 left'],
      [0, setVariant('M', null), '12 of 18'],
      [0, basket('cy', { M: 1 }), 'confirmed #3, 11 left'],
      [0, amounts, [3500, 1500, 0]],
    ],
    'an amount that cannot be held exactly is refused': [
      [0, create(9, { ...EUR, price: 2 ** 52 }), '9 of 9'],
      [0, buy('ann', { quantity: 2 }), 'invalid_request'],
      [0, buy('ann'), 'confirmed #1, 8 left'],
    ],
  });
});

describe('after the purchase', () => {
  testStories({
    'a partial refund counts once, frees the allowance, and never exceeds the order': [
      [0, create(5, { perBuyerLimit: 3 }), '5 of 5'],
      [0, buy('ann', { quantity: 3 }), 'confirmed #1, 2 left'],
      [0, refund('#1', { quantity: 1 }), 'invalid_request'],
      [0, refund('#1', { quantity: 1, key: 'a' }), 'confirmed #1, 3 left'],
      [0, lastEvent, 'order.partially_refunded'],
      [0, refund('#1', { quantity: 1, key: 'a' }), 'still confirmed #1, 3 left'],
      [0, refund('#1', { quantity: 2, key: 'a' }), 'idempotency_key_reused'],
      [0, refund('#1', { quantity: 3, key: 'b' }), 'invalid_request'],
      [0, buy('ann'), 'confirmed #2, 2 left'],
      [0, refund('#1', { quantity: 2, key: 'b' }), 'refunded #1, 4 left'],
      [0, lastEvent, 'order.refunded'],
      [0, refund('#1', { quantity: 1, key: 'c' }), 'order_refunded'],
    ],
    'units that are not restocked leave the total of their variant and the cap': [
      [0, createWithVariants({ S: 3, M: 3 }, { stock: 5 }), '5 of 5'],
      [0, basket('ann', { S: 2, M: 1 }), 'confirmed #1, 2 left'],
      [0, refund('#1', { quantity: 1, key: 'a' }), 'invalid_request'],
      [0, refund('#1', { items: lines({ S: 1 }), restock: false, key: 'a' }), 'confirmed #1, 2 left'],
      [0, refund('#1'), 'refunded #1, 4 left'],
      [0, sizes, 'S 2/2, M 3/3'],
      [0, update({}), 'still 4 of 4'],
    ],
    'a late payment takes its units again, whatever the window and the pause': [
      [0, create(2, { holdSeconds: 1, perBuyerLimit: 1, endsAt: 1500 }), '2 of 2'],
      [0, buy('ann'), 'held #1, 1 left'],
      [1000, buy('bo'), 'held #2, 1 left'],
      [1500, update({ paused: true }), '1 of 2'],
      [1500, confirm('#1', 'pay'), 'order_expired'],
      [1500, confirm('#1', 'pay', true), 'confirmed #1, 0 left'],
      [1500, confirm('#1', 'pay', true), 'still confirmed #1, 0 left'],
    ],
    'a late payment gets all of its basket or nothing, and never revives a cancelled order': [
      [0, createWithVariants({ S: 1, M: 1 }, { holdSeconds: 1 }), '2 of 2'],
      [0, basket('ann', { S: 1, M: 1 }), 'held #1, 0 left'],
      [1000, basket('bo', { M: 1 }), 'held #2, 1 left'],
      [1000, confirm('#1', null, true), 'order_expired'],
      [1000, cancel('#2'), 'cancelled #2, 2 left'],
      [1000, confirm('#2', null, true), 'order_cancelled'],
      [1000, confirm('#1', null, true), 'confirmed #1, 0 left'],
    ],
    'an instant sale keeps the first reference that it is given': [
      [0, create(1), '1 of 1'],
      [0, buy('ann'), 'confirmed #1, 0 left'],
      [0, confirm('#1', 'pay-1'), 'confirmed #1, 0 left'],
      [0, confirm('#1', 'pay-1'), 'still confirmed #1, 0 left'],
      [0, confirm('#1', 'pay-2'), 'order_confirmed'],
    ],
  });
});
