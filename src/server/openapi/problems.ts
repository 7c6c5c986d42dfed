import type { OpenAPIObject } from '@nestjs/swagger';
import { TOO_LARGE } from '../http/body.js';
import { STATUS_OF, type ErrorCode } from '../../contract/errors.js';
import { COUNT, oneOf, shape, TEXT, TIME, type Schema } from '../../stock/input/schema.js';
import { ORDER } from '../routes/schemas.js';

type Responses = NonNullable<NonNullable<OpenAPIObject['components']>['responses']>;

const MEANING_OF: Record<ErrorCode, string> = {
  invalid_request: '`detail` names the field and the cause.',
  unauthorized: 'The token is missing or not valid.',
  forbidden: "This token may not do this, or `buyerId` is not the token's.",
  not_eligible: 'The buyer is blocked, or lacks the claim that the product `requires`.',
  unknown_product: 'There is no such product.',
  unknown_order: "There is no such order, or it is another buyer's.",
  unknown_variant: 'The product has no variant of this `variantId`.',
  unknown_entry: 'The buyer has no entry.',
  not_found: 'There is no such route.',
  method_not_allowed: '`Allow` lists the methods of this route.',
  sold_out: 'No unit is available. Those in `held` may come back.',
  insufficient_stock: 'Only `remaining` units are available.',
  not_started: 'The sale has not started.',
  ended: 'The sale has ended.',
  paused: 'The sale is paused.',
  limit_reached: 'The buyer would have more than `perBuyerLimit`.',
  order_held: 'The `order` is still held.',
  order_confirmed: 'The `order` is confirmed; on a confirm, with another `reference`.',
  order_cancelled: 'The `order` was cancelled.',
  order_expired: "The `order`'s hold has lapsed.",
  order_refunded: 'The `order` was refunded.',
  no_waiting_list: 'The product has neither a draw nor a waiting list.',
  already_entered: 'The buyer has another entry, or has won.',
  waiting_list_full: 'The list has as many waiting entries as it can take.',
  product_exists: 'It was created with another body.',
  product_in_use: 'It has orders or entries, and `force` is not set.',
  product_deleted: 'A product of this name has sold and was deleted, and `reopen` is not set.',
  webhooks_pending: 'Some of its webhooks have not been delivered.',
  changed_meanwhile: 'It is no longer as the caller saw it.',
  price_changed: 'It would cost `amount`, which is over `maxAmount`.',
  amount_mismatch: "The payment's `amount` is not the `order`'s.",
  cursor_invalid: 'That place no longer exists. Read from the start.',
  too_large: TOO_LARGE,
  unsupported_media_type: 'The body is neither JSON nor a form.',
  idempotency_key_reused: 'The key was used with another request.',
  rate_limited: 'Too many tries. Wait for `Retry-After`.',
  internal_error: "The service's log has the cause under `requestId`.",
  busy: 'This request did nothing and never will. Try again.',
  outcome_unknown:
    'It may have taken effect. Repeat it, with the same key, until the answer is a 2xx, a 409, a 422 or an `unknown_…` 404.',
};

const CODES = Object.keys(STATUS_OF) as ErrorCode[];

const PROBLEM = shape(
  'Problem',
  {
    title: TEXT,
    status: COUNT,
    code: oneOf(CODES),
    detail: TEXT,
    requestId: { ...TEXT, description: "The request's X-Request-Id, else a new one." },
  },
  {
    held: COUNT,
    remaining: COUNT,
    variantId: TEXT,
    groupId: TEXT,
    amount: COUNT,
    startsAt: TIME,
    order: ORDER,
    orderId: { ...TEXT, description: 'With outcome_unknown, the id that the order has if it exists.' },
  },
);

function retryAfter(status: number, codes: ErrorCode[]): Record<string, { schema: Schema }> | undefined {
  const required = status === 429 || status === 503;
  const header = {
    description: required ? 'In seconds.' : 'With `not_started`, in seconds.',
    required,
    schema: COUNT,
  };
  return required || codes.includes('not_started') ? { 'Retry-After': header } : undefined;
}

export const PROBLEM_TABLE = [
  '| Status | `code` | Meaning |',
  '|---|---|---|',
  ...CODES.map((code) => `| ${STATUS_OF[code]} | \`${code}\` | ${MEANING_OF[code]} |`),
].join('\n');

/** One response for each status that these codes have. */
export function problemResponses(given: ErrorCode[]): Responses {
  const responses: Responses = {};
  for (const status of new Set(given.map((code) => STATUS_OF[code]))) {
    const codes = CODES.filter((code) => STATUS_OF[code] === status && given.includes(code));
    const schema = { allOf: [PROBLEM, { type: 'object', properties: { code: oneOf(codes) } }] };
    responses[status] = {
      description: codes.map((code) => `\`${code}\`: ${MEANING_OF[code]}`).join('\n\n'),
      headers: retryAfter(status, codes),
      content: { 'application/problem+json': { schema } },
    };
  }
  return responses;
}
