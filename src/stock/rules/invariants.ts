import type { Writes } from './decide.js';
import type { Counters, Order, Units } from './model.js';
import type { State } from './read-set.js';

/**
 * Throws rather than let a bug in the rules, or corrupt data, be committed. It shares no arithmetic with them, and
 * looks only at what changed. The audit looks at the whole.
 */
export function assertInvariants(before: State, writes: Writes): void {
  const { product, orders, buyers, entries } = writes;
  assertCounters(product);
  assertVariants(before, writes);
  const moved = { held: 0, sold: 0 };
  const count = (order: Order | undefined, sign: number): void => {
    if (order?.status === 'held') moved.held += sign * order.quantity;
    if (order?.status === 'confirmed') moved.sold += sign * (order.quantity - (order.refundedQuantity ?? 0));
  };
  let made = 0;
  for (const [number, order] of orders) {
    const earlier = before.orders.get(number) as Order | undefined;
    if (!earlier) made++;
    count(earlier, -1);
    count(order, 1);
    assert(isWithin(order) && (order.items?.every(isWithin) ?? true), 'refunds must not exceed the order');
    assert((order.refundedAmount ?? 0) <= (order.amount ?? 0), 'no more may be returned than was paid');
  }
  const { held = 0, sold = 0, orderCount = 0 } = before.product ?? {};
  assert(product.held === held + moved.held, 'held must change by the units of the held orders');
  assert(product.sold === sold + moved.sold, 'sold must change by the units of the confirmed orders');
  assert(product.orderCount === orderCount + made, 'every new order must have a new number');
  for (const { units, variants, groups } of buyers.values()) {
    const isSound =
      isCount(units) && [variants, groups].every((totals) => !totals?.some(([, total]) => total < 0));
    assert(isSound, "a buyer's total must be a whole number, 0 or more");
  }
  for (const entry of entries.values())
    assert((entry.before?.orderNumber ?? null) === null, 'an entry that has won must not change');
}

function assertCounters({ total, available, held, sold, shortfall = 0 }: Counters): void {
  assert(
    isCount(available) && isCount(held) && isCount(sold) && isCount(shortfall),
    'every counter must be a whole number, 0 or more',
  );
  assert(total === available + held + sold, 'total must be available + held + sold');
}

function assertVariants(before: State, { product, variants }: Writes): void {
  if (product.variantCount === undefined) return;
  const change = (name: 'total' | 'available' | 'held' | 'sold'): number => {
    let sum = 0;
    variants.forEach((variant, id) => (sum += variant[name] - (before.variants.get(id)?.[name] ?? 0)));
    return sum;
  };
  for (const variant of variants.values()) {
    assertCounters(variant);
    assert(
      !variant.shortfall || variant.available === 0,
      'no unit may be available while there is a shortfall',
    );
  }
  for (const name of product.capped ? (['held', 'sold'] as const) : (['held', 'sold', 'total'] as const))
    assert(
      product[name] === (before.product?.[name] ?? 0) + change(name),
      `${name} must be the sum of the variants'`,
    );
  const available = (before.product?.variantsAvailable ?? 0) + change('available');
  assert(product.variantsAvailable === available, "available must be the sum of the variants'");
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
