import type { Writes } from '../../stock/rules/decide.js';
import { hasLapsed, type Instant, type Order, type Product } from '../../stock/rules/model.js';
import { LAPSED_PER_TURN, type ReadSet, type State } from '../../stock/rules/read-set.js';
import {
  START,
  type AuditPage,
  type LoggedCommit,
  type Position,
  type ProductMeta,
} from '../../stock/store/store.js';
import { MemoryEntries } from './memory-entries.js';

/** All that the memory store keeps of one product. The rules never change an object that they were given. */
export class MemoryProduct {
  product: Product | undefined;
  position: Position = START;
  delivered = 0;
  deliveryError: string | null = null;
  readonly orders = new Map<number, Order>();
  readonly holds = new Map<number, Order>();
  readonly keys = new Map<string, number>();
  readonly buyers = new Map<string, number>();
  readonly orderNumbersByBuyer = new Map<string, number[]>();
  readonly entries = new MemoryEntries();
  readonly log: LoggedCommit[] = [];

  constructor(readonly productId: string) {}

  get incarnation(): string {
    return this.log[0]?.commitId ?? '';
  }

  meta(now: Instant): ProductMeta {
    const { productId, product, position, incarnation, delivered, deliveryError } = this;
    return { productId, now, product, position, incarnation, delivered, deliveryError, damaged: false };
  }

  /** Earliest deadline first. */
  lapsedHolds(now: Instant): Order[] {
    const lapsed = [...this.holds.values()].filter((order) => hasLapsed(order, now));
    return lapsed.sort((a, b) => a.expiresAt! - b.expiresAt!);
  }

  state(readSet: ReadSet, now: Instant): State {
    const lapsed = this.lapsedHolds(now);
    const keys = pick(this.keys, readSet.keys);
    const lapsedNumbers = lapsed.slice(0, LAPSED_PER_TURN).map(({ number }) => number);
    const orders = pick(this.orders, [...readSet.orderNumbers, ...keys.values(), ...lapsedNumbers]);
    const waiting = readSet.waiting && {
      query: readSet.waiting,
      entries: this.entries.first(readSet.waiting),
    };
    const buyerIds = [...orders.values(), ...(waiting?.entries.flat() ?? [])].flatMap(
      ({ buyerId }) => buyerId ?? [],
    );
    return {
      product: this.product,
      orders,
      keys,
      buyers: pick(this.buyers, readSet.buyerIds.concat(buyerIds)),
      entries: pick(this.entries.byBuyer, readSet.entrantIds),
      waiting,
      moreLapsed: lapsed.length > LAPSED_PER_TURN,
      damaged: false,
    };
  }

  write(commitId: string, at: Instant, { product, orders, keys, buyers, entries, events }: Writes): void {
    this.log.push({ commitId, at, firstEvent: this.position.event + 1, events: () => events });
    this.position = { commitId, event: this.position.event + events.length };
    this.product = product;
    this.entries.write(entries);
    keys.forEach((value, key) => this.keys.set(key, value));
    buyers.forEach((units, buyerId) => this.buyers.set(buyerId, units));
    for (const [number, order] of orders) {
      if (!this.orders.has(number) && order.buyerId !== null) {
        if (!this.orderNumbersByBuyer.get(order.buyerId)?.push(number))
          this.orderNumbersByBuyer.set(order.buyerId, [number]);
      }
      this.orders.set(number, order);
      if (order.status === 'held') this.holds.set(number, order);
      else this.holds.delete(number);
    }
  }

  /** The place in `log` of the commit that holds this event, or of the last commit before it. -1 if there is none. */
  indexOfEvent(event: number): number {
    let [low, high] = [-1, this.log.length - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if (this.log[middle]!.firstEvent <= event) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  hasPosition({ event, commitId }: Position): boolean {
    return (this.log[this.indexOfEvent(event)]?.commitId ?? '') === commitId;
  }

  auditPages(now: Instant): AuditPage[] {
    const meta = this.meta(now);
    const byBuyer = [...this.orderNumbersByBuyer].flatMap(([buyerId, numbers]) =>
      numbers.map((number) => ({ buyerId, number })),
    );
    const orders = [...this.orders].map(([number, order]) => ({
      number,
      order,
      lapsesAt: this.holds.get(number)?.expiresAt ?? null,
    }));
    const counts = { orders: orders.length, holds: this.holds.size, ordersWithBuyer: byBuyer.length };
    const entries = [...this.entries.byBuyer].map(([buyerId, entry]) => ({
      buyerId,
      entry,
      listed: entry.orderNumber === null,
    }));
    const entryCounts = { entries: entries.length, waitingEntries: this.entries.waiting().length };
    return [
      {
        meta,
        kind: 'counts',
        ...counts,
        ...entryCounts,
        lastCommitAtEvent: this.log.at(-1)?.firstEvent ?? 0,
      },
      { meta, kind: 'orders', orders },
      { meta, kind: 'buyers', orders: byBuyer, totals: new Map(this.buyers) },
      { meta, kind: 'entries', entries },
    ];
  }
}

function pick<Key, Value>(from: Map<Key, Value>, keys: Key[]): Map<Key, Value> {
  const picked = new Map<Key, Value>();
  for (const key of keys) if (from.has(key)) picked.set(key, from.get(key)!);
  return picked;
}
