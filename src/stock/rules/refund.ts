import {
  basketText,
  refuse,
  refuseAsItStands,
  requestDigest,
  scopedKey,
  type Refund,
  type Refusal,
} from './commands.js';
import type { Draft } from './draft.js';
import { unrefunded, type Order, type Product, type Units } from './model.js';

const NO_KEY = refuse(
  'invalid_request',
  'A partial refund needs an Idempotency-Key, so that a repeat cannot refund twice.',
);

/** Returns the very same order if this refund was made before. */
export function refund(draft: Draft, product: Product, order: Order, command: Refund): Order | Refusal {
  const { quantity, items, restock = true } = command;
  const key = scopedKey(command);
  const digest = requestDigest(quantity, items && basketText(items), restock);
  const earlier = draft.remembered(key);
  if (earlier !== undefined)
    return earlier === digest
      ? order
      : refuse('idempotency_key_reused', 'This key was used with another refund.');

  // A refund of the whole order is safe to repeat without a key.
  const named = items?.reduce((sum, item) => sum + item.quantity, 0) ?? quantity;
  if (order.status === 'refunded' && (named === undefined || (named === order.quantity && key === undefined)))
    return order;
  if (order.status !== 'confirmed') return refuseAsItStands(order);
  if (named === undefined && restock && order.refundedQuantity === undefined)
    return draft.record(product, { ...order, status: 'refunded' });

  const units = named ?? unrefunded(order);
  if (units > unrefunded(order)) return tooMany('this order', unrefunded(order));
  const unitsByVariant = spread(order, units, command);
  if (!(unitsByVariant instanceof Map)) return unitsByVariant;
  if (key === undefined && named !== undefined && named < order.quantity) return NO_KEY;

  const next = refunded(order, units, restock);
  if (order.items)
    next.items = order.items.map((item) => refunded(item, unitsByVariant.get(item.variantId) ?? 0, restock));
  if (unrefunded(next) === 0) next.status = 'refunded';
  draft.remember(key, digest);
  return draft.record(
    product,
    next,
    next.status === 'refunded' ? 'order.refunded' : 'order.partially_refunded',
  );
}

/** How many of the units come from each of the order's variants. */
function spread(order: Order, units: number, { items }: Refund): Map<string, number> | Refusal {
  const left = new Map(order.items?.map((item) => [item.variantId, unrefunded(item)]));
  for (const { variantId, quantity } of items ?? []) {
    if (!left.has(variantId))
      return refuse('invalid_request', `The order has no item of variant ${JSON.stringify(variantId)}.`);
    if (quantity > left.get(variantId)!)
      return tooMany(`variant ${JSON.stringify(variantId)}`, left.get(variantId)!);
  }
  if (items) return new Map(items.map(({ variantId, quantity }) => [variantId, quantity]));
  if (units === unrefunded(order)) return left;
  const variantIds = [...left.keys()].filter((variantId) => left.get(variantId)! > 0);
  if (variantIds.length > 1)
    return refuse('invalid_request', 'The order has several variants, so give items in place of quantity.');
  return new Map(variantIds.map((variantId) => [variantId, units]));
}

function refunded<Part extends Units>(part: Part, units: number, restock: boolean): Part {
  if (units === 0) return part;
  const next = { ...part, refundedQuantity: (part.refundedQuantity ?? 0) + units };
  return restock ? next : { ...next, writtenOffQuantity: (part.writtenOffQuantity ?? 0) + units };
}

function tooMany(what: string, left: number): Refusal {
  return refuse('invalid_request', `Only ${left} of ${what} can still be refunded.`);
}
