/** Some units of one variant, or of the product itself. */
export interface Line {
  variantId: string | null;
  quantity: number;
}

export interface Row {
  buyer: string | null;
  lines: (Line & { price: number | undefined; refunded: number })[];
  key?: string;
  state: string;
  createdAt: number;
  deadline: number;
  payment: string | null;
  /** Each refund's request, by its key. */
  refunds: Map<string, string>;
  /** For each lot of refunded units, whether it went back on sale. */
  restocks: boolean[];
  returned: number;
  override: boolean;
  /** It won from the list, and the shop has not had its webhook. */
  untold?: boolean;
}

/** A restock or a write-off adds its quantity. A warehouse's count replaces all that came before it. */
export type Supply = Line & { key?: string; isCount?: boolean; sequence?: number };

export const sum = (numbers: number[]) => numbers.reduce((a, b) => a + b, 0);

export const amountOf = ({ lines }: Row) =>
  lines[0]!.price === undefined ? undefined : sum(lines.map((line) => line.price! * line.quantity));

/** The deliveries and the orders of one product. It keeps no counter: every figure is summed when it is asked for. */
export class SimpleBooks {
  readonly rows: Row[] = [];
  /** One for no variant is for the cap, or for the stock of a product without variants. */
  readonly supplies: Supply[] = [];
  readonly variantIds: string[] = [];

  /** `isSum`: the product has variants and no cap, and so no stock of its own. */
  constructor(readonly isSum: boolean) {}

  /** Of one variant, or of the product. */
  figures(
    variantId: string | null = null,
  ): Record<'total' | 'available' | 'held' | 'sold' | 'shortfall', number> {
    const units = (state: string) =>
      this.kept((row, line) => row.state === state && (variantId === null || line.variantId === variantId));
    const [held, sold] = [units('held'), units('confirmed')];
    const ids = variantId === null && this.isSum ? this.variantIds : [variantId];
    const free = ids.map(
      (id) => this.stock(id) - this.kept((_, line) => id === null || line.variantId === id),
    );
    const available = sum(free.filter((units) => units > 0));
    return {
      total: available + held + sold,
      available,
      held,
      sold,
      shortfall: sum(free.map((units) => Math.max(0, -units))),
    };
  }

  /** How many units the shop says it has, whether they are taken or not. */
  stock(variantId: string | null) {
    return this.supplies
      .filter((supply) => supply.variantId === variantId)
      .reduce((units, { quantity, isCount }) => (isCount ? quantity : Math.max(0, units + quantity)), 0);
  }

  /** What could be bought now. */
  remaining(variantId: string | null = null): number {
    return Math.min(
      this.figures().available,
      variantId === null ? this.ofVariants() : this.figures(variantId).available,
    );
  }

  capBinds() {
    return this.variantIds.length > 0 && this.figures().available < this.ofVariants();
  }

  hasUnitsFor(lines: Line[]) {
    const eachFits = lines.every(({ variantId, quantity }) => quantity <= this.remaining(variantId));
    return eachFits && sum(lines.map((line) => line.quantity)) <= this.remaining();
  }

  /** The units of those lines that are held or sold. */
  kept(counts: (row: Row, line: Line) => boolean) {
    let units = 0;
    for (const row of this.rows)
      for (const line of row.state === 'held' || row.state === 'confirmed' ? row.lines : [])
        if (counts(row, line)) units += line.quantity - line.refunded;
    return units;
  }

  private ofVariants() {
    return this.variantIds.length > 0
      ? sum(this.variantIds.map((id) => this.figures(id).available))
      : Infinity;
  }
}
