import { Coalescer } from '../../backends/coalescer.js';
import { withTimeout } from '../../backends/timeout.js';
import type { Instant } from '../../stock/rules/model.js';
import { RATE_WINDOW_MS, type RateCounter, type StoreMonitor } from '../../stock/store/services.js';
import type { Database } from './database.js';
import type { PostgresDoctor } from './doctor/examine.js';
import { readStandbys } from './doctor/facts.js';
import { sql, textRows } from './sql.js';

const MAX_COUNTS_PER_CALL = 5000;

type Count = Awaited<ReturnType<RateCounter['add']>>;

/** All the counts that gather during one round trip share the next. */
export function postgresRateCounter(database: Database): RateCounter {
  const counts = new Coalescer<[key: string, delta: number], Count>(
    async (steps) => {
      const sums = new Map<string, number>();
      for (const [key, delta] of steps) sums.set(key, (sums.get(key) ?? 0) + delta);
      // Every instance locks the rows in the same order, so that none can deadlock with another.
      const rows = await database.query<Count & { key: string }>(
        sql`
        INSERT INTO rate_counts AS stored (key, count, resets_at)
        SELECT key, delta::integer, now() + ${RATE_WINDOW_MS} * interval '1 ms'
        FROM ROWS FROM (${textRows([...sums.keys()])}, json_array_elements_text(${[...sums.values()]})) AS steps (key, delta)
        ORDER BY key COLLATE "C"
        ON CONFLICT (key) DO UPDATE SET
          count = excluded.count + CASE WHEN stored.resets_at > now() THEN stored.count ELSE 0 END,
          resets_at = CASE WHEN stored.resets_at > now() THEN stored.resets_at ELSE excluded.resets_at END
        RETURNING key, count, (ms_of(resets_at) - ms_of(clock_timestamp()))::integer AS "resetsInMs"`,
        { pool: 'turns', durable: false },
      );
      // Each caller gets the count as it stood after its own step.
      const running = new Map(
        rows.map(({ key, count, resetsInMs }) => [key, { count: count - sums.get(key)!, resetsInMs }]),
      );
      return steps.map(([key, delta]) => {
        const current = running.get(key)!;
        current.count += delta;
        return { ...current };
      });
    },
    MAX_COUNTS_PER_CALL,
    setImmediate,
  );
  return { add: (key, delta) => counts.add([key, delta]) };
}

export function postgresMonitor(database: Database, doctor: PostgresDoctor): StoreMonitor {
  const { queries } = database.pools;
  return {
    examine: () => doctor.examine(),
    findings: () => doctor.watch.findings,
    async storeId() {
      return (await database.query<{ id: string }>(sql`SELECT id FROM store_id`))[0]!.id;
    },
    async replicas(timeoutMs) {
      const standbys = await withTimeout(timeoutMs, readStandbys(queries)).catch(() => undefined);
      if (!standbys) return [];
      // A role without pg_monitor sees that a standby is connected, and no more.
      const replicas = standbys.map(({ name, state, lagBytes, lagSeconds }) => ({
        address: name,
        online: state === null || state === 'streaming',
        lagBytes: lagBytes ?? NaN,
        lagSeconds: lagSeconds ?? NaN,
      }));
      return [{ master: queries.address, replicas }];
    },
    async addHeartbeat(text, keepMs) {
      await database.query(
        sql`
          WITH added AS (INSERT INTO heartbeats VALUES (clock_timestamp(), ${text}))
          DELETE FROM heartbeats WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM heartbeats WHERE at < now() - ${keepMs} * interval '1 ms' FOR UPDATE SKIP LOCKED))`,
        { durable: false },
      );
    },
    async readHeartbeats(limit) {
      const [row] = await database.query<{ now: string; beats: { at: Instant; text: string }[] }>(sql`
        SELECT clock_ms() AS now, array_to_json(ARRAY(
          SELECT json_build_object('at', ms_of(date_trunc('milliseconds', at)), 'text', text)
          FROM heartbeats ORDER BY at DESC LIMIT ${limit})) AS beats`);
      return { now: Number(row!.now), beats: row!.beats };
    },
  };
}
