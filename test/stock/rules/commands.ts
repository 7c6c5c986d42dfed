// The rules' commands, with defaults for all that a test does not care about.
import { createHmac } from 'node:crypto';
import { randomId } from '../../../src/stock/random-id.js';
import type {
  Buy,
  Command,
  Confirm,
  Create,
  Enter,
  Refund,
  Update,
} from '../../../src/stock/rules/commands.js';
import type { Definition } from '../../../src/stock/rules/model.js';

const SEED = 'a seed';

export const create = (stock: number, terms: Partial<Definition> = {}): Create => ({
  type: 'create',
  definition: { stock, ...terms },
  seed: terms.draw ? SEED : undefined,
});
export const reopen = (command: Create): Create => ({ ...command, reopen: true });

export const buy = (buyerId: string | null = null, more: Partial<Buy> = {}): Buy => ({
  type: 'buy',
  buyerId,
  quantity: 1,
  nonce: randomId(),
  ...more,
});

export const confirm = (
  orderId: string,
  reference: string | null = null,
  evenIfExpired = false,
): Confirm => ({
  type: 'confirm',
  orderId,
  reference,
  evenIfExpired,
});

export const cancel = (orderId: string): Command => ({ type: 'cancel', orderId });
export const refund = (orderId: string, more: Partial<Refund> = {}): Command => ({
  type: 'refund',
  orderId,
  ...more,
});
export const extend = (orderId: string, expiresAt: number): Command => ({
  type: 'extend',
  orderId,
  expiresAt,
});
export const update = (terms: Update['terms'], more: Partial<Update> = {}): Command => ({
  type: 'update',
  terms,
  ...more,
});
export const restock = (delta: number, key = randomId(), variantId?: string): Command => ({
  type: 'restock',
  delta,
  key,
  variantId,
});
/** A number is the product's own total, and `{ S: 2 }` that of a variant. */
export const setStock = (totals: number | Record<string, number>, sequence?: number): Command =>
  typeof totals === 'number'
    ? { type: 'setStock', total: totals, sequence }
    : { type: 'setStock', variants: Object.entries(totals).map(([id, total]) => ({ id, total })), sequence };
export const block = (...buyerIds: string[]): Command => ({ type: 'block', buyerIds });
export const unblock = (buyerId: string): Command => ({ type: 'unblock', buyerId });
export const ERASE: Command = { type: 'erase', force: true };
export const SWEEP: Command = { type: 'sweep' };

export const enter = (buyerId: string, more: Partial<Enter> = {}): Enter => ({
  type: 'enter',
  buyerId,
  variantId: null,
  quantity: 1,
  ...more,
});
export const withdraw = (buyerId: string): Command => ({ type: 'withdraw', buyerId });

/** `{ S: 2, M: 1 }` as the lines of a basket or of a refund. */
export const lines = (quantities: Record<string, number>) =>
  Object.entries(quantities).map(([variantId, quantity]) => ({ variantId, quantity }));

export const basket = (buyerId: string, quantities: Record<string, number>, key?: string) =>
  buy(buyerId, { items: lines(quantities), key });

/** With a `stock` among the terms, the variants share that cap. */
export function createWithVariants(stocks: Record<string, number>, terms: Partial<Definition> = {}) {
  const variants = Object.entries(stocks).map(([id, stock]) => ({ id, stock }));
  const sum = variants.reduce((units, { stock }) => units + stock, 0);
  return create(sum, { variants, capped: terms.stock !== undefined, ...terms });
}

/** Buyers in the order of the draw, worked out as the manual tells a buyer to. */
export function inDrawOrder(buyerIds: string[], seed = SEED) {
  const numbers = new Map(buyerIds.map((id) => [id, createHmac('sha256', seed).update(id).digest('hex')]));
  return buyerIds.toSorted((a, b) => (numbers.get(a)! < numbers.get(b)! ? -1 : 1));
}
