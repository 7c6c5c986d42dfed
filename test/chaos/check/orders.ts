import { inDoubt, succeeded, type Entry } from '../history.js';
import type { Product } from '../products.js';
import type { StoredOrder } from './books.js';
import { finding, groupBy } from './finding.js';

const NO_ORDER = ['sold_out', 'insufficient_stock', 'limit_reached'];

/** Whatever showed an order stays true, and an order changes only by a request that was not refused. */
export function* checkOrders(product: Product, entries: Entry[], orders: StoredOrder[]) {
  const stored = new Map(orders.map((order) => [order.id, order]));
  const byOrder = groupBy(entries, (entry) => entry.orderId);
  byOrder.delete('');

  for (const [id, mentions] of byOrder) {
    const status = stored.get(id)?.status;
    const showings = mentions.filter((entry) => entry.shown);
    const mayMoveOn = (shown: string) =>
      shown === 'held' || (product.variants && shown === 'expired' && status === 'confirmed');
    const untrue = showings.find(({ shown }) => !status || (!mayMoveOn(shown) && shown !== status));
    const denial = mentions.find(
      ({ outcome, sentAt }) =>
        outcome === 'unknown_order' && showings.some((seen) => seen.answeredAt < sentAt),
    );
    if (untrue) {
      yield finding('lost', untrue.answeredAt, `${id} was shown ${untrue.shown}, and is ${status ?? 'gone'}`);
    } else if (denial) yield finding('lost', denial.answeredAt, `${id} was shown, and later unknown`);
  }

  for (const { id, status } of product.holdSeconds ? orders : []) {
    const cause = { confirmed: 'confirm', cancelled: 'cancel' }[status];
    const tries = byOrder.get(id)?.filter((entry) => entry.action === cause) ?? [];
    if (cause && !tries.some((entry) => succeeded(entry) || inDoubt(entry))) {
      yield finding(
        'other',
        tries[0]?.answeredAt ?? Infinity,
        `${id} is ${status}, yet no ${cause} was accepted`,
      );
    }
  }
}

/** A purchase makes at most one order, a refusal makes none, and repeating the key tells which it was. */
export function* checkPurchases(entries: Entry[], orders: StoredOrder[]) {
  const buys = entries.filter((entry) => entry.action === 'buy');
  const purchases = groupBy(buys, ({ who, units }) => `${units} for buyer ${who}`);
  const stored = groupBy(orders, ({ buyerId, quantity }) => `${quantity} for buyer ${buyerId}`);

  for (const name of stored.keys()) {
    if (!purchases.has(name)) yield finding('other', Infinity, `nobody asked for the order of ${name}`);
  }
  for (const [name, tries] of purchases) {
    const made = stored.get(name) ?? [];
    const at = tries[0]!.answeredAt;
    const ids = new Set([...made.map(({ id }) => id), ...tries.filter((t) => t.shown).map((t) => t.orderId)]);
    const extra = Math.max(ids.size, tries.filter(({ outcome }) => outcome === 'ok').length) - 1;
    if (extra > 0) yield finding('duplicated', at, `the purchase of ${name} was made more than once`, extra);

    for (const { id } of made) {
      // An order's id is drawn for one request, so it tells which try made it.
      const maker = tries.find((t) => t.orderId === id && ['ok', 'outcome_unknown'].includes(t.outcome));
      if (!maker && !tries.some(({ outcome }) => outcome === 'no_answer')) {
        yield finding('other', at, `${id} was made by a request that was refused`);
      }
      const knownAt = Math.min(...tries.filter((t) => t.orderId === id).map((t) => t.answeredAt));
      const denial = tries.find(({ outcome, sentAt }) => sentAt > knownAt && NO_ORDER.includes(outcome));
      if (denial)
        yield finding('other', denial.answeredAt, `${id} exists, yet its key got ${denial.outcome}`);
    }
  }
}

export function* checkLimit({ perBuyerLimit = Infinity }: Product, orders: StoredOrder[]) {
  for (const [buyerId, own] of groupBy(orders, (order) => order.buyerId)) {
    const excess = unitsKept(own) - perBuyerLimit;
    if (excess > 0) yield finding('oversold', Infinity, `buyer ${buyerId} is over the limit`, excess);
  }
}

export function unitsKept(orders: StoredOrder[]) {
  const kept = orders.filter(({ status }) => status === 'held' || status === 'confirmed');
  return kept.reduce((sum, { quantity, refundedQuantity = 0 }) => sum + quantity - refundedQuantity, 0);
}
