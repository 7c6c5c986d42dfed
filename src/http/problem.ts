export const STATUS_OF = {
  invalid_request: 400,
  unauthorized: 401,
  forbidden: 403,
  unknown_product: 404,
  unknown_order: 404,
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
  product_exists: 409,
  product_in_use: 409,
  cursor_invalid: 410,
  too_large: 413,
  unsupported_media_type: 415,
  idempotency_key_reused: 422,
  rate_limited: 429,
  internal_error: 500,
  busy: 503,
  outcome_unknown: 503,
} as const;

export type ProblemCode = keyof typeof STATUS_OF;

/** An answer that is not a success. Throw it from anywhere under a route. */
export class Problem extends Error {
  constructor(
    readonly code: ProblemCode,
    detail: string,
    /** More members of the body. */
    readonly facts?: object,
    readonly headers?: Record<string, string | number>,
  ) {
    // Most answers of a flash sale are refusals, and nobody reads their stack.
    const { stackTraceLimit } = Error;
    Error.stackTraceLimit = 0;
    super(detail);
    Error.stackTraceLimit = stackTraceLimit;
  }

  static invalid(detail: string): Problem {
    return new Problem('invalid_request', detail);
  }

  /** Only for a request that did nothing and never will. */
  static busy(detail: string): Problem {
    return new Problem('busy', detail);
  }

  static methodNotAllowed(allowed: string[], hint = ''): Problem {
    const detail = `Use ${allowed.join(' or ')}. ${hint}`.trim();
    return new Problem('method_not_allowed', detail, undefined, { Allow: allowed.join(', ') });
  }
}
