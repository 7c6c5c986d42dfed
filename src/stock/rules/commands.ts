import { hash } from 'node:crypto';
import type { ErrorCode, ErrorFacts } from '../../contract/errors.js';
import type { Metadata } from '../../contract/views.js';
import type { Definition, Entry, Instant, Order, Product, Settings } from './model.js';

export interface Line {
  variantId: string;
  quantity: number;
}

/** Who asks, as far as the rules care. */
export interface Applicant {
  byShop?: boolean;
  /** Those of the buyer's token. */
  claims?: Record<string, unknown>;
  /** Set for a caller with no token: which products it may buy. See `needsToken`. */
  withoutToken?: 'plain' | 'any';
}

export interface Buy extends Applicant {
  type: 'buy';
  /** What a product without variants sells. */
  quantity: number;
  /** What a product with variants sells. Each variant is named once. */
  items?: Line[];
  /** Why a buyer's variantId or items could not be read. It matters only if the product has variants. */
  itemsFault?: string;
  buyerId: string | null;
  metadata?: Metadata;
  key?: string;
  /** Random text for the order's id, drawn by the caller so that the rules stay pure. */
  nonce: string;
}

/** With neither `quantity` nor `items`, it refunds all that is left. */
export interface Refund {
  type: 'refund';
  orderId: string;
  quantity?: number;
  items?: Line[];
  restock?: boolean;
  key?: string;
}

export type Confirm = { type: 'confirm'; orderId: string; reference: string | null; evenIfExpired?: boolean };
/** With `onlyFor`, another buyer's order counts as unknown. */
export type Cancel = { type: 'cancel'; orderId: string; onlyFor?: string };
export type Extend = { type: 'extend'; orderId: string; expiresAt: Instant };
export type OrderCommand = Confirm | Cancel | Extend | Refund;

/** `seed` is random text, which a draw needs. */
export type Create = { type: 'create'; definition: Definition; seed?: string };
export type Update = { type: 'update'; settings: Partial<Settings> };
export type Restock = { type: 'restock'; delta: number; variantId?: string; key?: string };
export type SetVariant = { type: 'setVariant'; variantId: string; price?: number | null };
export type Erase = { type: 'erase'; force: boolean };
/** Asks for turns until no lapsed hold is left and the waiting list has been served. */
export type Sweep = { type: 'sweep' };

export type Enter = Applicant & {
  type: 'enter';
  buyerId: string;
  variantId: string | null;
  quantity: number;
};
export type Withdraw = { type: 'withdraw'; buyerId: string; byBuyer?: boolean };

export type Command =
  Buy | OrderCommand | Create | Update | Restock | SetVariant | Erase | Sweep | Enter | Withdraw;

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
/** A repeat has no `position` and no `order`, because the batch did not read them. */
export type EntryResult = {
  kind: 'entry';
  entry: Entry;
  position: number | null;
  order?: Order;
  repeated: boolean;
};
export type Done = { kind: 'done' };
/** It cannot be decided on what was read, and goes first in the next batch. */
export type Deferred = { kind: 'deferred' };

export type Result = OrderResult | ProductResult | EntryResult | Done | Refusal | Deferred;

export type SuccessOf<C extends Command> = C extends Buy | OrderCommand
  ? OrderResult
  : C extends Erase | Sweep | Withdraw
    ? Done
    : C extends Enter
      ? EntryResult
      : ProductResult;

export const DONE: Done = { kind: 'done' };
export const DEFERRED: Deferred = { kind: 'deferred' };

export function refuse(code: ErrorCode, detail: string, facts?: ErrorFacts): Refusal {
  return { kind: 'refused', code, detail, facts };
}

export function refuseAsItStands(order: Order): Refusal {
  return { ...refuse(`order_${order.status}`, `The order is ${order.status}.`), order };
}

export function unknownVariant(variantId: string): Refusal {
  return refuse('unknown_variant', 'The product has no such variant.', { variantId });
}

export const UNKNOWN_PRODUCT = refuse('unknown_product', 'There is no such product.');
export const UNKNOWN_ORDER = refuse('unknown_order', 'There is no such order.');
export const UNKNOWN_ENTRY = refuse('unknown_entry', 'This buyer has no entry.');
export const NO_WAITING_LIST = refuse(
  'no_waiting_list',
  'The product has neither a draw nor a waiting list.',
);
export const NO_VARIANTS = refuse('invalid_request', 'The product has no variants, so none can be named.');
export const ENDED = refuse('ended', 'The sale has ended.');
export const DAMAGED = refuse(
  'busy',
  'This product is damaged: the store has lost some of its data, so its counts cannot be trusted. ' +
    'Restore a backup, or delete the product with ?force=true.',
);

/** A command's idempotency key within its product. No id has a line break, so no two scopes meet. */
export function scopedKey(command: Command): string | undefined {
  if (!('key' in command) || command.key === undefined) return undefined;
  // Anyone can name any buyer without a token, so such callers share no key with the shop or a verified buyer.
  if (command.type === 'buy')
    return `${command.withoutToken ? 'open' : 'buy'}\n${command.buyerId ?? ''}\n${command.key}`;
  return command.type === 'refund' ? `refund\n${command.orderId}\n${command.key}` : `restock\n${command.key}`;
}

/** How often a buyer may cancel or withdraw on one product. Each time, the store keeps more for ever. */
export const MAX_UNDOS = 10;

/** The keys that count a buyer's own cancellations and withdrawals. A key is written once, so each has its own. */
export function undoKeys(command: Command): string[] {
  const buyerId =
    command.type === 'cancel'
      ? command.onlyFor
      : command.type === 'withdraw' && command.byBuyer && command.buyerId;
  return buyerId ? Array.from({ length: MAX_UNDOS }, (_, i) => `undo\n${buyerId}\n${i}`) : [];
}

/** A number by which a key remembers a request. It is larger than any delta or order number. */
export function requestDigest(...fields: unknown[]): number {
  return parseInt(`1${hash('sha256', JSON.stringify(fields)).slice(0, 12)}`, 16);
}

/** The same for any order of the lines. */
export function basketText(lines: readonly Line[]): string {
  return lines
    .map(({ variantId, quantity }) => `${variantId}\n${quantity}`)
    .sort()
    .join('\n');
}
