import { MAX_ENTRY_QUANTITY } from '../../stock/rules/model.js';
import type { StockStore } from '../../stock/store/store.js';
import type { Database } from './database.js';
import { readWithMeta } from './products.js';
import { decodeEntry, decodeOrder, type EntryRow, type OrderRow } from './rows.js';
import { sql, textRows } from './sql.js';

/** The entries ahead of `e`: those under earlier short prefixes, under earlier long ones, and under its own. */
const AHEAD = sql`
  (SELECT coalesce(sum(waiting), 0) FROM waiting_counts
   WHERE product_ref = p.ref AND variant_id = e.variant_key AND level = 1 AND prefix < rank_prefix(e.rank, 1)) +
  (SELECT coalesce(sum(waiting), 0) FROM waiting_counts
   WHERE product_ref = p.ref AND variant_id = e.variant_key AND level = 2
     AND prefix > rank_prefix(e.rank, 1) AND prefix < rank_prefix(e.rank, 2)) +
  (SELECT count(*) FROM generate_series(1, ${MAX_ENTRY_QUANTITY}) AS units, LATERAL (
     SELECT FROM entry_json
     WHERE product_ref = p.ref AND variant_key = e.variant_key AND quantity = units AND order_number IS NULL
       AND rank > rank_prefix(e.rank, 2) AND rank < e.rank ORDER BY rank) near)`;

export async function getEntries(
  database: Database,
  productId: string,
  buyerIds: string[],
): ReturnType<StockStore['getEntries']> {
  const { meta, rows } = await readWithMeta<{ rows: [EntryRow, ahead: number, OrderRow | null][] }>(
    database,
    productId,
    sql`
      array_to_json(ARRAY(
        SELECT json_build_array(e.body, CASE WHEN e.order_number IS NULL THEN ${AHEAD} ELSE 0 END,
          (SELECT body FROM order_json WHERE product_ref = p.ref AND number = e.order_number))
        FROM ${textRows(buyerIds)} AS asked,
          LATERAL (SELECT * FROM entry_json WHERE product_ref = p.ref AND buyer_id = asked LIMIT 1) e)) AS rows`,
    { settled: true },
  );
  const entries = rows.map(([entry, ahead, order]) => ({
    entry: decodeEntry(entry),
    ahead,
    order: order ? decodeOrder(order) : undefined,
  }));
  return { meta, entries };
}
