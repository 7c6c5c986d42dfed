import {
  DEFERRED,
  refuse,
  refuseAsItStands,
  scopedKey,
  type Buy,
  type Refusal,
  type Result,
} from './commands.js';
import type { Draft } from './draft.js';
import { keepsUnits, orderId, saleState, type Order, type Product } from './model.js';

export function buy(draft: Draft, product: Product, command: Buy): Result {
  const key = scopedKey(command);
  const earlier = draft.order(draft.remembered(key) ?? 0);
  if (earlier) return replay(product, earlier, command);

  const state = saleState(product, draft.now);
  if (state === 'ended') return refuse('ended', 'The sale has ended.');
  if (state === 'paused') return refuse('paused', 'The sale is paused.');
  if (state === 'scheduled') return refuse('not_started', 'The sale has not started.');
  if (product.perBuyerLimit !== null && command.buyerId === null) {
    return refuse('invalid_request', 'buyerId is required, because this product has a limit per buyer.');
  }

  const shortage = overLimit(draft, product, command) ?? outOfStock(product, command);
  // Lapsed holds that were not read may yet give back the units or the allowance.
  if (shortage) return draft.state.moreLapsed ? DEFERRED : shortage;

  const number = ++product.orderCount;
  const order = draft.record(product, {
    id: orderId(number, command.nonce),
    number,
    buyerId: command.buyerId,
    quantity: command.quantity,
    status: product.holdSeconds === null ? 'confirmed' : 'held',
    createdAt: draft.now,
    expiresAt: product.holdSeconds === null ? null : draft.now + product.holdSeconds * 1000,
    reference: null,
  });
  draft.remember(key, number);
  if (product.endsAt !== null) draft.notAfter = Math.min(draft.notAfter, product.endsAt - 1);
  return { kind: 'order', order, remaining: product.available, repeated: false };
}

function replay(product: Product, order: Order, { quantity }: Buy): Result {
  if (order.quantity !== quantity) {
    return refuse('idempotency_key_reused', `This key was used with a quantity of ${order.quantity}.`);
  }
  if (!keepsUnits(order.status)) return refuseAsItStands(order);
  return { kind: 'order', order, remaining: product.available, repeated: true };
}

function overLimit(
  draft: Draft,
  { perBuyerLimit }: Product,
  { buyerId, quantity }: Buy,
): Refusal | undefined {
  if (perBuyerLimit === null || buyerId === null) return undefined;
  const units = draft.unitsOf(buyerId);
  if (units + quantity <= perBuyerLimit) return undefined;
  return refuse('limit_reached', `The limit is ${perBuyerLimit} per buyer, and this buyer has ${units}.`);
}

function outOfStock({ available, held }: Product, { quantity }: Buy): Refusal | undefined {
  if (quantity <= available) return undefined;
  if (available === 0) return refuse('sold_out', 'No units are available.', { held });
  return refuse('insufficient_stock', `Only ${available} available.`, { remaining: available });
}
