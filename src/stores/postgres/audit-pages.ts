import type { AuditPage, ProductMeta } from '../../stock/store/store.js';
import type { Database } from './database.js';
import { readWithMeta } from './products.js';
import { decodeBuyers, decodeEntry, decodeOrder, decodeParts, isReadable } from './rows.js';
import type { BuyerRow, EntryRow, OrderRow, PartsRow } from './rows.js';
import { sql, type Sql } from './sql.js';

const PAGE_SIZE = 1000;
/** Counting reads every order of the product. */
const COUNT_MS = 60_000;

type Counts = Omit<AuditPage & { kind: 'counts' }, 'meta' | 'kind' | 'parts'>;
type Page<Row> = { meta: ProductMeta; rows: Row[] };
type ReadPage = <Row>(rows: Sql) => Promise<Page<Row>>;

export async function* auditPages(database: Database, productId: string): AsyncIterable<AuditPage> {
  const { meta, counts, parts } = await readWithMeta<{ counts: Counts; parts: PartsRow }>(
    database,
    productId,
    sql`(
      SELECT to_json(counted) FROM (
        SELECT * FROM
          (SELECT count(*) AS orders, count(*) FILTER (WHERE status = 'held') AS holds, count(buyer_id) AS "ordersWithBuyer"
           FROM orders WHERE product_ref = p.ref) o,
          (SELECT count(*) AS keys FROM idempotency_keys WHERE product_ref = p.ref) k,
          (SELECT count(*) AS entries FROM entries WHERE product_ref = p.ref) e,
          (SELECT coalesce(sum(waiting), 0) AS "waitingEntries" FROM waiting_counts WHERE product_ref = p.ref AND level = 1) w,
          (SELECT coalesce(max(first_event), 0) AS "lastCommitAtEvent" FROM commits WHERE product_ref = p.ref) c
      ) counted) AS counts, parts_json(p.ref) AS parts`,
    { timeoutMs: COUNT_MS },
  );
  yield { meta, kind: 'counts', ...counts, parts: decodeParts(parts) };

  const read: ReadPage = <Row>(rows: Sql) =>
    readWithMeta<{ rows: Row[] }>(database, productId, sql`array_to_json(ARRAY(${rows})) AS rows`);
  yield* orderPages(read, Math.max(counts.orders, meta.product?.orderCount ?? 0));
  yield* buyerPages(read);
  yield* buyersWithoutOrders(read);
  if (counts.entries > 0) yield* entryPages(read);
}

async function* orderPages(read: ReadPage, count: number): AsyncIterable<AuditPage> {
  for (let first = 1; first <= count; first += PAGE_SIZE) {
    const length = Math.min(PAGE_SIZE, count - first + 1);
    // A turn finds a hold only if it lapses no earlier than the product's first_hold_at.
    const { meta, rows } = await read<[OrderRow, findable: boolean | null]>(sql`
      SELECT json_build_array(body, status = 'held' AND expires_at >= p.first_hold_at) FROM order_json
      WHERE product_ref = p.ref AND number >= ${first} AND number < ${first + length} ORDER BY number`);
    const orders: (AuditPage & { kind: 'orders' })['orders'] = Array.from({ length }, (_, i) => ({
      number: first + i,
      order: 'missing',
      lapsesAt: null,
    }));
    for (const [row, findable] of rows) {
      const order = decodeOrder(row);
      orders[order.number - first] = {
        number: order.number,
        order,
        lapsesAt: findable ? order.expiresAt : null,
      };
    }
    yield { meta, kind: 'orders', orders };
  }
}

async function* buyerPages(read: ReadPage): AsyncIterable<AuditPage> {
  let last: { buyerId: string; number: number } | undefined = { buyerId: '', number: 0 };
  while (last) {
    // The first row stands for the last buyer of the page before, whose total may have changed since.
    const { meta, rows }: Page<[buyerId: string, number: number, BuyerRow | null]> = await read(sql`
      SELECT json_build_array(buyer_id, number, (SELECT body FROM buyer_json WHERE product_ref = p.ref AND id = buyer_id))
      FROM (
        SELECT ${last.buyerId} AS buyer_id, 0 AS number
        UNION ALL (
          SELECT buyer_id, number FROM orders
          WHERE product_ref = p.ref AND buyer_id IS NOT NULL AND (buyer_id, number) > (${last.buyerId}, ${last.number})
          ORDER BY buyer_id, number LIMIT ${PAGE_SIZE})) listed
      ORDER BY buyer_id, number`);
    const orders = rows.slice(1).map(([buyerId, number]) => ({ buyerId, number }));
    const totals = decodeBuyers(rows.flatMap(([, , buyer]) => (buyer ? [buyer] : [])));
    yield { meta, kind: 'buyers', orders, totals };
    last = orders[PAGE_SIZE - 1];
  }
}

async function* buyersWithoutOrders(read: ReadPage): AsyncIterable<AuditPage> {
  let after: string | undefined = '';
  while (after !== undefined) {
    const { meta, rows }: Page<[BuyerRow, hasOrders: boolean | null]> = await read(sql`
      SELECT json_build_array(b.body, (SELECT true FROM orders WHERE product_ref = p.ref AND buyer_id = b.id ORDER BY number LIMIT 1))
      FROM buyer_json b WHERE product_ref = p.ref AND b.id > ${after} ORDER BY b.id LIMIT ${PAGE_SIZE}`);
    const buyers = decodeBuyers(rows.flatMap(([buyer, hasOrders]) => (hasOrders ? [] : [buyer])));
    if (buyers.size > 0) yield { meta, kind: 'buyersWithoutOrders', buyers };
    after = rows[PAGE_SIZE - 1]?.[0][0];
  }
}

async function* entryPages(read: ReadPage): AsyncIterable<AuditPage> {
  let after: string | undefined = '';
  while (after !== undefined) {
    const { meta, rows }: Page<EntryRow> = await read(sql`
      SELECT body FROM entry_json WHERE product_ref = p.ref AND buyer_id > ${after} ORDER BY buyer_id LIMIT ${PAGE_SIZE}`);
    // PostgreSQL itself keeps the index of waiting entries.
    const entries = rows.map(decodeEntry).map((entry) => ({
      buyerId: entry.buyerId,
      entry: isReadable(entry) ? entry : ('unreadable' as const),
      listed: entry.orderNumber === null,
    }));
    yield { meta, kind: 'entries', entries };
    after = entries[PAGE_SIZE - 1]?.buyerId;
  }
}
