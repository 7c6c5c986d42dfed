import { mapTerms } from '../../contract/terms.js';
import type { CountersView } from '../../contract/views.js';
import type { Order, SaleEvent, Terms, Units } from '../rules/model.js';

/** The product, a group or a variant, as the events give it. */
export class RebuiltLevel implements CountersView {
  terms: Terms = {};
  group: RebuiltLevel | undefined;
  /** The units that the shop says it has. More can be taken only where a warehouse has lowered it since. */
  stock = 0;
  held = 0;
  sold = 0;

  constructor(readonly id: string) {}

  get total(): number {
    return Math.max(this.stock, this.held + this.sold);
  }

  get available(): number {
    return this.total - this.held - this.sold;
  }

  get shortfall(): number {
    return this.total - this.stock;
  }

  change(changes: object): void {
    const terms = Object.entries({ ...this.terms, ...mapTerms(changes, Number) });
    this.terms = Object.fromEntries(terms.filter(([, value]) => value !== null && value !== false));
  }
}

type Counted = Units & Pick<Order, 'status' | 'items'>;

/** The counters and terms of a product, of its groups and of its variants, as the events give them. */
export class Tally {
  readonly product = new RebuiltLevel('');
  readonly variants = new Map<string, RebuiltLevel>();
  readonly groups = new Map<string, RebuiltLevel>();
  /** The product has no stock of its own, and its counters are the sums of its variants'. */
  isSum = false;
  variantsAvailable = 0;
  private readonly oversells: string[] = [];

  applyProductEvent({ type, changes }: Extract<SaleEvent, { changes: unknown }>): void {
    if (type === 'product.created') {
      this.isSum = changes.variants !== undefined && !changes.capped;
      this.product.stock = changes.stock;
    }
    if (type === 'product.created' || type === 'product.updated') {
      this.product.change(changes);
      for (const group of changes.groups ?? []) levelIn(this.groups, group.id).change(group);
      for (const { stock = 0, group, ...variant } of changes.variants ?? []) {
        const level = levelIn(this.variants, variant.id);
        level.change(variant);
        if (group !== undefined) level.group = levelIn(this.groups, group);
        this.move(variant.id, () => (level.stock += stock));
      }
    }
    if (type === 'product.updated' && changes.variant)
      levelIn(this.variants, changes.variant.id).change(changes.variant);
    if (type === 'product.restocked')
      this.move(changes.variantId ?? null, (level) => (level.stock += changes.delta));
    if (type === 'product.stock_set') {
      for (const { id, total } of [{ id: null, total: changes.total }, ...(changes.variants ?? [])])
        this.move(id, (level) => (level.stock = total ?? level.stock), { mayFallShort: true });
    }
  }

  /** Counts an order as it is, in place of how it was. */
  count(order: Counted, before: Counted | undefined): void {
    const recount = (level: RebuiltLevel, units: Units, unitsBefore: Units | undefined): void => {
      level.held += unitsIn('held', order, units) - unitsIn('held', before, unitsBefore);
      level.sold += unitsIn('confirmed', order, units) - unitsIn('confirmed', before, unitsBefore);
      const writtenOff = (units.writtenOffQuantity ?? 0) - (unitsBefore?.writtenOffQuantity ?? 0);
      level.stock = Math.max(0, level.stock - writtenOff);
    };
    this.move(null, (level) => recount(level, order, before));
    order.items?.forEach((item, i) =>
      this.move(item.variantId, (level) => recount(level, item, before?.items?.[i])),
    );
  }

  /** The levels of a variant, nearest first. Null names the product itself. */
  levelsOf(variantId: string | null): RebuiltLevel[] {
    const variant = variantId === null ? undefined : this.variants.get(variantId);
    return [variant, variant?.group, this.product].filter((level) => level !== undefined);
  }

  priceOf(variantId: string | null): number | undefined {
    return this.levelsOf(variantId).find(({ terms }) => terms.price !== undefined)?.terms.price;
  }

  /** The units that could be bought, given the cap. */
  remaining(variantId: string | null): number {
    const own = variantId === null ? Infinity : (this.variants.get(variantId)?.available ?? 0);
    return this.isSum ? own : Math.min(own, this.product.available);
  }

  /** Describes each counter that was taken past its stock since the last call. */
  takeOversells(): string[] {
    return this.oversells.splice(0);
  }

  private move(
    variantId: string | null,
    change: (level: RebuiltLevel) => void,
    { mayFallShort = false } = {},
  ): void {
    const level = variantId === null ? this.product : levelIn(this.variants, variantId);
    const { available, shortfall } = level;
    change(level);
    if (variantId !== null) this.variantsAvailable += level.available - available;
    if (level.shortfall <= shortfall || mayFallShort || (variantId === null && this.isSum)) return;
    const which = variantId === null ? '' : ` of variant ${JSON.stringify(variantId)}`;
    this.oversells.push(`${level.total} of ${level.stock} units${which} taken`);
  }
}

function levelIn(levels: Map<string, RebuiltLevel>, id: string): RebuiltLevel {
  if (!levels.has(id)) levels.set(id, new RebuiltLevel(id));
  return levels.get(id)!;
}

export function unitsIn(
  status: Order['status'],
  order: Counted | undefined,
  units: Units | undefined,
): number {
  return order?.status === status && units ? units.quantity - (units.refundedQuantity ?? 0) : 0;
}
