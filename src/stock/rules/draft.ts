import type { RefundFacts } from '../../contract/events.js';
import type { Attribution } from '../../contract/inputs.js';
import {
  hasDetails,
  keepsUnits,
  levelsOf,
  MAX_ENTRY_QUANTITY,
  priceOf,
  unitsOf,
  unrefunded,
} from './model.js';
import type { Buyer, Counters, Entry, EntryQueue, Group, Instant, LevelTerms, ListPart } from './model.js';
import type {
  Order,
  OrderEvent,
  Product,
  SaleEvent,
  Units,
  UnitsById,
  Variant,
  WholeProduct,
} from './model.js';
import { INDEX, indexedNumber, type State } from './read-set.js';

/** An entry as it is stored, and as it is to be. Undefined is no entry. */
export interface EntryChange {
  before: Entry | undefined;
  after: Entry | undefined;
}

export const BY_SYSTEM: Attribution = { actor: 'system' };
const NEW_BUYER: Buyer = { units: 0 };

/**
 * A state with the changes of the batch so far laid over it. Only its own copy of the product is changed in place.
 * Any other record is replaced.
 */
export class Draft {
  product: Product | undefined;
  erased = false;
  /** The last instant at which these changes may still be committed. */
  notAfter: Instant = Infinity;
  /** Who causes the events that come next. */
  cause = BY_SYSTEM;
  readonly orders = new Map<number, Order>();
  readonly keys = new Map<string, number>();
  readonly buyers = new Map<string, Buyer>();
  readonly entries = new Map<string, EntryChange>();
  readonly variants = new Map<string, Variant>();
  readonly groups = new Map<string, Group>();
  /** Whether each of these members is to be in the index. */
  readonly index = new Map<string, boolean>();
  readonly events: SaleEvent[] = [];
  /**
   * By `queueName`: where a queue's serving stood before this batch moved it back, and for which entries. The others
   * in between are still passed over, so serving need not read them again.
   */
  readonly movedBack = new Map<string, { from: string; entries: Entry[] }>();

  constructor(
    readonly state: State,
    readonly now: Instant,
  ) {
    this.product = state.product && copyProduct(state.product);
  }

  order(number: number): Order | undefined {
    return readable(this.orders.get(number) ?? this.state.orders.get(number), 'order number', number);
  }

  entry(buyerId: string): Entry | undefined {
    const change = this.entries.get(buyerId);
    return change ? change.after : readable(this.state.entries.get(buyerId), 'entry of', buyerId);
  }

  /** For a rule that can do without an entry that cannot be read. */
  waitingEntry(buyerId: string): Entry | undefined {
    const entry = this.state.entries.get(buyerId) === 'unreadable' ? undefined : this.entry(buyerId);
    return entry?.orderNumber === null && this.listPart(entry.variantId) ? entry : undefined;
  }

  buyer(id: string): Buyer {
    return this.buyers.get(id) ?? this.state.buyers.get(id) ?? NEW_BUYER;
  }

  variant(id: string | null): Variant | undefined {
    return id === null ? undefined : (this.variants.get(id) ?? this.state.variants.get(id));
  }

  group(id: string | undefined): Group | undefined {
    return id === undefined ? undefined : (this.groups.get(id) ?? this.state.groups.get(id));
  }

  levels(variantId: string | null): LevelTerms[] {
    const variant = this.variant(variantId);
    return levelsOf(this.product!, variant, this.group(variant?.group));
  }

  /** A copy that later commands do not change. It has only the variants and groups that were read. */
  whole(): WholeProduct {
    const merged = <Part extends Group>(
      read: ReadonlyMap<string, Part>,
      changed: Map<string, Part>,
    ): Part[] => [...new Map([...read, ...changed]).values()].sort((a, b) => a.position - b.position);
    return {
      product: copyProduct(this.product!),
      variants: merged(this.state.variants, this.variants),
      groups: merged(this.state.groups, this.groups),
    };
  }

  remembered(key: string | undefined): number | undefined {
    return key === undefined ? undefined : (this.keys.get(key) ?? this.state.keys.get(key));
  }

  remember(key: string | undefined, value: number): void {
    if (key === undefined) return;
    this.keys.set(key, value);
    this.product!.keyCount++;
  }

  /** Returns the event's number. */
  emit(event: SaleEvent): number {
    event.actor = this.cause.actor;
    if (this.cause.reason !== undefined) event.reason = this.cause.reason;
    return this.state.eventCount + this.events.push(event);
  }

  /** Every commit has an event, also one that only stores how far some work has got. */
  ensureCommit(): void {
    if (this.events.length === 0) this.events.push({ type: 'product.indexed', changes: {}, ...BY_SYSTEM });
  }

  /** The one way in which an order is made or changed. The counters and its event follow from it. */
  record(order: Order, type: OrderEvent['type'] = `order.${order.status}`, refund?: RefundFacts): Order {
    const before = this.order(order.number);
    if (before) order = { ...order, events: undefined, postponedFrom: undefined };
    if (!order.items || this.product!.capped) this.moveUnits(null, order, order, before, before);
    order.items?.forEach((item, i) => this.moveUnits(item.variantId, order, item, before, before?.items![i]));
    this.countForBuyer(order, before);
    if (hasDetails(order)) this.product!.hasOrderDetails = true;
    return this.save(order, this.emit(refund ? { type, order, refund } : { type, order }));
  }

  /** Stores an order whose units are counted, with one more event in its history. */
  save(order: Order, event: number): Order {
    const before = this.order(order.number);
    // On Node 20, a spread that is followed by a new field takes five times as long.
    const saved = Object.assign({}, order, { events: before?.events ? [...before.events, event] : [event] });
    this.orders.set(order.number, saved);
    if (order.reference !== (before?.reference ?? null)) this.indexReference(order);
    return saved;
  }

  indexReference({ reference, number }: Order): void {
    if (reference !== null) this.index.set(INDEX.reference(reference) + indexedNumber(number), true);
  }

  /** The one way in which counters change. Null names the product's own, which are its stock or its cap. */
  changeCounters(variantId: string | null, change: (counters: Counters) => void): void {
    const product = this.product!;
    const before = this.variant(variantId) ?? { available: product.available };
    const after: Counters = 'id' in before ? { ...before } : product;
    change(after);
    coverShortfall(after);
    if (!('id' in before)) {
      // Entries for variants that were not read may have waited for the cap alone.
      const unblocks = product.capped && before.available < Math.min(after.available, MAX_ENTRY_QUANTITY);
      if (unblocks && product.waitingList?.waiting) product.waitingList.servableAt = 0;
      return;
    }
    this.variants.set(before.id, after as Variant);
    product.variantsAvailable! += after.available - before.available;
    if (product.capped) return;
    for (const name of ['total', 'available', 'held', 'sold'] as const)
      product[name] += after[name] - before[name];
    if (after.shortfall !== before.shortfall)
      product.shortfall =
        (product.shortfall ?? 0) + (after.shortfall ?? 0) - (before.shortfall ?? 0) || undefined;
  }

  /** Adds what the order keeps of each variant and group, less what it kept `before`, to its buyer's totals. */
  countByVariant(order: Order, before?: Order): void {
    if (order.buyerId === null) return;
    const buyer = { ...this.buyer(order.buyerId) };
    order.items?.forEach((item, i) => {
      const units = keptUnits(order, item) - keptUnits(before, before?.items![i]);
      const group = this.variant(item.variantId)?.group;
      buyer.variants = withUnits(buyer.variants, item.variantId, units);
      if (group !== undefined) buyer.groups = withUnits(buyer.groups, group, units);
    });
    this.buyers.set(order.buyerId, buyer);
  }

  /** The one way in which an entry is made, won or withdrawn. The counts of its queue follow from it. */
  recordEntry(before: Entry | undefined, after: Entry | undefined): void {
    const entry = (before ?? after)!;
    const step = before ? -1 : 1;
    this.product!.waitingList!.waiting += step;
    this.changeQueue(entry, (queue) => ({ ...queue, count: queue.count + step }));
    if (!before) this.reconsider(entry);
    this.entries.set(entry.buyerId, {
      before: (this.entries.get(entry.buyerId) ?? { before }).before,
      after,
    });
  }

  listPart(variantId: string | null): ListPart | undefined {
    return variantId === null ? this.product!.waitingList : this.variant(variantId);
  }

  changeListPart(variantId: string | null, change: ListPart): void {
    if (variantId === null) Object.assign(this.product!.waitingList!, change);
    else this.variants.set(variantId, { ...this.variant(variantId)!, ...change });
  }

  changeQueue(
    { variantId, quantity, rank = '' }: { variantId: string | null; quantity: number; rank?: string },
    change: (queue: EntryQueue) => EntryQueue,
  ): void {
    const { queues = [] } = this.listPart(variantId)!;
    const before = queues.find((queue) => queue.quantity === quantity) ?? { quantity, count: 0, from: rank };
    const after = change(before);
    if (after === before) return;
    const changed = [...queues.filter((queue) => queue !== before), after].filter(({ count }) => count > 0);
    this.changeListPart(variantId, { queues: changed.length > 0 ? changed : undefined });
  }

  /** Makes sure that serving looks at this entry, which may fit now. */
  private reconsider(entry: Entry): void {
    this.changeQueue(entry, (queue) => {
      const moved = this.movedBack.get(queueName(entry)) ?? { from: queue.from, entries: [] };
      moved.entries.push(entry);
      this.movedBack.set(queueName(entry), moved);
      return entry.rank < queue.from ? { ...queue, from: entry.rank } : queue;
    });
  }

  private moveUnits(
    variantId: string | null,
    order: Order,
    units: Units,
    was?: Order,
    wasUnits?: Units,
  ): void {
    const [kept, keptBefore] = [keptUnits(order, units), keptUnits(was, wasUnits)];
    const writtenOff = (units.writtenOffQuantity ?? 0) - (wasUnits?.writtenOffQuantity ?? 0);
    this.changeCounters(variantId, (counters) => {
      counters[was?.status === 'held' ? 'held' : 'sold'] -= keptBefore;
      counters[order.status === 'held' ? 'held' : 'sold'] += kept;
      counters.available -= kept - keptBefore + writtenOff;
      counters.total -= writtenOff;
    });
  }

  private countForBuyer(order: Order, before: Order | undefined): void {
    const units = keptUnits(order, order) - keptUnits(before, before);
    if (order.buyerId === null || units === 0) return;
    const buyer = this.buyer(order.buyerId);
    this.buyers.set(order.buyerId, { ...buyer, units: buyer.units + units });
    const { backfill } = this.product!;
    const awaitsBackfill = backfill && order.number > backfill.order && order.number <= backfill.lastOrder;
    if (order.items && !awaitsBackfill) this.countByVariant(order, before);
    const entry = units < 0 && this.waitingEntry(order.buyerId);
    if (!entry) return;
    // A return does not help an entry that the price keeps out.
    const amount = (priceOf(this.levels(entry.variantId)) ?? 0) * entry.quantity;
    if (amount <= (entry.maxAmount ?? Infinity)) this.reconsider(entry);
  }
}

export function queueName({ variantId, quantity }: { variantId: string | null; quantity: number }): string {
  return `${variantId ?? ''}\n${quantity}`;
}

function copyProduct(product: Product): Product {
  return product.waitingList ? { ...product, waitingList: { ...product.waitingList } } : { ...product };
}

/** A command that needs a corrupt record fails, and the turn then serves the others without it. */
function readable<Value>(value: Value | 'unreadable', kind: string, key: string | number): Value {
  if (value === 'unreadable') throw new Error(`The stored ${kind} ${JSON.stringify(key)} cannot be read`);
  return value;
}

function keptUnits(order: Order | undefined, units: Units | undefined): number {
  return order && keepsUnits(order.status) ? unrefunded(units!) : 0;
}

/** Available units cover the shortfall before anybody can have them. */
function coverShortfall(counters: Counters): void {
  if (counters.shortfall === undefined) return;
  const covered = Math.min(counters.shortfall, counters.available);
  counters.available -= covered;
  counters.total -= covered;
  // After a write-off, no more can be short than is still held or sold.
  counters.shortfall = Math.min(counters.shortfall - covered, counters.total) || undefined;
}

function withUnits(totals: UnitsById = [], id: string, units: number): UnitsById | undefined {
  const total = units + unitsOf(totals, id);
  const others = totals.filter(([other]) => other !== id);
  if (total !== 0) others.push([id, total]);
  return others.length > 0 ? others : undefined;
}
