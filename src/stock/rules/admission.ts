// The checks that a purchase, an entry and a late payment have in common. Each gives a refusal, or undefined.
import {
  MAX_UNDOS,
  refuse,
  undoKeys,
  type Applicant,
  type Command,
  type Line,
  type Refusal,
} from './commands.js';
import type { Draft } from './draft.js';
import { remaining, type Instant, type Product } from './model.js';

export const TOKEN_NEEDED = refuse(
  'unauthorized',
  'Without a token, only a product with no limit, hold, price or waiting list can be bought. Send the admin token ' +
    "from the shop's back end, or set BUYER_JWT_SECRET or BUYER_JWKS_URL and send a buyer's token. " +
    'To let anyone act under any buyerId, set OPEN_SALE=true.',
);
const TOO_MANY_UNDOS = refuse(
  'limit_reached',
  `This buyer has cancelled or withdrawn ${MAX_UNDOS} times for this product. Only the shop can do it again.`,
);

/** With any of these terms it matters who the buyer is, and a name that nobody verified does not say. */
export function needsToken(product: Product, { withoutToken }: Applicant): Refusal | undefined {
  if (withoutToken !== 'plain') return undefined;
  const { perBuyerLimit, holdSeconds, waitingList, price, variants } = product;
  // Either every variant has a price or none has.
  const term = perBuyerLimit ?? holdSeconds ?? waitingList ?? price ?? variants?.[0]?.price ?? null;
  return term === null ? undefined : TOKEN_NEEDED;
}

/** Counts a buyer's own cancellation or withdrawal, or refuses it. Call it last, before the change is recorded. */
export function countUndo(draft: Draft, command: Command): Refusal | undefined {
  const keys = undoKeys(command);
  const unused = keys.find((key) => draft.remembered(key) === undefined);
  draft.remember(unused, 0);
  return keys.length > 0 && unused === undefined ? TOO_MANY_UNDOS : undefined;
}

export function notStarted({ startsAt }: Product, now: Instant): Refusal | undefined {
  if (startsAt === null || now >= startsAt) return undefined;
  return refuse('not_started', 'The sale has not started.', {
    startsAt: new Date(startsAt).toISOString(),
    retryAfter: Math.ceil((startsAt - now) / 1000),
  });
}

/** A claim contains the value if it is a list that has it, or words with spaces between them, as a scope is. */
export function notEligible(
  { requires }: Product,
  { byShop, claims }: Applicant,
  now: Instant,
): Refusal | undefined {
  if (!requires || byShop || now >= (requires.until ?? Infinity)) return undefined;
  const claim = claims?.[requires.claim];
  const values: unknown[] = typeof claim === 'string' ? [claim, ...claim.split(' ')] : [claim].flat();
  const wanted = String(requires.value);
  if (
    values.some((value) => ['string', 'number', 'boolean'].includes(typeof value) && String(value) === wanted)
  )
    return undefined;
  const until = requires.until === null ? '' : ` until ${new Date(requires.until).toISOString()}`;
  return refuse(
    'not_eligible',
    `This sale needs a token with the right ${JSON.stringify(requires.claim)} claim${until}.`,
  );
}

export function overLimit(
  draft: Draft,
  { perBuyerLimit }: Product,
  buyerId: string | null,
  quantity: number,
): Refusal | undefined {
  if (perBuyerLimit === null || buyerId === null) return undefined;
  const units = draft.unitsOf(buyerId);
  if (units + quantity <= perBuyerLimit) return undefined;
  return refuse('limit_reached', `The limit is ${perBuyerLimit} per buyer, and this buyer has ${units}.`);
}

/** `quantity` is the sum of `items`, whose variants exist. */
export function outOfStock(
  draft: Draft,
  product: Product,
  quantity: number,
  items: readonly Line[] = [],
): Refusal | undefined {
  for (const { variantId, quantity: wanted } of items) {
    const variant = draft.variant(variantId)!;
    if (wanted > variant.available) return shortage(remaining(product, variant), variant.held, variantId);
  }
  return quantity > product.available ? shortage(product.available, product.held) : undefined;
}

function shortage(left: number, held: number, variantId?: string): Refusal {
  const variant = variantId === undefined ? undefined : { variantId };
  if (left === 0) return refuse('sold_out', 'No units are available.', { held, ...variant });
  return refuse('insufficient_stock', `Only ${left} available.`, { remaining: left, ...variant });
}
