import { Script } from '../../backends/redis/script.js';
import { MAX_ENTRY_QUANTITY } from '../../stock/rules/model.js';
import type { State, WaitingQuery } from '../../stock/rules/read-set.js';
import { RANK_LENGTH } from '../../stock/rules/waiting-list.js';
import type { StockStore } from '../../stock/store/store.js';
import type { StoreConnection } from './connection.js';
import { decodeEntry, decodeOrder, encodeWaiting, groupPrefix } from './format.js';
import { decodeMeta, type MetaReply } from './product-meta.js';

type Texts = (string | null)[];
type WaitingReply = [version: string | null, ...groups: [members: string[], entries: Texts, totals: Texts][]];
type EntryReply = [entry: string | null, ahead: number, order: string | null, reference: string | null];

const READ_ENTRIES = new Script<[MetaReply, ...EntryReply[]]>(
  new URL('./lua/read-entries.lua', import.meta.url),
);
const READ_WAITING = new Script<WaitingReply>(new URL('./lua/read-waiting.lua', import.meta.url));

/** Above every character of a rank. */
const AFTER_RANKS = '~';
const QUANTITIES = Array.from({ length: MAX_ENTRY_QUANTITY }, (_, i) => (i + 1).toString(36)).join('');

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
  const { all } = redis.keysOf(productId);
  const [meta, ...replies] = await READ_ENTRIES.run(redis.client, all, [QUANTITIES, ...buyerIds]).catch(
    redis.fail,
  );
  return {
    meta: decodeMeta(productId, meta),
    entries: replies.flatMap(([entry, ahead, order, reference], i) =>
      entry === null
        ? []
        : {
            entry: decodeEntry(buyerIds[i]!, entry),
            ahead,
            order: order === null ? undefined : decodeOrder(order, reference),
          },
    ),
  };
}

function nextText(text: string): string {
  return text.slice(0, -1) + String.fromCharCode(text.charCodeAt(text.length - 1) + 1);
}
