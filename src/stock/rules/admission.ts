// The checks that a purchase, an entry and a late payment have in common. Each gives a refusal, or undefined.
import type { Applicant, Basket } from './commands.js';
import type { Draft } from './draft.js';
import { hasEnded, remaining, unitsOf, type Instant, type LevelTerms, type Product } from './model.js';
import { refuse, type Refusal } from './results.js';

/** How often a buyer may cancel or withdraw on one product. Each time, the store keeps more for ever. */
export const MAX_UNDOS = 10;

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
const BLOCKED = refuse('not_eligible', 'This buyer may not take part in this sale.');

/** The product, a group or a variant, and how many of a basket's units fall under its terms. */
export interface Level {
  terms: LevelTerms;
  quantity: number;
  /** What a refusal says of it. The product has none. */
  name?: { variantId: string } | { groupId: string };
}

/** Every level that the basket must pass, from the product down. Its variants exist. */
export function levelsFor(draft: Draft, product: Product, { quantity, items }: Basket): Level[] {
  const levels: Level[] = [{ terms: product, quantity }];
  for (const { variantId, quantity } of items ?? []) {
    const variant = draft.variant(variantId)!;
    const group = draft.group(variant.group);
    // Selling without a lost group's terms would break its limit.
    if (!group && variant.group !== undefined)
      throw new Error(`The group ${JSON.stringify(variant.group)} is lost`);
    const shared = levels.find(({ terms }) => terms === group);
    if (shared) shared.quantity += quantity;
    else if (group) levels.push({ terms: group, quantity, name: { groupId: group.id } });
    levels.push({ terms: variant, quantity, name: { variantId } });
  }
  return levels;
}

/** With any of these terms it matters who the buyer is, and a name that nobody verified does not say. */
export function needsToken(
  product: Product,
  levels: Level[],
  { withoutToken }: Applicant,
): Refusal | undefined {
  if (withoutToken !== 'plain') return undefined;
  const isPlain =
    (product.holdSeconds ?? product.waitingList) === undefined &&
    levels.every(({ terms }) => (terms.perBuyerLimit ?? terms.price) === undefined);
  return isPlain ? undefined : TOKEN_NEEDED;
}

/** Counts a buyer's own cancellation or withdrawal, or refuses it. Call it last, before the change is recorded. */
export function countUndo(draft: Draft, buyerId: string): Refusal | undefined {
  const buyer = draft.buyer(buyerId);
  const undos = (buyer.undos ?? 0) + 1;
  if (undos > MAX_UNDOS) return TOO_MANY_UNDOS;
  draft.buyers.set(buyerId, { ...buyer, undos });
  return undefined;
}

export function ended(levels: Level[], now: Instant): Refusal | undefined {
  const level = levels.find(({ terms }) => hasEnded(terms, now));
  return level && refuse('ended', `The sale${ofLevel(level)} has ended.`, level.name);
}

export function paused(levels: Level[]): Refusal | undefined {
  const level = levels.find(({ terms }) => terms.paused);
  return level && refuse('paused', `The sale${ofLevel(level)} is paused.`, level.name);
}

export function notStarted(levels: Level[], now: Instant): Refusal | undefined {
  const last = levels.reduce((a, b) => ((b.terms.startsAt ?? 0) > (a.terms.startsAt ?? 0) ? b : a));
  const { startsAt = 0 } = last.terms;
  if (now >= startsAt) return undefined;
  return refuse('not_started', `The sale${ofLevel(last)} has not started.`, {
    startsAt: new Date(startsAt).toISOString(),
    retryAfter: Math.ceil((startsAt - now) / 1000),
    ...last.name,
  });
}

export function blocked(draft: Draft, buyerId: string | null): Refusal | undefined {
  return buyerId !== null && draft.buyer(buyerId).block ? BLOCKED : undefined;
}

/** A claim contains the value if it is a list that has it, or words with spaces between them, as a scope is. */
export function notEligible(
  { requires }: Product,
  { actor, claims }: Applicant,
  now: Instant,
): Refusal | undefined {
  if (!requires || now >= (requires.until ?? Infinity)) return undefined;
  const claim = claims?.[requires.claim];
  const values: unknown[] = typeof claim === 'string' ? [claim, ...claim.split(' ')] : [claim].flat();
  const wanted = String(requires.value);
  if (
    values.some((value) => ['string', 'number', 'boolean'].includes(typeof value) && String(value) === wanted)
  )
    return undefined;
  const until = requires.until ? ` until ${new Date(requires.until).toISOString()}` : '';
  const cure = actor === 'buyer' || claims ? '' : " The shop gives a buyer's claims as `claims`.";
  return refuse(
    'not_eligible',
    `This sale needs a token with the right ${JSON.stringify(requires.claim)} claim${until}.${cure}`,
  );
}

export function overLimit(draft: Draft, levels: Level[], buyerId: string | null): Refusal | undefined {
  for (const level of levels) {
    const { terms, quantity, name } = level;
    if (terms.perBuyerLimit === undefined || buyerId === null) continue;
    const buyer = draft.buyer(buyerId);
    const [totals, id] =
      name && 'groupId' in name ? [buyer.groups, name.groupId] : [buyer.variants, name?.variantId];
    const units = name ? unitsOf(totals, id) : buyer.units;
    if (units + quantity <= terms.perBuyerLimit) continue;
    const detail = `The limit${ofLevel(level)} is ${terms.perBuyerLimit} per buyer, and this buyer has ${units}.`;
    return refuse('limit_reached', detail, name);
  }
  return undefined;
}

export function outOfStock(draft: Draft, product: Product, { quantity, items }: Basket): Refusal | undefined {
  for (const { variantId, quantity: wanted } of items ?? []) {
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

function ofLevel({ name }: Level): string {
  if (!name) return '';
  return 'groupId' in name
    ? ` of group ${JSON.stringify(name.groupId)}`
    : ` of variant ${JSON.stringify(name.variantId)}`;
}
