// What StockService and the client take. The fields are those of the HTTP API.
import type { OrderStatus } from './views.js';

/** A Date, or ISO 8601 with an offset. */
export type Time = Date | string;

export interface Idempotent {
  /** Repeating a call with the same key gives its first result again, and changes nothing. */
  idempotencyKey?: string;
}

export interface PurchaseInput extends Idempotent {
  productId: string;
  buyerId?: string | null;
  quantity?: number;
}

/** In an update, null clears a term. */
export interface TermsInput {
  perBuyerLimit?: number | null;
  holdSeconds?: number | null;
  startsAt?: Time | null;
  endsAt?: Time | null;
}

export interface CreateProductInput extends TermsInput {
  stock: number;
}

export interface UpdateProductInput extends TermsInput {
  paused?: boolean | null;
}

export interface RestockInput extends Idempotent {
  delta: number;
}

export interface DeleteProductInput {
  /** Erases its orders too. */
  force?: boolean;
}

export interface ConfirmInput {
  /** The payment's id. */
  reference?: string | null;
}

export interface ExtendInput {
  expiresAt: Time;
}

export interface PageInput {
  /** The `next` of the previous page. */
  cursor?: string;
  limit?: number;
}

export interface OrdersInput extends PageInput {
  buyerId?: string;
  status?: OrderStatus;
}

export interface OwnerInput {
  /** With this, another buyer's order counts as unknown. */
  buyerId?: string;
}
