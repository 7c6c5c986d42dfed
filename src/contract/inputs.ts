// What StockService and the client take. The fields are those of the HTTP API.
import type { EntryStatus, Metadata, OrderStatus } from './views.js';

/** A Date, or ISO 8601 with an offset. */
export type Time = Date | string;

export interface Idempotent {
  /** Repeating a call with the same key gives its first result again, and changes nothing. */
  idempotencyKey?: string;
}

export interface ItemInput {
  variantId: string;
  quantity?: number;
}

export interface PurchaseInput extends Idempotent {
  productId: string;
  buyerId?: string | null;
  quantity?: number;
  /** For a product with variants: one variant, of which `quantity` is bought. */
  variantId?: string;
  /** In place of `variantId`: up to 20 lines, of which all are sold or none. */
  items?: ItemInput[];
  /** Only the shop can set it. */
  metadata?: Metadata;
}

export interface EntryInput {
  /** Required, unless a buyer's token names the buyer. */
  buyerId?: string;
  variantId?: string;
  /** At most 10. */
  quantity?: number;
}

/** Until `until`, or always, only a token whose `claim` is or contains `value` may buy or enter. */
export interface RequirementInput {
  claim: string;
  value: string | number | boolean;
  until?: Time | null;
}

/** In an update, null clears a term. */
export interface TermsInput {
  perBuyerLimit?: number | null;
  holdSeconds?: number | null;
  startsAt?: Time | null;
  endsAt?: Time | null;
  /** A whole number of the currency's smallest unit. */
  price?: number | null;
  /** An ISO 4217 code, such as EUR. */
  currency?: string | null;
  metadata?: Metadata | null;
  requires?: RequirementInput | null;
}

export interface CreateProductInput extends TermsInput {
  /** With variants it is optional, and a cap that they share. */
  stock?: number;
  variants?: { id: string; stock: number; price?: number | null }[];
  /** Takes entries until `startsAt`, and then serves them in a random order. It includes a waiting list. */
  draw?: boolean;
  waitingList?: boolean;
}

export interface VariantInput {
  /** With null, the variant has the product's price. */
  price?: number | null;
}

export interface UpdateProductInput extends TermsInput {
  paused?: boolean | null;
}

export interface RestockInput extends Idempotent {
  delta: number;
  /** Without it, a product with variants has its cap changed. */
  variantId?: string;
}

export interface DeleteProductInput {
  /** Erases its orders too. */
  force?: boolean;
}

export interface ConfirmInput {
  /** The payment's id. */
  reference?: string | null;
  /** An expired order then takes its units again, if they are available. */
  evenIfExpired?: boolean;
}

/** With neither `quantity` nor `items`, all that is left is refunded. A partial refund needs an idempotency key. */
export interface RefundInput extends Idempotent {
  quantity?: number;
  items?: ItemInput[];
  /** With false, the units leave `total` instead of going back on sale. */
  restock?: boolean;
}

export interface ExtendInput {
  expiresAt: Time;
}

export interface PageInput {
  /** The `next` of the previous page. */
  cursor?: string;
  limit?: number;
}

export interface OrderFilter {
  buyerId?: string;
  status?: OrderStatus;
  reference?: string;
}

export interface OrdersInput extends PageInput, OrderFilter {}

export interface ExportInput extends OrderFilter {
  /** Such as Europe/Berlin. Times are then local, in a form that spreadsheets read as times. */
  timezone?: string;
}

export interface EntriesInput extends PageInput {
  status?: EntryStatus;
}

export interface OwnerInput {
  /** With this, another buyer's order counts as unknown. */
  buyerId?: string;
}
