/** Some units of one variant, or of the product itself. */
export interface Line {
  variantId: string | null;
  quantity: number;
}

export interface Row {
  buyer: string | null;
  lines: (Line & { price: number | null; refunded: number; writtenOff: number })[];
  key?: string;
  state: string;
  deadline: number;
  payment: string | null;
  refunds: Map<string, string>;
}

export const sum = (numbers: number[]) => numbers.reduce((a, b) => a + b, 0);

/** The deliveries and the orders of one product. It keeps no counter: every figure is summed when it is asked for. */
export class SimpleBooks {
  now = 0;
  readonly rows: Row[] = [];
  /** A delivery to no variant raises the cap, or the stock of a product without variants. */
  readonly supplies: (Line & { key?: string })[] = [];
  /** Each variant's own price. */
  readonly variants = new Map<string, number | null>();

  constructor(readonly capped: boolean) {}

  status(row: Row) {
    return row.state === 'held' && this.now >= row.deadline ? 'expired' : row.state;
  }

  /** Of one variant, or of the product. */
  figures(variantId: string | null = null) {
    const counts = (line: Line) => variantId === null || line.variantId === variantId;
    const lines = (...statuses: string[]) =>
      this.rows.flatMap((row) => (statuses.includes(this.status(row)) ? row.lines.filter(counts) : []));
    const supplies = this.supplies.filter((line) =>
      this.capped ? line.variantId === variantId : counts(line),
    );
    const total =
      sum(supplies.map((line) => line.quantity)) -
      sum(lines('confirmed', 'refunded').map((line) => line.writtenOff));
    const held = sum(lines('held').map((line) => line.quantity));
    const sold = sum(lines('confirmed').map((line) => line.quantity - line.refunded));
    return { total, available: total - held - sold, held, sold };
  }

  /** What could be bought now. */
  remaining(variantId: string | null = null): number {
    const variantIds = variantId === null ? [...this.variants.keys()] : [variantId];
    const ofVariants =
      variantIds.length > 0 ? sum(variantIds.map((id) => this.figures(id).available)) : Infinity;
    return Math.min(this.figures().available, ofVariants);
  }

  hasUnitsFor(lines: Line[]) {
    const eachFits = lines.every(({ variantId, quantity }) => quantity <= this.remaining(variantId));
    return eachFits && sum(lines.map((line) => line.quantity)) <= this.remaining();
  }

  unitsOf(buyer: string) {
    const own = this.rows.filter(
      (row) => row.buyer === buyer && ['held', 'confirmed'].includes(this.status(row)),
    );
    return sum(own.flatMap((row) => row.lines).map((line) => line.quantity - line.refunded));
  }
}
