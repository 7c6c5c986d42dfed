import type { Database } from './database.js';
import { identifier, sql, type Sql } from './sql.js';

const EVERY_MS = 10_000;
const STEP_MS = 10_000;
const ROWS_PER_STEP = 5000;
/** A row of `commits` holds up to a few thousand events. */
const COMMITS_PER_STEP = 200;
const PRODUCTS_PER_ROUND = 100;
const PRODUCT_TABLES = [
  'orders',
  'order_items',
  'idempotency_keys',
  'buyers',
  'entries',
  'waiting_counts',
  'variants',
  'variant_groups',
  'index_members',
  'commits',
];

/**
 * Removes the rows of deleted products and the rate limit's old counts, in short transactions on one connection.
 * Every instance does so, which also finishes the work of one that died.
 */
export class Purger {
  private running = false;
  private dueAt = 0;

  constructor(private readonly database: Database) {}

  runSoon(): void {
    this.dueAt = 0;
  }

  runIfDue(): void {
    if (this.running || performance.now() < this.dueAt) return;
    this.running = true;
    this.dueAt = performance.now() + EVERY_MS;
    // The database has logged the failure, and the next round goes on from there.
    void this.purge()
      .catch(() => undefined)
      .finally(() => (this.running = false));
  }

  private async purge(): Promise<void> {
    await this.deleteAll('rate_counts', sql`resets_at < now()`, ROWS_PER_STEP);
    const deleted = await this.database.query<{ ref: string }>(
      sql`SELECT ref FROM products WHERE id IS NULL LIMIT ${PRODUCTS_PER_ROUND}`,
    );
    if (deleted.length === PRODUCTS_PER_ROUND) this.runSoon();
    for (const { ref } of deleted) {
      for (const table of PRODUCT_TABLES)
        await this.deleteAll(
          table,
          sql`product_ref = ${ref}`,
          table === 'commits' ? COMMITS_PER_STEP : ROWS_PER_STEP,
        );
      // Another instance may hold rows that this one skipped, and may yet fail to delete them.
      const empty = sql`(SELECT count FROM tables_in_use(ref)) = 0 AND NOT EXISTS (SELECT FROM waiting_counts WHERE product_ref = ref)`;
      await this.deleteAll('products', sql`ref = ${ref} AND ${empty}`, ROWS_PER_STEP);
    }
  }

  private async deleteAll(tableName: string, condition: Sql, perStep: number): Promise<void> {
    const table = identifier(tableName);
    const step = sql`
      WITH gone AS (
        DELETE FROM ${table} WHERE ctid = ANY (ARRAY(
          SELECT ctid FROM ${table} WHERE ${condition} LIMIT ${perStep} FOR UPDATE SKIP LOCKED)) RETURNING 1)
      SELECT count(*)::integer FROM gone`;
    for (let count = perStep; count === perStep;) {
      count = (await this.database.query<{ count: number }>(step, { durable: false, timeoutMs: STEP_MS }))[0]!
        .count;
    }
  }
}
