import { hash } from 'node:crypto';
import { levelsFor, outOfStock, overLimit } from './admission.js';
import type { Basket } from './commands.js';
import { queueName, type Draft } from './draft.js';
import { hasEnded, remaining, type Entry, type EntryQueue, type Product } from './model.js';
import { newOrder, place } from './purchase.js';
import type { QueueHead, QueueQuery, Wants } from './read-set.js';
import {
  AFTER_RANKS,
  capBinds,
  fittingQueues,
  knownParts,
  lacksVariants,
  servableAt,
} from './waiting-list.js';

/** The most entries that one turn looks at, and the most queues that it reads. */
const ENTRIES_PER_TURN = 1000;
/** How many more entries of a queue are read than its units could serve, since some buyers may be at their limit. */
const SPARE_ENTRIES = 10;
/** A winner's hold is this much longer where the shop is told by a webhook, so that few need to be extended. */
export const WEBHOOK_GRACE_MS = 2000;

type Queue = EntryQueue & { variantId: string | null };

/** An entry that was read or, with none, the place from which its queue was not read. */
interface Candidate {
  queue: Queue;
  rank: string;
  entry?: Entry;
}

/** Makes the draw, or closes the list, if its time has come. Each happens once. */
export function advanceList(draft: Draft, product: Product): void {
  const list = product.waitingList;
  if (!list || list.closed) return;
  // A draw that ends first is never made, so its seed stays secret.
  if (list.draw?.made === false && draft.now >= product.startsAt! && !hasEnded(product, product.startsAt!)) {
    list.draw = { ...list.draw, made: true };
    draft.emit({ type: 'product.drawn', changes: { seed: list.draw.seed } });
  }
  if (hasEnded(product, draft.now)) {
    list.closed = true;
    draft.emit({ type: 'product.waiting_list_closed', changes: { lost: list.waiting } });
  }
}

/**
 * Gives the available units to the waiting entries in order of rank, as far as the entries that were read allow.
 * If the state lacks the variants or the entries, it serves nobody and returns what to read.
 */
export function serveList(draft: Draft, product: Product): Wants | undefined {
  const list = product.waitingList!;
  if (list.closed) return undefined;
  if (lacksVariants(draft, product)) return { allVariants: true };
  const parts = knownParts(draft, product);
  const queues = parts
    .filter((variantId) => servableAt(draft, product, variantId) <= draft.now)
    .flatMap((variantId) =>
      fittingQueues(draft, product, variantId).map((queue) => ({ ...queue, variantId })),
    );
  const { waiting, allVariants } = draft.state;
  if (queues.length > 0 && waiting) serveQueues(draft, product, queues, waiting);

  const ofUnread = allVariants || product.variantCount === undefined ? undefined : list.servableAt;
  const next = Math.min(
    ofUnread ?? Infinity,
    ...parts.map((variantId) => servableAt(draft, product, variantId)),
  );
  list.servableAt = next === Infinity ? undefined : next;
  // Left as it is stored, a time that has passed would bring the sweeper back for ever.
  const stored = draft.state.product?.waitingList?.servableAt ?? Infinity;
  if (stored <= draft.now && next > draft.now) draft.ensureCommit();
  return queues.length > 0 && !waiting ? { waiting: queryOf(draft, product, queues) } : undefined;
}

/** Each queue is read in proportion to the entries that it could serve. The one that is first in line gets more. */
function queryOf(draft: Draft, product: Product, queues: Queue[]): QueueQuery[] {
  const first = queues.toSorted((a, b) => compareRanks(a.from, b.from)).slice(0, ENTRIES_PER_TURN);
  const needs = first.map(({ variantId, quantity, count, passed = 0 }) => {
    const winners = Math.floor(remaining(product, draft.variant(variantId)) / quantity);
    return Math.min(count, winners + SPARE_ENTRIES + passed, ENTRIES_PER_TURN);
  });
  const share = (2 * ENTRIES_PER_TURN) / needs.reduce((sum, need) => sum + need);
  return first.map((queue, i) => {
    const { variantId, quantity } = queue;
    const limit = Math.ceil(needs[i]! * share) + (i === 0 ? ENTRIES_PER_TURN : 2);
    return { variantId, quantity, from: readFrom(draft, queue), limit: Math.min(limit, needs[i]!) };
  });
}

function serveQueues(draft: Draft, product: Product, queues: Queue[], heads: QueueHead[]): void {
  /** Where each queue's serving goes on. One that is not in here was passed to its end. */
  const stops = new Map<Queue, { from: string; unfinished: boolean }>();
  /** The variants, or null for the whole product, for which an entry that was not looked at may be next. */
  const undecided = new Set<string | null>();
  let looked = 0;
  for (const { queue, rank, entry } of candidatesOf(draft, queues, heads)) {
    if (stops.has(queue)) continue;
    const rivals = capBinds(product) ? null : queue.variantId;
    if (outOfStock(draft, product, basketOf(queue))) {
      stops.set(queue, { from: rank, unfinished: false });
    } else if (!entry || undecided.has(rivals) || looked >= ENTRIES_PER_TURN) {
      undecided.add(rivals);
      stops.set(queue, { from: rank, unfinished: true });
    } else {
      looked++;
      if (!tryToWin(draft, product, entry)) queue.passed = (queue.passed ?? 0) + 1;
    }
  }
  for (const queue of queues) {
    const { from = AFTER_RANKS, unfinished } = stops.get(queue) ?? {};
    const passed = unfinished ? queue.passed : undefined;
    if (from !== queue.from) draft.changeQueue(queue, (stored) => ({ ...stored, from, passed }));
  }
  // How far the list was passed must be stored, and every commit has an event.
  if (draft.events.length === 0) draft.emit({ type: 'entry.passed_over', changes: { count: looked } });
}

/** In order of rank. Entries that this batch made are among them, and those that it ended are not. */
function candidatesOf(draft: Draft, queues: Queue[], heads: QueueHead[]): Candidate[] {
  const headsByName = new Map(heads.map((head) => [queueName(head), head]));
  const queuesByName = new Map(queues.map((queue) => [queueName(queue), queue]));
  const byBuyer = new Map<string, Entry | undefined>();
  const candidates: Candidate[] = [];
  for (const [name, queue] of queuesByName) {
    const head = headsByName.get(name);
    const wasRead = head && head.from <= readFrom(draft, queue);
    for (const entry of [...(wasRead ? head.entries : []), ...(draft.movedBack.get(name)?.entries ?? [])])
      byBuyer.set(entry.buyerId, entry);
    const unreadFrom = wasRead ? head.nextRank : readFrom(draft, queue);
    if (unreadFrom !== undefined) candidates.push({ queue, rank: unreadFrom });
  }
  draft.entries.forEach(({ after }, buyerId) => byBuyer.set(buyerId, after));
  for (const entry of byBuyer.values()) {
    const queue = entry && queuesByName.get(queueName(entry));
    if (queue && entry.rank >= queue.from) candidates.push({ queue, rank: entry.rank, entry });
  }
  return candidates.sort((a, b) => compareRanks(a.rank, b.rank));
}

/** The draft has every entry below this rank that is worth a look. */
function readFrom(draft: Draft, queue: Queue): string {
  return draft.movedBack.get(queueName(queue))?.from ?? queue.from;
}

/** The units are in stock and on sale, so only the buyer's limits and what they agreed to pay can be in the way. */
function tryToWin(draft: Draft, product: Product, entry: Entry): boolean {
  const { buyerId, variantId, quantity, rank } = entry;
  const levels = levelsFor(draft, product, basketOf(entry));
  const { units, block } = draft.buyer(buyerId);
  if (block || Number.isNaN(units) || overLimit(draft, levels, buyerId)) return false;
  // No caller brings a nonce. This one differs if a rollback gives the order's number away again.
  const nonce = hash('sha256', `${draft.now}\n${buyerId}`).slice(0, 16);
  const order = newOrder(draft, product, buyerId, basketOf(entry), nonce);
  const { agreedPrice = Infinity, servedTo = '' } = draft.listPart(variantId)!;
  if ((order.amount ?? 0) > (entry.maxAmount ?? agreedPrice * quantity)) return false;

  order.entryNumber = entry.number;
  if (order.expiresAt !== null && draft.state.delivered !== undefined) order.expiresAt += WEBHOOK_GRACE_MS;
  place(draft, product, order, levels);
  draft.recordEntry(entry, { ...entry, orderNumber: order.number });
  if (rank > servedTo) draft.changeListPart(variantId, { servedTo: rank });
  return true;
}

export function basketOf({ variantId, quantity }: { variantId: string | null; quantity: number }): Basket {
  return { quantity, items: variantId === null ? undefined : [{ variantId, quantity }] };
}

function compareRanks(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}
