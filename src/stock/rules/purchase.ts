import { needsToken, notEligible, notStarted, outOfStock, overLimit } from './admission.js';
import {
  basketText,
  DEFERRED,
  ENDED,
  NO_VARIANTS,
  refuse,
  refuseAsItStands,
  scopedKey,
  unknownVariant,
} from './commands.js';
import type { Buy, Line, Refusal, Result } from './commands.js';
import type { Draft } from './draft.js';
import {
  hasEnded,
  keepsUnits,
  orderId,
  remaining,
  type Order,
  type OrderItem,
  type Product,
} from './model.js';
import { listGoesFirst } from './waiting-list.js';

const PAUSED = refuse('paused', 'The sale is paused.');
const NO_BUYER = refuse(
  'invalid_request',
  'buyerId is required, because this product has a limit per buyer.',
);
const AMOUNT_TOO_LARGE = refuse(
  'invalid_request',
  `The amount would be over ${Number.MAX_SAFE_INTEGER}, and could not be kept exactly.`,
);

/** What is bought. `quantity` is the sum of the items, if there are any. */
export interface Basket {
  quantity: number;
  items?: Line[];
}

export function buy(draft: Draft, product: Product, command: Buy): Result {
  const basket = basketOf(product, command);
  if ('code' in basket) return basket;
  const key = scopedKey(command);
  const earlier = draft.order(draft.remembered(key) ?? 0);
  if (earlier) return replay(product, earlier, basket);

  const tokenNeeded = needsToken(product, command);
  if (tokenNeeded) return tokenNeeded;
  const unknown = basket.items?.find(({ variantId }) => !draft.variant(variantId));
  if (unknown) return unknownVariant(unknown.variantId);
  if (hasEnded(product, draft.now)) return ENDED;
  if (product.paused) return PAUSED;
  const notAdmitted = notStarted(product, draft.now) ?? notEligible(product, command, draft.now);
  if (notAdmitted) return notAdmitted;
  if (product.perBuyerLimit !== null && command.buyerId === null) return NO_BUYER;

  const shortage =
    overLimit(draft, product, command.buyerId, basket.quantity) ??
    outOfStock(draft, product, basket.quantity, basket.items);
  // Lapsed holds that were not read may yet give back the units or the allowance.
  if (shortage) return draft.state.moreLapsed ? DEFERRED : shortage;
  if (listGoesFirst(product, draft.now)) return DEFERRED;

  const order = newOrder(draft, product, command.buyerId, basket, command.nonce);
  if (!Number.isSafeInteger(order.amount ?? 0)) return AMOUNT_TOO_LARGE;
  if (command.metadata) order.metadata = command.metadata;
  place(draft, product, order);
  draft.remember(key, order.number);
  return { kind: 'order', order, remaining: remaining(product), repeated: false };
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
    status: holdSeconds === null ? 'confirmed' : 'held',
    createdAt: draft.now,
    expiresAt: holdSeconds === null ? null : draft.now + holdSeconds * 1000,
    reference: null,
  };
  if (items)
    order.items = items.map((line) => priced(line, draft.variant(line.variantId)!.price ?? product.price));
  // Either every variant has a price or none has.
  const firstPrice = order.items ? order.items[0]!.price : product.price;
  if (typeof firstPrice === 'number') {
    order.amount =
      order.items?.reduce((sum, item) => sum + item.price! * item.quantity, 0) ?? firstPrice * quantity;
    order.currency = product.currency!;
    if (order.status === 'confirmed') order.confirmedAt = draft.now;
  }
  return order;
}

export function place(draft: Draft, product: Product, order: Order): void {
  product.orderCount++;
  draft.record(product, order);
  if (product.endsAt !== null) draft.notAfter = Math.min(draft.notAfter, product.endsAt - 1);
}

function basketOf(product: Product, { quantity, items, itemsFault, byShop }: Buy): Basket | Refusal {
  // A storefront's form may use variantId or items for its own purposes, so without variants a buyer's are ignored.
  if (!product.variants) return items && byShop ? NO_VARIANTS : { quantity };
  if (!items)
    return refuse(
      'invalid_request',
      itemsFault ?? 'variantId or items is required, because this product has variants.',
    );
  return { quantity: items.reduce((sum, item) => sum + item.quantity, 0), items };
}

function priced({ variantId, quantity }: Line, price: number | null | undefined): OrderItem {
  return typeof price === 'number' ? { variantId, quantity, price } : { variantId, quantity };
}

function replay(product: Product, order: Order, { quantity, items }: Basket): Result {
  if (items && basketText(items) !== basketText(order.items!))
    return refuse('idempotency_key_reused', 'This key was used with other items.');
  if (order.quantity !== quantity)
    return refuse('idempotency_key_reused', `This key was used with a quantity of ${order.quantity}.`);
  if (!keepsUnits(order.status)) return refuseAsItStands(order);
  return { kind: 'order', order, remaining: remaining(product), repeated: true };
}
