import type { Order } from '../../stock/rules/model.js';
import type { OrderRange, ProductMeta, StockStore } from '../../stock/store/store.js';
import type { ReadCommand, StoreConnection } from './connection.js';
import { afterBuyer, decodeBuyerOrder, decodeOrder, encodeBuyerOrder, referenceField } from './format.js';
import type { ProductKeys } from './keys.js';

type Texts = (string | null)[];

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
  const {
    meta,
    orders: [anchor, ...found],
  } = await readOrders(redis, keys, [after, ...numbers]);
  const orders = found.filter((order) => order !== undefined);
  // Between the two reads, the product may have been made anew and the numbers given to other buyers.
  return {
    meta,
    anchor,
    orders: buyerId === undefined ? orders : orders.filter((order) => order.buyerId === buyerId),
  };
}

/** One order, or undefined, for each number. */
async function readOrders(
  redis: StoreConnection,
  keys: ProductKeys,
  numbers: number[],
): Promise<{ meta: ProductMeta; orders: (Order | undefined)[] }> {
  const commands = numbers.length > 0 ? orderCommands(keys, numbers) : [];
  const [meta, rows = [], references = []] = await redis.readAtomic<[Texts?, Texts?]>(keys, ...commands);
  return { meta, orders: rows.map((row, i) => (row === null ? undefined : decodeOrder(row, references[i]))) };
}

/** The commands that read these orders' rows, and the references that were added to them later. */
export function orderCommands(keys: ProductKeys, numbers: number[]): ReadCommand[] {
  return [
    ['HMGET', keys.orders, ...numbers],
    ['HMGET', keys.idempotency, ...numbers.map(referenceField)],
  ];
}
