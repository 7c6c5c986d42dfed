import type { OrderRange, StockStore } from '../store.js';
import type { StoreConnection } from './connection.js';
import { afterBuyer, decodeBuyerOrder, decodeOrder, encodeBuyerOrder } from './format.js';

export async function listOrders(
  redis: StoreConnection,
  productId: string,
  { after, limit, buyerId }: OrderRange,
): ReturnType<StockStore['listOrders']> {
  const keys = redis.keysOf(productId);
  let numbers: number[];
  if (buyerId === undefined) {
    numbers = Array.from({ length: limit }, (_, i) => after + 1 + i);
  } else {
    const range = [`(${encodeBuyerOrder(buyerId, after)}`, afterBuyer(buyerId), 'BYLEX', 'LIMIT', 0, limit];
    const [, members] = await redis.readAtomic<[string[]]>(keys, ['ZRANGE', keys.buyerOrders, ...range]);
    numbers = members.map((member) => decodeBuyerOrder(member).number);
  }
  const [meta, [anchor, ...rows]] = await redis.readAtomic<[(string | null)[]]>(keys, [
    'HMGET',
    keys.orders,
    after,
    ...numbers,
  ]);
  const orders = rows.filter((row) => row !== null).map(decodeOrder);
  return {
    meta,
    anchor: anchor ? decodeOrder(anchor) : undefined,
    // Between the two reads, the product may have been made anew and the numbers given to other buyers.
    orders: buyerId === undefined ? orders : orders.filter((order) => order.buyerId === buyerId),
  };
}
