import {
  refuse,
  refuseAsItStands,
  UNKNOWN_ORDER,
  type OrderCommand,
  type Refusal,
  type Result,
} from './commands.js';
import type { Draft } from './draft.js';
import { hasLapsed, orderNumber, type Order, type Product } from './model.js';

export function expireLapsedHolds(draft: Draft, product: Product): void {
  const lapsed = [...draft.state.orders.values()].filter((order) => hasLapsed(order, draft.now));
  lapsed.sort((a, b) => a.number - b.number);
  for (const order of lapsed) draft.record(product, { ...order, status: 'expired' });
}

export function changeOrder(draft: Draft, product: Product, command: OrderCommand): Result {
  const order = draft.order(orderNumber(command.orderId));
  if (order?.id !== command.orderId) return UNKNOWN_ORDER;
  const next = nextOf(order, command);
  if ('code' in next) return next;
  if (next !== order) draft.record(product, next, command.type === 'extend' ? 'order.extended' : undefined);
  return { kind: 'order', order: next, remaining: product.available, repeated: next === order };
}

/** The table of an order's life. The same order comes back where there is nothing to do. */
function nextOf(order: Order, command: OrderCommand): Order | Refusal {
  const { status } = order;
  switch (command.type) {
    case 'confirm': {
      const { reference } = command;
      if (status === 'held') return { ...order, status: 'confirmed', expiresAt: null, reference };
      const paidTwice = reference !== null && order.reference !== null && reference !== order.reference;
      return status === 'confirmed' && !paidTwice ? order : refuseAsItStands(order);
    }
    case 'cancel':
      if (command.onlyFor !== undefined && command.onlyFor !== order.buyerId) return UNKNOWN_ORDER;
      if (status === 'held') return { ...order, status: 'cancelled', expiresAt: null };
      return status === 'cancelled' || status === 'expired' ? order : refuseAsItStands(order);
    case 'extend':
      if (status !== 'held' || order.expiresAt === null) return refuseAsItStands(order);
      if (command.expiresAt > order.expiresAt) return { ...order, expiresAt: command.expiresAt };
      if (command.expiresAt === order.expiresAt) return order;
      return refuse('invalid_request', `expiresAt must be after ${new Date(order.expiresAt).toISOString()}.`);
    case 'refund':
      if (status === 'confirmed') return { ...order, status: 'refunded' };
      return status === 'refunded' ? order : refuseAsItStands(order);
  }
}
