import { hash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import type { PostgresPool } from '../../backends/postgres/pool.js';
import { NewerFormatError } from '../../stock/store/errors.js';
import { identifier, sql, type Sql } from './sql.js';

/** A migration that was released never changes. */
const MIGRATIONS = ['migrations/001.sql', 'migrations/002.sql'];
/** These hold no data, so they are replaced whole after the last migration. A change to them needs a new migration. */
const FUNCTIONS = ['functions/reads.sql', 'functions/commit.sql'];
const MIGRATION_MS = 60_000;
const BASE_NAME = 'nest_seckill';
const MAX_NAME_BYTES = 63;
const UNIQUE_VIOLATION = '23505';

export const SCHEMA_VERSION = MIGRATIONS.length;

/** Each key prefix has a schema of its own, so that deployments in one database are also upgraded apart. */
export function schemaName(keyPrefix: string): string {
  if (keyPrefix === '') return BASE_NAME;
  const name = `${BASE_NAME}_${keyPrefix}`;
  const fits = Buffer.byteLength(name) <= MAX_NAME_BYTES && !/\p{Cc}/u.test(name);
  return fits ? name : `${BASE_NAME}_${hash('sha256', keyPrefix).slice(0, 32)}`;
}

export function newerSchemaError(found: number | string): NewerFormatError {
  return new NewerFormatError('PostgreSQL', `${found}`, SCHEMA_VERSION);
}

/** The last migration that has run: 0 for an empty schema, and null if there is no schema. */
export async function storedVersion(pool: PostgresPool, schema: string): Promise<number | null> {
  const ask = async <Row>({ statement }: Sql): Promise<Row | undefined> =>
    (await pool.query(statement)).rows[0] as Row;
  const found = await ask<{ migrated: boolean }>(sql`
    SELECT EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid AND relname = 'migrations') AS migrated
    FROM pg_namespace n WHERE nspname = ${schema}`);
  if (!found?.migrated) return found ? 0 : null;
  const last = sql`SELECT coalesce(max(version), 0) AS version FROM ${identifier(schema)}.migrations`;
  return (await ask<{ version: number }>(last))!.version;
}

/** Runs the migrations that are missing, as one transaction. Any number of instances may do so at once. */
export async function migrate(pool: PostgresPool, schema: string): Promise<void> {
  const found = await storedVersion(pool, schema);
  if (found === SCHEMA_VERSION) return;
  if (found !== null && found > SCHEMA_VERSION) throw newerSchemaError(found);
  const name = identifier(schema).statement.text;
  // Even with IF NOT EXISTS, this needs a right that the owner of a ready-made schema may lack.
  const createSchema = found === null ? `CREATE SCHEMA IF NOT EXISTS ${name};` : '';
  // Every call reads `migrations` first. Without its lock, an older instance's commit could wait behind the
  // migration, and then write into the new schema.
  const text = `
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SET LOCAL search_path = ${name}, pg_temp;
    SET LOCAL lock_timeout = 0;
    SELECT pg_advisory_xact_lock(hashtextextended((parse_ident(current_setting('search_path'), false))[1], 0));
    ${createSchema}
    CREATE TABLE IF NOT EXISTS migrations (version integer PRIMARY KEY, at timestamptz NOT NULL DEFAULT now());
    LOCK TABLE migrations;
    INSERT INTO migrations (version) SELECT generate_series(${(found ?? 0) + 1}, ${SCHEMA_VERSION});
    ${[...MIGRATIONS.slice(found ?? 0), ...FUNCTIONS].map(readSql).join('\n')}`;
  await pool.query(text, MIGRATION_MS).catch((cause: Error & { code?: string; table?: string }) => {
    // Another instance migrated while this one waited for the lock, perhaps to another version.
    if (cause.code === UNIQUE_VIOLATION && cause.table === 'migrations') return migrate(pool, schema);
    throw new Error(`The schema ${schema} could not be set up`, { cause });
  });
}

function readSql(file: string): string {
  return readFileSync(new URL(`./${file}`, import.meta.url), 'utf8');
}
