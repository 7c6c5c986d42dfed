import { ORDER_STATUSES, type OrderStatus } from '../../contract/views.js';
import { keepsUnits, orderNumber, refundedAmountOf } from '../rules/model.js';
import type {
  Definition,
  Instant,
  Order,
  OrderEvent,
  SaleEvent,
  Units,
  UnitsById,
  WaitingList,
} from '../rules/model.js';
import type { Findings } from './findings.js';
import { RebuiltList, UnitsByBuyer } from './rebuilt-list.js';
import { Tally, unitsIn } from './tally.js';
import { fingerprint, WordTable } from './word-table.js';

/** What the events say of one order. Its texts are kept as fingerprints. */
export interface LoggedOrder {
  status: OrderStatus;
  quantity: number;
  buyer: number;
  whole: number;
  reference: number;
  /** The sum of its events' numbers. */
  history: number;
  /** The `checksum` of the units that it keeps. */
  kept: number;
}

const [REFERENCE_COLUMN, HISTORY_COLUMN] = [4, 5];
const NO_REFERENCE = fingerprint('');

const MAY_FOLLOW: Record<OrderEvent['type'], (OrderStatus | undefined)[]> = {
  'order.held': [undefined],
  'order.confirmed': [undefined, 'held', 'expired'],
  'order.extended': ['held'],
  'order.cancelled': ['held'],
  'order.expired': ['held'],
  'order.partially_refunded': ['confirmed', 'refunded'],
  'order.refunded': ['confirmed'],
};

/** One word for units by variant and by group. The word of two lots together is the sum of theirs. */
export function checksum(variants: UnitsById = [], groups: UnitsById = []): number {
  const sum = (totals: UnitsById, kind: string): number =>
    totals.reduce((word, [id, units]) => (word + Math.imul(fingerprint(kind + id) | 1, units)) >>> 0, 0);
  return (sum(variants, 'v') + sum(groups, 'g')) >>> 0;
}

/** It leaves out what can change with no event of the order's own: its reference, a postponement, the backfill. */
export function orderFingerprint(order: Order): number {
  const { id, buyerId, status, createdAt, amount, currency, confirmedAt, entryNumber } = order;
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
      order.postponedFrom ?? order.expiresAt,
      unitsOf(order),
      items,
      amount,
      currency,
      confirmedAt,
      entryNumber,
      metadata,
      order.refundedAmount,
      order.override,
    ]),
  );
}

/** A product's counts and orders, rebuilt from its events alone. It shares no arithmetic with the rules that it checks. */
export class RebuiltSale {
  readonly tally = new Tally();
  /** Set for a product with a draw or a waiting list. */
  list: RebuiltList | undefined;
  orders = 0;
  holds = 0;
  ordersWithBuyer = 0;
  overrides = 0;
  readonly blocked = new Set<string>();
  private readonly table = new WordTable(7);
  /** Orders of which more can be refunded are kept whole, since the table has no room for what was so far. */
  private readonly partlyRefunded = new Map<number, Order>();
  private readonly seed: string;
  /** Only a list needs these, and from the start, since it can be added later. */
  private readonly unitsByBuyer: UnitsByBuyer | undefined;

  constructor(
    private readonly findings: Findings,
    list: WaitingList | undefined,
  ) {
    this.seed = list?.draw?.seed ?? '';
    this.unitsByBuyer = list && new UnitsByBuyer();
  }

  order(number: number): LoggedOrder | undefined {
    const [status = 0, quantity = 0, buyer = 0, whole = 0, reference = 0, history = 0, kept = 0] =
      this.table.row(number);
    return status === 0
      ? undefined
      : { status: ORDER_STATUSES[status - 1]!, quantity, buyer, whole, reference, history, kept };
  }

  unitsKeptBy(number: number): number {
    const order = this.order(number);
    return order && keepsUnits(order.status)
      ? order.quantity - (this.partlyRefunded.get(number)?.refundedQuantity ?? 0)
      : 0;
  }

  apply(eventNumber: number, at: Instant, event: SaleEvent): void {
    const report = (detail: string): void => this.findings.add('event', `Event ${eventNumber} ${detail}.`);
    const made: Partial<Definition> = 'changes' in event ? event.changes : {};
    if (made.draw || made.waitingList)
      this.list = new RebuiltList(
        made,
        this.seed,
        this.tally,
        this.findings,
        this.unitsByBuyer ?? new UnitsByBuyer(),
      );
    this.list?.apply(eventNumber, at, event, 'order' in event && !this.order(event.order.number));
    if ('changes' in event) this.tally.applyProductEvent(event);
    if ('order' in event) this.applyOrder(eventNumber, event, report);
    if (event.type === 'product.buyers_blocked')
      for (const id of event.changes.buyerIds) this.blocked.add(id);
    if (event.type === 'product.buyer_unblocked') this.blocked.delete(event.changes.buyerId);
    if (event.type === 'product.updated' && event.changes.orderReference) {
      const { orderId, reference } = event.changes.orderReference;
      const row = this.table.row(orderNumber(orderId));
      row[REFERENCE_COLUMN] = fingerprint(reference);
      row[HISTORY_COLUMN]! += eventNumber;
    }
    for (const oversell of this.tally.takeOversells()) report(`leaves ${oversell}`);
  }

  private applyOrder(eventNumber: number, event: OrderEvent, report: (detail: string) => void): void {
    const { type, order } = event;
    const { number, buyerId } = order;
    const logged = this.order(number);
    const before = this.partlyRefunded.get(number) ?? (logged && asBefore(order, logged));
    // Only a late payment confirms an expired order, and it always leaves its time.
    const lateWithoutTime = logged?.status === 'expired' && order.confirmedAt === undefined;
    if (!MAY_FOLLOW[type].includes(logged?.status) || lateWithoutTime)
      report(`is ${type}, but order ${order.id} was ${logged?.status ?? 'not made'}`);
    const fault = this.faultOf(event, before);
    if (fault) report(`${fault} order ${order.id}`);

    this.tally.count(order, before);
    if (!logged) this.orders++;
    if (!logged && buyerId !== null) this.ordersWithBuyer++;
    if (order.override && (!logged || logged.status === 'expired')) this.overrides++;
    this.holds += Number(order.status === 'held') - Number(logged?.status === 'held');
    const hasMoneyLeft = order.status === 'refunded' && refundedAmountOf(order) < (order.amount ?? 0);
    if (type === 'order.partially_refunded' || hasMoneyLeft) this.partlyRefunded.set(number, order);
    else this.partlyRefunded.delete(number);

    const variants: UnitsById = order.items?.map((item) => [item.variantId, keptOf(order, item)]) ?? [];
    const groups = variants.flatMap(([id, units]): UnitsById => {
      const group = this.tally.variants.get(id)?.group;
      return group ? [[group.id, units]] : [];
    });
    // Release 1.0 does not see a reference that was added later, and leaves it out of its events.
    const reference =
      order.reference === null ? (logged?.reference ?? NO_REFERENCE) : fingerprint(order.reference);
    this.table
      .row(number)
      .set([
        ORDER_STATUSES.indexOf(order.status) + 1,
        order.quantity,
        fingerprint(buyerId ?? ''),
        orderFingerprint(order),
        reference,
        (logged?.history ?? 0) + eventNumber,
        checksum(variants, groups),
      ]);
    if (buyerId === null || !this.unitsByBuyer) return;
    const lines = order.items ?? [{ ...order, variantId: null }];
    lines.forEach((line, i) => {
      const units = keptOf(order, line) - keptOf(before, order.items ? before?.items?.[i] : before);
      this.unitsByBuyer!.add(buyerId, this.tally.levelsOf(line.variantId), units);
    });
  }

  /** What is wrong with the money or the buyer. The order's id follows. */
  private faultOf({ order, refund }: OrderEvent, before: Order | undefined): string | undefined {
    if (refund) {
      const sum = (before ? refundedAmountOf(before) : 0) + (refund.amount ?? 0);
      if (sum > (order.amount ?? 0)) return 'returns more than was paid for';
      return sum === refundedAmountOf(order) ? undefined : 'does not add up with the earlier refunds of';
    }
    const takesUnits = keepsUnits(order.status) && !(before && keepsUnits(before.status));
    if (takesUnits && !order.override && this.blocked.has(order.buyerId ?? ''))
      return 'gives a blocked buyer';
    if (before) return undefined;
    const lines = order.items ?? [{ variantId: null, quantity: order.quantity }];
    const amount = lines.reduce(
      (sum, line) => sum + (this.tally.priceOf(line.variantId) ?? 0) * line.quantity,
      0,
    );
    return amount === (order.amount ?? 0)
      ? undefined
      : `charges ${order.amount ?? 0}, and not the ${amount} of its prices, for`;
  }
}

function keptOf(order: Order | undefined, units: Units | undefined): number {
  return unitsIn('held', order, units) + unitsIn('confirmed', order, units);
}

/** The order as it was before this event, if it had no refund. Its items never change, so they need not be kept. */
function asBefore(order: Order, { status, quantity }: LoggedOrder): Order {
  const noRefund = { refundedQuantity: undefined, writtenOffQuantity: undefined };
  const items = order.items?.map((item) => ({ ...item, ...noRefund }));
  return { ...order, ...noRefund, status, quantity, items, refundedAmount: undefined };
}
