import type { BackfillOrders } from './commands.js';
import type { Draft } from './draft.js';
import type { Product } from './model.js';
import { DONE, NOTHING_TO_DO, type Result } from './results.js';

/**
 * Gives the orders of an earlier release what a new one has from the start: its history, the time of its refund, its
 * reference in the index, and its place in its buyer's totals by variant. The sale goes on meanwhile.
 */
export function backfill(draft: Draft, product: Product, { after, upTo, found }: BackfillOrders): Result {
  if (product.backfill?.event !== after) return NOTHING_TO_DO;
  const progress = { ...product.backfill, event: upTo };
  for (const { orderNumber, event, refundedAt } of found) {
    const order = draft.state.orders.get(orderNumber) === 'unreadable' ? undefined : draft.order(orderNumber);
    if (!order) continue;
    const filled = { ...order, events: [...(order.events ?? []), event].sort((a, b) => a - b) };
    if (refundedAt !== undefined) filled.refundedAt = Math.max(refundedAt, order.refundedAt ?? 0);
    draft.orders.set(orderNumber, filled);
    if (orderNumber <= progress.order) continue;
    // This is the order's first event. It is counted as it stands now, and from here on each change counts too.
    progress.order = orderNumber;
    draft.indexReference(order);
    if (order.items) draft.countByVariant(order);
  }
  product.backfill = upTo < progress.lastEvent ? progress : undefined;
  draft.ensureCommit();
  return DONE;
}
