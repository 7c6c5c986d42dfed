import { ORDER_STATUSES, type OrderStatus } from '../../contract/views.js';
import {
  keepsUnits,
  orderNumber,
  type Instant,
  type Order,
  type OrderEvent,
  type SaleEvent,
  type Units,
} from '../rules/model.js';
import type { Findings } from './findings.js';
import { ListLedger } from './list-ledger.js';
import { Tally } from './tally.js';
import { fingerprint, WordTable } from './word-table.js';

/** What the events say of one order. Its texts are kept as fingerprints. */
export interface LedgerOrder {
  status: OrderStatus;
  quantity: number;
  buyer: number;
  whole: number;
  reference: number;
}

const REFERENCE_COLUMN = 4;
const NO_REFERENCE = fingerprint('');

const MAY_FOLLOW: Record<OrderEvent['type'], (OrderStatus | undefined)[]> = {
  'order.held': [undefined],
  'order.confirmed': [undefined, 'held', 'expired'],
  'order.extended': ['held'],
  'order.cancelled': ['held'],
  'order.expired': ['held'],
  'order.partially_refunded': ['confirmed'],
  'order.refunded': ['confirmed'],
};

/** It leaves out the reference, which can be added with no event of the order's own. */
export function orderFingerprint(order: Order): number {
  const { id, buyerId, status, createdAt, expiresAt, amount, currency, confirmedAt, entryNumber } = order;
  const unitsOf = (units: Units): unknown[] => [
    units.quantity,
    units.refundedQuantity,
    units.writtenOffQuantity,
  ];
  const items = order.items?.map((item) => [item.variantId, item.price, unitsOf(item)]);
  const metadata = order.metadata && Object.entries(order.metadata).sort();
  return fingerprint(
    JSON.stringify([
      id,
      buyerId,
      status,
      createdAt,
      expiresAt,
      unitsOf(order),
      items,
      amount,
      currency,
      confirmedAt,
      entryNumber,
      metadata,
    ]),
  );
}

/** A product's counts and orders, rebuilt from its events alone. It shares no arithmetic with the rules that it checks. */
export class Ledger {
  readonly tally = new Tally();
  /** Set for a product with a draw or a waiting list. */
  list: ListLedger | undefined;
  orders = 0;
  holds = 0;
  ordersWithBuyer = 0;
  private readonly table = new WordTable(5);
  /** These orders are kept whole, since the table has no room for what was refunded of each item. */
  private readonly partlyRefunded = new Map<number, Order>();

  constructor(
    private readonly findings: Findings,
    private readonly seed = '',
  ) {}

  order(number: number): LedgerOrder | undefined {
    const [status = 0, quantity = 0, buyer = 0, whole = 0, reference = 0] = this.table.row(number);
    return status === 0
      ? undefined
      : { status: ORDER_STATUSES[status - 1]!, quantity, buyer, whole, reference };
  }

  unitsKeptBy(number: number): number {
    const order = this.order(number);
    return order && keepsUnits(order.status)
      ? order.quantity - (this.partlyRefunded.get(number)?.refundedQuantity ?? 0)
      : 0;
  }

  apply(eventNumber: number, at: Instant, event: SaleEvent): void {
    const report = (detail: string): void => this.findings.add('event', `Event ${eventNumber} ${detail}.`);
    if (event.type === 'product.created' && (event.changes.draw || event.changes.waitingList)) {
      this.list = new ListLedger(event.changes, this.seed, this.tally, this.findings);
    }
    // The list judges a new order on the stock as it was before that order.
    this.list?.apply(eventNumber, at, event, 'order' in event && !this.order(event.order.number));
    if ('order' in event) this.applyOrder(event, report);
    else this.tally.applyProductEvent(event);
    if (event.type === 'product.updated' && event.changes.orderReference) {
      const { orderId, reference } = event.changes.orderReference;
      this.table.row(orderNumber(orderId))[REFERENCE_COLUMN] = fingerprint(reference);
    }
    for (const oversell of this.tally.takeOversells()) report(`leaves ${oversell}`);
  }

  private applyOrder({ type, order }: OrderEvent, report: (detail: string) => void): void {
    const { number } = order;
    const before = this.order(number);
    // Only a late payment confirms an expired order, and it always leaves its time.
    const lateWithoutTime = before?.status === 'expired' && order.confirmedAt === undefined;
    if (!MAY_FOLLOW[type].includes(before?.status) || lateWithoutTime)
      report(`is ${type}, but order ${order.id} was ${before?.status ?? 'not made'}`);

    const keptBefore = this.unitsKeptBy(number);
    if (before) this.tally.count(this.partlyRefunded.get(number) ?? asBefore(order, before), -1);
    else this.orders++;
    if (!before && order.buyerId !== null) this.ordersWithBuyer++;
    this.tally.count(order, 1);
    this.holds += Number(order.status === 'held') - Number(before?.status === 'held');
    if (type === 'order.partially_refunded') this.partlyRefunded.set(number, order);
    else this.partlyRefunded.delete(number);

    // Release 1.0 does not see a reference that was added later, and leaves it out of its events.
    const reference =
      order.reference === null ? (before?.reference ?? NO_REFERENCE) : fingerprint(order.reference);
    const status = ORDER_STATUSES.indexOf(order.status) + 1;
    this.table
      .row(number)
      .set([status, order.quantity, fingerprint(order.buyerId ?? ''), orderFingerprint(order), reference]);
    this.list?.addUnits(order.buyerId, this.unitsKeptBy(number) - keptBefore);
  }
}

/** The order as it was before this event, if it had no refund. Its items never change, so they need not be kept. */
function asBefore(order: Order, { status, quantity }: LedgerOrder): Parameters<Tally['count']>[0] {
  return {
    status,
    quantity,
    items: order.items?.map(({ variantId, quantity }) => ({ variantId, quantity })),
  };
}
