// An optional field is absent until it is used, so a plain product and its orders pay for none of them.
import type { ChangesByType, ORDER_EVENT_TYPES, RefundFacts } from '../../contract/events.js';
import type { Attribution } from '../../contract/inputs.js';
import type { LevelTermName, Metadata, TermValues } from '../../contract/terms.js';
import type { CountersView, OrderStatus, SaleState } from '../../contract/views.js';

/** Milliseconds since 1970 on the store's clock. */
export type Instant = number;

/** A product may have as many groups. */
export const MAX_VARIANTS = 2000;
export const MAX_ENTRY_QUANTITY = 10;

export type Terms = TermValues<Instant>;
export type LevelTerms = TermValues<Instant, LevelTermName>;
export type Definition = Omit<ChangesByType<Instant>['product.created'], 'seedHash'>;

export interface Counters extends CountersView {
  /** The warehouse's message with the highest sequence so far. */
  lastCount?: { sequence: number; total: number };
}

/** The entries that wait for one quantity of one variant. Whether the stock suffices is the same for all of them. */
export interface EntryQueue {
  quantity: number;
  count: number;
  /** Serving goes on at this rank. Each entry below it was passed over, for its buyer's limit or its `maxAmount`. */
  from: string;
  /** How many entries the unfinished scan has passed over. The next turn reads that many more. */
  passed?: number;
}

/** A variant's part of the waiting list, or all of it in a product without variants. */
export interface ListPart {
  /** Only those in which somebody waits. */
  queues?: EntryQueue[];
  /** The highest rank that has won. */
  servedTo?: string;
  /** The price to which the entries that release 1.1 stored have agreed, since they have no `maxAmount`. */
  agreedPrice?: number;
}

export interface WaitingList extends ListPart {
  /** The seed is secret until the draw is `made`. */
  draw?: { seed: string; made: boolean };
  /** The sale has ended, and nobody is served again, even if it is reopened. */
  closed: boolean;
  /** How many entries were ever made. */
  entryCount: number;
  waiting: number;
  /** No entry can be served before this time. With none, no entry can until something changes. */
  servableAt?: Instant;
}

export interface Group extends LevelTerms {
  id: string;
  /** Its place among the product's groups, or variants, from 0. */
  position: number;
}

export interface Variant extends Group, Counters, ListPart {
  group?: string;
  /** The stock that it was made with. */
  firstStock: number;
}

/** How far the log of an earlier release has been read, to give its orders what they lack. See `backfill`. */
export interface Backfill {
  event: number;
  lastEvent: number;
  /** The orders after `order`, up to `lastOrder`, are not yet in their buyers' totals by variant. */
  order: number;
  lastOrder: number;
}

/** Its variants and groups are stored apart, so that a turn reads and writes only those that it touches. */
export interface Product extends Terms, Counters {
  orderCount: number;
  /** How many idempotency keys were stored, for the audit. */
  keyCount: number;
  /** A digest of what it was made with, to tell a repeated PUT from a different one. */
  definition: string;
  /** Set, with `variantsAvailable`, if it sells variants. Its counters are then their sums, unless it is `capped`. */
  variantCount?: number;
  variantsAvailable?: number;
  capped?: boolean;
  waitingList?: WaitingList;
  rehearsal?: true;
  /** It was made under the name of a deleted product. */
  reopened?: true;
  /** Some order has one of the optional fields. */
  hasOrderDetails?: true;
  /** How many blocked buyers may still have holds. */
  pendingBlocks?: number;
  backfill?: Backfill;
}

/** A product with all its variants and groups, each in order of position. */
export interface WholeProduct {
  product: Product;
  variants: Variant[];
  groups: Group[];
}

/** Pairs, and not an object, since an id can be any text. */
export type UnitsById = [id: string, units: number][];

export interface Buyer {
  /** Held or bought: in all, and of each variant and group. */
  units: number;
  variants?: UnitsById;
  groups?: UnitsById;
  /** How often they have cancelled or withdrawn by themselves. */
  undos?: number;
  /** It is `pending` until their holds are cancelled. */
  block?: Attribution & { at: Instant; pending?: true };
}

/** A number of units, and how many of them were refunded. An order is one, and so is each of its items. */
export interface Units {
  quantity: number;
  /** A refund of all the units at once, back to stock, only changes the status. Read it through `refundedUnits`. */
  refundedQuantity?: number;
  /** The refunded units that left the total instead of going back on sale. */
  writtenOffQuantity?: number;
}

export interface OrderItem extends Units {
  variantId: string;
  price?: number;
}

export interface Order extends Units {
  id: string;
  /** Its place among the product's orders, from 1. */
  number: number;
  buyerId: string | null;
  status: OrderStatus;
  createdAt: Instant;
  /** Set while it is held, and kept once it has expired. */
  expiresAt: Instant | null;
  reference: string | null;
  /** On a product with variants. */
  items?: OrderItem[];
  amount?: number;
  currency?: string;
  /** On a priced order, and on one that was confirmed after it had expired. */
  confirmedAt?: Instant;
  /** Earlier releases left it out. Read it through `refundedAmountOf`. */
  refundedAmount?: number;
  refundedAt?: Instant;
  metadata?: Metadata;
  /** The number of the entry that won it. */
  entryNumber?: number;
  override?: true;
  /** The deadline that its last event gave, while `expiresAt` is postponed with no event of its own. */
  postponedFrom?: Instant;
  /** The numbers of its events. The copy in an event leaves them out. */
  events?: number[];
}

/** What an event says of an entry. It leaves out the rank, which is secret before the draw. */
export interface EntryRequest {
  /** Its place in order of arrival, from 1. */
  number: number;
  buyerId: string;
  variantId: string | null;
  quantity: number;
  maxAmount?: number;
}

export interface Entry extends EntryRequest {
  /** 16 ASCII characters. Entries are served in ascending order of their bytes. */
  rank: string;
  enteredAt: Instant;
  /** Null while it waits. */
  orderNumber: number | null;
}

export type OrderEvent = { type: (typeof ORDER_EVENT_TYPES)[number]; order: Order; refund?: RefundFacts };
export type EntryEvent = { type: 'entry.created' | 'entry.withdrawn'; entry: EntryRequest };
export type ProductEvent = {
  [Type in keyof ChangesByType]: { type: Type; changes: ChangesByType<Instant>[Type] };
}[keyof ChangesByType];
export type SaleEvent = (OrderEvent | EntryEvent | ProductEvent) & Attribution;

export function unitsOf(totals: UnitsById | undefined, id: string | undefined): number {
  return totals?.find(([other]) => other === id)?.[1] ?? 0;
}

export function hasEnded({ endsAt = Infinity }: LevelTerms, now: Instant): boolean {
  return now >= endsAt;
}

/** The latest start of these levels. */
export function startOf(levels: readonly LevelTerms[]): Instant {
  return levels.reduce((latest, { startsAt = 0 }) => Math.max(latest, startsAt), 0);
}

/** The levels whose terms a variant must pass, nearest first. Without a variant, it is the product alone. */
export function levelsOf(product: Product, variant?: Variant, group?: Group): LevelTerms[] {
  return variant ? (group ? [variant, group, product] : [variant, product]) : [product];
}

export function priceOf(levels: readonly LevelTerms[]): number | undefined {
  return levels.find(({ price }) => price !== undefined)?.price;
}

export function limitOf(levels: readonly LevelTerms[]): number {
  return Math.min(...levels.map(({ perBuyerLimit = Infinity }) => perBuyerLimit));
}

export function saleState(levels: readonly LevelTerms[], units: number, now: Instant): SaleState {
  if (levels.some((level) => hasEnded(level, now))) return 'ended';
  if (levels.some(({ paused }) => paused)) return 'paused';
  if (now < startOf(levels)) return 'scheduled';
  return units === 0 ? 'sold_out' : 'open';
}

/** The units that could be bought now: of one variant, or of the whole product. */
export function remaining(product: Product, variant?: Variant): number {
  return Math.min(product.available, variant?.available ?? product.variantsAvailable ?? Infinity);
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

export function refundedUnits(order: Order, units: Units = order): number {
  return order.status === 'refunded' ? units.quantity : (units.refundedQuantity ?? 0);
}

/** What the refunded units cost when they were bought. */
export function priceOfRefundedUnits(order: Order): number {
  return (
    order.items?.reduce((sum, item) => sum + (item.price ?? 0) * refundedUnits(order, item), 0) ??
    ((order.amount ?? 0) / order.quantity) * refundedUnits(order)
  );
}

export function refundedAmountOf(order: Order): number {
  return order.refundedAmount ?? priceOfRefundedUnits(order);
}

export function hasLapsed(order: Order, now: Instant): boolean {
  return order.status === 'held' && order.expiresAt !== null && order.expiresAt <= now;
}

/** Whether its view, and the product's CSV, have more than the fields of a plain order. */
export function hasDetails(order: Order): boolean {
  const { items, amount, confirmedAt, refundedQuantity, metadata, entryNumber, override } = order;
  return (
    (items ?? amount ?? confirmedAt ?? refundedQuantity ?? metadata ?? entryNumber ?? override) !== undefined
  );
}

/** The number finds the order without an index. The nonce keeps the id unique when a rollback reuses it. */
export function orderId(number: number, nonce: string): string {
  return `o${number}-${nonce}`;
}

/** 0, which no order has, for text that is not an order's id. */
export function orderNumber(id: string): number {
  return Number(/^o(\d{1,15})-/.exec(id)?.[1] ?? 0);
}
