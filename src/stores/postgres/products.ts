import type { DueWork, ProductList, ProductMeta } from '../../stock/store/store.js';
import type { CallOptions, Database } from './database.js';
import { decodeMeta, type MetaRow } from './rows.js';
import { sql, textRows, type Sql } from './sql.js';

/** The time at which the server received the call. */
const NOW = sql`date_trunc('milliseconds', now())`;
const META = sql`meta_json(p, ms_of(${NOW})) AS meta`;
const DUE_AT = sql`least(first_hold_at, list_due_at)`;

/**
 * The product's meta data and `columns`, all from one snapshot. The columns refer to the product's row as `p`.
 * With `settled`, it first waits for a commit in flight, so that what it does not find cannot land late.
 */
export async function readWithMeta<Columns>(
  database: Database,
  productId: string,
  columns: Sql,
  options: CallOptions & { settled?: boolean } = {},
): Promise<Omit<Columns, 'meta'> & { meta: ProductMeta }> {
  const read = sql`SELECT ${META}, ${columns} FROM (SELECT) AS one LEFT JOIN products p ON p.id = ${productId}`;
  const [row] = await database.query<Columns & { meta: MetaRow }>(
    options.settled ? [sql`SELECT settled_time(${productId}, true)`, read] : read,
    options,
  );
  return { ...row!, meta: decodeMeta(row!.meta, productId) };
}

/** Finds products: by id, in pages, and through the indexes of those that are live or have work. */
export class Products {
  /** Where the last full page of due work ended. */
  private readonly dueAfter: Partial<Record<DueWork, DueKey>> = {};

  constructor(private readonly database: Database) {}

  get(productIds: string[]): Promise<ProductMeta>[] {
    if (productIds.length === 0) return [];
    const rows = this.database.query<{ meta: MetaRow }>(sql`
      SELECT (SELECT ${META} FROM (SELECT) AS one LEFT JOIN products p ON p.id = asked.id)
      FROM ${textRows(productIds)} AS asked (id)`);
    return productIds.map(async (productId, i) => decodeMeta((await rows)[i]!.meta, productId));
  }

  async page(afterId: string | null, limit: number): Promise<ProductList> {
    const found = await this.where(sql`id > ${afterId ?? ''} ORDER BY id LIMIT ${limit + 1}`);
    return { items: found.slice(0, limit), next: found.length > limit ? found[limit - 1]!.productId : null };
  }

  live(limit: number): Promise<ProductMeta[]> {
    return this.where(sql`live_until > ${NOW} ORDER BY live_until LIMIT ${limit}`);
  }

  async due(kind: DueWork, limit: number): Promise<ProductMeta[]> {
    const { at, ref } = this.dueAfter[kind] ?? { at: null, ref: '0' };
    const which =
      kind === 'turn'
        ? sql`${DUE_AT} <= ${NOW} AND (${DUE_AT}, ref) > (coalesce(time_of(${at}), '-infinity'), ${ref}) ORDER BY ${DUE_AT}, ref`
        : sql`undelivered AND ref > ${ref} ORDER BY ref`;
    const rows = await this.database.query<DueKey & { meta: MetaRow }>(
      sql`SELECT ${META}, ms_of(${DUE_AT}) AS at, ref FROM products p WHERE ${which} LIMIT ${limit}`,
    );
    this.dueAfter[kind] = rows[limit - 1];
    return rows.map(({ meta }) => decodeMeta(meta)).filter(({ damaged }) => !damaged);
  }

  private async where(condition: Sql): Promise<ProductMeta[]> {
    const rows = await this.database.query<{ meta: MetaRow }>(
      sql`SELECT ${META} FROM products p WHERE ${condition}`,
    );
    return rows.map(({ meta }) => decodeMeta(meta));
  }
}

/** pg gives a bigint as text. */
interface DueKey {
  at: string | null;
  ref: string;
}
