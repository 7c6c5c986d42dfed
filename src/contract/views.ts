// What the HTTP API, StockService and the client answer with. Times are ISO 8601.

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

/** The shop's own notes: up to 1 KiB as JSON. */
export type Metadata = Record<string, string>;

export interface VariantView {
  id: string;
  total: number;
  available: number;
  held: number;
  sold: number;
  /** What could be bought now, given the cap. */
  remaining: number;
  /** Its own price, or else the product's. */
  price: number | null;
}

export interface RequirementView {
  claim: string;
  value: string | number | boolean;
  until: string | null;
}

/** An optional field is there only if the product uses it. */
export interface ProductView {
  id: string;
  state: SaleState;
  total: number;
  available: number;
  held: number;
  sold: number;
  perBuyerLimit: number | null;
  holdSeconds: number | null;
  startsAt: string | null;
  endsAt: string | null;
  serverTime: string;
  variants?: VariantView[];
  /** With variants: whether the counters above are those of a cap that they share, and not their sums. */
  capped?: boolean;
  /** In the currency's smallest unit. */
  price?: number;
  currency?: string;
  metadata?: Metadata;
  requires?: RequirementView;
  /** With a draw or a waiting list: how many entries wait. */
  waiting?: number;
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
  /** On a priced order, where it is null until the order is confirmed, and on one that was paid late. */
  confirmedAt?: string | null;
  /** On an order with items or an amount, and on one whose refund named units or did not restock. */
  refundedQuantity?: number;
  refundedAmount?: number;
  metadata?: Metadata;
  /** The order was won by an entry of the draw or the waiting list. */
  fromEntry?: true;
}

export interface EntryView {
  buyerId: string;
  variantId: string | null;
  quantity: number;
  status: EntryStatus;
  /** From 1, among those who wait for the same variant. It is null before the draw, and once the entry no longer waits. */
  position: number | null;
  /** A winner's order, as it now stands. */
  order: OrderView | null;
  enteredAt: string;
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

export const FINDING_CODES = ['keys', 'counter', 'event', 'order', 'hold', 'buyer', 'entry'] as const;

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
}
