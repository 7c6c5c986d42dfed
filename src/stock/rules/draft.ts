import {
  keepsUnits,
  type Instant,
  type Order,
  type OrderEvent,
  type Product,
  type SaleEvent,
} from './model.js';
import type { State } from './read-set.js';

/** A state with the changes of the batch so far laid over it. */
export class Draft {
  product: Product | undefined;
  erased = false;
  /** The last instant at which these changes may still be committed. */
  notAfter: Instant = Infinity;
  readonly orders = new Map<number, Order>();
  readonly keys = new Map<string, number>();
  readonly buyers = new Map<string, number>();
  readonly events: SaleEvent[] = [];

  constructor(
    readonly state: State,
    readonly now: Instant,
  ) {
    this.product = state.product && { ...state.product };
  }

  order(number: number): Order | undefined {
    return this.orders.get(number) ?? this.state.orders.get(number);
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

  /** The one way in which an order is made or changed: its units and its event follow from it. */
  record(product: Product, order: Order, type: OrderEvent['type'] = `order.${order.status}`): Order {
    const before = this.order(order.number);
    if (before) this.count(product, before, -before.quantity);
    this.count(product, order, order.quantity);
    this.orders.set(order.number, order);
    this.events.push({ type, order });
    return order;
  }

  private count(product: Product, { status, buyerId }: Order, units: number): void {
    if (!keepsUnits(status)) return;
    product.available -= units;
    if (status === 'held') product.held += units;
    else product.sold += units;
    if (buyerId !== null) this.buyers.set(buyerId, this.unitsOf(buyerId) + units);
  }
}
