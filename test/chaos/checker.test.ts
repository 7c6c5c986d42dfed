import { createHmac, hash } from 'node:crypto';
import type { Books } from './check/books.js';
import { checkProduct } from './check/checker.js';
import { checkDraw, type DrawBooks } from './check/draw.js';
import { History, type Entry } from './history.js';
import type { Product } from './products.js';
import { faultTable, tally } from './table.js';

type Step = Partial<Entry>;

const buy = (who: number, outcome: string, orderId = '', shown = ''): Step => ({
  action: 'buy',
  who,
  units: 1,
  keyed: 1,
  outcome,
  orderId,
  shown,
});
const sale = (who: number, orderId: string, shown = 'confirmed') => buy(who, 'ok', orderId, shown);
const on = (action: Entry['action'], orderId: string, outcome: string, shown = ''): Step => ({
  action,
  orderId,
  outcome,
  shown,
});
const restock = (outcome: string, total = 0): Step => ({
  action: 'restock',
  who: 9,
  units: 5,
  keyed: 1,
  outcome,
  total,
});
const order = (id: string, who: number, status = 'confirmed', quantity = 1) => ({
  id,
  buyerId: `${who}`,
  quantity,
  status,
});

/** One after another, ten milliseconds apart. */
function entriesOf(steps: Step[]): Entry[] {
  const blank = {
    action: 'buy',
    productId: 'p',
    who: 0,
    units: 0,
    keyed: 0,
    outcome: 'ok',
    orderId: '',
    shown: '',
    total: 0,
  } as const;
  return steps.map((step, i) => ({ ...blank, sentAt: i * 10, answeredAt: i * 10 + 5, ...step }));
}

function check(steps: Step[], books: Partial<Books> = {}, terms: Partial<Product> = {}) {
  const product = { id: 'p', stock: 2, ...terms };
  const stored = { total: product.stock, orders: [], restocks: [], auditProblems: [], ...books };
  return checkProduct(product, entriesOf(steps), stored).map(({ kind, text }) => `${kind} ${text.slice(3)}`);
}

const ONE_HOLD = { stock: 1, holdSeconds: 1 };
const RESTOCKED = { total: 7, restocks: [{ delta: 5, total: 7 }] };
type Story = [name: string, steps: Step[], books?: Partial<Books>, terms?: Partial<Product>];

describe('the checker accepts', () => {
  const stories: Story[] = [
    [
      'a doubt settled as a sale',
      [buy(1, 'outcome_unknown', 'a'), buy(1, 'busy'), buy(1, 'replayed', 'a', 'confirmed')],
      { orders: [order('a', 1)] },
    ],
    [
      'a doubt settled as no sale',
      [buy(1, 'outcome_unknown', 'a'), on('read', 'a', 'unknown_order'), buy(1, 'sold_out')],
    ],
    [
      'a doubt whose repeat buys',
      [buy(1, 'outcome_unknown', 'a'), sale(1, 'b')],
      { orders: [order('b', 1)] },
    ],
    ['a sale whose answer never came', [{ ...buy(1, 'no_answer'), keyed: 0 }], { orders: [order('a', 1)] }],
    [
      'a cancelled unit sold again',
      [sale(1, 'a', 'held'), on('cancel', 'a', 'ok', 'cancelled'), sale(2, 'b', 'held')],
      { orders: [order('a', 1, 'cancelled'), order('b', 2, 'held')] },
      ONE_HOLD,
    ],
    [
      'a lapsed unit sold again',
      [sale(1, 'a', 'held'), { ...sale(2, 'b', 'held'), answeredAt: 1001 }],
      { orders: [order('a', 1, 'expired'), order('b', 2, 'held')] },
      ONE_HOLD,
    ],
    ['a repeated restock', [restock('outcome_unknown'), restock('replayed', 7)], RESTOCKED],
  ];
  test.each(stories.map((story) => [story[0], story] as const))('%s', (_, [, ...story]) => {
    expect(check(...story)).toEqual([]);
  });
});

describe('the checker finds', () => {
  const stories: [found: string, ...story: Parameters<typeof check>][] = [
    ['lost a was shown confirmed, and is gone', [sale(1, 'a')]],
    ['lost b was shown confirmed, and is gone', [on('read', 'b', 'ok', 'confirmed')]],
    ['lost c was shown held, and is gone', [on('event', 'c', 'ok', 'held')]],
    [
      'lost a was shown confirmed, and is expired',
      [sale(1, 'a', 'held'), on('confirm', 'a', 'ok', 'confirmed')],
      { orders: [order('a', 1, 'expired')] },
      ONE_HOLD,
    ],
    [
      'lost a was shown, and later unknown',
      [sale(1, 'a'), on('read', 'a', 'unknown_order')],
      { orders: [order('a', 1)] },
    ],
    ['lost restock 9 is not in the log', [restock('ok', 7)]],
    ['lost the total is 2, not 7', [restock('no_answer'), restock('replayed', 7)]],
    [
      'duplicated the total is 12, not 7',
      [restock('outcome_unknown'), restock('ok', 12)],
      { total: 12, restocks: [{ delta: 5, total: 12 }] },
    ],
    ['duplicated the total is 7, not 2', [restock('busy')], RESTOCKED],
    [
      'duplicated the purchase of 1 for buyer 1 was made more than once',
      [buy(1, 'outcome_unknown', 'a'), sale(1, 'b')],
      { orders: [order('a', 1), order('b', 1)] },
    ],
    [
      'oversold buyers own 1 more than there are',
      [sale(1, 'a'), sale(2, 'b'), sale(3, 'c'), restock('ok', 7)],
      { ...RESTOCKED, orders: [order('a', 1), order('b', 2), order('c', 3)] },
    ],
    [
      'oversold orders keep 1 too many',
      [sale(1, 'a'), { ...buy(2, 'no_answer'), keyed: 0 }],
      { orders: [order('a', 1), order('b', 2)] },
      { stock: 1 },
    ],
    [
      'oversold buyer 1 is over the limit',
      [sale(1, 'a'), { ...sale(1, 'b'), units: 2 }],
      { orders: [order('a', 1), order('b', 1, 'confirmed', 2)] },
      { stock: 9, perBuyerLimit: 2 },
    ],
    [
      'other a was made by a request that was refused',
      [buy(1, 'busy'), buy(1, 'replayed', 'a', 'confirmed')],
      { orders: [order('a', 1)] },
    ],
    [
      'other a is cancelled, yet no cancel was accepted',
      [sale(1, 'a', 'held'), on('cancel', 'a', 'busy')],
      { orders: [order('a', 1, 'cancelled')] },
      ONE_HOLD,
    ],
    [
      'other a exists, yet its key got sold_out',
      [buy(1, 'outcome_unknown', 'a'), buy(1, 'sold_out')],
      { orders: [order('a', 1)] },
    ],
    ['other buy 1 was never settled', [buy(1, 'outcome_unknown', 'a'), buy(1, 'busy')]],
    ['other nobody asked for the order of 1 for buyer 1', [], { orders: [order('a', 1)] }],
    ['other a buy was answered internal_error', [buy(1, 'internal_error')]],
    ['other audit: "counters differ"', [], { auditProblems: ['counters differ'] }],
  ];
  test.each(stories.map(([found, ...story]) => [found, story] as const))('%s', (found, story) => {
    expect(check(...story)).toEqual([found]);
  });
});

describe('with variants, the checker finds', () => {
  const variants = ['S', 'M'].map((id) => ({ id, stock: 1, price: 100 }));
  const pair = (id: string, who: number, more = {}) => ({
    ...order(id, who, 'confirmed', 2),
    items: variants.map((variant) => ({ variantId: variant.id, quantity: 1 })),
    amount: 200,
    ...more,
  });
  const bought = (who: number, id: string) => ({ ...sale(who, id), units: 2 });
  const refund = (outcome: string) => ({ ...on('refund', 'a', outcome), who: 8 });

  test.each<[string[], Step[], Books['orders']]>([
    [[], [bought(1, 'a'), refund('ok'), refund('ok')], [pair('a', 1, { refundedQuantity: 1 })]],
    [
      ['other a is not the basket that was asked for'],
      [bought(1, 'a')],
      [pair('a', 1, { items: [{ variantId: 'S', quantity: 1 }] })],
    ],
    [['other a costs 100, not 200'], [bought(1, 'a')], [pair('a', 1, { amount: 100 })]],
    [
      ['oversold orders keep 1 too many of S', 'oversold orders keep 1 too many of M'],
      [bought(1, 'a'), bought(2, 'b')],
      [pair('a', 1), pair('b', 2)],
    ],
    [['lost the refund of a is gone'], [bought(1, 'a'), refund('ok')], [pair('a', 1)]],
    [
      ['duplicated a has 2 refunded, not 1'],
      [bought(1, 'a'), refund('ok')],
      [pair('a', 1, { refundedQuantity: 2 })],
    ],
    [
      ['duplicated a has 1 refunded, not 0'],
      [bought(1, 'a'), refund('busy')],
      [pair('a', 1, { refundedQuantity: 1 })],
    ],
  ])('%j', (found, steps, orders) => {
    expect(check(steps, { orders }, { stock: 9, variants })).toEqual(found);
  });
});

describe('in a draw, the checker finds', () => {
  const numberOf = (who: number) => createHmac('sha256', 'seed').update(`${who}`).digest('hex');
  const [first, second] = [1, 2].sort((a, b) => (numberOf(a) < numberOf(b) ? -1 : 1)) as [number, number];
  const entered = [second, first].map((who): Step => ({ action: 'enter', who }));
  const fair: DrawBooks = {
    draw: { seed: 'seed', seedHash: hash('sha256', 'seed') },
    early: [`${second}`, `${first}`],
    late: [],
    orders: [order('a', first)],
    auditProblems: [],
  };

  test.each<[string[], Step[], Partial<DrawBooks>]>([
    [[], entered, {}],
    [[`other the orders went to ${second}, not to ${first}`], entered, { orders: [order('a', second)] }],
    [[`other the orders went to nobody, not to ${first}`], entered, { orders: [] }],
    [
      ['oversold 2 units of 1 are sold', `other the orders went to ${first},${first}, not to ${first}`],
      entered,
      { orders: [order('a', first), order('b', first)] },
    ],
    [['lost the entry of 3 is gone'], [...entered, { action: 'enter', who: 3 }], {}],
    [
      ['other the entry of 3 was made by a request that was refused'],
      [...entered, { action: 'enter', who: 3, outcome: 'busy' }],
      { late: ['3'] },
    ],
    [['lost b was shown, and is gone'], [...entered, sale(4, 'b')], {}],
    [
      ['other the seed is not the one that was promised'],
      entered,
      { draw: { seed: 'seed', seedHash: '00' } },
    ],
  ])('%j', (found, steps, books) => {
    const findings = [...checkDraw({ id: 'p', stock: 1 }, entriesOf(steps), { ...fair, ...books })];
    expect(findings.map(({ kind, text }) => `${kind} ${text}`)).toEqual(found);
  });
});

test('the history gives back what it was given, also once it has grown', () => {
  const entries = entriesOf(Array.from({ length: 3000 }, (_, i) => sale(i, `o${i}`)));
  const history = new History();
  entries.forEach((entry) => history.add(entry));
  expect([...history]).toEqual(entries);
});

test('the table puts answers, findings and stalls under the fault in which they showed', () => {
  const phases = [
    { fault: 'a', from: 0 },
    { fault: 'b', from: 10 },
    { fault: 'a', from: 3000 },
  ];
  const entries = entriesOf([sale(1, 'x'), buy(2, 'busy'), { ...sale(2, 'y'), answeredAt: 2505 }]);
  const table = faultTable(tally(phases, entries, [{ kind: 'oversold', count: 3, at: 20, text: '' }]));
  expect(table.replaceAll(' ', '').split('\n').slice(2)).toEqual([
    '|a|2|1|1|0|0|0|0|0.0s|',
    '|b|1|2|1|0|3|0|0|2.5s|',
    '|total|3|3|2|0|3|0|0|2.5s|',
  ]);
});
