// Refuses terms that do not fit together, and changes that would do something other than what they seem to.
import { MAX_HOLD_SECONDS, MAX_UNITS } from '../../contract/terms.js';
import type { Update } from './commands.js';
import { hasEnded, levelsOf, limitOf, MAX_ENTRY_QUANTITY, MAX_VARIANTS, priceOf } from './model.js';
import type { Group, Instant, LevelTerms, ListPart, WholeProduct } from './model.js';
import { invalid, STILL_INDEXING, type Refusal } from './results.js';
import { isBeforeDraw, isListClosed } from './waiting-list.js';

/** A caller who means "now" gives the time of its own clock, a moment ago. */
const ABOUT_NOW_MS = 60_000;

/** Something that can be bought: a variant, or a product that has none. */
interface Offer {
  id: string | null;
  levels: LevelTerms[];
  list: ListPart | undefined;
}

/** Why a product cannot have these terms together. */
export function faultOfTerms(whole: WholeProduct): Refusal | undefined {
  const { product, variants, groups } = whole;
  if (product.startsAt === undefined && isBeforeDraw(product))
    return invalid('A draw needs startsAt, the time at which it is made.');
  if (Math.max(variants.length, groups.length) > MAX_VARIANTS)
    return invalid(`A product can have at most ${MAX_VARIANTS} variants, and as many groups.`);
  if (variants.length > 0 && product.total > MAX_UNITS)
    return invalid(`The variants' stock must add up to at most ${MAX_UNITS}.`);
  const groupIds = new Set(groups.map(({ id }) => id));
  const stray = variants.find(({ group }) => group !== undefined && !groupIds.has(group));
  if (stray)
    return invalid(`Variant ${quote(stray.id)} names the group ${quote(stray.group!)}. Add it to groups.`);
  const backward = [...groups, ...variants].find((part) => part.startsAt && hasEnded(part, part.startsAt));
  if (backward) return invalid(`In ${quote(backward.id)}, endsAt must be after startsAt.`);

  const prices = [product, ...groups, ...variants].flatMap(({ price }) => price ?? []);
  if (prices.length === 0) return undefined;
  if (!product.currency) return invalid('currency is required with a price.');
  const unpriced = offersOf(whole).find(({ levels }) => priceOf(levels) === undefined);
  if (unpriced)
    return invalid(`Variant ${quote(unpriced.id)} has no price. Give it one, or give the product one.`);
  // A winner's order cannot be refused, so its amount must be exact for any entry.
  const highest = Math.floor(Number.MAX_SAFE_INTEGER / MAX_ENTRY_QUANTITY);
  return product.waitingList && Math.max(...prices) > highest
    ? invalid(`With a waiting list, price must be at most ${highest}.`)
    : undefined;
}

/** Why a product cannot go from these terms to those. */
export function faultOfChange(
  before: WholeProduct,
  after: WholeProduct,
  command: Update,
  now: Instant,
): Refusal | undefined {
  const limited = [...after.variants, ...after.groups].some(
    ({ perBuyerLimit }) => perBuyerLimit !== undefined,
  );
  // Such a limit must count what buyers already have.
  if (limited && before.product.backfill) return STILL_INDEXING;
  // Without this, a misspelt id would make a group, and leave the one that was meant as it is.
  const inUse = new Set(after.variants.map(({ group }) => group));
  const empty = after.groups.slice(before.groups.length).find(({ id }) => !inUse.has(id));
  if (empty) return invalid(`There is no group ${quote(empty.id)}. To add it, add a variant of it too.`);
  return (
    faultOfTimes(before, after, now) ??
    faultOfPrices(before, after, command) ??
    faultForEntries(before, after, now)
  );
}

function faultOfTimes(
  { product: old }: WholeProduct,
  { product }: WholeProduct,
  now: Instant,
): Refusal | undefined {
  const { startsAt, endsAt = Infinity, holdsUntil = 0 } = product;
  const [startMoves, endMoves] = [startsAt !== old.startsAt, product.endsAt !== old.endsAt];
  // A sale can be ended before its start, which then stays as it was planned.
  const endsNow = !startMoves && endsAt <= now + ABOUT_NOW_MS;
  if ((startMoves || endMoves) && endsAt <= (startsAt ?? -Infinity) && !endsNow)
    return invalid('endsAt must be after startsAt.');
  if (isBeforeDraw(old) && old.waitingList!.closed && !hasEnded(product, now))
    return invalid('The draw ended before it was made, and its entrants have lost. Make a new product.');
  if (isBeforeDraw(old) && startMoves && startsAt! < now - ABOUT_NOW_MS)
    return invalid(
      'That startsAt has passed, and a draw cannot be undone. To make it now, give the present time.',
    );
  if (product.waitingList && !old.waitingList && hasEnded(product, now))
    return invalid('The sale has ended, so a list would close at once, for good. Move endsAt too.');
  if (holdsUntil !== (old.holdsUntil ?? 0) && holdsUntil > now + MAX_HOLD_SECONDS * 1000)
    return invalid(`holdsUntil must be at most ${MAX_HOLD_SECONDS / 86_400} days ahead.`);
  return undefined;
}

function faultOfPrices(before: WholeProduct, after: WholeProduct, command: Update): Refusal | undefined {
  const [old, { product }] = [before.product, after];
  if (old.currency !== undefined && product.currency !== old.currency) {
    const leftOut = (parts: Group[], named: { id: string; price?: unknown }[] = []): Group | undefined => {
      const ids = new Set(named.filter(({ price }) => price !== undefined).map(({ id }) => id));
      return parts.find(({ id, price }) => price !== undefined && !ids.has(id));
    };
    const part = leftOut(after.variants, command.variants) ?? leftOut(after.groups, command.groups);
    if (!part && (product.price === undefined || command.terms.price !== undefined)) return undefined;
    const whose = part ? `that of ${quote(part.id)}` : "the product's";
    return invalid(
      `A price is a number of ${old.currency}'s smallest unit. With currency, give every price: ${whose} too.`,
    );
  }

  const offers = offersOf(after);
  const [used, inForce] = [new Set<LevelTerms>(), new Set<LevelTerms | undefined>()];
  for (const { levels } of offers) {
    for (const level of levels) used.add(level);
    inForce.add(levels.find(({ price }) => price !== undefined));
  }
  const oldPrices = new Map(before.groups.map(({ id, price }) => [id, price]));
  const isIdle = (level: LevelTerms, oldPrice: number | undefined): boolean =>
    level.price !== undefined && level.price !== oldPrice && used.has(level) && !inForce.has(level);
  const group = after.groups.find((one) => oldPrices.has(one.id) && isIdle(one, oldPrices.get(one.id)));
  if (!group && !isIdle(product, old.price)) return undefined;
  return invalid(
    `This price would change nothing, because every variant${group ? ` of group ${quote(group.id)}` : ''} has a nearer ` +
      'one. Change those, or clear them with null.',
  );
}

/** Entries keep the quantity and the amount that their buyers agreed to. */
function faultForEntries(before: WholeProduct, after: WholeProduct, now: Instant): Refusal | undefined {
  if (!before.product.waitingList?.waiting || isListClosed(after.product, now)) return undefined;
  const old = offersOf(before);
  for (const [i, { id, levels, list }] of offersOf(after).entries()) {
    if (!list?.queues) continue;
    const oldLevels = old[i]!.levels;
    const which = id === null ? 'Entries' : `Entries for variant ${quote(id)}`;
    const shutOut = list.queues.find(
      ({ quantity }) => quantity > limitOf(levels) && quantity <= limitOf(oldLevels),
    );
    if (shutOut)
      return invalid(
        `${which} wait for ${shutOut.quantity} units, and could never win under that limit. Withdraw them first.`,
      );
    const otherMoney = priceOf(oldLevels) === undefined || after.product.currency !== before.product.currency;
    if (priceOf(levels) !== undefined && otherMoney)
      return invalid(
        `${which} wait, and their buyers have agreed to no price in that currency. Withdraw them first.`,
      );
  }
  return undefined;
}

function offersOf({ product, variants, groups }: WholeProduct): Offer[] {
  if (product.variantCount === undefined) return [{ id: null, levels: [product], list: product.waitingList }];
  const byId = new Map<unknown, Group>(groups.map((group) => [group.id, group]));
  return variants.map((variant) => ({
    id: variant.id,
    levels: levelsOf(product, variant, byId.get(variant.group)),
    list: variant,
  }));
}

function quote(id: string | null): string {
  return JSON.stringify(id);
}
