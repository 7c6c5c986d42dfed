import type { Diagnosis } from '../../../stock/store/services.js';
import type { StoreOptions } from '../../../stock/store/store.js';
import { losesOrders } from '../../watch.js';
import { POOL_SIZES } from '../database.js';
import { SCHEMA_VERSION } from '../schema.js';
import { identifier } from '../sql.js';
import type { ServerFacts, Standby } from './facts.js';

const OLDEST_VERSION = 12;
const LOCK_CONNECTIONS = 6;
const INSTANCE_CONNECTIONS = POOL_SIZES.turns + POOL_SIZES.queries + LOCK_CONNECTIONS;
const MAX_RIGHTS_NAMED = 5;
const ALL_BUSY = 'Every change is answered busy.';

export interface Facts extends ServerFacts {
  options: StoreOptions;
  schema: string;
  /** Null if there is no schema yet, and undefined if this role may not look. */
  schemaVersion: number | null | undefined;
  standbys: Standby[];
  /** The asynchronous standbys that were seen earlier. */
  remembered: string[];
  /** Why a trial write failed. */
  writeError: string | undefined;
}

type Rule = (facts: Facts) => Diagnosis | undefined;

const RULES: Rule[] = [
  writable,
  version,
  encoding,
  fsync,
  asynchronousStandbys,
  missingStandbys,
  rights,
  connections,
  autovacuum,
];

export function diagnose(facts: Facts): Diagnosis[] {
  return RULES.flatMap((rule) => rule(facts) ?? []);
}

export function describe(facts: Facts): Record<string, string> {
  const { settings, standbys, schema, schemaVersion } = facts;
  const version = schemaVersion ? `version ${schemaVersion}` : 'to be set up by the first instance';
  const states = standbys.map(
    ({ name, syncState }) => `${name} (${syncState ?? 'state hidden from this role'})`,
  );
  return {
    version: `PostgreSQL ${settings.server_version}`,
    fsync: settings.fsync,
    synchronous_standby_names: settings.synchronous_standby_names || 'none',
    standbys: states.join(', ') || 'none',
    schema: `${schema}, ${schemaVersion === undefined ? 'version unknown' : version}`,
    rights: `${facts.role} ${facts.lackingRights.length > 0 ? 'lacks some' : 'has all that the store needs'}`,
    connections: `${facts.spareConnections} spare, of ${settings.max_connections}`,
  };
}

function refused(check: string, found: string, fix: string, risk = ALL_BUSY): Diagnosis {
  return { check, status: 'refused', found, risk, fix };
}

function writable({ isStandby, settings, writeError, options }: Facts): Diagnosis | undefined {
  if (isStandby)
    return refused('connection', 'This server is a standby.', `Point ${options.urlName} at the primary.`);
  if (settings.default_transaction_read_only === 'on')
    return refused(
      'writes',
      "PostgreSQL's default_transaction_read_only is on.",
      'Turn it off. A managed server may have turned it on because its disk is full.',
    );
  if (!writeError) return;
  const standbys =
    settings.synchronous_standby_names && `, and the standbys ${settings.synchronous_standby_names}`;
  return refused(
    'writes',
    `A trial write to PostgreSQL failed: ${writeError}.`,
    `Check its disk and its log${standbys}.`,
  );
}

function version({ settings, schema, schemaVersion }: Facts): Diagnosis | undefined {
  if (parseInt(settings.server_version, 10) < OLDEST_VERSION)
    return refused(
      'version',
      `This is PostgreSQL ${settings.server_version}.`,
      `Upgrade to ${OLDEST_VERSION} or later.`,
    );
  if ((schemaVersion ?? 0) <= SCHEMA_VERSION) return;
  const found = `The schema ${schema} holds data in format ${schemaVersion}, and this version knows only ${SCHEMA_VERSION}.`;
  return refused('version', found, 'Upgrade nest-seckill.', 'It could damage what a newer version wrote.');
}

function encoding({ settings: { server_encoding: name } }: Facts): Diagnosis | undefined {
  if (name === 'UTF8' || name === 'SQL_ASCII') return;
  const fix = "Use a database that was made with ENCODING 'UTF8'.";
  return refused('encoding', `The database's encoding is ${name}.`, fix, 'It cannot hold every id.');
}

function fsync({ settings, options }: Facts): Diagnosis | undefined {
  const off = (['fsync', 'full_page_writes'] as const).filter((name) => settings[name] === 'off');
  if (off.length === 0) return;
  return losesOrders(options, {
    check: 'persistence',
    found: `PostgreSQL's ${off.join(' and ')} ${off.length > 1 ? 'are' : 'is'} off.`,
    risk: 'A crash of its machine could lose acknowledged orders, and corrupt the database.',
    fix: `Run ${off.map((name) => `ALTER SYSTEM SET ${name} = on; `).join('')}SELECT pg_reload_conf(). Its command line overrides that.`,
  });
}

/** One that is away counts too: it is the furthest behind, and can still be promoted. */
function asynchronousStandbys(facts: Facts): Diagnosis | undefined {
  const { settings, standbys, idleSlots, remembered, options, schema } = facts;
  const names = new Set([
    ...standbys.map(({ name }) => name),
    ...remembered,
    ...idleSlots.map((slot) => `slot ${slot}`),
  ]);
  if (settings.synchronous_standby_names !== '' || names.size === 0) return;
  const forget = `DELETE FROM ${identifier(schema).statement.text}.asynchronous_standbys`;
  return losesOrders(options, {
    check: 'replicas',
    found: `No standby of PostgreSQL is synchronous: ${[...names].join(', ')}.`,
    risk: 'A failover could lose acknowledged orders, and their units would be sold again.',
    fix: `Name each that may be promoted in synchronous_standby_names. If they are gone for good, drop their slots and run ${forget}.`,
  });
}

function missingStandbys({ settings, standbys }: Facts): Diagnosis | undefined {
  const setting = settings.synchronous_standby_names;
  const [, needed = 1, list = setting] = /^\s*(?:first|any)?\s*(\d+)\s*\((.*)\)/is.exec(setting) ?? [];
  const names = list.split(',').map((name) => name.trim().replaceAll('"', '').toLowerCase());
  // Where the role cannot see a standby's state, its name tells whether the server waits for it.
  const present = standbys.filter(({ syncState, application }) =>
    syncState === null
      ? names.includes('*') || names.includes(application.toLowerCase())
      : syncState === 'sync' || syncState === 'quorum',
  ).length;
  if (setting === '' || present >= Number(needed)) return;
  return refused(
    'replicas',
    `PostgreSQL's synchronous_standby_names is ${setting}, and ${present} of the ${needed} that it needs are connected.`,
    'Bring the standby back. To sell without it, empty synchronous_standby_names.',
    'No commit can be confirmed.',
  );
}

function rights({ lackingRights, role, schema }: Facts): Diagnosis | undefined {
  if (lackingRights.length === 0) return;
  const more = lackingRights.length > MAX_RIGHTS_NAMED ? ', and more' : '';
  const [name, owner] = [identifier(schema).statement.text, identifier(role).statement.text];
  return {
    check: 'rights',
    status: 'refused',
    found: `The role ${role} lacks ${lackingRights.slice(0, MAX_RIGHTS_NAMED).join(', ')}${more}.`,
    risk: `The store cannot use its schema ${schema}.`,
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
