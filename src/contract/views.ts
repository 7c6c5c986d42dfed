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
}

/** `replayed` is true if an earlier call had done the same, so that this one changed nothing. */
export type Replayable<View> = View & { replayed: boolean };

export interface PurchaseView {
  order: OrderView;
  remaining: number;
}

export interface EventView {
  id: string;
  type: `order.${OrderStatus | 'extended'}` | `product.${'created' | 'updated' | 'restocked'}`;
  at: string;
  productId: string;
  order?: OrderView;
  changes?: object;
}

export const FINDING_CODES = ['keys', 'counter', 'event', 'order', 'hold', 'buyer'] as const;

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
