import { Script } from '../../backends/redis/script.js';
import type { AuditPage } from '../../stock/store/store.js';
import type { ReadCommand, StoreConnection } from './connection.js';
import {
  afterBuyer,
  decodeBuyerOrder,
  decodeBuyers,
  decodeEntry,
  decodeMeta,
  decodeOrder,
} from './format.js';
import { decodeParts, encodeBuyerOrder, encodeWaiting, orUnreadable, type MetaReply } from './format.js';
import type { ProductKeys } from './keys.js';
import { orderCommands } from './orders.js';

type Texts = (string | null)[];
type BuyerTotals = [MetaReply, members: string[], totals: Texts];

const BUYER_TOTALS = new Script<BuyerTotals>(new URL('./lua/buyer-totals.lua', import.meta.url));
const PAGE_SIZE = 1000;

export async function* auditPages(redis: StoreConnection, productId: string): AsyncIterable<AuditPage> {
  const keys = redis.keysOf(productId);
  const [meta, orders, holds, ordersWithBuyer, entries, waitingEntries, keyCount, parts, newest] =
    await redis.readAtomic<[number, number, number, number, number, number, string[], [string][]]>(
      keys,
      ['HLEN', keys.orders],
      ['ZCARD', keys.holds],
      ['ZCARD', keys.buyerOrders],
      ['HLEN', keys.entries],
      ['ZCARD', keys.waiting],
      ['HLEN', keys.idempotency],
      ['HGETALL', keys.parts],
      ['XREVRANGE', keys.log, '+', '-', 'COUNT', 1],
    );
  yield {
    meta,
    kind: 'counts',
    orders,
    holds,
    ordersWithBuyer,
    entries,
    waitingEntries,
    lastCommitAtEvent: parseInt(newest[0]?.[0] ?? '0', 10),
    keys: keyCount,
    parts: decodeParts(parts.filter((_, i) => i % 2 === 1)),
  };
  yield* orderPages(redis, keys, Math.max(orders, meta.product?.orderCount ?? 0));
  yield* buyerPages(redis, keys);
  if (entries > 0) yield* entryPages(redis, keys);
}

async function* orderPages(
  redis: StoreConnection,
  keys: ProductKeys,
  count: number,
): AsyncIterable<AuditPage> {
  for (let first = 1; first <= count; first += PAGE_SIZE) {
    const numbers = Array.from({ length: Math.min(PAGE_SIZE, count - first + 1) }, (_, i) => first + i);
    const [meta, rows, references, deadlines] = await redis.readAtomic<[Texts, Texts, Texts]>(
      keys,
      ...orderCommands(keys, numbers),
      ['ZMSCORE', keys.holds, ...numbers],
    );
    const orders = numbers.map((number, i) => ({
      number,
      order: rows[i] ? orUnreadable(() => decodeOrder(rows[i]!, references[i])) : ('missing' as const),
      lapsesAt: deadlines[i] ? Number(deadlines[i]) : null,
    }));
    yield { meta, kind: 'orders', orders };
  }
}

async function* entryPages(redis: StoreConnection, keys: ProductKeys): AsyncIterable<AuditPage> {
  let cursor = '0';
  do {
    const [next, pairs] = await redis.client
      .hscan(keys.entries, cursor, 'COUNT', PAGE_SIZE)
      .catch(redis.fail);
    cursor = next;
    const scanned = pairs.flatMap((buyerId, i) => (i % 2 === 0 ? { buyerId, row: pairs[i + 1]! } : []));
    if (scanned.length === 0) continue;
    const entries = scanned.map(({ buyerId, row }) => ({
      buyerId,
      entry: orUnreadable(() => decodeEntry(buyerId, row)),
    }));
    const [meta, rows, scores] = await redis.readAtomic<[Texts, Texts]>(
      keys,
      ['HMGET', keys.entries, ...scanned.map(({ buyerId }) => buyerId)],
      [
        'ZMSCORE',
        keys.waiting,
        ...entries.map(({ entry }) => (entry === 'unreadable' ? '' : encodeWaiting(entry))),
      ],
    );
    // An entry that changed between the two reads was just rewritten by a commit, so it is left out.
    const page = entries.map((one, i) => ({ ...one, listed: scores[i] !== null }));
    yield { meta, kind: 'entries', entries: page.filter((_, i) => rows[i] === scanned[i]!.row) };
  } while (cursor !== '0');
}

async function* buyerPages(redis: StoreConnection, keys: ProductKeys): AsyncIterable<AuditPage> {
  let lastBuyerId = '';
  let buyerCount = 0;
  for (let from: string | undefined = '-'; from !== undefined;) {
    const [meta, members, totals]: BuyerTotals = await BUYER_TOTALS.run(redis.client, keys.all, [
      from,
      PAGE_SIZE,
      lastBuyerId,
    ]).catch(redis.fail);
    const orders = members.map(decodeBuyerOrder);
    const buyerIds = [lastBuyerId, ...orders.map(({ buyerId }) => buyerId)];
    yield {
      meta: decodeMeta(keys.productId, meta),
      kind: 'buyers',
      orders,
      totals: decodeBuyers(buyerIds, totals),
    };
    buyerCount += new Set(buyerIds).size - 1;
    lastBuyerId = buyerIds.at(-1)!;
    from = members.length < PAGE_SIZE ? undefined : `(${members.at(-1)}`;
  }
  // Buyers who came meanwhile also make the counts differ, so a difference is only a reason to look.
  const [, storedCount] = await redis.readAtomic<[number]>(keys, ['HLEN', keys.buyers]);
  if (storedCount !== buyerCount) yield* buyersWithoutOrders(redis, keys);
}

async function* buyersWithoutOrders(redis: StoreConnection, keys: ProductKeys): AsyncIterable<AuditPage> {
  const countOrders = (id: string): ReadCommand => [
    'ZLEXCOUNT',
    keys.buyerOrders,
    `(${encodeBuyerOrder(id, 0)}`,
    afterBuyer(id),
  ];
  let cursor = '0';
  do {
    const [, [next, pairs]] = await redis.readAtomic<[[string, string[]]]>(keys, [
      'HSCAN',
      keys.buyers,
      cursor,
      'COUNT',
      500,
    ]);
    const buyerIds = pairs.filter((_, i) => i % 2 === 0);
    cursor = next;
    if (buyerIds.length === 0) continue;
    const [meta, rows, ...counts] = await redis.readAtomic<[Texts, ...number[]]>(
      keys,
      ['HMGET', keys.buyers, ...buyerIds],
      ...buyerIds.map(countOrders),
    );
    const withoutOrders = rows.map((row, i) => (counts[i] === 0 ? row : null));
    yield { meta, kind: 'buyersWithoutOrders', buyers: decodeBuyers(buyerIds, withoutOrders) };
  } while (cursor !== '0');
}
