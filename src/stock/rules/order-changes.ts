import { countUndo, outOfStock } from './admission.js';
import { DEFERRED, refuse, refuseAsItStands, UNKNOWN_ORDER } from './commands.js';
import type { Cancel, Confirm, Deferred, Extend, OrderCommand, Refusal, Result } from './commands.js';
import type { Draft } from './draft.js';
import { hasLapsed, orderNumber, remaining, type Order, type Product } from './model.js';
import { refund } from './refund.js';
import { listGoesFirst } from './waiting-list.js';

export function expireLapsedHolds(draft: Draft, product: Product): void {
  const lapsed = [...draft.state.orders.values()].filter((order) => hasLapsed(order, draft.now));
  lapsed.sort((a, b) => a.number - b.number);
  for (const order of lapsed) draft.record(product, { ...order, status: 'expired' });
}

export function changeOrder(draft: Draft, product: Product, command: OrderCommand): Result {
  const order = draft.order(orderNumber(command.orderId));
  if (order?.id !== command.orderId) return UNKNOWN_ORDER;
  const next = change(draft, product, order, command);
  return 'kind' in next
    ? next
    : { kind: 'order', order: next, remaining: remaining(product), repeated: next === order };
}

/** Each of these returns the very same order where there is nothing to do. */
function change(
  draft: Draft,
  product: Product,
  order: Order,
  command: OrderCommand,
): Order | Refusal | Deferred {
  switch (command.type) {
    case 'confirm':
      return confirm(draft, product, order, command);
    case 'cancel':
      return cancel(draft, product, order, command);
    case 'extend':
      return extend(draft, product, order, command);
    case 'refund':
      return refund(draft, product, order, command);
  }
}

function confirm(
  draft: Draft,
  product: Product,
  order: Order,
  { reference, evenIfExpired }: Confirm,
): Order | Refusal | Deferred {
  if (order.status === 'confirmed') return addReference(draft, order, reference);
  const late = order.status === 'expired' && evenIfExpired;
  if (!late && order.status !== 'held') return refuseAsItStands(order);
  if (late) {
    if (outOfStock(draft, product, order.quantity, order.items))
      return draft.state.moreLapsed ? DEFERRED : refuseAsItStands(order);
    if (listGoesFirst(product, draft.now)) return DEFERRED;
  }
  const confirmed: Order = { ...order, status: 'confirmed', expiresAt: null, reference };
  if (late || order.amount !== undefined) confirmed.confirmedAt = draft.now;
  return draft.record(product, confirmed);
}

/** A confirmed order keeps the first reference that it is given. Another one means that it was paid twice. */
function addReference(draft: Draft, order: Order, reference: string | null): Order | Refusal {
  if (reference === null || reference === order.reference) return order;
  if (order.reference !== null) return refuseAsItStands(order);
  const referenced = { ...order, reference };
  draft.orders.set(order.number, referenced);
  draft.events.push({
    type: 'product.updated',
    changes: { orderReference: { orderId: order.id, reference } },
  });
  return referenced;
}

function cancel(draft: Draft, product: Product, order: Order, command: Cancel): Order | Refusal {
  if (command.onlyFor !== undefined && command.onlyFor !== order.buyerId) return UNKNOWN_ORDER;
  if (order.status === 'held')
    return (
      countUndo(draft, command) ?? draft.record(product, { ...order, status: 'cancelled', expiresAt: null })
    );
  return order.status === 'cancelled' || order.status === 'expired' ? order : refuseAsItStands(order);
}

function extend(draft: Draft, product: Product, order: Order, { expiresAt }: Extend): Order | Refusal {
  if (order.status !== 'held' || order.expiresAt === null) return refuseAsItStands(order);
  if (expiresAt > order.expiresAt) return draft.record(product, { ...order, expiresAt }, 'order.extended');
  if (expiresAt === order.expiresAt) return order;
  return refuse('invalid_request', `expiresAt must be after ${new Date(order.expiresAt).toISOString()}.`);
}
