import { Script } from '../../../redis/script.js';
import type { Entry } from '../../rules/model.js';
import type { State, WaitingQuery } from '../../rules/read-set.js';
import type { StockStore } from '../store.js';
import type { ReadCommand, StoreConnection } from './connection.js';
import { decodeEntry, encodeWaiting, groupPrefix, RANK_LENGTH } from './format.js';
import { readOrders } from './orders.js';

type Texts = (string | null)[];
type WaitingReply = [version: string | null, ...groups: [members: string[], entries: Texts, totals: Texts][]];

const READ_WAITING = new Script<WaitingReply>(new URL('./lua/read-waiting.lua', import.meta.url));

/** Above every character of a rank. */
const AFTER_RANKS = '~';

/** The entries that a turn may serve and their buyers' totals, as they stand at `version`. */
export async function readWaiting(
  redis: StoreConnection,
  productId: string,
  query: WaitingQuery,
): Promise<{ version: string | null; waiting: State['waiting']; totals: Map<string, number> }> {
  const args = query.groups.flatMap((group) => {
    const prefix = groupPrefix(group);
    // Every rank has the same length, so the next character up makes a bound that follows all members of `afterRank`.
    const from = query.afterRank === '' ? prefix : prefix + nextText(query.afterRank);
    return [`[${from}`, `(${prefix}${AFTER_RANKS}`, group.limit, Buffer.byteLength(prefix) + RANK_LENGTH + 1];
  });
  const [version, ...groups] = await READ_WAITING.run(redis.client, redis.keysOf(productId).all, args).catch(
    redis.fail,
  );
  const totals = new Map<string, number>();
  const entries = groups.map(([members, rows, units], group) =>
    members.map((member, i) => {
      const buyerId = member.slice(groupPrefix(query.groups[group]!).length + RANK_LENGTH);
      const entry = decodeEntry(buyerId, rows[i] ?? '');
      if (entry.orderNumber !== null || encodeWaiting(entry) !== member) {
        throw new Error(
          `The stored entry of ${JSON.stringify(buyerId)} differs from its place in the waiting list`,
        );
      }
      totals.set(buyerId, Number(units[i]));
      return entry;
    }),
  );
  return { version, waiting: { query, entries }, totals };
}

export async function getEntries(
  redis: StoreConnection,
  productId: string,
  buyerIds: string[],
): ReturnType<StockStore['getEntries']> {
  const keys = redis.keysOf(productId);
  // No buyer has the empty id, which keeps the command valid when there are no others.
  const [first, rows] = await redis.readAtomic<[Texts]>(keys, ['HMGET', keys.entries, ...buyerIds, '']);
  const entries = buyerIds.flatMap((buyerId, i) => (rows[i] ? decodeEntry(buyerId, rows[i]) : []));
  const groups = first.product?.waitingList?.groups ?? [];
  const countsAhead = ({ variantId, rank, orderNumber }: Entry): ReadCommand[] =>
    groups
      .filter((group) => orderNumber === null && group.variantId === variantId)
      .map((group) => ['ZLEXCOUNT', keys.waiting, `[${groupPrefix(group)}`, `(${groupPrefix(group)}${rank}`]);
  const commands = entries.map(countsAhead);
  const [[, ...counts], { meta, orders }] = await Promise.all([
    redis.readAtomic<number[]>(keys, ...commands.flat()),
    readOrders(
      redis,
      keys,
      entries.map(({ orderNumber }) => orderNumber ?? 0),
    ),
  ]);
  // The product may have been deleted, and even made anew, between the reads.
  if (meta.incarnation !== first.incarnation) return { meta, entries: [] };
  const sumOfNext = (length: number): number =>
    counts.splice(0, length).reduce((sum, count) => sum + count, 0);
  return {
    meta,
    entries: entries.map((entry, i) => ({ entry, ahead: sumOfNext(commands[i]!.length), order: orders[i] })),
  };
}

function nextText(text: string): string {
  return text.slice(0, -1) + String.fromCharCode(text.charCodeAt(text.length - 1) + 1);
}
