import { hash } from 'node:crypto';
import { outOfStock, overLimit } from './admission.js';
import type { Draft } from './draft.js';
import { hasEnded, type Entry, type EntryGroup, type Product } from './model.js';
import { newOrder, place, type Basket } from './purchase.js';
import type { WaitingQuery } from './read-set.js';
import { arrivalRank, fittingGroups, listGoesFirst, waitingCount } from './waiting-list.js';

/** About how many entries one turn reads, and the most that it looks at. */
const ENTRIES_PER_TURN = 1000;
/** How many more entries of a group are read than its units could serve, since some buyers may be at their limit. */
const SPARE_ENTRIES = 10;

/** Makes the draw, or closes the list, if its time has come. Each happens once. */
export function advanceList(draft: Draft, product: Product): void {
  const list = product.waitingList;
  if (!list || list.closed) return;
  if (list.draw?.made === false && draft.now >= product.startsAt!) {
    list.draw = { ...list.draw, made: true };
    draft.events.push({ type: 'product.drawn', changes: { seed: list.draw.seed } });
  }
  if (hasEnded(product, draft.now)) {
    list.closed = true;
    draft.events.push({ type: 'product.waiting_list_closed', changes: { lost: waitingCount(product) } });
  }
}

/**
 * Gives the available units to the waiting entries in order of rank, as far as the entries that were read allow.
 * If the state lacks the entries, it does nothing and returns what to read.
 */
export function serveList(draft: Draft, product: Product): WaitingQuery | undefined {
  if (!listGoesFirst(product, draft.now)) return undefined;
  const wanted = queryOf(product);
  const { waiting } = draft.state;
  const read = new Set(waiting?.query.groups.map(groupName));
  if (
    waiting?.query.afterRank !== wanted.afterRank ||
    !wanted.groups.every((group) => read.has(groupName(group)))
  )
    return wanted;

  // Behind the last entry that was read of a longer group, an unread one may be next.
  const lastRead = new Set(waiting.query.groups.map(({ limit }, i) => waiting.entries[i]![limit - 1]));
  const made = [...draft.entries.values()].flatMap(({ after }) => after ?? []);
  const candidates = [...waiting.entries.flat(), ...made].sort((a, b) => (a.rank < b.rank ? -1 : 1));

  const list = product.waitingList!;
  let looked = 0;
  let stoppedAt: Entry | undefined;
  for (const entry of candidates) {
    const change = draft.entries.get(entry.buyerId);
    const stillWaits = !change || change.after === entry;
    if (
      stillWaits &&
      isInStock(draft, product, entry) &&
      !overLimit(draft, product, entry.buyerId, entry.quantity)
    )
      win(draft, product, entry);
    if (++looked >= ENTRIES_PER_TURN || (lastRead.has(entry) && isInStock(draft, product, entry))) {
      stoppedAt = entry;
      break;
    }
  }
  list.passedTo = stoppedAt?.rank ?? arrivalRank(list.entryCount);
  // How far the list was passed must be stored, and every commit has an event.
  if (draft.events.length === 0) draft.events.push({ type: 'entry.passed_over', changes: { count: looked } });
  return undefined;
}

function queryOf(product: Product): WaitingQuery {
  const afterRank = product.waitingList!.passedTo;
  const groups = fittingGroups(product);
  const share = Math.max(2, Math.floor(ENTRIES_PER_TURN / groups.length));
  return {
    afterRank,
    groups: groups.map(({ variantId, quantity, units }) => {
      // If an earlier turn stopped short, many entries may have to be passed over.
      const enough = afterRank === '' ? Math.floor(units / quantity) + SPARE_ENTRIES : share;
      return { variantId, quantity, limit: Math.min(share, enough) };
    }),
  };
}

function groupName({ variantId, quantity }: Omit<EntryGroup, 'count'>): string {
  return `${variantId ?? ''}\n${quantity}`;
}

function basketOf({ variantId, quantity }: Entry): Basket {
  return { quantity, items: variantId === null ? undefined : [{ variantId, quantity }] };
}

function isInStock(draft: Draft, product: Product, entry: Entry): boolean {
  return !outOfStock(draft, product, entry.quantity, basketOf(entry).items);
}

function win(draft: Draft, product: Product, entry: Entry): void {
  // No caller brings a nonce. This one differs if a rollback gives the order's number away again.
  const nonce = hash('sha256', `${draft.now}\n${entry.buyerId}`).slice(0, 16);
  const order = {
    ...newOrder(draft, product, entry.buyerId, basketOf(entry), nonce),
    entryNumber: entry.number,
  };
  place(draft, product, order);
  draft.recordEntry(product, entry, { ...entry, orderNumber: order.number });
}
