import type { EntryChange } from '../../stock/rules/draft.js';
import type { Entry } from '../../stock/rules/model.js';
import type { WaitingQuery } from '../../stock/rules/read-set.js';

/** A product's entries in the memory store. Every question about the waiting ones looks at all of them. */
export class MemoryEntries {
  readonly byBuyer = new Map<string, Entry>();

  write(changes: ReadonlyMap<string, EntryChange>): void {
    for (const [buyerId, { after }] of changes) {
      if (after) this.byBuyer.set(buyerId, after);
      else this.byBuyer.delete(buyerId);
    }
  }

  waiting(): Entry[] {
    return [...this.byBuyer.values()].filter(({ orderNumber }) => orderNumber === null);
  }

  first({ afterRank, groups }: WaitingQuery): Entry[][] {
    const inOrder = this.waiting()
      .filter(({ rank }) => rank > afterRank)
      .sort((a, b) => (a.rank < b.rank ? -1 : 1));
    return groups.map(({ variantId, quantity, limit }) =>
      inOrder.filter((entry) => entry.variantId === variantId && entry.quantity === quantity).slice(0, limit),
    );
  }

  ahead({ variantId, rank, orderNumber }: Entry): number {
    return orderNumber === null
      ? this.waiting().filter((other) => other.variantId === variantId && other.rank < rank).length
      : 0;
  }
}
