import type { Writes } from './decide.js';
import type { Counters, Order } from './model.js';
import type { State } from './read-set.js';

/** Throws rather than let a bug in the rules, or corrupt data, be committed. It shares no arithmetic with them. */
export function assertInvariants(before: State, { product, orders, buyers }: Writes): void {
  assertCounters(product);
  const moved = { held: 0, sold: 0 };
  const count = (order: Order | undefined, sign: number): void => {
    if (order?.status === 'held') moved.held += sign * order.quantity;
    if (order?.status === 'confirmed') moved.sold += sign * order.quantity;
  };
  let made = 0;
  for (const [number, order] of orders) {
    const earlier = before.orders.get(number);
    if (!earlier) made++;
    count(earlier, -1);
    count(order, 1);
  }
  const { held = 0, sold = 0, orderCount = 0 } = before.product ?? {};
  assert(product.held === held + moved.held, 'held must change by the units of the held orders');
  assert(product.sold === sold + moved.sold, 'sold must change by the units of the confirmed orders');
  assert(product.orderCount === orderCount + made, 'every new order must have a new number');
  for (const units of buyers.values())
    assert(isCount(units), "a buyer's total must be a whole number, 0 or more");
}

function assertCounters({ total, available, held, sold }: Counters): void {
  assert(
    isCount(available) && isCount(held) && isCount(sold),
    'every counter must be a whole number, 0 or more',
  );
  assert(total === available + held + sold, 'total must be available + held + sold');
}

function isCount(value: number): boolean {
  return Number.isSafeInteger(value) && value >= 0;
}

function assert(holds: boolean, invariant: string): void {
  if (!holds) throw new Error(`A stock invariant is broken: ${invariant}`);
}
