import { Script } from '../../backends/redis/script.js';
import { MAX_ENTRY_QUANTITY, type Buyer } from '../../stock/rules/model.js';
import type { QueueHead, QueueQuery } from '../../stock/rules/read-set.js';
import { AFTER_RANKS, RANK_LENGTH } from '../../stock/rules/waiting-list.js';
import type { StockStore } from '../../stock/store/store.js';
import type { StoreConnection } from './connection.js';
import { decodeBuyers, decodeEntry, decodeMeta, decodeOrder, encodeWaiting } from './format.js';
import { orUnreadable, queuePrefix, type MetaReply } from './format.js';

type Texts = (string | null)[];
type WaitingReply = [version: string | null, ...queues: [members: string[], entries: Texts, buyers: Texts][]];
type EntryReply = [entry: string | null, ahead: number, order: string | null, reference: string | null];

const READ_ENTRIES = new Script<[MetaReply, ...EntryReply[]]>(
  new URL('./lua/read-entries.lua', import.meta.url),
);
const READ_WAITING = new Script<WaitingReply>(new URL('./lua/read-waiting.lua', import.meta.url));

const QUANTITIES = Array.from({ length: MAX_ENTRY_QUANTITY }, (_, i) => (i + 1).toString(36)).join('');

/** The entries that a turn may serve and their buyers, as they stand at `version`. */
export async function readWaiting(
  redis: StoreConnection,
  productId: string,
  queries: QueueQuery[],
): Promise<{ version: string | null; waiting: QueueHead[]; buyers: Map<string, Buyer> }> {
  const ranges = queries.map((query) => {
    const prefix = queuePrefix(query);
    const buyerStartsAt = Buffer.byteLength(prefix) + RANK_LENGTH + 1;
    return [`[${prefix}${query.from}`, `(${prefix}${AFTER_RANKS}`, query.limit + 1, buyerStartsAt].map(
      String,
    );
  });
  const { all } = redis.keysOf(productId);
  const [version, ...queues] = await READ_WAITING.run(redis.client, all, [JSON.stringify(ranges)]).catch(
    redis.fail,
  );
  const buyers = new Map<string, Buyer>();
  const waiting = queues.map(([members, rows, buyerRows], index) => {
    const query = queries[index]!;
    const rankAt = queuePrefix(query).length;
    const buyerIds = members.map((member) => member.slice(rankAt + RANK_LENGTH));
    decodeBuyers(buyerIds, buyerRows, buyers);
    const entries = members.slice(0, query.limit).flatMap((member, i) => {
      const entry = orUnreadable(() => decodeEntry(buyerIds[i]!, rows[i] ?? ''));
      return entry !== 'unreadable' && entry.orderNumber === null && encodeWaiting(entry) === member
        ? entry
        : [];
    });
    return { ...query, entries, nextRank: members[query.limit]?.slice(rankAt, rankAt + RANK_LENGTH) };
  });
  return { version, waiting, buyers };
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
