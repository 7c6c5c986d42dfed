import type { Counters, Order, SaleEvent, Units } from '../rules/model.js';

class Count implements Counters {
  held = 0;
  sold = 0;

  constructor(public total: number) {}

  get available(): number {
    return this.total - this.held - this.sold;
  }
}

/** The counters of a product and of its variants, as the events give them. */
export class Tally {
  readonly product = new Count(0);
  readonly variants = new Map<string, Count>();
  private capped = false;
  private readonly touched = new Set<string | null>();
  private readonly oversold = new Set<string | null>();

  applyProductEvent(event: SaleEvent): void {
    if (event.type === 'product.created') {
      this.product.total += event.changes.stock;
      this.capped = event.changes.capped ?? false;
      for (const { id, stock } of event.changes.variants ?? []) this.countOf(id).total += stock;
    }
    if (event.type === 'product.restocked') {
      const { delta, variantId = null } = event.changes;
      this.countOf(variantId).total += delta;
      if (variantId !== null && !this.capped) this.countOf(null).total += delta;
    }
    if (event.type === 'product.updated' && event.changes.variant) this.countOf(event.changes.variant.id);
  }

  /** Adds an order's units to the counters or, with a sign of -1, takes them out. */
  count(order: Units & Pick<Order, 'status' | 'items'>, sign: number): void {
    const add = (count: Count, { quantity, refundedQuantity = 0, writtenOffQuantity = 0 }: Units): void => {
      count.total -= sign * writtenOffQuantity;
      if (order.status === 'held') count.held += sign * quantity;
      if (order.status === 'confirmed') count.sold += sign * (quantity - refundedQuantity);
    };
    add(this.countOf(null), order);
    for (const item of order.items ?? []) add(this.countOf(item.variantId), item);
  }

  /** The units that could be bought, given the cap. */
  remaining(variantId: string | null): number {
    return Math.min(
      this.product.available,
      variantId === null ? Infinity : (this.variants.get(variantId)?.available ?? 0),
    );
  }

  /** Describes each counter that has gone below zero since the last call. */
  takeOversells(): string[] {
    const found: string[] = [];
    for (const variantId of this.touched) {
      const { total, available } = variantId === null ? this.product : this.variants.get(variantId)!;
      if (available < 0 && !this.oversold.has(variantId)) {
        found.push(
          `${total - available} of ${total} units${variantId === null ? '' : ` of variant ${JSON.stringify(variantId)}`} taken`,
        );
      }
      if (available < 0) this.oversold.add(variantId);
      else this.oversold.delete(variantId);
    }
    this.touched.clear();
    return found;
  }

  /** Null names the product itself. */
  private countOf(variantId: string | null): Count {
    this.touched.add(variantId);
    if (variantId === null) return this.product;
    if (!this.variants.has(variantId)) this.variants.set(variantId, new Count(0));
    return this.variants.get(variantId)!;
  }
}
