// What can be told of a waiting list from its product and variants, without reading an entry.
import { createHmac, hash } from 'node:crypto';
import type { Basket } from './commands.js';
import type { Draft } from './draft.js';
import { hasEnded, limitOf, remaining, startOf } from './model.js';
import type { EntryQueue, Instant, ListPart, Product } from './model.js';

export const RANK_LENGTH = 16;
/** It sorts behind every rank. A queue whose serving goes on from here has been passed to its end. */
export const AFTER_RANKS = '~';

export function seedHash(seed: string): string {
  return hash('sha256', seed);
}

/** The first 64 bits of the buyer's number. Among a million entries, two share them once in 37 million draws. */
export function drawRank(seed: string, buyerId: string): string {
  return createHmac('sha256', seed).update(buyerId).digest('hex').slice(0, RANK_LENGTH);
}

/** The letter puts it behind every rank of the draw. */
export function arrivalRank(entryNumber: number): string {
  return `z${String(entryNumber).padStart(RANK_LENGTH - 1, '0')}`;
}

export function isListClosed(product: Product, now: Instant): boolean {
  return product.waitingList?.closed === true || hasEnded(product, now);
}

export function isBeforeDraw({ waitingList }: Product): boolean {
  return waitingList?.draw?.made === false;
}

export function waitingCount({ queues = [] }: ListPart): number {
  return queues.reduce((sum, { count }) => sum + count, 0);
}

/** Whether the variants compete for the cap. Otherwise the list of each is served by itself. */
export function capBinds({ available, variantsAvailable = 0 }: Product): boolean {
  return available < variantsAvailable;
}

/** The queues of a variant that have entries to look at, and whose quantity is in stock and within the limits. */
export function fittingQueues(draft: Draft, product: Product, variantId: string | null): EntryQueue[] {
  const queues = draft.listPart(variantId)?.queues;
  if (!queues || isListClosed(product, draft.now)) return [];
  const group = draft.variant(variantId)?.group;
  // Nothing of a lost group can be sold, and trying would fail everybody's batch.
  if (group !== undefined && !draft.group(group)) return [];
  const levels = draft.levels(variantId);
  if (levels.some((level) => hasEnded(level, draft.now))) return [];
  const most = Math.min(remaining(product, draft.variant(variantId)), limitOf(levels));
  return queues.filter(({ from, quantity }) => from !== AFTER_RANKS && quantity <= most);
}

/** When some entry for this variant may be served, if nothing else changes. Infinity for never. */
export function servableAt(draft: Draft, product: Product, variantId: string | null): Instant {
  if (fittingQueues(draft, product, variantId).length === 0) return Infinity;
  const levels = draft.levels(variantId);
  return levels.some(({ paused }) => paused) ? Infinity : startOf(levels);
}

/** The variants that the draft knows, or null for a product without variants. */
export function knownParts(draft: Draft, { variantCount }: Product): (string | null)[] {
  return variantCount === undefined
    ? [null]
    : [...new Set([...draft.state.variants.keys(), ...draft.variants.keys()])];
}

/** Whether entries for variants that were not read may be servable now. */
export function lacksVariants(draft: Draft, { variantCount, waitingList }: Product): boolean {
  return (
    variantCount !== undefined &&
    !draft.state.allVariants &&
    (waitingList?.servableAt ?? Infinity) <= draft.now
  );
}

/**
 * Whether some entry may be able to use the units of this basket now, so that nobody else may have them yet.
 * With no items, it asks about all units.
 */
export function listGoesFirst(draft: Draft, product: Product, { items }: Partial<Basket> = {}): boolean {
  if (!product.waitingList?.waiting || isListClosed(product, draft.now)) return false;
  const isServable = (variantId: string | null): boolean =>
    servableAt(draft, product, variantId) <= draft.now;
  if (items && !capBinds(product)) return items.some(({ variantId }) => isServable(variantId));
  return lacksVariants(draft, product) || knownParts(draft, product).some(isServable);
}

/** When the list next needs a turn with no request: for the draw, to be served, or to be closed. Infinity for never. */
export function listDueAt(product: Product): Instant {
  const list = product.waitingList;
  if (!list || list.closed) return Infinity;
  const next = isBeforeDraw(product) ? product.startsAt : list.servableAt;
  return Math.min(next ?? Infinity, product.endsAt ?? Infinity);
}

/** When the product next needs the sweeper, apart from its holds. */
export function workDueAt(product: Product): Instant {
  return product.backfill || product.pendingBlocks ? 0 : listDueAt(product);
}
