import type { OrderRange, StockStore } from '../../stock/store/store.js';
import type { Database } from './database.js';
import { readWithMeta } from './products.js';
import { decodeOrder, type OrderRow } from './rows.js';
import { sql } from './sql.js';

export async function listOrders(
  database: Database,
  productId: string,
  { after, limit, buyerId }: OrderRange,
): ReturnType<StockStore['listOrders']> {
  const byBuyer = buyerId === undefined ? sql`` : sql`AND buyer_id = ${buyerId}`;
  const { meta, anchor, orders } = await readWithMeta<{ anchor: OrderRow | null; orders: OrderRow[] }>(
    database,
    productId,
    sql`
      (SELECT body FROM order_json WHERE product_ref = p.ref AND number = ${after}) AS anchor,
      array_to_json(ARRAY(
        SELECT body FROM order_json WHERE product_ref = p.ref AND number > ${after} ${byBuyer}
        ORDER BY number LIMIT ${limit})) AS orders`,
    { settled: true },
  );
  return { meta, anchor: anchor ? decodeOrder(anchor) : undefined, orders: orders.map(decodeOrder) };
}
