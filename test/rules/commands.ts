// The rules' commands, with defaults for all that a test does not care about.
import { randomId } from '../../src/stock/random-id.js';
import type { Buy, Command } from '../../src/stock/rules/commands.js';
import type { Definition, Settings } from '../../src/stock/rules/model.js';

const NO_TERMS = { perBuyerLimit: null, holdSeconds: null, startsAt: null, endsAt: null };

export const create = (stock: number, terms: Partial<Definition> = {}): Command => ({
  type: 'create',
  definition: { stock, ...NO_TERMS, ...terms },
});

export const buy = (buyerId: string | null = null, more: Partial<Buy> = {}): Buy => ({
  type: 'buy',
  buyerId,
  quantity: 1,
  nonce: randomId(),
  ...more,
});

export const confirm = (orderId: string, reference: string | null = null): Command => ({
  type: 'confirm',
  orderId,
  reference,
});

export const cancel = (orderId: string): Command => ({ type: 'cancel', orderId });
export const refund = (orderId: string): Command => ({ type: 'refund', orderId });
export const extend = (orderId: string, expiresAt: number): Command => ({
  type: 'extend',
  orderId,
  expiresAt,
});
export const update = (settings: Partial<Settings>): Command => ({ type: 'update', settings });
export const restock = (delta: number, key?: string): Command => ({ type: 'restock', delta, key });
export const ERASE: Command = { type: 'erase', force: true };
export const SWEEP: Command = { type: 'sweep' };
