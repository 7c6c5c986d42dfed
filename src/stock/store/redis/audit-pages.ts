import { Script } from '../../../redis/script.js';
import type { Order } from '../../rules/model.js';
import type { AuditPage } from '../store.js';
import type { ReadCommand, StoreConnection } from './connection.js';
import { afterBuyer, decodeBuyerOrder, decodeOrder, encodeBuyerOrder } from './format.js';
import type { ProductKeys } from './keys.js';
import { decodeMeta, type MetaReply } from './product-meta.js';
import { pairUp } from './snapshot.js';

type Texts = (string | null)[];
type BuyerTotals = [MetaReply, members: string[], totals: Texts];

const BUYER_TOTALS = new Script<BuyerTotals>(new URL('./lua/buyer-totals.lua', import.meta.url));
const PAGE_SIZE = 1000;

export async function* auditPages(redis: StoreConnection, productId: string): AsyncIterable<AuditPage> {
  const keys = redis.keysOf(productId);
  const [meta, orders, holds, ordersWithBuyer, newest] = await redis.readAtomic<
    [number, number, number, [string][]]
  >(
    keys,
    ['HLEN', keys.orders],
    ['ZCARD', keys.holds],
    ['ZCARD', keys.buyerOrders],
    ['XREVRANGE', keys.log, '+', '-', 'COUNT', 1],
  );
  yield {
    meta,
    kind: 'counts',
    orders,
    holds,
    ordersWithBuyer,
    lastCommitAtEvent: parseInt(newest[0]?.[0] ?? '0', 10),
  };
  yield* orderPages(redis, keys, Math.max(orders, meta.product?.orderCount ?? 0));
  yield* buyerPages(redis, keys);
}

async function* orderPages(
  redis: StoreConnection,
  keys: ProductKeys,
  count: number,
): AsyncIterable<AuditPage> {
  for (let first = 1; first <= count; first += PAGE_SIZE) {
    const numbers = Array.from({ length: Math.min(PAGE_SIZE, count - first + 1) }, (_, i) => first + i);
    const [meta, rows, deadlines] = await redis.readAtomic<[Texts, Texts]>(
      keys,
      ['HMGET', keys.orders, ...numbers],
      ['ZMSCORE', keys.holds, ...numbers],
    );
    const orders = numbers.map((number, i) => ({
      number,
      order: tryDecodeOrder(rows[i]),
      lapsesAt: deadlines[i] ? Number(deadlines[i]) : null,
    }));
    yield { meta, kind: 'orders', orders };
  }
}

function tryDecodeOrder(row: string | null | undefined): Order | 'missing' | 'unreadable' {
  try {
    return row ? decodeOrder(row) : 'missing';
  } catch {
    return 'unreadable';
  }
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
      totals: pairUp(buyerIds, totals),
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
    const [meta, ...counts] = await redis.readAtomic<number[]>(keys, ...buyerIds.map(countOrders));
    yield { meta, kind: 'buyersWithoutOrders', buyerIds: buyerIds.filter((_, i) => counts[i] === 0) };
    cursor = next;
  } while (cursor !== '0');
}
