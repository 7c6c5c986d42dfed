// The orders of an earlier release are completed page by page, while the sale goes on changing them.
import type { BackfillOrders, Command } from '../../../src/stock/rules/commands.js';
import { orderNumber } from '../../../src/stock/rules/model.js';
import {
  basket,
  cancel,
  confirm,
  createWithVariants,
  extend,
  lines,
  refund,
  SWEEP,
  update,
} from './commands.js';
import { StoredProduct, tell } from './stored-product.js';

const PAGE = 2;
const LIMIT = update({}, { variants: [{ id: 'S', perBuyerLimit: 5 }] });

function run(product: StoredProduct, now: number, ...commands: Command[]) {
  return commands.map((command) => tell(product.run([product.withRealOrderId(command)], now)[0]!));
}

/** Ann has six orders: one expired, two paid and three held. */
function sale() {
  const product = new StoredProduct();
  const purchase = { ...basket('ann', { S: 1, M: 1 }), nonce: 'n' };
  run(
    product,
    0,
    createWithVariants({ S: 20, M: 20 }, { holdSeconds: 1, price: 10, currency: 'EUR' }),
    purchase,
  );
  run(product, 1000, purchase, confirm('#2', 'pay-2'), purchase, confirm('#3'), purchase, purchase, purchase);
  run(
    product,
    1000,
    confirm('#3', 'pay-3'),
    refund('#2', { items: lines({ M: 1 }), key: 'a' }),
    extend('#5', 9000),
    extend('#6', 9000),
  );
  return product;
}

const CHANGES = [
  confirm('#1', 'pay-1', true),
  refund('#3', { items: lines({ S: 1 }), key: 'b' }),
  cancel('#5'),
  confirm('#6', 'pay-6'),
  { ...basket('ann', { S: 1 }), nonce: 'n' },
];

/** Takes away what release 1.1 did not store. */
function asOfEarlierRelease(product: StoredProduct) {
  const { stored } = product;
  const { orders, buyers, position } = stored;
  orders.forEach((order, number) =>
    orders.set(number, { ...order, events: undefined, refundedAt: undefined }),
  );
  buyers.forEach(({ units }, id) => buyers.set(id, { units }));
  stored.index.clear();
  stored.product = {
    ...stored.product!,
    backfill: { event: 0, lastEvent: position.event, order: 0, lastOrder: orders.size },
  };
  return product;
}

function pagesOf({ events }: StoredProduct): BackfillOrders[] {
  const found = events.flatMap((logged, i) => {
    const refundedAt = logged.type.endsWith('refunded') ? logged.at : undefined;
    const id =
      'order' in logged
        ? logged.order.id
        : logged.type === 'product.updated' && logged.changes.orderReference?.orderId;
    return id ? { orderNumber: orderNumber(id), event: i + 1, refundedAt } : [];
  });
  return Array.from({ length: Math.ceil(events.length / PAGE) }, (_, i) => {
    const [after, upTo] = [i * PAGE, Math.min((i + 1) * PAGE, events.length)];
    return {
      type: 'backfill',
      after,
      upTo,
      found: found.filter(({ event }) => event > after && event <= upTo),
    };
  });
}

const PAGES = pagesOf(sale());

/** The backfill's own events shift the numbers of later ones, so the audit judges those. */
function contents({ stored: { orders, buyers, index, product } }: StoredProduct) {
  return {
    orders: [...orders.values()].map((order) => ({ ...order, events: order.events!.length })),
    totals: Object.fromEntries(buyers.get('ann')!.variants!),
    index,
    product,
  };
}

test.each([...PAGES.keys(), PAGES.length])(
  'changes after %i pages end as they do in a new product',
  async (done) => {
    const [control, product] = [sale(), asOfEarlierRelease(sale())];
    run(product, 1000, ...PAGES.slice(0, done));
    expect(run(product, 2000, SWEEP, ...CHANGES)).toEqual(run(control, 2000, SWEEP, ...CHANGES));
    expect(await product.problems()).toEqual([]);
    // A second instance sends every page too.
    run(product, 2000, ...PAGES.flatMap((page) => [page, page]));
    expect(contents(product)).toEqual(contents(control));
    expect(await product.problems()).toEqual([]);
  },
);

test("a variant's limit waits for the backfill, and then counts the old orders", () => {
  const product = asOfEarlierRelease(sale());
  expect(run(product, 1000, ...PAGES.slice(0, -1), LIMIT).at(-1)).toBe('busy');
  expect(run(product, 1000, PAGES.at(-1)!, LIMIT, basket('ann', { S: 1 })).at(-1)).toBe('limit_reached');
});
