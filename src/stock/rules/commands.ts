import type { ErrorCode, ErrorFacts } from '../../contract/errors.js';
import type { Definition, Instant, Order, Product, Settings } from './model.js';

export interface Buy {
  type: 'buy';
  quantity: number;
  buyerId: string | null;
  key?: string;
  /** Random text for the order's id, drawn by the caller so that the rules stay pure. */
  nonce: string;
}

export type OrderCommand =
  | { type: 'confirm'; orderId: string; reference: string | null }
  /** With `onlyFor`, another buyer's order counts as unknown. */
  | { type: 'cancel'; orderId: string; onlyFor?: string }
  | { type: 'extend'; orderId: string; expiresAt: Instant }
  | { type: 'refund'; orderId: string };

export type Create = { type: 'create'; definition: Definition };
export type Update = { type: 'update'; settings: Partial<Settings> };
export type Restock = { type: 'restock'; delta: number; key?: string };
export type Erase = { type: 'erase'; force: boolean };
/** Asks for turns until no lapsed hold is left. */
export type Sweep = { type: 'sweep' };

export type Command = Buy | OrderCommand | Create | Update | Restock | Erase | Sweep;

/** Any answer that is not a success. It is a value and not an exception, because most answers of a flash sale are one. */
export interface Refusal {
  kind: 'refused';
  code: ErrorCode;
  detail: string;
  facts?: ErrorFacts;
  order?: Order;
  /** What was thrown, for an `internal_error`. */
  cause?: unknown;
}

/** `repeated` marks the answer to something that had already been done. */
export type OrderResult = { kind: 'order'; order: Order; remaining: number; repeated: boolean };
export type ProductResult = { kind: 'product'; product: Product; now: Instant; repeated: boolean };
export type Done = { kind: 'done' };
/** It cannot be decided on what was read, and goes first in the next batch. */
export type Deferred = { kind: 'deferred' };

export type Result = OrderResult | ProductResult | Done | Refusal | Deferred;

export type SuccessOf<C extends Command> = C extends Buy | OrderCommand
  ? OrderResult
  : C extends Erase | Sweep
    ? Done
    : ProductResult;

export const DONE: Done = { kind: 'done' };
export const DEFERRED: Deferred = { kind: 'deferred' };

export function refuse(code: ErrorCode, detail: string, facts?: ErrorFacts): Refusal {
  return { kind: 'refused', code, detail, facts };
}

export function refuseAsItStands(order: Order): Refusal {
  return { ...refuse(`order_${order.status}`, `The order is ${order.status}.`), order };
}

export const UNKNOWN_PRODUCT = refuse('unknown_product', 'There is no such product.');
export const UNKNOWN_ORDER = refuse('unknown_order', 'There is no such order.');
export const DAMAGED = refuse(
  'busy',
  'This product is damaged: the store has lost some of its data, so its counts cannot be trusted. ' +
    'Restore a backup, or delete the product with ?force=true.',
);

/** A command's idempotency key within its product. No id has a line break, so no two scopes meet. */
export function scopedKey(command: Command): string | undefined {
  if (!('key' in command) || command.key === undefined) return undefined;
  return command.type === 'buy' ? `buy\n${command.buyerId ?? ''}\n${command.key}` : `restock\n${command.key}`;
}
