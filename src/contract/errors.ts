import type { OrderView } from './views.js';

export const STATUS_OF = {
  invalid_request: 400,
  unauthorized: 401,
  forbidden: 403,
  not_eligible: 403,
  unknown_product: 404,
  unknown_order: 404,
  unknown_variant: 404,
  unknown_entry: 404,
  not_found: 404,
  method_not_allowed: 405,
  sold_out: 409,
  insufficient_stock: 409,
  not_started: 409,
  ended: 409,
  paused: 409,
  limit_reached: 409,
  order_held: 409,
  order_confirmed: 409,
  order_cancelled: 409,
  order_expired: 409,
  order_refunded: 409,
  no_waiting_list: 409,
  already_entered: 409,
  waiting_list_full: 409,
  product_exists: 409,
  product_in_use: 409,
  product_deleted: 409,
  webhooks_pending: 409,
  changed_meanwhile: 409,
  price_changed: 409,
  amount_mismatch: 409,
  cursor_invalid: 410,
  too_large: 413,
  unsupported_media_type: 415,
  idempotency_key_reused: 422,
  rate_limited: 429,
  internal_error: 500,
  busy: 503,
  outcome_unknown: 503,
} as const;

export type ErrorCode = keyof typeof STATUS_OF;

/** What some errors say beside their code. */
export interface ErrorFacts {
  /** With `sold_out`: the units on hold, which may come back. */
  held?: number;
  /** With `insufficient_stock`: the units that are available. */
  remaining?: number;
  /** The variant that was short or unknown, or whose terms refused. */
  variantId?: string;
  /** The group whose terms refused. */
  groupId?: string;
  /** With `price_changed`: what the purchase would cost now. */
  amount?: number;
  /** With `not_started`: when the sale starts. */
  startsAt?: string;
  /** With `order_<status>`, and other refusals of a change to an order: the order as it stands. */
  order?: OrderView;
  /** With `outcome_unknown`: the id that the order has, if it exists. */
  orderId?: string;
  /** How many seconds to wait before trying again. */
  retryAfter?: number;
  /** With `method_not_allowed`: the route's methods. */
  allow?: string[];
  /** From the client: the key that the call was sent with, and is to be repeated with. */
  idempotencyKey?: string;
  /** From the client: finds the request in the instance's log. */
  requestId?: string;
  /** From the client: the instance that it tried last. */
  url?: string;
}

const ErrorWithFacts = Error as new (message: string, options?: ErrorOptions) => Error & ErrorFacts;

/** An answer that is not a success, with the `code` and `status` of the HTTP API. */
export class SeckillError extends ErrorWithFacts {
  readonly code: ErrorCode;
  readonly status: number;

  constructor(code: ErrorCode, detail: string, facts?: ErrorFacts, options?: ErrorOptions) {
    // Most answers of a flash sale are refusals, and a stack would cost more than the rest of one.
    const { stackTraceLimit } = Error;
    Error.stackTraceLimit = 0;
    super(detail, options);
    Error.stackTraceLimit = stackTraceLimit;
    this.status = STATUS_OF[code];
    this.code = code;
    Object.assign(this, facts);
  }

  override get name(): string {
    return 'SeckillError';
  }
}

export function invalidRequest(detail: string): SeckillError {
  return new SeckillError('invalid_request', detail);
}

/** Only for a request that did nothing and never will. */
export function busy(detail: string): SeckillError {
  return new SeckillError('busy', detail);
}
