// What can be told of a waiting list from its product alone, without reading an entry.
import { createHmac, hash } from 'node:crypto';
import { hasEnded, remaining, type EntryGroup, type Instant, type Product, type Variant } from './model.js';

export const RANK_LENGTH = 16;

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

/** How many entries have not won: for one variant, or in all. */
export function waitingCount({ waitingList }: Product, variantId?: string | null): number {
  let count = 0;
  for (const group of waitingList?.groups ?? [])
    if (variantId === undefined || group.variantId === variantId) count += group.count;
  return count;
}

/** The groups whose quantity is in stock and within the limit, each with the units that it could take. */
export function fittingGroups(product: Product): (EntryGroup & { units: number })[] {
  const { waitingList, variants, perBuyerLimit } = product;
  if (!waitingList?.groups.length || product.available === 0) return [];
  const variantsById = new Map<string | null, Variant>(variants?.map((variant) => [variant.id, variant]));
  return waitingList.groups.flatMap((group) => {
    const units = remaining(product, variantsById.get(group.variantId));
    return group.quantity <= Math.min(units, perBuyerLimit ?? Infinity) ? { ...group, units } : [];
  });
}

/** Whether some entry may be able to use the available units, so that nobody else may have them yet. */
export function listGoesFirst(product: Product, now: Instant): boolean {
  return product.waitingList !== undefined && !hasEnded(product, now) && servingStartsAt(product) <= now;
}

/** When the list next needs a turn with no request: for the draw, to be served, or to be closed. Infinity for never. */
export function listDueAt(product: Product): Instant {
  if (!product.waitingList || product.waitingList.closed) return Infinity;
  if (isBeforeDraw(product)) return product.startsAt!;
  return Math.min(servingStartsAt(product), product.endsAt ?? Infinity);
}

function servingStartsAt(product: Product): Instant {
  const { closed, passedTo, entryCount } = product.waitingList!;
  if (closed || product.paused || passedTo >= arrivalRank(entryCount) || fittingGroups(product).length === 0)
    return Infinity;
  return product.startsAt ?? 0;
}
