// What StockService and the client take. The fields are those of the HTTP API.
import type { LevelTermName, Metadata, Requirement, TermName, TermValues } from './terms.js';
import type { EntryStatus, OrderStatus } from './views.js';

/** A Date, or ISO 8601 with an offset. */
export type Time = Date | string;

export interface Idempotent {
  /** Repeating a call with the same key gives its first result again, and changes nothing. */
  idempotencyKey?: string;
}

/** Who makes a change, and why. Its events keep both, and buyers see neither. */
export interface Attribution {
  /** It defaults to `shop`. A staff token gives its own name. */
  actor?: string;
  reason?: string;
}

export interface Expecting {
  /** Fields of the product or the order, as the caller saw them. If one differs now, nothing changes. */
  expect?: object;
}

/** What a purchase and an entry have in common. */
export interface BuyerInput extends Attribution {
  /** The most that the buyer agreed to pay, in the currency's smallest unit. */
  maxAmount?: number;
  /** Only the shop can give them: the buyer's claims, for a product with `requires`. */
  claims?: Record<string, unknown>;
}

export interface ItemInput {
  variantId: string;
  quantity?: number;
}

export interface PurchaseInput extends Idempotent, BuyerInput {
  productId: string;
  buyerId?: string | null;
  quantity?: number;
  /** For a product with variants: one variant, of which `quantity` is bought. */
  variantId?: string;
  /** In place of `variantId`: up to 20 lines, of which all are sold or none. */
  items?: ItemInput[];
  /** Only the shop can set it. */
  metadata?: Metadata;
  /** Only the shop can set it. It goes ahead of the list, whatever the terms or a block say, but never past the stock. */
  override?: boolean;
}

export interface EntryInput extends BuyerInput {
  /** Required, unless a buyer's token names the buyer. */
  buyerId?: string;
  variantId?: string;
  /** At most 10. */
  quantity?: number;
}

export type RequirementInput = Requirement<Time>;

/** In an update, null clears a term. */
export type TermsInput = TermValues<Time, TermName, null>;

export interface GroupInput extends TermValues<Time, LevelTermName, null> {
  id: string;
}

/** `stock` and `group` are what a variant is made with. The same again is harmless, and another value is refused. */
export interface VariantChangeInput extends GroupInput {
  /** Required for a new variant. */
  stock?: number;
  group?: string;
}

export interface CreateProductInput extends TermsInput, Attribution {
  /** With variants it is optional, and a cap that they share. */
  stock?: number;
  variants?: (VariantChangeInput & { stock: number })[];
  groups?: GroupInput[];
  /** Takes entries until `startsAt`, and then serves them in a random order. It includes a waiting list. */
  draw?: boolean;
  waitingList?: boolean;
  /** It sends no webhooks, is left out of the ledger, and frees its name when it is deleted. */
  rehearsal?: boolean;
  /** Sells again under the name of a deleted product. */
  reopen?: boolean;
}

export interface VariantInput extends Attribution {
  /** With null, the variant has its group's price or the product's. */
  price?: number | null;
}

/** It adds or changes the variants and groups that it names, all or none. */
export interface UpdateProductInput extends TermsInput, Attribution, Expecting {
  variants?: VariantChangeInput[];
  groups?: GroupInput[];
  /** True adds a waiting list. */
  waitingList?: boolean;
}

export interface RestockInput extends Attribution {
  delta: number;
  /** Without it, a product with variants has its cap changed. */
  variantId?: string;
  /** Name the delivery in it, so that a repeat adds nothing. */
  idempotencyKey: string;
}

/** Totals as a warehouse counts them: with the units that are held and sold. */
export interface StockInput extends Attribution {
  total?: number;
  variants?: { id: string; total: number }[];
  /** A total ignores a message whose sequence is lower than one that it has had. */
  sequence?: number;
}

export interface DeleteProductInput {
  /** Erases its orders too. */
  force?: boolean;
  /** Deletes only if this is still the id of its last event. */
  ifLastEvent?: string;
  /** The id of its first event. A repeat then spares a newer product of the same name. */
  ifFirstEvent?: string;
}

export interface ConfirmInput extends Attribution {
  /** The payment's id. */
  reference?: string | null;
  /** What was paid. It must be the order's amount. */
  amount?: number;
  /** An expired order then takes its units again, if the stock, the limits and the list allow. */
  evenIfExpired?: boolean;
  /** As `evenIfExpired`, but only the stock can refuse. */
  override?: boolean;
}

/** With no `quantity`, `items` or `amount`, all that is left is refunded. Any other refund needs an idempotency key. */
export interface RefundInput extends Idempotent, Attribution, Expecting {
  quantity?: number;
  items?: ItemInput[];
  /** The money returned, if it is not the price of the units. With no units named, none comes back. */
  amount?: number;
  /** The refund's id at the payment provider. */
  reference?: string;
  /** With false, the units leave `total` instead of going back on sale. */
  restock?: boolean;
}

export interface ExtendInput extends Attribution {
  expiresAt: Time;
}

export interface BlockInput extends Attribution {
  /** Up to 1,000. */
  buyerIds: string[];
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

/** Give at least one of the three. */
export interface FindOrdersInput extends PageInput {
  buyerId?: string;
  reference?: string;
  orderId?: string;
}

export interface CsvInput {
  /** Such as Europe/Berlin. Times are then local, in a form that spreadsheets read as times. */
  timezone?: string;
  /** `comma` gives semicolons and decimal commas. */
  decimalMark?: 'point' | 'comma';
}

export interface ExportInput extends OrderFilter, CsvInput {}

export interface LedgerInput extends CsvInput {
  from?: Time;
  /** It is the first instant that is left out. */
  to?: Time;
  productId?: string;
}

export interface VariantsInput extends PageInput {
  group?: string;
  ids?: string[];
}

export interface EntriesInput extends PageInput {
  status?: EntryStatus;
}

export interface OwnerInput {
  /** With this, another buyer's order counts as unknown. */
  buyerId?: string;
}
