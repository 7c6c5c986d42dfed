import { countUndo, notEligible, notStarted, overLimit } from './admission.js';
import {
  DEFERRED,
  DONE,
  ENDED,
  NO_VARIANTS,
  NO_WAITING_LIST,
  refuse,
  UNKNOWN_ENTRY,
  unknownVariant,
} from './commands.js';
import type { Enter, Refusal, Result, Withdraw } from './commands.js';
import type { Draft } from './draft.js';
import type { Entry, EntryRequest, Product } from './model.js';
import { arrivalRank, drawRank, isBeforeDraw, isListClosed, waitingCount } from './waiting-list.js';

export const MAX_WAITING = 2_000_000;

const HAS_WON = refuse('already_entered', 'This buyer has won, and a buyer wins only once.');
const OTHER_ENTRY = refuse(
  'already_entered',
  'This buyer has an entry for another variant or quantity. Withdraw it first.',
);
const LIST_FULL = refuse('waiting_list_full', `The list already has ${MAX_WAITING} entries.`);

export function enter(draft: Draft, product: Product, command: Enter): Result {
  const list = product.waitingList;
  if (!list) return NO_WAITING_LIST;
  const { buyerId, quantity } = command;
  const variantFault = faultOfVariant(draft, product, command);
  if (variantFault) return variantFault;
  const variantId = product.variants ? command.variantId : null;

  const earlier = draft.entry(buyerId);
  if (earlier?.variantId === variantId && earlier.quantity === quantity)
    return { kind: 'entry', entry: earlier, position: null, repeated: true };
  if (earlier) return earlier.orderNumber === null ? OTHER_ENTRY : HAS_WON;

  if (isListClosed(product, draft.now)) return ENDED;
  const notAdmitted =
    (list.draw ? undefined : notStarted(product, draft.now)) ?? notEligible(product, command, draft.now);
  if (notAdmitted) return notAdmitted;
  const limitReached = overLimit(draft, product, buyerId, quantity);
  if (limitReached) return draft.state.moreLapsed ? DEFERRED : limitReached;
  // A caller with no token has any number of names, so for it the withdrawn entries count too.
  if ((command.withoutToken ? list.entryCount : waitingCount(product)) >= MAX_WAITING) return LIST_FULL;

  const number = ++list.entryCount;
  const inDraw = isBeforeDraw(product);
  const rank = inDraw ? drawRank(list.draw!.seed, buyerId) : arrivalRank(number);
  const entry: Entry = {
    number,
    buyerId,
    variantId,
    quantity,
    rank,
    enteredAt: draft.now,
    orderNumber: null,
  };
  draft.recordEntry(product, undefined, entry);
  draft.events.push({ type: 'entry.created', entry: requestOf(entry) });
  return {
    kind: 'entry',
    entry,
    position: inDraw ? null : waitingCount(product, variantId),
    repeated: false,
  };
}

export function withdraw(draft: Draft, product: Product, command: Withdraw): Result {
  if (!product.waitingList) return NO_WAITING_LIST;
  const entry = draft.entry(command.buyerId);
  if (!entry) return UNKNOWN_ENTRY;
  if (entry.orderNumber !== null) return HAS_WON;
  if (isListClosed(product, draft.now)) return ENDED;
  const tooOften = countUndo(draft, command);
  if (tooOften) return tooOften;
  draft.recordEntry(product, entry, undefined);
  draft.events.push({ type: 'entry.withdrawn', entry: requestOf(entry) });
  return DONE;
}

/** An entry that was served in the batch that made it is answered with its order. */
export function showWin(draft: Draft, result: Result): Result {
  if (result.kind !== 'entry' || result.repeated) return result;
  const entry = draft.entry(result.entry.buyerId);
  if (entry?.number !== result.entry.number || entry.orderNumber === null) return result;
  return { ...result, entry, position: null, order: draft.order(entry.orderNumber) };
}

function faultOfVariant(draft: Draft, product: Product, { variantId, byShop }: Enter): Refusal | undefined {
  if (!product.variants) return variantId !== null && byShop ? NO_VARIANTS : undefined;
  if (variantId === null)
    return refuse('invalid_request', 'variantId is required, because this product has variants.');
  return draft.variant(variantId) ? undefined : unknownVariant(variantId);
}

function requestOf({ number, buyerId, variantId, quantity }: Entry): EntryRequest {
  return { number, buyerId, variantId, quantity };
}
