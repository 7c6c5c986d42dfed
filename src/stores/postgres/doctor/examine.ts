import { describeCause } from '../../../backends/throttled-logger.js';
import type { Examination } from '../../../stock/store/services.js';
import type { Database } from '../database.js';
import { storedVersion } from '../schema.js';
import { diagnose, type Facts } from './diagnose.js';
import { readServerFacts, readStandbys, type Standby } from './facts.js';

export async function examine({ pools, schema, options }: Database): Promise<Examination[]> {
  const pool = pools.queries;
  const server = await readServerFacts(pool, schema).catch((cause: unknown) => {
    throw new Error(`Cannot reach PostgreSQL (${describeCause(cause)})`, { cause });
  });
  const facts: Facts = {
    ...server,
    schema,
    schemaVersion: server.lackingRights.length > 0 ? undefined : await storedVersion(pool, schema),
    standbys: await readStandbys(pool),
    minReplicas: options.minReplicas ?? 0,
  };
  return [{ server: pool.address, seen: describe(facts), findings: diagnose(facts) }];
}

function describe({ settings, standbys, schema, schemaVersion, ...facts }: Facts): Record<string, string> {
  const version = schemaVersion ? `version ${schemaVersion}` : 'to be set up by the first instance';
  return {
    version: `PostgreSQL ${settings.server_version}`,
    fsync: settings.fsync,
    synchronous_commit: settings.synchronous_commit,
    synchronous_standby_names: settings.synchronous_standby_names || 'none',
    standbys: standbys.map(describeStandby).join(', ') || 'none',
    schema: `${schema}, ${schemaVersion === undefined ? 'version unknown' : version}`,
    rights: `${facts.role} ${facts.lackingRights.length > 0 ? 'lacks some' : 'has all that the store needs'}`,
    connections: `${facts.spareConnections} spare, of ${settings.max_connections}`,
  };
}

function describeStandby({ name, syncState }: Standby): string {
  return `${name} (${syncState ?? 'state unknown: this role lacks pg_monitor'})`;
}
