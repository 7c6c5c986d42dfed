import { inDoubt, succeeded, type Entry } from '../history.js';
import { basketOf, type Product } from '../products.js';
import type { StoredOrder } from './books.js';
import { finding, groupBy } from './finding.js';

const mayHaveCounted = (entry: Entry) => succeeded(entry) || inDoubt(entry);
const sum = (numbers: number[]) => numbers.reduce((a, b) => a + b, 0);

/** A basket is sold whole, at the prices of its variants. */
export function* checkBaskets(product: Product, orders: StoredOrder[]) {
  const text = (items: StoredOrder['items'] = []) =>
    items
      .map((item) => `${item.quantity} ${item.variantId}`)
      .sort()
      .join();
  for (const { id, buyerId, quantity, items, amount } of product.variants ? orders : []) {
    const basket = basketOf(product, Number(buyerId), quantity)!;
    const price = sum(
      basket.map(({ variantId }) => product.variants!.find((variant) => variant.id === variantId)!.price),
    );
    if (text(items) !== text(basket))
      yield finding('other', Infinity, `${id} is not the basket that was asked for`);
    if (amount !== price) yield finding('other', Infinity, `${id} costs ${amount}, not ${price}`);
  }
}

/** No variant has sold more than the shop supplied of it. */
export function* checkVariants({ variants = [] }: Product, entries: Entry[], orders: StoredOrder[]) {
  const restocks = new Map(
    entries
      .filter((entry) => entry.action === 'restock-variant' && mayHaveCounted(entry))
      .map(({ who, units }) => [who, units]),
  );
  const kept = orders.flatMap(({ status, items = [] }) =>
    status === 'held' || status === 'confirmed' ? items : [],
  );
  for (const [i, { id, stock }] of variants.entries()) {
    const supplied =
      stock + sum([...restocks].map(([who, units]) => (who % variants.length === i ? units : 0)));
    const excess =
      sum(kept.map((item) => (item.variantId === id ? item.quantity - (item.refundedQuantity ?? 0) : 0))) -
      supplied;
    if (excess > 0) yield finding('oversold', Infinity, `orders keep ${excess} too many of ${id}`, excess);
  }
}

/** The crowd refunds one unit of an order, under one key. That counts once, and not at all if it was refused. */
export function* checkRefunds(entries: Entry[], orders: StoredOrder[]) {
  const refunds = groupBy(
    entries.filter(({ action }) => action === 'refund'),
    ({ orderId }) => orderId,
  );
  for (const { id, refundedQuantity = 0 } of orders) {
    const tries = refunds.get(id) ?? [];
    const at = tries[0]?.answeredAt ?? Infinity;
    const most = tries.some(mayHaveCounted) ? 1 : 0;
    if (refundedQuantity > most)
      yield finding('duplicated', at, `${id} has ${refundedQuantity} refunded, not ${most}`);
    if (refundedQuantity === 0 && tries.some(succeeded))
      yield finding('lost', at, `the refund of ${id} is gone`);
  }
}
