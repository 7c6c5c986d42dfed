import type { Writes } from '../../stock/rules/decide.js';
import { hasLapsed } from '../../stock/rules/model.js';
import type { Buyer, Entry, Group, Instant, Order, Product, Variant } from '../../stock/rules/model.js';
import { LAPSED_PER_TURN } from '../../stock/rules/read-set.js';
import type { QueueHead, QueueQuery, ReadSet } from '../../stock/rules/read-set.js';
import { snapshotOf, START } from '../../stock/store/store.js';
import type {
  AuditPage,
  LoggedCommit,
  Parts,
  Position,
  ProductMeta,
  Snapshot,
} from '../../stock/store/store.js';

/** All that the memory store keeps of one product. The rules never change an object that they were given. */
export class MemoryProduct {
  product: Product | undefined;
  position: Position = START;
  delivered = 0;
  deliveryError: string | null = null;
  readonly orders = new Map<number, Order>();
  readonly holds = new Map<number, Order>();
  readonly keys = new Map<string, number>();
  readonly buyers = new Map<string, Buyer>();
  readonly orderNumbersByBuyer = new Map<string, number[]>();
  readonly entries = new Map<string, Entry>();
  readonly variants = new Map<string, Variant>();
  readonly groups = new Map<string, Group>();
  readonly index = new Set<string>();
  readonly log: LoggedCommit[] = [];

  constructor(
    readonly productId: string,
    public deleted = false,
  ) {}

  get incarnation(): string {
    return this.log[0]?.commitId ?? '';
  }

  meta(now: Instant): ProductMeta {
    const { productId, product, deleted, position, incarnation, delivered, deliveryError } = this;
    return {
      productId,
      now,
      product,
      deleted,
      position,
      incarnation,
      delivered,
      deliveryError,
      damaged: false,
    };
  }

  /** Earliest deadline first. */
  lapsedHolds(now: Instant): Order[] {
    const lapsed = [...this.holds.values()].filter((order) => hasLapsed(order, now));
    return lapsed.sort((a, b) => a.expiresAt! - b.expiresAt!);
  }

  parts(): Parts {
    return { variants: [...this.variants.values()], groups: [...this.groups.values()] };
  }

  /** It reads no more than a real store does, so that a rule which needs more fails here too. */
  snapshot(readSet: ReadSet, now: Instant): Snapshot {
    const lapsed = this.lapsedHolds(now);
    const keys = pick(this.keys, readSet.keys);
    const lapsedNumbers = lapsed.slice(0, LAPSED_PER_TURN).map(({ number }) => number);
    const orders = pick(this.orders, [...readSet.orderNumbers, ...keys.values(), ...lapsedNumbers]);
    const owners = [...orders.values()].flatMap(({ buyerId }) => buyerId ?? []);
    const entries = pick(this.entries, readSet.entrantIds.concat(owners));
    const waiting = readSet.waiting?.map((query) => this.headOf(query));
    const waiters = waiting?.flatMap((head) => head.entries.map(({ buyerId }) => buyerId)) ?? [];
    const buyers = pick(this.buyers, readSet.buyerIds.concat(owners, waiters));
    const named = [...[...orders.values()].flatMap(({ items }) => items ?? []), ...entries.values()];
    const variantIds = readSet.variantIds.concat(named.flatMap(({ variantId }) => variantId ?? []));
    const variants = [...pick(this.variants, variantIds).values()];
    const groupIds = variants.flatMap(({ group }) => group ?? []);
    const groups = [...pick(this.groups, groupIds).values()];
    const [allVariants, moreLapsed] = [!!readSet.allVariants, lapsed.length > LAPSED_PER_TURN];
    return snapshotOf(
      this.meta(now),
      { keys, orders, entries, waiting, buyers, allVariants, moreLapsed },
      allVariants ? this.parts() : { variants, groups },
    );
  }

  ahead({ variantId, rank, orderNumber }: Entry): number {
    if (orderNumber !== null) return 0;
    return this.waiting().filter((other) => other.variantId === variantId && other.rank < rank).length;
  }

  write(commitId: string, at: Instant, writes: Writes): void {
    const { product, orders, events } = writes;
    this.log.push({ commitId, at, firstEvent: this.position.event + 1, events: () => events });
    this.position = { commitId, event: this.position.event + events.length };
    this.product = product;
    this.deleted = false;
    if (product.rehearsal) this.delivered = this.position.event;
    writes.keys.forEach((value, key) => this.keys.set(key, value));
    writes.buyers.forEach((buyer, id) => this.buyers.set(id, buyer));
    writes.variants.forEach((variant, id) => this.variants.set(id, variant));
    writes.groups.forEach((group, id) => this.groups.set(id, group));
    writes.entries.forEach(({ after }, id) =>
      after ? this.entries.set(id, after) : this.entries.delete(id),
    );
    writes.index.forEach((isIn, member) => (isIn ? this.index.add(member) : this.index.delete(member)));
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
    const entries = [...this.entries].map(([buyerId, entry]) => ({
      buyerId,
      entry,
      listed: entry.orderNumber === null,
    }));
    const withoutOrders = [...this.buyers].filter(([id]) => !this.orderNumbersByBuyer.has(id));
    const entryCounts = { entries: entries.length, waitingEntries: this.waiting().length };
    return [
      {
        meta,
        kind: 'counts',
        ...counts,
        ...entryCounts,
        lastCommitAtEvent: this.log.at(-1)?.firstEvent ?? 0,
        keys: this.keys.size,
        parts: this.parts(),
      },
      { meta, kind: 'orders', orders },
      { meta, kind: 'buyers', orders: byBuyer, totals: new Map(this.buyers) },
      { meta, kind: 'buyersWithoutOrders', buyers: new Map(withoutOrders) },
      { meta, kind: 'entries', entries },
    ];
  }

  private waiting(): Entry[] {
    return [...this.entries.values()].filter(({ orderNumber }) => orderNumber === null);
  }

  private headOf(query: QueueQuery): QueueHead {
    const { variantId, quantity, from, limit } = query;
    const queue = this.waiting()
      .filter((entry) => entry.variantId === variantId && entry.quantity === quantity && entry.rank >= from)
      .sort((a, b) => (a.rank < b.rank ? -1 : 1));
    return { ...query, entries: queue.slice(0, limit), nextRank: queue[limit]?.rank };
  }
}

function pick<Key, Value>(from: Map<Key, Value>, keys: Key[]): Map<Key, Value> {
  const picked = new Map<Key, Value>();
  for (const key of keys) if (from.has(key)) picked.set(key, from.get(key)!);
  return picked;
}
