// What the HTTP API, StockService and the client answer with. Times are ISO 8601.
import type { LevelTermName, Metadata, Requirement, TermName, TermValues } from './terms.js';

export type { Metadata };

export const ORDER_STATUSES = ['held', 'confirmed', 'cancelled', 'expired', 'refunded'] as const;
export type OrderStatus = (typeof ORDER_STATUSES)[number];

/** A product's state is the first of these that fits. */
export const SALE_STATES = ['damaged', 'ended', 'paused', 'scheduled', 'sold_out', 'open'] as const;
export type SaleState = (typeof SALE_STATES)[number];

export interface Page<Item> {
  items: Item[];
  /** The cursor of the next page, or null after the last. */
  next: string | null;
}

export const ENTRY_STATUSES = ['waiting', 'won', 'lost'] as const;
export type EntryStatus = (typeof ENTRY_STATUSES)[number];

export interface CountersView {
  /** Always available + held + sold. */
  total: number;
  available: number;
  held: number;
  sold: number;
  /** How many more units are held or sold than the warehouse's last count. Units that come back cover it first. */
  shortfall?: number;
}

/** Each term is there only if this group sets it. */
export interface GroupView extends TermValues<string, LevelTermName> {
  id: string;
}

/** But for `price`, each term is there only if this variant sets it. */
export interface VariantView extends CountersView, Omit<GroupView, 'price'> {
  group?: string;
  /** It takes the terms of the variant, its group and the product into account. */
  state: SaleState;
  /** What could be bought now, given the cap. */
  remaining: number;
  /** The price that applies: its own, or else its group's, or else the product's. */
  price: number | null;
  ownPrice?: number;
  /** While it is `scheduled`: the latest start of the three levels. */
  opensAt?: string;
  /** With a draw or a waiting list: how many entries wait for it. */
  waiting?: number;
  /** The highest `rank` that has won it. An entry with a higher one has not won. */
  servedTo?: string;
}

export type RequirementView = Required<Requirement<string>>;

/** A product shows these terms even if it does not set them, as null. */
export const ALWAYS_SHOWN = { perBuyerLimit: null, holdSeconds: null, startsAt: null, endsAt: null };
type AlwaysShown = keyof typeof ALWAYS_SHOWN;

/** An optional field is there only if the product uses it. */
export interface ProductView
  extends
    CountersView,
    Required<TermValues<string, AlwaysShown, null>>,
    TermValues<string, Exclude<TermName, AlwaysShown | 'requires'>> {
  id: string;
  state: SaleState;
  serverTime: string;
  requires?: RequirementView;
  /** How many digits of an amount follow the decimal point: 2 for EUR, and 0 for JPY. */
  currencyDecimals?: number;
  rehearsal?: true;
  variantCount?: number;
  /** A list of products leaves these two out where they are many. `listVariants` has them. */
  variants?: VariantView[];
  groups?: GroupView[];
  /** With variants: whether the counters are those of a cap that they share, and not their sums. */
  capped?: boolean;
  /** With variants: what could be bought now, given the cap and their own stock. */
  remaining?: number;
  /** With a draw or a waiting list: how many entries wait. */
  waiting?: number;
  /** The list has ended, and serves nobody again. */
  listClosed?: true;
  /** Without variants: the highest `rank` that has won. An entry with a higher one has not won. */
  servedTo?: string;
  /** `seed` is null until the opening. */
  draw?: { seedHash: string; seed: string | null };
}

export interface OrderItemView {
  variantId: string;
  quantity: number;
  price?: number;
  refundedQuantity?: number;
}

export interface OrderView {
  id: string;
  productId: string;
  buyerId: string | null;
  quantity: number;
  status: OrderStatus;
  createdAt: string;
  expiresAt: string | null;
  reference?: string;
  items?: OrderItemView[];
  /** In the currency's smallest unit, at the prices of the moment when the order was made. */
  amount?: number;
  currency?: string;
  currencyDecimals?: number;
  /** On a priced order, where it is null until the order is confirmed, and on one that was paid late. */
  confirmedAt?: string | null;
  /** On an order with items or an amount, and on one whose refund named units or did not restock. */
  refundedQuantity?: number;
  /** The refunded units that did not go back on sale. */
  writtenOffQuantity?: number;
  /** The money that was returned. */
  refundedAmount?: number;
  /** What was paid less what was returned. It is 0 until the order is confirmed. */
  netAmount?: number;
  /** When it was last refunded. */
  refundedAt?: string;
  metadata?: Metadata;
  /** The order was won by an entry of the draw or the waiting list. */
  fromEntry?: true;
  /** The shop made or confirmed it with `override`. */
  override?: true;
}

export interface EntryView {
  buyerId: string;
  variantId: string | null;
  quantity: number;
  status: EntryStatus;
  /** From 1, among those who wait for the same variant. It is null before the draw, and once the entry no longer waits. */
  position: number | null;
  /** Entries are served in the order of this text. Compare it with `servedTo`. It is there once the draw is made. */
  rank?: string;
  /** The entry is passed over while it would cost more. */
  maxAmount?: number;
  /** A winner's order, as it now stands. */
  order: OrderView | null;
  enteredAt: string;
}

export interface BlockedBuyerView {
  buyerId: string;
  blockedAt: string;
  actor: string;
  reason?: string;
}

export interface BlockView {
  /** How many of the buyers were not blocked before. */
  blocked: number;
}

export interface AvailabilityView {
  items: ProductView[];
}

/** `replayed` is true if an earlier call had done the same, so that this one changed nothing. */
export type Replayable<View> = View & { replayed: boolean };

export interface PurchaseView {
  order: OrderView;
  remaining: number;
}

export const STAFF_ROLES = ['admin', 'support', 'read'] as const;

export interface StaffView {
  role: (typeof STAFF_ROLES)[number];
  /** Null for ADMIN_TOKEN and READ_TOKEN. */
  name: string | null;
}

export const FINDING_CODES = ['keys', 'counter', 'term', 'event', 'order', 'hold', 'buyer', 'entry'] as const;

export interface AuditFinding {
  /** Where the difference showed. */
  code: (typeof FINDING_CODES)[number];
  detail: string;
}

export interface AuditReport {
  ok: boolean;
  /** The first hundred. */
  problems: AuditFinding[];
  problemCount: number;
  checked: { orders: number; events: number; buyers: number };
  /** How many orders were made or confirmed with `override`, if any. */
  overrides?: number;
}
