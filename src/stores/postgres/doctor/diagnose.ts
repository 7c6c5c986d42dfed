import type { Diagnosis } from '../../../stock/store/services.js';
import { POOL_SIZES } from '../database.js';
import { SCHEMA_VERSION } from '../schema.js';
import { identifier } from '../sql.js';
import type { ServerFacts, Standby } from './facts.js';

const OLDEST_VERSION = 12;
const LOCK_CONNECTIONS = 6;
const INSTANCE_CONNECTIONS = POOL_SIZES.turns + POOL_SIZES.queries + LOCK_CONNECTIONS;
const MAX_RIGHTS_NAMED = 5;

export interface Facts extends ServerFacts {
  schema: string;
  /** Null if there is no schema yet, and undefined if this role may not look. */
  schemaVersion: number | null | undefined;
  standbys: Standby[];
  minReplicas: number;
}

type Rule = (facts: Facts) => Diagnosis | undefined;

const RULES: Rule[] = [
  writable,
  version,
  encoding,
  fsync,
  synchronousCommit,
  standbys,
  rights,
  connections,
  autovacuum,
];

export function diagnose(facts: Facts): Diagnosis[] {
  return RULES.flatMap((rule) => rule(facts) ?? []);
}

function writable({ isStandby, settings }: Facts): Diagnosis | undefined {
  if (!isStandby && settings.default_transaction_read_only === 'off') return;
  return {
    check: 'connection',
    found: isStandby ? 'This server is a standby.' : 'default_transaction_read_only is on.',
    risk: 'Every sale: the server refuses writes.',
    fix: isStandby
      ? 'Point STORE_URL at the primary.'
      : 'Turn it off. A managed server may have turned it on because its disk is full.',
  };
}

function version({ settings, schema, schemaVersion }: Facts): Diagnosis | undefined {
  if (parseInt(settings.server_version, 10) < OLDEST_VERSION) {
    return {
      check: 'version',
      found: `This is PostgreSQL ${settings.server_version}.`,
      risk: `Every sale: the schema needs PostgreSQL ${OLDEST_VERSION}.`,
      fix: `Upgrade to PostgreSQL ${OLDEST_VERSION} or later.`,
    };
  }
  if ((schemaVersion ?? 0) <= SCHEMA_VERSION) return;
  return {
    check: 'version',
    found: `The schema ${schema} has version ${schemaVersion}, and this nest-seckill knows only ${SCHEMA_VERSION}.`,
    risk: 'Every sale: an instance refuses a newer schema.',
    fix: 'Upgrade nest-seckill.',
  };
}

function encoding({ settings: { server_encoding: name } }: Facts): Diagnosis | undefined {
  if (name === 'UTF8' || name === 'SQL_ASCII') return;
  return {
    check: 'encoding',
    found: `The database's encoding is ${name}.`,
    risk: 'Every sale: it cannot hold every id, so the schema is not set up in it.',
    fix: "Use a database that was made with ENCODING 'UTF8'.",
  };
}

function fsync({ settings }: Facts): Diagnosis | undefined {
  const off = (['fsync', 'full_page_writes'] as const).filter((name) => settings[name] === 'off');
  if (off.length === 0) return;
  return {
    check: 'persistence',
    found: `${off.join(' and ')} ${off.length > 1 ? 'are' : 'is'} off.`,
    risk: 'If the machine dies, orders can be lost and the database corrupted.',
    fix: `Run ${off.map((name) => `ALTER SYSTEM SET ${name} = on; `).join('')}SELECT pg_reload_conf().`,
  };
}

function synchronousCommit({ settings }: Facts): Diagnosis | undefined {
  const { synchronous_commit: level, synchronous_standby_names: names } = settings;
  const isWeak = level === 'off' || (names !== '' && (level === 'local' || level === 'remote_write'));
  if (!isWeak) return;
  return {
    check: 'persistence',
    found: `synchronous_commit is ${level}.`,
    risk:
      level === 'remote_write'
        ? "The latest orders, if the standby's machine dies together with the primary's."
        : "The store's own commits override it. What anyone else writes here, such as a restore or your record of a payment, can be lost after it was acknowledged.",
    fix: 'Set synchronous_commit to on, for the server or for this role.',
  };
}

function standbys({
  settings: { synchronous_standby_names: names },
  standbys,
  minReplicas,
}: Facts): Diagnosis | undefined {
  const check = 'replicas';
  if (names === '') {
    if (standbys.length === 0 && minReplicas === 0) return;
    return {
      check,
      found:
        standbys.length > 0
          ? `No standby is synchronous: ${standbys.map(({ name }) => name).join(', ')}.`
          : 'REDIS_MIN_REPLICAS is set, but it has no effect on PostgreSQL, and no standby is synchronous.',
      risk: 'A failover loses the orders that the standby lacks, and their units are sold again.',
      fix: 'Name each standby that may be promoted in synchronous_standby_names.',
    };
  }
  const needed = Number(/^\s*(?:first|any)?\s*(\d+)\s*\(/i.exec(names)?.[1] ?? 1);
  const present = standbys.filter(
    ({ syncState }) => syncState === null || syncState === 'sync' || syncState === 'quorum',
  ).length;
  if (present >= needed) return;
  return {
    check,
    found: `synchronous_standby_names is ${names}, and ${present} of the ${needed} that it needs are connected.`,
    risk: 'Every sale: no commit is acknowledged until they are back.',
    fix: 'Bring the standby back. To sell without it, empty synchronous_standby_names.',
  };
}

function rights({ lackingRights, role, schema }: Facts): Diagnosis | undefined {
  if (lackingRights.length === 0) return;
  const more = lackingRights.length > MAX_RIGHTS_NAMED ? ', and more' : '';
  const [name, owner] = [identifier(schema).text, identifier(role).text];
  return {
    check: 'rights',
    found: `The role ${role} lacks ${lackingRights.slice(0, MAX_RIGHTS_NAMED).join(', ')}${more}.`,
    risk: `Every sale: the store cannot use its schema ${schema}.`,
    fix: lackingRights.includes('CREATE on the database')
      ? `As an administrator, run CREATE SCHEMA ${name} AUTHORIZATION ${owner}, and the same for the lock's nest_lock_v1.`
      : `As an administrator, run GRANT ALL ON SCHEMA ${name} TO ${owner}; GRANT ALL ON ALL TABLES IN SCHEMA ${name} TO ${owner}.`,
  };
}

function connections({ spareConnections }: Facts): Diagnosis | undefined {
  if (spareConnections >= INSTANCE_CONNECTIONS) return;
  return {
    check: 'connections',
    found: `This role can open ${Math.max(0, spareConnections)} more connections, and an instance may use ${INSTANCE_CONNECTIONS}.`,
    risk: 'Under load or during a deployment, an instance is refused a connection and answers busy.',
    fix: "Raise max_connections or the role's or the database's CONNECTION LIMIT, or connect through PgBouncer.",
  };
}

function autovacuum({ settings }: Facts): Diagnosis | undefined {
  if (settings.autovacuum === 'on') return;
  return {
    check: 'vacuum',
    found: 'autovacuum is off.',
    risk: 'Old versions of rows pile up, and the sale slows down.',
    fix: 'Run ALTER SYSTEM SET autovacuum = on; SELECT pg_reload_conf().',
  };
}
