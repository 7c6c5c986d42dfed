import type { Client, Pool } from 'pg';

export interface Pg {
  Client: typeof Client;
  Pool: typeof Pool;
}

/** Loads `pg`, an optional peer. The import stands directly in a `try`, which tells a bundler that it may be missing. */
export async function loadPg(): Promise<Pg> {
  try {
    return (await import('pg')).default;
  } catch (cause) {
    if (!/MODULE_NOT_FOUND$/.test((cause as NodeJS.ErrnoException).code ?? '')) throw cause;
    throw new Error('PostgreSQL needs its client package: npm install pg', { cause });
  }
}
