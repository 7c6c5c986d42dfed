// What a command is answered with.
import type { ErrorCode, ErrorFacts } from '../../contract/errors.js';
import type { Block, Buy, Command, Enter, OrderCommand, ProductCommand } from './commands.js';
import type { Entry, Instant, Order, WholeProduct } from './model.js';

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
export type ProductResult = WholeProduct & { kind: 'product'; now: Instant; repeated: boolean };
/** A repeat has no `position` and no `order`, because the batch did not read them. */
export type EntryResult = {
  kind: 'entry';
  entry: Entry;
  position: number | null;
  order?: Order;
  repeated: boolean;
};
export type BlockResult = { kind: 'block'; blocked: number; repeated: boolean };
export type Done = { kind: 'done'; repeated: boolean };
/** It cannot be decided on what was read, and goes first in the next batch. */
export type Deferred = { kind: 'deferred' };

export type Result = OrderResult | ProductResult | EntryResult | BlockResult | Done | Refusal | Deferred;

export type SuccessOf<C extends Command> = C extends Buy | OrderCommand
  ? OrderResult
  : C extends ProductCommand
    ? ProductResult
    : C extends Enter
      ? EntryResult
      : C extends Block
        ? BlockResult
        : Done;

export const DONE: Done = { kind: 'done', repeated: false };
export const NOTHING_TO_DO: Done = { kind: 'done', repeated: true };
export const DEFERRED: Deferred = { kind: 'deferred' };

/** Whether the result stands for a change that its own command made. */
export function changedSomething(result: Result): boolean {
  return 'repeated' in result && !result.repeated;
}

export function refuse(code: ErrorCode, detail: string, facts?: ErrorFacts): Refusal {
  return { kind: 'refused', code, detail, facts };
}

export function invalid(detail: string): Refusal {
  return refuse('invalid_request', detail);
}

export function refuseAsItStands(order: Order, detail = `The order is ${order.status}.`): Refusal {
  return { ...refuse(`order_${order.status}`, detail), order };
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
export const NO_VARIANTS = invalid('The product has no variants, so none can be named.');
export const STILL_INDEXING = refuse(
  'busy',
  'The orders that an earlier release stored for this product are still being indexed. Try again in a minute.',
);
export const DAMAGED = refuse(
  'busy',
  'This product is damaged: the store has lost some of its data, so its counts cannot be trusted. ' +
    'Restore a backup, or delete the product with ?force=true.',
);
