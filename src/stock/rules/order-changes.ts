import { blocked, countUndo, levelsFor, outOfStock, overLimit } from './admission.js';
import { scopedKey, type Cancel, type Confirm, type Extend, type OrderCommand } from './commands.js';
import type { Draft } from './draft.js';
import { orderNumber, remaining, startOf, type Order, type Product } from './model.js';
import { refund } from './refund.js';
import { DEFERRED, invalid, refuse, refuseAsItStands, UNKNOWN_ORDER } from './results.js';
import type { Deferred, Refusal, Result } from './results.js';
import { capBinds, fittingQueues, isListClosed, listGoesFirst } from './waiting-list.js';

/** An order keeps the numbers of its events, so there is a limit to the changes that can be repeated without end. */
const MAX_ORDER_EVENTS = 1000;
const TOO_MANY_CHANGES = refuse(
  'limit_reached',
  `The order has been changed ${MAX_ORDER_EVENTS} times. It can only be confirmed, cancelled or refunded in full.`,
);

export function changeOrder(draft: Draft, product: Product, command: OrderCommand): Result {
  const order = draft.order(orderNumber(command.orderId));
  if (order?.id !== command.orderId) return UNKNOWN_ORDER;
  const addsEvent =
    command.type === 'extend'
      ? command.expiresAt !== order.expiresAt
      : command.type === 'refund' &&
        command.key !== undefined &&
        draft.remembered(scopedKey(command)) === undefined;
  if (addsEvent && (order.events?.length ?? 0) > MAX_ORDER_EVENTS) return TOO_MANY_CHANGES;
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
      return cancel(draft, order, command);
    case 'extend':
      return extend(draft, order, command);
    case 'refund':
      return refund(draft, order, command);
  }
}

function confirm(draft: Draft, product: Product, order: Order, command: Confirm): Order | Refusal | Deferred {
  const { reference, amount, evenIfExpired, override } = command;
  if (amount !== undefined && amount !== order.amount) {
    const detail = `The payment is of ${amount}, but the order's amount is ${order.amount ?? 'not set'}.`;
    return { ...refuse('amount_mismatch', detail), order };
  }
  if (order.status === 'confirmed') return addReference(draft, order, reference);
  const late = order.status === 'expired';
  if (late && !evenIfExpired && !override)
    return refuseAsItStands(
      order,
      'The order has expired. Return the payment, or confirm with evenIfExpired.',
    );
  if (!late && order.status !== 'held') return refuseAsItStands(order);
  const obstacle = late ? obstacleToLatePayment(draft, product, order, override) : undefined;
  if (obstacle) return obstacle;

  const confirmed: Order = { ...order, status: 'confirmed', expiresAt: null, reference };
  if (late || order.amount !== undefined) confirmed.confirmedAt = draft.now;
  if (late && override) confirmed.override = true;
  return draft.record(confirmed);
}

/** The order was made while the sale was open, so neither the window nor a pause counts. */
function obstacleToLatePayment(
  draft: Draft,
  product: Product,
  order: Order,
  override = false,
): Refusal | Deferred | undefined {
  const refused = (cause: string, cure: string): Refusal =>
    refuseAsItStands(order, `The order has expired, and cannot take its units again. ${cause} ${cure}`);
  const shortage = outOfStock(draft, product, order);
  if (shortage)
    return draft.state.moreLapsed
      ? DEFERRED
      : refused(shortage.detail, 'Return the payment, or restock first.');
  if (override) return undefined;

  const cure = 'Return the payment, or confirm with override.';
  const barred =
    blocked(draft, order.buyerId) ?? overLimit(draft, levelsFor(draft, product, order), order.buyerId);
  if (barred) return draft.state.moreLapsed ? DEFERRED : refused(barred.detail, cure);
  if (listGoesFirst(draft, product, order)) return DEFERRED;
  return entriesWaitForOpening(draft, product, order) ? refused('Entries wait for them.', cure) : undefined;
}

/** Whether entries that cannot be served now, because of a pause or a start, would then take these units. */
function entriesWaitForOpening(draft: Draft, product: Product, { items }: Order): boolean {
  if (!product.waitingList?.waiting || isListClosed(product, draft.now)) return false;
  if (capBinds(product) && (product.paused || draft.now < startOf([product]))) return true;
  const variantIds = items?.map(({ variantId }) => variantId) ?? [null];
  return variantIds.some((variantId) => fittingQueues(draft, product, variantId).length > 0);
}

/** A confirmed order keeps the first reference that it is given. Another one means that it was paid twice. */
function addReference(draft: Draft, order: Order, reference: string | null): Order | Refusal {
  if (reference === null || reference === order.reference) return order;
  if (order.reference !== null)
    return refuseAsItStands(
      order,
      'The order was already paid, with another reference. Return this second payment.',
    );
  const orderReference = { orderId: order.id, reference };
  return draft.save(
    { ...order, reference },
    draft.emit({ type: 'product.updated', changes: { orderReference } }),
  );
}

function cancel(draft: Draft, order: Order, { onlyFor }: Cancel): Order | Refusal {
  if (onlyFor !== undefined && onlyFor !== order.buyerId) return UNKNOWN_ORDER;
  if (order.status === 'cancelled' || order.status === 'expired') return order;
  if (order.status !== 'held') return refuseAsItStands(order);
  const tooOften = onlyFor === undefined ? undefined : countUndo(draft, onlyFor);
  return tooOften ?? draft.record({ ...order, status: 'cancelled', expiresAt: null });
}

function extend(draft: Draft, order: Order, { expiresAt }: Extend): Order | Refusal {
  if (order.status !== 'held' || order.expiresAt === null) return refuseAsItStands(order);
  if (expiresAt > order.expiresAt) return draft.record({ ...order, expiresAt }, 'order.extended');
  if (expiresAt === order.expiresAt) return order;
  return invalid(`expiresAt must be after ${new Date(order.expiresAt).toISOString()}.`);
}
