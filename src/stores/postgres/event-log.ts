import type { Instant, SaleEvent } from '../../stock/rules/model.js';
import type { DeliveryUpdate, StockStore } from '../../stock/store/store.js';
import type { Database } from './database.js';
import { readWithMeta } from './products.js';
import { sql } from './sql.js';

type CommitRow = [commitId: string, at: Instant, firstEvent: number, events: SaleEvent[]];

export async function readEvents(
  database: Database,
  productId: string,
  first: number,
  last: number,
): ReturnType<StockStore['readEvents']> {
  const { meta, rows } = await readWithMeta<{ rows: CommitRow[] }>(
    database,
    productId,
    sql`
      array_to_json(ARRAY(
        SELECT json_build_array(id, ms_of(at), first_event, events) FROM commits
        WHERE product_ref = p.ref AND first_event <= ${last} AND first_event >= (
          SELECT coalesce(max(first_event), 0) FROM (
            SELECT first_event FROM commits WHERE product_ref = p.ref AND first_event <= ${first}
            ORDER BY first_event DESC LIMIT 1) holder)
        ORDER BY first_event)) AS rows`,
  );
  return {
    meta,
    commits: rows.map(([commitId, at, firstEvent, events]) => ({
      commitId,
      at,
      firstEvent,
      events: () => events,
    })),
  };
}

export function saveDelivery(
  database: Database,
  productId: string,
  { expected, to, error }: DeliveryUpdate,
): Promise<boolean> {
  // It waits on the server for a commit in flight, and for nobody else who has locked the row.
  const save = [
    sql`SELECT pg_advisory_xact_lock(commit_lock(${productId}))`,
    sql`
      WITH free AS (SELECT ref FROM products WHERE id = ${productId} FOR NO KEY UPDATE SKIP LOCKED),
        saved AS (
          UPDATE products SET delivered = ${to.event}, delivery_error = ${error}
          WHERE ref = (SELECT ref FROM free) AND delivered = coalesce(${expected ?? null}, delivered)
            AND event_count >= ${to.event} AND commit_at(ref, ${to.event}) = ${to.commitId}
          RETURNING ref)
      SELECT CASE WHEN EXISTS (SELECT FROM free) OR NOT EXISTS (SELECT FROM products WHERE id = ${productId})
        THEN EXISTS (SELECT FROM saved) END AS saved`,
  ];
  // If a crash undoes the deliverer's own step, some webhooks are repeated. An operator's step must last.
  const options = { durable: expected === undefined };
  return database.whenUnlocked(
    async () => (await database.query<{ saved: boolean | null }>(save, options))[0]!.saved,
  );
}
