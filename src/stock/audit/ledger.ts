import { ORDER_STATUSES, type OrderStatus } from '../../contract/views.js';
import { keepsUnits, type Counters, type Order, type OrderEvent, type SaleEvent } from '../rules/model.js';
import type { Findings } from './findings.js';

/** What the events say of one order. Texts are kept as fingerprints, so a million orders take 16 MB. */
export interface LedgerOrder {
  status: OrderStatus;
  quantity: number;
  buyer: number;
  whole: number;
}

const WORDS = 4;
const ORDERS_PER_BLOCK = 4096;

const MAY_FOLLOW: Record<OrderEvent['type'], (OrderStatus | undefined)[]> = {
  'order.held': [undefined],
  'order.confirmed': [undefined, 'held'],
  'order.extended': ['held'],
  'order.cancelled': ['held'],
  'order.expired': ['held'],
  'order.refunded': ['confirmed'],
};

/** FNV-1a. It has to notice damage, not forgery. */
export function fingerprint(text: string): number {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return hash >>> 0;
}

export function orderFingerprint({
  id,
  buyerId,
  quantity,
  status,
  createdAt,
  expiresAt,
  reference,
}: Order): number {
  return fingerprint(JSON.stringify([id, buyerId, quantity, status, createdAt, expiresAt, reference]));
}

/** A product's counts and orders, rebuilt from its events alone. It shares no arithmetic with the rules that it checks. */
export class Ledger {
  total = 0;
  held = 0;
  sold = 0;
  orders = 0;
  holds = 0;
  ordersWithBuyer = 0;
  private readonly blocks = new Map<number, Uint32Array>();

  constructor(private readonly findings: Findings) {}

  get counters(): Counters {
    return {
      total: this.total,
      available: this.total - this.held - this.sold,
      held: this.held,
      sold: this.sold,
    };
  }

  order(number: number): LedgerOrder | undefined {
    const [status = 0, quantity = 0, buyer = 0, whole = 0] = this.wordsOf(number);
    return status === 0 ? undefined : { status: ORDER_STATUSES[status - 1]!, quantity, buyer, whole };
  }

  unitsKeptBy(number: number): number {
    const order = this.order(number);
    return order && keepsUnits(order.status) ? order.quantity : 0;
  }

  apply(eventNumber: number, event: SaleEvent): void {
    const oversoldBefore = this.held + this.sold > this.total;
    if (event.type === 'product.created') this.total += event.changes.stock;
    if (event.type === 'product.restocked') this.total += event.changes.delta;
    if ('order' in event) {
      const before = this.order(event.order.number);
      if (!MAY_FOLLOW[event.type].includes(before?.status)) {
        const was = before?.status ?? 'not made';
        this.findings.add(
          'event',
          `Event ${eventNumber} is ${event.type}, but order ${event.order.id} was ${was}.`,
        );
      }
      this.replace(before, event.order);
    }
    if (!oversoldBefore && this.held + this.sold > this.total) {
      this.findings.add(
        'event',
        `Event ${eventNumber} leaves ${this.held + this.sold} of ${this.total} units taken.`,
      );
    }
  }

  private replace(before: LedgerOrder | undefined, order: Order): void {
    if (before) this.count(before, -1);
    else this.orders++;
    if (!before && order.buyerId !== null) this.ordersWithBuyer++;
    this.count(order, 1);
    const status = ORDER_STATUSES.indexOf(order.status) + 1;
    const words = [status, order.quantity, fingerprint(order.buyerId ?? ''), orderFingerprint(order)];
    this.wordsOf(order.number).set(words);
  }

  private count({ status, quantity }: Pick<LedgerOrder, 'status' | 'quantity'>, sign: number): void {
    if (status === 'confirmed') this.sold += sign * quantity;
    if (status !== 'held') return;
    this.held += sign * quantity;
    this.holds += sign;
  }

  private wordsOf(number: number): Uint32Array {
    const index = Math.floor(number / ORDERS_PER_BLOCK);
    if (!this.blocks.has(index)) this.blocks.set(index, new Uint32Array(ORDERS_PER_BLOCK * WORDS));
    const start = (number % ORDERS_PER_BLOCK) * WORDS;
    return this.blocks.get(index)!.subarray(start, start + WORDS);
  }
}
