// Reads a product as releases 1.0 and 1.1 stored it: with its variants, and its list's counts, inside it.
import { mapTerms } from '../contract/terms.js';
import { definitionDigest } from '../stock/rules/compare.js';
import type { Writes } from '../stock/rules/decide.js';
import type { Counters, Definition, ListPart, Product, Variant, WaitingList } from '../stock/rules/model.js';
import type { ProductMeta } from '../stock/store/store.js';

export interface OldProduct extends Counters, Omit<Definition, 'stock' | 'variants' | 'waitingList'> {
  orderCount: number;
  hasOrderDetails?: true;
  definition: Definition;
  variants?: (Counters & { id: string; price: number | null })[] | null;
  waitingList?: Pick<WaitingList, 'draw' | 'closed' | 'entryCount'> & {
    groups: { variantId: string | null; quantity: number; count: number }[];
  };
}

/** The product in today's shape. Its next commit stores it so, and the backfill then completes its orders. */
export function readProduct(
  stored: Product | OldProduct,
  eventCount: number,
): Pick<ProductMeta, 'product' | 'unsavedVariants'> {
  if (typeof stored.total !== 'number') throw new Error('A stored product has no counters');
  if (typeof stored.definition === 'string') return { product: stored as Product };
  const old = stored as OldProduct;
  const { total, available, held, sold, orderCount, hasOrderDetails, definition, variants, waitingList } =
    old;
  const terms = Object.entries(mapTerms(old, Number)).filter(
    ([, value]) => value !== null && value !== false,
  );
  const product: Product = {
    ...Object.fromEntries(terms),
    ...{ total, available, held, sold, orderCount, hasOrderDetails },
    keyCount: 0,
    definition: definitionDigest(definition),
  };
  if (orderCount > 0) product.backfill = { event: 0, lastEvent: eventCount, order: 0, lastOrder: orderCount };

  const listPartOf = (variantId: string | null, price: number | null | undefined): ListPart => {
    const waiting = waitingList?.groups.filter((group) => group.variantId === variantId) ?? [];
    const queues = waiting.map(({ quantity, count }) => ({ quantity, count, from: '' }));
    return queues.length > 0 ? { queues, agreedPrice: price ?? product.price } : {};
  };
  if (waitingList) {
    const { draw, closed, entryCount, groups } = waitingList;
    const waiting = groups.reduce((sum, { count }) => sum + count, 0);
    const servableAt = waiting > 0 ? 0 : undefined;
    product.waitingList = { draw, closed, entryCount, waiting, servableAt, ...listPartOf(null, undefined) };
  }
  if (!variants) return { product };

  product.capped = definition.capped;
  product.variantCount = variants.length;
  product.variantsAvailable = variants.reduce((sum, variant) => sum + variant.available, 0);
  const unsavedVariants = variants.map(({ price, ...variant }, position) => ({
    ...variant,
    position,
    price: price ?? undefined,
    firstStock: definition.variants![position]?.stock ?? 0,
    ...listPartOf(variant.id, price),
  }));
  return { product, unsavedVariants };
}

/** The variants that a commit must write. */
export function variantsToWrite({ unsavedVariants }: ProductMeta, { variants }: Writes): Variant[] {
  const unchanged = unsavedVariants?.filter(({ id }) => !variants.has(id)) ?? [];
  return [...unchanged, ...variants.values()];
}
