// Changes that the shop sends twice, late, misspelt, or while holds and entries exist.
import type { Command } from '../../../src/stock/rules/commands.js';
import { eventId } from '../../../src/stock/store/store.js';
import { basket, buy, cancel, confirm, create, enter, ERASE, extend } from './commands.js';
import { refund, reopen, restock, SWEEP, update, withdraw } from './commands.js';
import { StoredProduct } from './stored-product.js';
import { amounts, buyers, refusalOf, saying, statuses, testStories, waiting, type Line } from './story.js';

const EUR = { price: 5000, currency: 'EUR' };
const LIST = { waitingList: true };
const [MINUTE, HOUR] = [60_000, 3_600_000];

const deliver = (product: StoredProduct, at: number) => product.deliver(at);
const eventTypes = ({ events }: StoredProduct) => events.map(({ type }) => type);

describe('a deletion', () => {
  const eraseIfLast = (back: number) => (product: StoredProduct, at: number) => {
    const { commitId, firstEvent } = product.stored.log.at(-back)!;
    const ifLastEvent = eventId({ commitId, event: firstEvent });
    return product.run([{ type: 'erase', force: true, ifLastEvent }], at)[0];
  };
  testStories({
    'keeps the name of a product that has sold, also after it was reopened and sold nothing': [
      [0, create(50), '50 of 50'],
      [0, buy('ann'), 'confirmed #1, 49 left'],
      [0, ERASE, 'done'],
      [0, create(50), 'product_deleted'],
      [0, create(50, { rehearsal: true }), 'product_deleted'],
      [0, reopen(create(50)), '50 of 50'],
      [0, create(50), 'still 50 of 50'],
      [0, ERASE, 'done'],
      [0, create(50), 'product_deleted'],
    ],
    'frees the name of a rehearsal, and of a product with no orders': [
      [0, create(1, { rehearsal: true }), '1 of 1'],
      [0, buy('ann'), 'confirmed #1, 0 left'],
      [0, ERASE, 'done'],
      [0, create(2), '2 of 2'],
      [0, ERASE, 'done'],
      [0, create(3), '3 of 3'],
    ],
    'with ifLastEvent spares a refund that came after that event': [
      [0, create(1), '1 of 1'],
      [0, buy('ann'), 'confirmed #1, 0 left'],
      [0, refund('#1'), 'refunded #1, 1 left'],
      [0, eraseIfLast(2), saying('changed_meanwhile', /not deleted/)],
      [0, eraseIfLast(1), { kind: 'done', repeated: false }],
    ],
  });
  testStories(
    {
      'waits for the webhooks of a product with orders, even by force': [
        [0, create(1), '1 of 1'],
        [0, ERASE, 'done'],
        [0, create(1), '1 of 1'],
        [0, buy('ann'), 'confirmed #1, 0 left'],
        [0, ERASE, 'webhooks_pending'],
        [0, deliver, undefined],
        [0, ERASE, 'done'],
      ],
    },
    { sendsWebhooks: true },
  );

  test('with ifLastEvent spares a refund that is ahead of it in its batch', () => {
    const product = new StoredProduct();
    product.run([create(1), buy('ann', { nonce: 'n' })], 0);
    const ifLastEvent = eventId(product.stored.position);
    expect(product.run([refund('o1-n'), { type: 'erase', force: true, ifLastEvent }], 0)).toMatchObject([
      { order: { status: 'refunded' } },
      { code: 'changed_meanwhile' },
    ]);
  });
});

describe('a change of stock or terms', () => {
  const SIZES = [
    { id: 'S', stock: 1, price: 4000 },
    { id: 'M', stock: 1, price: 4500 },
  ];
  const TEES = { groups: [{ id: 'tee' }], variants: SIZES.map((size) => ({ ...size, group: 'tee' })) };
  testStories({
    'adds a restock once, and only with a key': [
      [0, create(0), '0 of 0'],
      [0, { type: 'restock', delta: 100 }, 'invalid_request'],
      [0, restock(100, 'delivery-7'), '100 of 100'],
      [0, restock(100, 'delivery-7'), 'still 100 of 100'],
    ],
    'takes another currency only with every price': [
      [0, create(2, { ...EUR, variants: [SIZES[0]!, { id: 'M', stock: 1 }] }), '2 of 2'],
      [0, update({ currency: 'JPY' }), 'invalid_request'],
      [0, refusalOf(update({ currency: 'JPY', price: 8000 })), saying('invalid_request', /that of "S"/)],
      [0, update({ currency: 'JPY', price: 8000 }, { variants: [{ id: 'S', price: 6400 }] }), '2 of 2'],
      [0, basket('ann', { S: 1, M: 1 }), 'confirmed #1, 0 left'],
      [0, amounts, [14_400]],
    ],
    'refuses a price at which nothing would be sold': [
      [0, create(2, { ...EUR, ...TEES }), '2 of 2'],
      [0, update({ price: 3000 }), 'invalid_request'],
      [0, update({}, { groups: [{ id: 'tee', price: 3000 }] }), 'invalid_request'],
      [0, update({ price: 3000 }, { variants: [{ id: 'S', price: null }] }), '2 of 2'],
      [0, basket('ann', { S: 1 }), 'confirmed #1, 1 left'],
      [0, amounts, [3000]],
    ],
    'refuses a misspelt variant or group, and then changes nothing': [
      [0, create(2, { ...EUR, ...TEES }), '2 of 2'],
      [0, update({ paused: true }, { variants: [{ id: 's', paused: true }] }), 'unknown_variant'],
      [0, update({ paused: true }, { groups: [{ id: 'tea', paused: true }] }), 'invalid_request'],
      [0, update({}, { variants: [{ id: 'L', stock: 1, group: 'tea' }] }), 'invalid_request'],
      [0, eventTypes, ['product.created']],
      [0, update({}, { groups: [{ id: 'tea' }], variants: [{ id: 'L', stock: 1, group: 'tea' }] }), '3 of 3'],
    ],
    "can be repeated with a variant's first stock and group, and with no others": [
      [0, create(2, { ...EUR, ...TEES }), '2 of 2'],
      [0, basket('ann', { S: 1 }), 'confirmed #1, 1 left'],
      [0, update({}, TEES), 'still 1 of 2'],
      [0, update({}, { variants: [{ id: 'S', stock: 5 }] }), 'invalid_request'],
      [0, update({}, { groups: [{ id: 'cap' }], variants: [{ id: 'S', group: 'cap' }] }), 'invalid_request'],
    ],
    'with expect applies only to what its caller saw, and a repeat still succeeds': [
      [0, create(2, EUR), '2 of 2'],
      [0, update({ price: 5500 }, { expect: { price: 5000, paused: false } }), '2 of 2'],
      [0, update({ price: 5500 }, { expect: { price: 5000 } }), 'still 2 of 2'],
      [0, update({ price: 6000 }, { expect: { price: 5000 } }), 'changed_meanwhile'],
      [0, buy('ann', { quantity: 2 }), 'confirmed #1, 0 left'],
      [0, refund('#1', { quantity: 1, key: 'a', expect: { refundedQuantity: 0 } }), 'confirmed #1, 1 left'],
      [
        0,
        refund('#1', { quantity: 1, key: 'a', expect: { refundedQuantity: 0 } }),
        'still confirmed #1, 1 left',
      ],
      [0, refund('#1', { quantity: 1, key: 'b', expect: { refundedQuantity: 0 } }), 'changed_meanwhile'],
    ],
    'adds a waiting list, but not one that would be closed from the start': [
      [0, create(0, { endsAt: 100 }), '0 of 0'],
      [100, update({}, LIST), 'invalid_request'],
      [100, update({ endsAt: 200 }, LIST), '0 of 0'],
      [100, enter('ann'), 'entered'],
      [100, update({}, { waitingList: false }), 'invalid_request'],
      [100, restock(1), '1 of 1'],
      [100, buyers, ['ann']],
    ],
  });
});

describe('a draw', () => {
  const DRAW = create(1, { draw: true, startsAt: HOUR, perBuyerLimit: 2 });
  testStories({
    'cannot start in the past, though its PUT can be repeated later': [
      [HOUR, DRAW, 'invalid_request'],
      [0, DRAW, '1 of 1'],
      [10 * MINUTE, update({ startsAt: MINUTE }), 'invalid_request'],
      [2 * HOUR, DRAW, 'still 1 of 1'],
    ],
    'takes no limit that would shut out an entry': [
      [0, DRAW, '1 of 1'],
      [0, enter('ann', { quantity: 2 }), 'entered'],
      [0, update({ perBuyerLimit: 1 }), 'invalid_request'],
      [0, withdraw('ann'), 'done'],
      [0, update({ perBuyerLimit: 1 }), '1 of 1'],
    ],
    'that ends first is never made, and cannot be opened again': [
      [0, DRAW, '1 of 1'],
      [0, enter('ann'), 'entered'],
      [MINUTE, update({ endsAt: MINUTE }), '1 of 1'],
      [MINUTE, update({ endsAt: null }), 'invalid_request'],
      [2 * HOUR, SWEEP, 'done'],
      [
        2 * HOUR,
        eventTypes,
        ['product.created', 'entry.created', 'product.updated', 'product.waiting_list_closed'],
      ],
    ],
  });
});

describe('a buyer pays no more than they agreed to', () => {
  testStories({
    'in a purchase, whose repeat keeps its first price': [
      [0, create(9, EUR), '9 of 9'],
      [0, buy('ann', { maxAmount: 5000, key: 'k' }), 'confirmed #1, 8 left'],
      [0, update({ price: 9000 }), '8 of 9'],
      [0, buy('ann', { maxAmount: 5000, key: 'k' }), 'still confirmed #1, 8 left'],
      [0, buy('bo', { maxAmount: 5000 }), 'price_changed'],
    ],
    'on a list, where they keep their place until the price comes down': [
      [0, create(0, { ...EUR, ...LIST }), '0 of 0'],
      [0, enter('ann'), 'entered'],
      [0, enter('bo', { maxAmount: 9000 }), 'entered'],
      [0, update({ price: 9000 }), '0 of 0'],
      [0, enter('cy'), 'entered'],
      [0, restock(1), '1 of 1'],
      [0, update({ price: 4000 }), '0 of 1'],
      [0, restock(1), '1 of 2'],
      [0, buyers, ['bo', 'ann']],
      [0, amounts, [9000, 4000]],
      [0, update({ currency: 'JPY', price: 4000 }), 'invalid_request'],
    ],
    'on a list that was free when they entered': [
      [0, create(0, LIST), '0 of 0'],
      [0, enter('ann'), 'entered'],
      [0, update(EUR), 'invalid_request'],
    ],
  });
});

describe("a winner's hold", () => {
  const WIN: Line[] = [
    [0, create(1, { ...LIST, holdSeconds: 3 }), '1 of 1'],
    [0, enter('ann'), 'entered'],
    [0, enter('bo'), 'entered'],
  ];
  const sweepUntil = (end: number) => (product: StoredProduct, at: number) => {
    for (let now = at; now <= end; now += 1000) product.run([SWEEP], now);
    return eventTypes(product).filter((type) => type.startsWith('order.'));
  };
  testStories({
    'lapses on time where there is no webhook': [...WIN, [3000, confirm('#1'), 'order_expired']],
  });
  testStories(
    {
      'needs no extension if the shop is told at once': [
        ...WIN,
        [100, deliver, undefined],
        [100, sweepUntil(4100), ['order.held']],
      ],
      'lasts for all of holdSeconds after a receiver that was down for an hour is told, with one extension': [
        ...WIN,
        [0, sweepUntil(HOUR), ['order.held']],
        [HOUR, ({ events }) => events.length < 80, true],
        [HOUR, deliver, undefined],
        [HOUR, sweepUntil(HOUR + 2000), ['order.held', 'order.extended']],
        [HOUR + 2999, confirm('#1'), 'confirmed #1, 0 left'],
      ],
      'goes to the next entry once the shop was told and nobody paid': [
        ...WIN,
        [4000, deliver, undefined],
        [6999, SWEEP, 'done'],
        [6999, waiting, ['bo']],
        [7000, SWEEP, 'done'],
        [7000, statuses, ['expired', 'held']],
      ],
      'is not kept for more than a day': [...WIN, [25 * HOUR, confirm('#1'), 'order_expired']],
      "is the only kind that waits for the shop's webhook": [
        [0, create(1, { ...LIST, holdSeconds: 3 }), '1 of 1'],
        [0, buy('ann'), 'held #1, 0 left'],
        [3000, confirm('#1'), 'order_expired'],
      ],
    },
    { sendsWebhooks: true },
  );
});

describe('a late payment', () => {
  const late = (orderId: string) => confirm(orderId, 'pay', true);
  const overriding = (orderId: string): Command => ({ ...confirm(orderId, 'pay'), override: true });
  const waitsFor = (closing: Command): Line[] => [
    [0, create(1, { ...LIST, holdSeconds: 1 }), '1 of 1'],
    [0, buy('slow'), 'held #1, 0 left'],
    [0, enter('ann'), 'entered'],
    [0, closing, '0 of 1'],
    [1000, refusalOf(late('#1')), saying('order_expired', /Entries wait.*override/)],
    [1000, overriding('#1'), 'confirmed #1, 0 left'],
    [1000, waiting, ['ann']],
  ];
  testStories({
    'keeps to the limit, unless it overrides it': [
      [0, create(2, { holdSeconds: 1, perBuyerLimit: 1 }), '2 of 2'],
      [0, buy('ann'), 'held #1, 1 left'],
      [1000, buy('ann'), 'held #2, 1 left'],
      [1000, refusalOf(late('#1')), saying('order_expired', /limit is 1.*override/)],
      [1000, overriding('#1'), 'confirmed #1, 0 left'],
    ],
    'does not jump a list that waits for the start': waitsFor(update({ startsAt: HOUR })),
    'does not jump a list that is paused': waitsFor(update({ paused: true })),
    'never exceeds the stock, and says that this is why': [
      [0, create(1, { holdSeconds: 1 }), '1 of 1'],
      [0, buy('ann'), 'held #1, 0 left'],
      [1000, buy('bo'), 'held #2, 0 left'],
      [1000, refusalOf(confirm('#1')), saying('order_expired', /evenIfExpired/)],
      [
        1000,
        refusalOf(overriding('#1')),
        saying('order_expired', /No units are available.*Return the payment/),
      ],
    ],
  });
});

describe('a refusal names its real cause', () => {
  testStories({
    'to an entrant of a sale that was opened again': [
      [0, create(1, { ...LIST, endsAt: 100 }), '1 of 1'],
      [100, update({ endsAt: 200 }), '1 of 1'],
      [100, refusalOf(enter('ann')), saying('ended', /list closed.*Buy directly/)],
    ],
    'to a second payment, and to one of another amount': [
      [0, create(1, { ...EUR, holdSeconds: 1 }), '1 of 1'],
      [0, buy('ann'), 'held #1, 0 left'],
      [0, { ...confirm('#1', 'pay-1'), amount: 500 }, 'amount_mismatch'],
      [0, { ...confirm('#1', 'pay-1'), amount: 5000 }, 'confirmed #1, 0 left'],
      [0, refusalOf(confirm('#1', 'pay-2')), saying('order_confirmed', /already paid.*Return this second/)],
    ],
  });
});

describe('what can be repeated without end has a limit', () => {
  const times = (count: number, make: (i: number) => Line[]) =>
    Array.from({ length: count }, (_, i) => make(i)).flat();
  const leave: Command = { type: 'withdraw', buyerId: 'ann', byBuyer: true };
  testStories({
    "a buyer's own withdrawals and cancellations": [
      [0, create(0, { ...LIST, holdSeconds: 1 }), '0 of 0'],
      ...times(10, () => [
        [0, enter('ann'), 'entered'],
        [0, leave, 'done'],
      ]),
      [0, enter('ann'), 'entered'],
      [0, leave, 'limit_reached'],
      [0, restock(1), '1 of 1'],
      [0, { type: 'cancel', orderId: '#1', onlyFor: 'ann' }, 'limit_reached'],
      [0, cancel('#1'), 'cancelled #1, 1 left'],
    ],
    "an order's changes, though the last of them can still be repeated": [
      [0, create(2, { ...EUR, holdSeconds: 1 }), '2 of 2'],
      [0, buy('ann'), 'held #1, 1 left'],
      [0, buy('bo'), 'held #2, 0 left'],
      ...times(1000, (i) => [[0, extend('#1', 2000 + i), 'held #1, 0 left']]),
      [0, extend('#1', 2999), 'still held #1, 0 left'],
      [0, extend('#1', 3000), 'limit_reached'],
      [0, confirm('#2'), 'confirmed #2, 0 left'],
      ...times(999, (i) => [[0, refund('#2', { amount: 1, key: `k${i}` }), 'confirmed #2, 0 left']]),
      [0, refund('#2', { amount: 1, key: 'k998' }), 'still confirmed #2, 0 left'],
      [0, refund('#2', { amount: 1, key: 'more' }), 'limit_reached'],
      [0, refund('#2'), 'refunded #2, 1 left'],
    ],
  });
});
