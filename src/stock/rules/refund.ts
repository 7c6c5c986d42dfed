import { orderView } from '../views.js';
import { scopedKey, type Refund } from './commands.js';
import { basketText, changedMeanwhile, requestDigest } from './compare.js';
import type { Draft } from './draft.js';
import { priceOfRefundedUnits, refundedAmountOf, unrefunded, type Order, type Units } from './model.js';
import { invalid, refuse, refuseAsItStands, type Refusal } from './results.js';

const NO_KEY = invalid('A partial refund needs an Idempotency-Key, so that a repeat cannot refund twice.');

/** Returns the very same order if this refund was made before. */
export function refund(draft: Draft, order: Order, command: Refund): Order | Refusal {
  const { quantity, items, amount, reference, restock = true, expect } = command;
  const key = scopedKey(command);
  // A key that release 1.1 stored has a digest of the first three alone.
  const money = (amount ?? reference) === undefined ? [] : [amount, reference];
  const digest = requestDigest(quantity, items && basketText(items), restock, ...money);
  const earlier = draft.remembered(key);
  if (earlier !== undefined)
    return earlier === digest
      ? order
      : refuse('idempotency_key_reused', 'This key was used with another refund.');

  // A refund of the whole order is safe to repeat without a key.
  const named = items?.reduce((sum, item) => sum + item.quantity, 0) ?? quantity;
  const isWhole =
    amount === undefined && (named === undefined || (named === order.quantity && key === undefined));
  if (order.status === 'refunded' && isWhole) {
    if (key === undefined || reference === undefined) return repeatOfWhole(order, restock);
    return refuseAsItStands(order, 'The order was already refunded, and not with this reference.');
  }
  const changed = expect && changedMeanwhile(orderView('', order), expect);
  if (changed) return { ...changed, order };

  const moneyOnly = named === undefined && amount !== undefined;
  if (order.status !== 'confirmed' && !(moneyOnly && order.status === 'refunded'))
    return refuseAsItStands(order);
  const units = named ?? (moneyOnly ? 0 : unrefunded(order));
  const next = withoutUnits(order, units, command);
  if ('code' in next) return next;
  const returned = amountToReturn(order, next, amount);
  if (typeof returned === 'object') return returned;
  if (units === 0 && returned === 0) return invalid('With no units named, amount must be above 0.');
  if (key === undefined && !isWhole) return NO_KEY;

  if (returned !== undefined) next.refundedAmount = refundedAmountOf(order) + returned;
  next.refundedAt = draft.now;
  draft.remember(key, digest);
  const type = units > 0 && next.status === 'refunded' ? 'order.refunded' : 'order.partially_refunded';
  return draft.record(next, type, { quantity: units, restock, amount: returned, reference });
}

/** It is a repeat only if the units went where this call wants them. */
function repeatOfWhole(order: Order, restock: boolean): Order | Refusal {
  const { writtenOffQuantity = 0 } = order;
  if (restock ? writtenOffQuantity < order.quantity : writtenOffQuantity > 0) return order;
  const fate = restock ? 'were written off' : 'went back on sale';
  return refuseAsItStands(
    order,
    `The order was already refunded, and its units ${fate}. Use restock to correct that.`,
  );
}

/** A copy of the order, with that many more units refunded. */
function withoutUnits(order: Order, units: number, command: Refund): Order | Refusal {
  const { quantity, items, restock = true } = command;
  if (units === 0) return { ...order };
  if ((quantity ?? items ?? order.refundedQuantity) === undefined && restock)
    return { ...order, status: 'refunded' };
  if (units > unrefunded(order)) return tooMany('this order', unrefunded(order));
  const unitsByVariant = spread(order, units, command);
  if (!(unitsByVariant instanceof Map)) return unitsByVariant;
  const next = refunded(order, units, restock);
  if (order.items)
    next.items = order.items.map((item) => refunded(item, unitsByVariant.get(item.variantId) ?? 0, restock));
  if (unrefunded(next) === 0) next.status = 'refunded';
  return next;
}

/** With no amount given, it is the price of the units, as far as that has not been returned already. */
function amountToReturn(order: Order, next: Order, amount: number | undefined): number | undefined | Refusal {
  if (order.amount === undefined)
    return amount === undefined
      ? undefined
      : invalid('The order has no price, so no amount can be refunded.');
  const left = order.amount - refundedAmountOf(order);
  if (amount === undefined) return Math.min(left, priceOfRefundedUnits(next) - priceOfRefundedUnits(order));
  return amount <= left ? amount : tooMany(`the amount of ${order.amount}`, left);
}

/** How many of the units come from each of the order's variants. */
function spread(order: Order, units: number, { items }: Refund): Map<string, number> | Refusal {
  const left = new Map(order.items?.map((item) => [item.variantId, unrefunded(item)]));
  for (const { variantId, quantity } of items ?? []) {
    if (!left.has(variantId))
      return invalid(`The order has no item of variant ${JSON.stringify(variantId)}.`);
    if (quantity > left.get(variantId)!)
      return tooMany(`variant ${JSON.stringify(variantId)}`, left.get(variantId)!);
  }
  if (items) return new Map(items.map(({ variantId, quantity }) => [variantId, quantity]));
  if (units === unrefunded(order)) return left;
  const variantIds = [...left.keys()].filter((variantId) => left.get(variantId)! > 0);
  if (variantIds.length > 1)
    return invalid('The order has several variants, so give items in place of quantity.');
  return new Map(variantIds.map((variantId) => [variantId, units]));
}

function refunded<Part extends Units>(part: Part, units: number, restock: boolean): Part {
  if (units === 0) return part;
  const next = { ...part, refundedQuantity: (part.refundedQuantity ?? 0) + units };
  return restock ? next : { ...next, writtenOffQuantity: (part.writtenOffQuantity ?? 0) + units };
}

function tooMany(what: string, left: number): Refusal {
  return invalid(`Only ${left} of ${what} can still be refunded.`);
}
