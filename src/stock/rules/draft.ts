import { detailsOf, keepsUnits, unrefunded } from './model.js';
import type {
  Counters,
  Entry,
  Instant,
  Order,
  OrderEvent,
  Product,
  SaleEvent,
  Units,
  Variant,
} from './model.js';
import type { State } from './read-set.js';

/** An entry as it is stored, and as it is to be. Undefined is no entry. */
export interface EntryChange {
  before: Entry | undefined;
  after: Entry | undefined;
}

/** A state with the changes of the batch so far laid over it. The state itself is never changed. */
export class Draft {
  product: Product | undefined;
  erased = false;
  /** The last instant at which these changes may still be committed. */
  notAfter: Instant = Infinity;
  readonly orders = new Map<number, Order>();
  readonly keys = new Map<string, number>();
  readonly buyers = new Map<string, number>();
  readonly entries = new Map<string, EntryChange>();
  readonly events: SaleEvent[] = [];
  private variantsById: Map<string, Variant> | undefined;

  constructor(
    readonly state: State,
    readonly now: Instant,
  ) {
    this.product = state.product && copyProduct(state.product);
  }

  order(number: number): Order | undefined {
    return this.orders.get(number) ?? this.state.orders.get(number);
  }

  entry(buyerId: string): Entry | undefined {
    const change = this.entries.get(buyerId);
    return change ? change.after : this.state.entries.get(buyerId);
  }

  variant(id: string): Variant | undefined {
    const variants = this.product?.variants ?? [];
    // Variants are only ever added, so the count shows whether the map is complete.
    if (this.variantsById?.size !== variants.length)
      this.variantsById = new Map(variants.map((one) => [one.id, one]));
    return this.variantsById.get(id);
  }

  remembered(key: string | undefined): number | undefined {
    return key === undefined ? undefined : (this.keys.get(key) ?? this.state.keys.get(key));
  }

  remember(key: string | undefined, value: number): void {
    if (key !== undefined) this.keys.set(key, value);
  }

  unitsOf(buyerId: string): number {
    return this.buyers.get(buyerId) ?? this.state.buyers.get(buyerId) ?? 0;
  }

  /** The one way in which an order is made or changed. The counters and its event follow from it. */
  record(product: Product, order: Order, type: OrderEvent['type'] = `order.${order.status}`): Order {
    const before = this.order(order.number);
    if (before) this.count(product, before, -1);
    this.count(product, order, 1);
    if (before && keptUnits(order, order) < keptUnits(before, before)) reconsiderEntries(product);
    if (!product.hasOrderDetails && detailsOf(order)) product.hasOrderDetails = true;
    this.orders.set(order.number, order);
    this.events.push({ type, order });
    return order;
  }

  /** The one way in which an entry is made, won or withdrawn. The counts of its group follow from it. */
  recordEntry({ waitingList }: Product, before: Entry | undefined, after: Entry | undefined): void {
    const { buyerId, variantId, quantity } = (before ?? after)!;
    const { groups } = waitingList!;
    let group = groups.find((one) => one.variantId === variantId && one.quantity === quantity);
    if (!group) groups.push((group = { variantId, quantity, count: 0 }));
    group.count += before ? -1 : 1;
    if (group.count === 0) groups.splice(groups.indexOf(group), 1);
    this.entries.set(buyerId, { before: (this.entries.get(buyerId) ?? { before }).before, after });
  }

  private count(product: Product, order: Order, sign: number): void {
    take(product, order, order, sign);
    if (order.items) for (const item of order.items) take(this.variant(item.variantId)!, order, item, sign);
    if (order.buyerId !== null && keepsUnits(order.status)) {
      this.buyers.set(order.buyerId, this.unitsOf(order.buyerId) + sign * unrefunded(order));
    }
  }
}

/** Call it when units or allowance come back, since an entry that was passed over may then fit. */
export function reconsiderEntries({ waitingList }: Product): void {
  if (waitingList) waitingList.passedTo = '';
}

/** A copy in which every part that the rules change in place is new. */
export function copyProduct(product: Product): Product {
  const copy = { ...product };
  if (copy.variants) copy.variants = copy.variants.map((variant) => ({ ...variant }));
  if (copy.waitingList)
    copy.waitingList = {
      ...copy.waitingList,
      groups: copy.waitingList.groups.map((group) => ({ ...group })),
    };
  return copy;
}

function keptUnits({ status }: Order, units: Units): number {
  return keepsUnits(status) ? unrefunded(units) : 0;
}

/** Takes an order's units, or one item's, from the counters. A sign of -1 puts them back. */
function take(counters: Counters, order: Order, units: Units, sign: number): void {
  const kept = sign * keptUnits(order, units);
  const writtenOff = sign * (units.writtenOffQuantity ?? 0);
  counters.total -= writtenOff;
  counters.available -= kept + writtenOff;
  if (order.status === 'held') counters.held += kept;
  else counters.sold += kept;
}
