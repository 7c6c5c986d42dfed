// What the doctor asks the server. Any role may ask all of it, and none of it needs the store's schema.
import type { PostgresPool } from '../../../backends/postgres/pool.js';
import { sql, type Sql } from '../sql.js';

/** A role without pg_monitor gets null for all but the names. */
export interface Standby {
  name: string;
  application: string;
  state: string | null;
  syncState: string | null;
  lagBytes: number | null;
  lagSeconds: number | null;
}

export interface ServerFacts {
  settings: Record<(typeof SETTINGS)[number], string>;
  isStandby: boolean;
  /** As `Database.serverStart`. */
  serverStart: string;
  /** The physical slots whose standbys are away. */
  idleSlots: string[];
  role: string;
  /** Such as `INSERT on orders`. */
  lackingRights: string[];
  /** How many more connections this role could open. */
  spareConnections: number;
}

const SETTINGS = [
  'server_version',
  'server_encoding',
  'fsync',
  'full_page_writes',
  'synchronous_standby_names',
  'default_transaction_read_only',
  'autovacuum',
  'max_connections',
] as const;

/** Backup tools stream as standbys do, but nobody can promote them. */
const BACKUP_NAMES = 'basebackup|receive_?wal|barman';

/** An expression for the rights that the store needs and this role lacks. An empty schema has yet to be set up. */
function lackingRights(schema: string): Sql {
  return sql`ARRAY(
    WITH own AS (SELECT oid FROM pg_namespace WHERE nspname = ${schema}),
      relations AS (
        SELECT oid, relname, relkind FROM pg_class
        WHERE relnamespace = (SELECT oid FROM own) AND relkind IN ('r', 'v') AND relname !~ '_v[0-9]+$')
    SELECT 'CREATE on the database' WHERE NOT EXISTS (SELECT FROM own) AND NOT has_database_privilege(current_database(), 'CREATE')
    UNION ALL SELECT 'USAGE on the schema' FROM own WHERE NOT has_schema_privilege(oid, 'USAGE')
    UNION ALL SELECT 'CREATE on the schema' FROM own WHERE NOT EXISTS (SELECT FROM relations) AND NOT has_schema_privilege(oid, 'CREATE')
    UNION ALL SELECT needed || ' on ' || relname FROM relations, unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) AS needed
      WHERE (relkind = 'r' OR needed = 'SELECT') AND NOT has_table_privilege(oid, needed))`;
}

export async function readServerFacts(pool: PostgresPool, schema: string): Promise<ServerFacts> {
  const { statement } = sql`
    SELECT
      (SELECT json_object_agg(name, current_setting(name)) FROM json_array_elements_text(${SETTINGS}) AS name) AS settings,
      pg_is_in_recovery() AS "isStandby", rolname AS role, ${lackingRights(schema)} AS "lackingRights",
      round(date_part('epoch', pg_postmaster_start_time()) * 1000)::bigint AS "serverStart",
      ARRAY(SELECT slot_name::text FROM pg_replication_slots
            WHERE slot_type = 'physical' AND NOT active AND restart_lsn IS NOT NULL AND slot_name !~ ${BACKUP_NAMES}) AS "idleSlots",
      least(
        current_setting('max_connections')::integer - current_setting('superuser_reserved_connections')::integer - used.in_all,
        nullif(rolconnlimit, -1) - used.by_role,
        nullif(datconnlimit, -1) - used.in_database)::integer AS "spareConnections"
    FROM pg_roles, pg_database, (
      SELECT count(*) AS in_all, count(*) FILTER (WHERE usename = session_user) AS by_role,
             count(*) FILTER (WHERE datname = current_database()) AS in_database
      FROM pg_stat_activity WHERE datid IS NOT NULL AND usesysid IS NOT NULL) used
    WHERE rolname = session_user AND datname = current_database()`;
  return (await pool.query(statement)).rows[0] as ServerFacts;
}

/**
 * Backups are left out, and so are logical subscribers, which unlike standbys connect to a database.
 * `flush_lag` changes only when a reply comes, so the lag of a standby that is behind is the time since its last.
 */
export async function readStandbys(pool: PostgresPool): Promise<Standby[]> {
  const { statement } = sql`
    SELECT concat_ws('@', application_name, host(client_addr)) AS name, application_name AS application,
      state, sync_state AS "syncState", behind AS "lagBytes",
      CASE WHEN behind > 0 THEN date_part('epoch', greatest(flush_lag, clock_timestamp() - reply_time))
           WHEN behind <= 0 THEN 0 END AS "lagSeconds"
    FROM pg_stat_replication,
      LATERAL (SELECT CASE WHEN NOT pg_is_in_recovery() THEN (pg_current_wal_lsn() - flush_lsn)::float8 END AS behind) lag
    WHERE application_name !~ ${BACKUP_NAMES} AND state IS DISTINCT FROM 'backup'
      AND pid NOT IN (SELECT pid FROM pg_stat_activity WHERE datid IS NOT NULL)
      AND pid NOT IN (SELECT active_pid FROM pg_replication_slots WHERE active AND slot_name ~ ${BACKUP_NAMES})`;
  return (await pool.query(statement)).rows as Standby[];
}
