import type { Writes } from './decide.js';
import type { Counters, Order, Product, Units } from './model.js';
import type { State } from './read-set.js';

/** Throws rather than let a bug in the rules, or corrupt data, be committed. It shares no arithmetic with them. */
export function assertInvariants(before: State, { product, orders, buyers, entries }: Writes): void {
  assertCounters(product);
  assertVariants(product);
  const moved = { held: 0, sold: 0 };
  const count = (order: Order | undefined, sign: number): void => {
    if (order?.status === 'held') moved.held += sign * order.quantity;
    if (order?.status === 'confirmed') moved.sold += sign * (order.quantity - (order.refundedQuantity ?? 0));
  };
  let made = 0;
  for (const [number, order] of orders) {
    const earlier = before.orders.get(number);
    if (!earlier) made++;
    count(earlier, -1);
    count(order, 1);
    assert(isWithin(order) && (order.items?.every(isWithin) ?? true), 'refunds must not exceed the order');
  }
  const { held = 0, sold = 0, orderCount = 0 } = before.product ?? {};
  assert(product.held === held + moved.held, 'held must change by the units of the held orders');
  assert(product.sold === sold + moved.sold, 'sold must change by the units of the confirmed orders');
  assert(product.orderCount === orderCount + made, 'every new order must have a new number');
  for (const units of buyers.values())
    assert(isCount(units), "a buyer's total must be a whole number, 0 or more");
  for (const entry of entries.values())
    assert((entry.before?.orderNumber ?? null) === null, 'an entry that has won must not change');
}

function assertCounters({ total, available, held, sold }: Counters): void {
  assert(
    isCount(available) && isCount(held) && isCount(sold),
    'every counter must be a whole number, 0 or more',
  );
  assert(total === available + held + sold, 'total must be available + held + sold');
}

function assertVariants(product: Product): void {
  if (!product.variants) return;
  product.variants.forEach(assertCounters);
  for (const name of product.definition.capped
    ? (['held', 'sold'] as const)
    : (['held', 'sold', 'total'] as const)) {
    assert(
      product[name] === product.variants.reduce((sum, variant) => sum + variant[name], 0),
      `${name} must be the sum of the variants'`,
    );
  }
}

function isWithin({ quantity, refundedQuantity = 0, writtenOffQuantity = 0 }: Units): boolean {
  return writtenOffQuantity <= refundedQuantity && refundedQuantity <= quantity;
}

function isCount(value: number): boolean {
  return Number.isSafeInteger(value) && value >= 0;
}

function assert(isTrue: boolean, invariant: string): void {
  if (!isTrue) throw new Error(`A stock invariant is broken: ${invariant}`);
}
