// An optional field is absent until it is used, so a plain product and its orders pay for none of them.
import type { Metadata, OrderStatus, SaleState } from '../../contract/views.js';

/** Milliseconds since 1970 on the store's clock. */
export type Instant = number;

/** The most units that a product, an order or a limit can have. */
export const MAX_UNITS = 1_000_000_000;
export const MAX_VARIANTS = 200;
export const MAX_ENTRY_QUANTITY = 10;

/** Until `until`, or always, only a token whose `claim` is or contains `value` may buy or enter. */
export interface Requirement {
  claim: string;
  value: string | number | boolean;
  until: Instant | null;
}

export interface Terms {
  perBuyerLimit: number | null;
  holdSeconds: number | null;
  startsAt: Instant | null;
  endsAt: Instant | null;
  /** In the currency's smallest unit. A variant's own price goes before it. */
  price?: number | null;
  currency?: string | null;
  metadata?: Metadata | null;
  requires?: Requirement | null;
}

export interface Definition extends Terms {
  /** With variants, their cap if `capped`, and else their sum. */
  stock: number;
  variants?: { id: string; stock: number; price: number | null }[];
  capped?: boolean;
  draw?: true;
  waitingList?: true;
}

export interface Settings extends Terms {
  paused: boolean;
}

export interface Counters {
  total: number;
  available: number;
  held: number;
  sold: number;
}

export interface Variant extends Counters {
  id: string;
  price: number | null;
}

/** How many entries wait for this quantity of this variant. Whether the stock suffices is the same for all of them. */
export interface EntryGroup {
  variantId: string | null;
  quantity: number;
  count: number;
}

export interface WaitingList {
  /** The seed is secret until the draw is `made`. */
  draw?: { seed: string; made: boolean };
  /** The sale has ended, and nobody is served again, even if it is reopened. */
  closed: boolean;
  /** How many entries were ever made. */
  entryCount: number;
  /** Only the groups in which somebody waits. */
  groups: EntryGroup[];
  /** No waiting entry up to this rank fits. It goes back to '' when that may have changed. */
  passedTo: string;
}

export interface Product extends Settings, Counters {
  orderCount: number;
  /** What it was made with, to tell a repeated PUT from a different one. */
  definition: Definition;
  variants?: Variant[];
  waitingList?: WaitingList;
  /** Some order has one of the optional fields. */
  hasOrderDetails?: true;
}

/** A number of units, and how many of them were refunded. An order is one, and so is each of its items. */
export interface Units {
  quantity: number;
  /** Set by a refund that names units or does not restock. A plain refund only changes the order's status. */
  refundedQuantity?: number;
  /** The refunded units that left the total instead of going back on sale. */
  writtenOffQuantity?: number;
}

export interface OrderItem extends Units {
  variantId: string;
  price?: number;
}

export interface OrderDetails extends Omit<Units, 'quantity'> {
  /** On a product with variants. */
  items?: OrderItem[];
  amount?: number;
  currency?: string;
  /** On a priced order, and on one that was confirmed after it had expired. */
  confirmedAt?: Instant;
  metadata?: Metadata;
  /** The number of the entry that won it. */
  entryNumber?: number;
}

export interface Order extends Units, OrderDetails {
  id: string;
  /** Its place among the product's orders, from 1. */
  number: number;
  buyerId: string | null;
  status: OrderStatus;
  createdAt: Instant;
  /** Set while it is held, and kept once it has expired. */
  expiresAt: Instant | null;
  reference: string | null;
}

/** What an event says of an entry. It leaves out the rank, which is secret before the draw. */
export interface EntryRequest {
  /** Its place in order of arrival, from 1. */
  number: number;
  buyerId: string;
  variantId: string | null;
  quantity: number;
}

export interface Entry extends EntryRequest {
  /** 16 ASCII characters. Entries are served in ascending order of their bytes. */
  rank: string;
  enteredAt: Instant;
  /** Null while it waits. */
  orderNumber: number | null;
}

export type OrderEvent = { type: `order.${OrderStatus | 'extended' | 'partially_refunded'}`; order: Order };
export type EntryEvent = { type: 'entry.created' | 'entry.withdrawn'; entry: EntryRequest };
export type ProductChanges = Partial<Settings> & {
  variant?: { id: string; price: number | null };
  /** A confirmed order got its first reference. Programs would take an order's event for a second sale. */
  orderReference?: { orderId: string; reference: string };
};
export type ProductEvent =
  | { type: 'product.created'; changes: Definition & { seedHash?: string } }
  | { type: 'product.updated'; changes: ProductChanges }
  | { type: 'product.restocked'; changes: { delta: number; total: number; variantId?: string } }
  | { type: 'product.drawn'; changes: { seed: string } }
  | { type: 'product.waiting_list_closed'; changes: { lost: number } }
  | { type: 'entry.passed_over'; changes: { count: number } };
export type SaleEvent = OrderEvent | EntryEvent | ProductEvent;

export function hasEnded({ endsAt }: Terms, now: Instant): boolean {
  return endsAt !== null && now >= endsAt;
}

export function saleState(product: Product, now: Instant): SaleState {
  if (hasEnded(product, now)) return 'ended';
  if (product.paused) return 'paused';
  if (product.startsAt !== null && now < product.startsAt) return 'scheduled';
  return remaining(product) === 0 ? 'sold_out' : 'open';
}

/** The units that could be bought now: of one variant, or of the whole product. */
export function remaining(product: Product, variant?: Variant): number {
  const units = variant?.available ?? product.variants?.reduce((sum, { available }) => sum + available, 0);
  return Math.min(product.available, units ?? Infinity);
}

/** Whether the product may still sell something: it has not ended, and has units that are available or on hold. */
export function isLive(product: Product, now: Instant): boolean {
  return !hasEnded(product, now) && remaining(product) + product.held > 0;
}

/** Whether an order in this status keeps its units, and counts toward its buyer's limit. */
export function keepsUnits(status: OrderStatus): boolean {
  return status === 'held' || status === 'confirmed';
}

export function unrefunded({ quantity, refundedQuantity = 0 }: Units): number {
  return quantity - refundedQuantity;
}

export function hasLapsed(order: Order, now: Instant): boolean {
  return order.status === 'held' && order.expiresAt !== null && order.expiresAt <= now;
}

/** The optional fields of an order, always in the same sequence, or undefined if it has none. */
export function detailsOf(order: Order): OrderDetails | undefined {
  const {
    items,
    amount,
    currency,
    confirmedAt,
    refundedQuantity,
    writtenOffQuantity,
    metadata,
    entryNumber,
  } = order;
  if ((items ?? amount ?? confirmedAt ?? refundedQuantity ?? metadata ?? entryNumber) === undefined)
    return undefined;
  return {
    items,
    amount,
    currency,
    confirmedAt,
    refundedQuantity,
    writtenOffQuantity,
    metadata,
    entryNumber,
  };
}

/** The number finds the order without an index. The nonce keeps the id unique when a rollback reuses it. */
export function orderId(number: number, nonce: string): string {
  return `o${number}-${nonce}`;
}

/** 0, which no order has, for text that is not an order's id. */
export function orderNumber(id: string): number {
  return Number(/^o(\d{1,15})-/.exec(id)?.[1] ?? 0);
}
