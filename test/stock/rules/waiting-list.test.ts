import {
  buy,
  cancel,
  confirm,
  create,
  createWithVariants,
  enter,
  inDrawOrder,
  lines,
  refund,
  restock,
  SWEEP,
  update,
  withdraw,
} from './commands.js';
import { StoredProduct, tell } from './stored-product.js';
import { buyers, testStories, waiting, type Line } from './story.js';

const [FIRST, SECOND, THIRD] = inDrawOrder(['ann', 'bo', 'cy']) as [string, string, string];
const DRAW = { draw: true, startsAt: 100 } as const;
const LIST = { waitingList: true } as const;
const ALL_ENTER = [THIRD, FIRST, SECOND].map((buyerId): Line => [0, enter(buyerId), 'entered']);

const draws = ({ events }: StoredProduct) => events.filter(({ type }) => type === 'product.drawn').length;

describe('the draw', () => {
  testStories({
    'serves the lowest numbers at the opening, before any purchase, and later entries join the end': [
      [0, create(1, { draw: true }), 'invalid_request'],
      [0, create(1, DRAW), '1 of 1'],
      ...ALL_ENTER,
      [99, buy('script'), 'not_started'],
      [100, buy('script'), 'sold_out'],
      [100, enter('late'), 'entered'],
      [100, buyers, [FIRST]],
      [100, waiting, [SECOND, THIRD, 'late']],
    ],
    'gives no better number to a buyer who enters again': [
      [0, create(0, DRAW), '0 of 0'],
      ...ALL_ENTER,
      [0, enter(SECOND), 'still entered'],
      [0, enter(SECOND, { quantity: 2 }), 'already_entered'],
      [0, withdraw(SECOND), 'done'],
      [0, withdraw(SECOND), 'unknown_entry'],
      [0, enter(SECOND), 'entered'],
      [100, SWEEP, 'done'],
      [100, waiting, [FIRST, SECOND, THIRD]],
    ],
    'moves with startsAt until it is made, and is made once': [
      [0, create(1, DRAW), '1 of 1'],
      ...ALL_ENTER,
      [99, update({ startsAt: 200 }), '1 of 1'],
      [199, SWEEP, 'done'],
      [199, draws, 0],
      [200, SWEEP, 'done'],
      [200, update({ startsAt: 300 }), '0 of 1'],
      [250, enter('late'), 'entered'],
      [300, SWEEP, 'done'],
      [300, draws, 1],
      [300, waiting, [SECOND, THIRD, 'late']],
    ],
  });

  test('keeps its seed out of every event until the opening', () => {
    const product = new StoredProduct();
    product.run([create(1, DRAW), enter('ann'), update({ paused: true }), withdraw('ann')], 99);
    const { seed } = product.stored.product!.waitingList!.draw!;
    expect(JSON.stringify(product.events)).not.toContain(seed);
    product.run([SWEEP], 100);
    expect(JSON.stringify(product.events)).toContain(seed);
  });
});

describe('the waiting list', () => {
  testStories({
    'takes entries from startsAt, within the limit, and only where there is a list': [
      [0, create(0), '0 of 0'],
      [0, enter('ann'), 'no_waiting_list'],
      [0, { type: 'erase', force: false }, 'done'],
      [0, create(0, { ...LIST, startsAt: 100, perBuyerLimit: 2 }), '0 of 0'],
      [99, enter('ann'), 'not_started'],
      [100, enter('ann', { quantity: 3 }), 'limit_reached'],
      [100, enter('ann', { quantity: 2 }), 'entered'],
    ],
    'gets every unit that expires, is cancelled, is refunded or is restocked': [
      [0, create(1, { ...LIST, holdSeconds: 1 }), '1 of 1'],
      [0, buy('script'), 'held #1, 0 left'],
      ...['a', 'b', 'c', 'd'].map((buyerId): Line => [0, enter(buyerId), 'entered']),
      [1000, buy('script'), 'sold_out'],
      [1000, cancel('#2'), 'cancelled #2, 1 left'],
      [1000, confirm('#3'), 'confirmed #3, 0 left'],
      [1000, refund('#3'), 'refunded #3, 1 left'],
      [1000, restock(2), '2 of 3'],
      [1000, buy('script'), 'held #6, 0 left'],
      [1000, buyers, ['script', 'a', 'b', 'c', 'd', 'script']],
    ],
    'passes over an entry that does not fit, which keeps its place': [
      [0, createWithVariants({ S: 0, M: 0 }, LIST), '0 of 0'],
      [0, enter('pair', { variantId: 'S', quantity: 2 }), 'entered'],
      [0, enter('other', { variantId: 'M' }), 'entered'],
      [0, enter('single', { variantId: 'S' }), 'entered'],
      [0, restock(1, undefined, 'S'), '1 of 1'],
      [0, restock(1, undefined, 'S'), '1 of 2'],
      [0, buy('direct', { items: lines({ S: 1 }) }), 'confirmed #2, 0 left'],
      [0, enter('last', { variantId: 'S' }), 'entered'],
      [0, restock(2, undefined, 'S'), '2 of 4'],
      [0, buyers, ['single', 'direct', 'pair']],
      [0, waiting, ['other', 'last']],
    ],
    'serves a buyer who was at the limit as soon as there is room': [
      [0, create(1, { ...LIST, perBuyerLimit: 2 }), '1 of 1'],
      [0, enter('ann', { quantity: 2 }), 'entered'],
      [0, buy('ann'), 'confirmed #1, 0 left'],
      [0, restock(2), '2 of 3'],
      [0, waiting, ['ann']],
      [0, refund('#1'), 'refunded #1, 3 left'],
      [0, buyers, ['ann', 'ann']],
    ],
    'lets a buyer win once': [
      [0, create(1, { ...LIST, holdSeconds: 1 }), '1 of 1'],
      [0, enter('ann'), 'entered'],
      [0, withdraw('ann'), 'already_entered'],
      [1000, enter('ann'), 'still entered'],
      [1000, withdraw('ann'), 'already_entered'],
      [1000, buyers, ['ann']],
    ],
    'is not served during a pause, nor ever again after the end': [
      [0, create(0, { ...LIST, endsAt: 100 }), '0 of 0'],
      [0, enter('ann'), 'entered'],
      [0, enter('bo'), 'entered'],
      [0, update({ paused: true }), '0 of 0'],
      [0, restock(1), '1 of 1'],
      [0, buyers, []],
      [0, update({ paused: false }), '1 of 1'],
      [100, update({ endsAt: null }), '0 of 1'],
      [100, restock(1), '1 of 2'],
      [100, enter('cy'), 'ended'],
      [100, buyers, ['ann']],
    ],
    'goes before a late payment': [
      [0, create(1, { ...LIST, holdSeconds: 1 }), '1 of 1'],
      [0, buy('slow'), 'held #1, 0 left'],
      [0, enter('ann'), 'entered'],
      [1000, confirm('#1', 'pay', true), 'order_expired'],
      [1000, buyers, ['slow', 'ann']],
    ],
  });

  test('gets a returned unit before a purchase in the same batch', () => {
    const product = new StoredProduct();
    product.run([create(1, LIST), buy('first', { nonce: 'n' }), enter('ann')], 0);
    expect(product.run([refund('o1-n'), buy('script')], 0).map(tell)).toEqual([
      'refunded #1, 1 left',
      'sold_out',
    ]);
    expect(buyers(product)).toEqual(['first', 'ann']);
  });

  test("serves in order when one batch both returns a buyer's unit and raises the limit", () => {
    const product = new StoredProduct();
    product.run([createWithVariants({ S: 2, M: 0 }, { ...LIST, perBuyerLimit: 1 })], 0);
    for (const id of ['ann', 'bo'])
      product.run([enter(id, { variantId: 'M' }), buy(id, { items: lines({ S: 1 }) })], 0);
    product.run([restock(1, 'k', 'M')], 0);
    product.run([product.withRealOrderId(refund('#2')), update({ perBuyerLimit: 2 })], 0);
    expect(waiting(product)).toEqual(['bo']);
  });

  test('serves an entry behind thousands whose buyers are at the limit', () => {
    const product = new StoredProduct();
    const full = Array.from({ length: 2500 }, (_, i) => `b${i}`);
    product.run([createWithVariants({ S: 2500, M: 0 }, { ...LIST, perBuyerLimit: 1 })], 0);
    product.run(
      [...full, 'ann'].map((buyerId) => enter(buyerId, { variantId: 'M' })),
      0,
    );
    product.run(
      full.map((buyerId) => buy(buyerId, { items: lines({ S: 1 }) })),
      0,
    );
    const results = product.run([restock(1, undefined, 'M'), buy('script', { items: lines({ M: 1 }) })], 0);
    expect([tell(results[1]!), buyers(product).at(-1)]).toEqual(['sold_out', 'ann']);
  });
});

describe('a presale', () => {
  const requires = { claim: 'tier', value: 'gold', until: 100 };
  testStories({
    'is for tokens whose claim is or contains the value, and for an override, until its end': [
      [0, create(9, { ...LIST, requires }), '9 of 9'],
      [0, buy('ann'), 'not_eligible'],
      [0, buy('ann', { claims: { tier: 'golden' } }), 'not_eligible'],
      [0, enter('ann', { claims: { level: 'gold' } }), 'not_eligible'],
      [0, buy('ann', { claims: { tier: 'gold' }, key: 'k' }), 'confirmed #1, 8 left'],
      [0, buy('ann', { key: 'k' }), 'still confirmed #1, 8 left'],
      [0, enter('bo', { claims: { tier: ['new', 'gold'] } }), 'entered'],
      [0, enter('bo'), 'still entered'],
      [0, buy('cy', { actor: 'shop' }), 'not_eligible'],
      [0, buy('cy', { override: true }), 'confirmed #3, 6 left'],
      [99, buy('di'), 'not_eligible'],
      [100, buy('di'), 'confirmed #4, 5 left'],
      [100, update({ requires: { ...requires, until: null } }), '5 of 9'],
      [100, buy('ed'), 'not_eligible'],
    ],
  });
});
