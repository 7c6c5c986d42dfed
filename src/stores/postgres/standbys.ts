import { Coalescer } from '../../backends/coalescer.js';
import type { Position } from '../../stock/store/store.js';
import type { Database } from './database.js';
import { sql } from './sql.js';

const STANDBY_WAIT_MS = 1000;
const MAX_CHECKS_PER_CALL = 1000;
const MAX_CONFIRMED = 10_000;

interface Check extends Position {
  productId: string;
  unusedKeys: string[];
  /** Of the server that the caller has just read. */
  serverStart: string;
}

/**
 * Learns whether the synchronous standbys have a commit. That the primary shows it proves nothing: it also shows a
 * commit whose wait was cancelled, and every commit that it recovered after a crash.
 */
export class Standbys {
  /** The ids of commits that returned normally, and so have waited for the standbys themselves. */
  private readonly confirmed = new Set<string>();
  private readonly checks = new Coalescer<Check, boolean>(
    (checks) => this.probe(checks),
    MAX_CHECKS_PER_CALL,
  );

  constructor(private readonly database: Database) {}

  confirm(commitId: string, waitedMs: number): void {
    this.confirmed.add(commitId);
    if (this.confirmed.size > MAX_CONFIRMED) this.confirmed.delete(this.confirmed.values().next().value!);
    this.database.options.onReplicaWait?.(waitedMs);
  }

  async awaitDurable(productId: string, position: Position, unusedKeys: string[]): Promise<boolean> {
    // A confirmation serves only its own batch. A later read may come from a primary that has been replaced.
    if (unusedKeys.length === 0 && this.confirmed.delete(position.commitId)) return true;
    try {
      return await this.checks.add({
        productId,
        ...position,
        unusedKeys,
        serverStart: this.database.serverStart,
      });
    } catch (error) {
      this.database.logger.warn('Could not wait for the standbys', error);
      return false;
    }
  }

  /** Checks that this server has each commit, in a transaction that ends only once the standbys have it too. */
  private async probe(checks: Check[]): Promise<boolean[]> {
    const started = performance.now();
    const rows = await this.database.send<{ holds: boolean }>(
      [
        sql`SELECT probe_standbys()`,
        sql`
        SELECT CASE WHEN c.event = 0 THEN p.ref IS NULL ELSE commit_at(p.ref, c.event) = c."commitId" END
          AND NOT EXISTS (
            SELECT FROM unnest(c."unusedKeys") AS unused,
              LATERAL (SELECT FROM idempotency_keys WHERE product_ref = p.ref AND key = unused LIMIT 1) used) AS holds
        FROM jsonb_array_elements(${checks}) WITH ORDINALITY AS asked (item, position)
        CROSS JOIN jsonb_to_record(item) AS c ("productId" text, event bigint, "commitId" text, "unusedKeys" text[])
        LEFT JOIN LATERAL (SELECT ref FROM products WHERE id = c."productId" LIMIT 1) p ON true
        ORDER BY position`,
      ],
      { pool: 'turns', timeoutMs: STANDBY_WAIT_MS },
    );
    this.database.options.onReplicaWait?.(performance.now() - started);
    // A new primary has the old one's commits, but cannot vouch for what the old one lacked.
    return rows.map(({ holds }, i) => holds && checks[i]!.serverStart === this.database.serverStart);
  }
}
