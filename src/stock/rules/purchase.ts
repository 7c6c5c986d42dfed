import { blocked, ended, levelsFor, needsToken, notEligible, notStarted } from './admission.js';
import { outOfStock, overLimit, paused, type Level } from './admission.js';
import { scopedKey, type Basket, type Buy, type Line } from './commands.js';
import { basketText } from './compare.js';
import type { Draft } from './draft.js';
import { keepsUnits, orderId, priceOf, remaining } from './model.js';
import type { Order, OrderItem, Product } from './model.js';
import { DEFERRED, invalid, NO_VARIANTS, refuse, refuseAsItStands, unknownVariant } from './results.js';
import type { Refusal, Result } from './results.js';
import { listGoesFirst } from './waiting-list.js';

const NO_BUYER = invalid('buyerId is required, because this product has a limit per buyer.');
const AMOUNT_TOO_LARGE = invalid(
  `The amount would be over ${Number.MAX_SAFE_INTEGER}, and could not be kept exactly.`,
);

export function buy(draft: Draft, product: Product, command: Buy): Result {
  const { buyerId, override, maxAmount = Infinity } = command;
  const basket = basketOf(product, command);
  if ('code' in basket) return basket;
  const key = scopedKey(command);
  const earlier = draft.order(draft.remembered(key) ?? 0);
  if (earlier) return replay(product, earlier, basket);

  const unknown = basket.items?.find(({ variantId }) => !draft.variant(variantId));
  if (unknown) return unknownVariant(unknown.variantId);
  const levels = levelsFor(draft, product, basket);
  const notAdmitted = override ? undefined : admit(draft, product, levels, command);
  if (notAdmitted) return notAdmitted;
  const shortage =
    (override ? undefined : overLimit(draft, levels, buyerId)) ?? outOfStock(draft, product, basket);
  // Lapsed holds that were not read may yet give back the units or the allowance.
  if (shortage) return draft.state.moreLapsed ? DEFERRED : shortage;
  if (!override && listGoesFirst(draft, product, basket)) return DEFERRED;

  const order = newOrder(draft, product, buyerId, basket, command.nonce);
  const { amount = 0 } = order;
  if (!Number.isSafeInteger(amount)) return AMOUNT_TOO_LARGE;
  if (amount > maxAmount)
    return refuse('price_changed', `It costs ${amount} now, which is over the maxAmount of ${maxAmount}.`, {
      amount,
    });
  if (command.metadata) order.metadata = command.metadata;
  if (override) order.override = true;
  draft.remember(key, order.number);
  const placed = place(draft, product, order, override ? [] : levels);
  return { kind: 'order', order: placed, remaining: remaining(product), repeated: false };
}

/** The product's next order, at today's prices. It is not yet recorded. */
export function newOrder(
  draft: Draft,
  product: Product,
  buyerId: string | null,
  { quantity, items }: Basket,
  nonce: string,
): Order {
  const { holdSeconds, orderCount } = product;
  const order: Order = {
    id: orderId(orderCount + 1, nonce),
    number: orderCount + 1,
    buyerId,
    quantity,
    status: holdSeconds === undefined ? 'confirmed' : 'held',
    createdAt: draft.now,
    expiresAt: holdSeconds === undefined ? null : draft.now + holdSeconds * 1000,
    reference: null,
  };
  if (items) order.items = items.map((line) => priced(line, priceOf(draft.levels(line.variantId))));
  // Either every variant has a price or none has.
  const firstPrice = order.items ? order.items[0]!.price : product.price;
  if (firstPrice !== undefined) {
    order.amount =
      order.items?.reduce((sum, item) => sum + item.price! * item.quantity, 0) ?? firstPrice * quantity;
    order.currency = product.currency!;
    if (order.status === 'confirmed') order.confirmedAt = draft.now;
  }
  return order;
}

/** Records a new order, which must be committed before any of these levels ends. */
export function place(draft: Draft, product: Product, order: Order, levels: Level[]): Order {
  product.orderCount++;
  for (const { terms } of levels) draft.notAfter = Math.min(draft.notAfter, (terms.endsAt ?? Infinity) - 1);
  return draft.record(order);
}

function admit(draft: Draft, product: Product, levels: Level[], command: Buy): Refusal | undefined {
  const lacksBuyer =
    command.buyerId === null && levels.some(({ terms }) => terms.perBuyerLimit !== undefined);
  return (
    needsToken(product, levels, command) ??
    ended(levels, draft.now) ??
    paused(levels) ??
    notStarted(levels, draft.now) ??
    blocked(draft, command.buyerId) ??
    notEligible(product, command, draft.now) ??
    (lacksBuyer ? NO_BUYER : undefined)
  );
}

function basketOf(product: Product, { quantity, items, formVariant }: Buy): Basket | Refusal {
  if (product.variantCount === undefined) return items && !formVariant ? NO_VARIANTS : { quantity };
  if (!items)
    return invalid(
      formVariant?.fault ?? 'variantId or items is required, because this product has variants.',
    );
  return { quantity: items.reduce((sum, item) => sum + item.quantity, 0), items };
}

function priced({ variantId, quantity }: Line, price: number | undefined): OrderItem {
  return price === undefined ? { variantId, quantity } : { variantId, quantity, price };
}

function replay(product: Product, order: Order, { quantity, items }: Basket): Result {
  if (items && basketText(items) !== basketText(order.items!))
    return refuse('idempotency_key_reused', 'This key was used with other items.');
  if (order.quantity !== quantity)
    return refuse('idempotency_key_reused', `This key was used with a quantity of ${order.quantity}.`);
  if (!keepsUnits(order.status)) return refuseAsItStands(order);
  return { kind: 'order', order, remaining: remaining(product), repeated: true };
}
