import { blocked, countUndo, ended, levelsFor, notEligible, notStarted, overLimit } from './admission.js';
import type { Enter, Withdraw } from './commands.js';
import type { Draft } from './draft.js';
import { hasEnded, priceOf, type Entry, type EntryRequest, type Product } from './model.js';
import { DEFERRED, DONE, invalid, NO_VARIANTS, NO_WAITING_LIST, refuse } from './results.js';
import { UNKNOWN_ENTRY, unknownVariant, type Refusal, type Result } from './results.js';
import { basketOf } from './serving.js';
import { arrivalRank, drawRank, isBeforeDraw, isListClosed, waitingCount } from './waiting-list.js';

export const MAX_WAITING = 2_000_000;

const HAS_WON = refuse('already_entered', 'This buyer has won, and a buyer wins only once.');
const OTHER_ENTRY = refuse(
  'already_entered',
  'This buyer has an entry for another variant, quantity or maxAmount. Withdraw it first.',
);
const LIST_FULL = refuse('waiting_list_full', `The list already has ${MAX_WAITING} entries.`);
const LIST_CLOSED = refuse(
  'ended',
  'The list closed when the sale first ended, and serves nobody again. Buy directly while the sale is open.',
);

export function enter(draft: Draft, product: Product, command: Enter): Result {
  const list = product.waitingList;
  if (!list) return NO_WAITING_LIST;
  const { buyerId, quantity } = command;
  const variantFault = faultOfVariant(draft, product, command);
  if (variantFault) return variantFault;
  const variantId = product.variantCount === undefined ? null : command.variantId;
  const price = priceOf(draft.levels(variantId));

  const earlier = draft.entry(buyerId);
  if (earlier) {
    const sameAmount = (command.maxAmount ?? earlier.maxAmount) === (earlier.maxAmount ?? command.maxAmount);
    if (earlier.variantId === variantId && earlier.quantity === quantity && sameAmount)
      return { kind: 'entry', entry: earlier, position: null, repeated: true };
    if (earlier.orderNumber !== null) return HAS_WON;
    // An entry whose variant has ended is lost, and gives way to one for a later time slot.
    if (!draft.levels(earlier.variantId).some((level) => level !== product && hasEnded(level, draft.now)))
      return OTHER_ENTRY;
  }

  const levels = levelsFor(draft, product, basketOf({ variantId, quantity }));
  const notAdmitted =
    ended(levels, draft.now) ??
    (list.closed ? LIST_CLOSED : undefined) ??
    (list.draw ? undefined : notStarted(levels, draft.now)) ??
    blocked(draft, buyerId) ??
    notEligible(product, command, draft.now);
  if (notAdmitted) return notAdmitted;
  const limitReached = overLimit(draft, levels, buyerId);
  if (limitReached) return draft.state.moreLapsed ? DEFERRED : limitReached;
  // A caller with no token has any number of names, so for it the withdrawn entries count too.
  if ((command.withoutToken ? list.entryCount : list.waiting) >= MAX_WAITING) return LIST_FULL;

  if (earlier) removeEntry(draft, earlier);
  const number = ++list.entryCount;
  const inDraw = isBeforeDraw(product);
  const entry: Entry = {
    number,
    buyerId,
    variantId,
    quantity,
    maxAmount: price === undefined ? undefined : (command.maxAmount ?? price * quantity),
    rank: inDraw ? drawRank(list.draw!.seed, buyerId) : arrivalRank(number),
    enteredAt: draft.now,
    orderNumber: null,
  };
  draft.recordEntry(undefined, entry);
  draft.emit({ type: 'entry.created', entry: requestOf(entry) });
  const position = inDraw ? null : waitingCount(draft.listPart(variantId)!);
  return { kind: 'entry', entry, position, repeated: false };
}

export function withdraw(draft: Draft, product: Product, { buyerId, byBuyer }: Withdraw): Result {
  if (!product.waitingList) return NO_WAITING_LIST;
  const entry = draft.entry(buyerId);
  if (!entry) return UNKNOWN_ENTRY;
  if (entry.orderNumber !== null) return HAS_WON;
  if (isListClosed(product, draft.now))
    return ended([{ terms: product, quantity: 0 }], draft.now) ?? LIST_CLOSED;
  const tooOften = byBuyer ? countUndo(draft, buyerId) : undefined;
  if (tooOften) return tooOften;
  removeEntry(draft, entry);
  return DONE;
}

export function removeEntry(draft: Draft, entry: Entry): void {
  draft.recordEntry(entry, undefined);
  draft.emit({ type: 'entry.withdrawn', entry: requestOf(entry) });
}

/** An entry that was served in the batch that made it is answered with its order. */
export function showWin(draft: Draft, result: Result): Result {
  if (result.kind !== 'entry' || result.repeated) return result;
  const entry = draft.entry(result.entry.buyerId);
  if (entry?.number !== result.entry.number || entry.orderNumber === null) return result;
  return { ...result, entry, position: null, order: draft.order(entry.orderNumber) };
}

function faultOfVariant(draft: Draft, product: Product, { variantId, actor }: Enter): Refusal | undefined {
  // A storefront's form may have a variantId for its own purposes.
  if (product.variantCount === undefined)
    return variantId !== null && actor !== 'buyer' ? NO_VARIANTS : undefined;
  if (variantId === null) return invalid('variantId is required, because this product has variants.');
  return draft.variant(variantId) ? undefined : unknownVariant(variantId);
}

function requestOf({ number, buyerId, variantId, quantity, maxAmount }: Entry): EntryRequest {
  return { number, buyerId, variantId, quantity, maxAmount };
}
