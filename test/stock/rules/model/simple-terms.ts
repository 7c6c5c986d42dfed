import type { Update } from '../../../../src/stock/rules/commands.js';
import type { Terms } from '../../../../src/stock/rules/model.js';

type Level = Terms & { stock?: number; group?: string };
export type TermChanges = Pick<Update, 'terms' | 'variants' | 'groups'>;

function changed(level: Level = {}, changes: object): Level {
  const given = Object.entries(changes).filter(([, value]) => value !== undefined);
  const all = Object.entries({ ...level, ...Object.fromEntries(given) });
  return Object.fromEntries(all.filter(([, value]) => value !== null && value !== false));
}

/** The terms of a product, of its groups and of its variants. A change makes a new one. */
export class SimpleTerms {
  product: Level = {};
  groups = new Map<string, Level>();
  variants = new Map<string, Level>();

  with({ terms, variants = [], groups = [] }: TermChanges) {
    const next = Object.assign(new SimpleTerms(), {
      product: changed(this.product, terms),
      groups: new Map(this.groups),
      variants: new Map(this.variants),
    });
    for (const { id, ...group } of groups) next.groups.set(id, changed(this.groups.get(id), group));
    for (const { id, ...variant } of variants) next.variants.set(id, changed(this.variants.get(id), variant));
    return next;
  }

  /** What can be bought: each variant, or else the product itself. */
  offers() {
    return this.variants.size > 0 ? [...this.variants.keys()] : [null];
  }

  /** Nearest first. */
  levels(variantId: string | null) {
    const variant = this.variants.get(variantId!);
    return [variant, this.groups.get(variant?.group as string), this.product].filter((level) => !!level);
  }

  pricedBy(variantId: string | null) {
    return this.levels(variantId).find(({ price }) => price !== undefined);
  }

  price(variantId: string | null) {
    return this.pricedBy(variantId)?.price;
  }

  limit(variantId: string | null) {
    return Math.min(...this.levels(variantId).map(({ perBuyerLimit }) => perBuyerLimit ?? Infinity));
  }

  /** Why these variants are not on sale, if they are not. */
  closed(variantIds: (string | null)[], now: number) {
    const levels = variantIds.flatMap((id) => this.levels(id));
    if (levels.some(({ endsAt }) => now >= (endsAt ?? Infinity))) return 'ended';
    if (levels.some(({ paused }) => paused)) return 'paused';
    return levels.some(({ startsAt }) => now < (startsAt ?? 0)) ? 'not_started' : undefined;
  }

  /** Whether no product can have these terms together. */
  areContradictory() {
    const parts = [...this.groups.values(), ...this.variants.values()];
    const hasPrice = [this.product, ...parts].some(({ price }) => price !== undefined);
    return (
      parts.some(({ group }) => group !== undefined && !this.groups.has(group)) ||
      parts.some(endsBeforeStart) ||
      (hasPrice && (!this.product.currency || this.offers().some((id) => this.price(id) === undefined)))
    );
  }
}

export function endsBeforeStart({ startsAt, endsAt }: Level) {
  return (startsAt ?? -Infinity) >= (endsAt ?? Infinity);
}

/** A new currency that lacks one of its prices, or a new price that nothing would be sold at. */
export function isPriceSlip(
  before: SimpleTerms,
  after: SimpleTerms,
  { terms, variants, groups }: TermChanges,
) {
  if (before.product.currency && after.product.currency !== before.product.currency) {
    const given = [terms, ...(variants ?? []), ...(groups ?? [])].filter(
      ({ price }) => typeof price === 'number',
    );
    const all = [after.product, ...after.variants.values(), ...after.groups.values()];
    return given.length < all.filter(({ price }) => price !== undefined).length;
  }
  const isIdle = (old: Level, level: Level) =>
    level.price !== undefined &&
    level.price !== old.price &&
    after.offers().some((id) => after.levels(id).includes(level)) &&
    after.offers().every((id) => after.pricedBy(id) !== level);
  return (
    isIdle(before.product, after.product) ||
    [...before.groups].some(([id, group]) => isIdle(group, after.groups.get(id)!))
  );
}
