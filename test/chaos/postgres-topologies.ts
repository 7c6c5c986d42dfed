import pg from 'pg';
import { startPgBouncer } from '../support/pgbouncer.js';
import { PostgresPair } from '../support/postgres-pair.js';
import { PostgresServer } from '../support/postgres-server.js';
import { FaultProxy } from '../support/proxy.js';
import { holderFaults } from './faults/holder.js';
import { networkFaults } from './faults/network.js';
import { postgresFaults, standbyFaults } from './faults/postgres.js';
import type { Faults, Own, Servers, Topology } from './stage.js';

/** On a busy machine, a new connection for each look would take longer than the lease that is looked at. */
const pools = new WeakMap<PostgresServer, pg.Pool>();

export async function postgresGrantOf(server: PostgresServer, key: string): Promise<string | null> {
  if (!pools.has(server)) {
    const pool = new pg.Pool({ connectionString: server.url, max: 1, allowExitOnIdle: true });
    pools.set(
      server,
      pool.on('error', () => undefined),
    );
  }
  const holder = 'FROM nest_lock_v1.claims WHERE key = $1 AND token IS NOT NULL AND expires_at > now()';
  return (
    (await pools.get(server)!.query(`SELECT owner ${holder}`, [Buffer.from(key)])).rows[0]?.owner ?? null
  );
}

/** The stock and the lock are in PostgreSQL, which each instance reaches through a proxy of its own. */
function onPostgres(primary: () => PostgresServer, proxies: FaultProxy[], faults: Faults): Servers {
  return {
    env: (instance) => ({ STORE_URL: proxies[instance]!.postgresUrl }),
    masterOf: () => Promise.reject(new Error('This topology has no Redis.')),
    grantOf: (key) => postgresGrantOf(primary(), key),
    faults: { ...holderFaults, ...postgresFaults(primary), ...networkFaults(proxies), ...faults },
  };
}

async function twoProxies(own: Own, port: number) {
  return [await own(FaultProxy.start(port)), await own(FaultProxy.start(port))];
}

function withStandby(mode: 'synchronous' | 'asynchronous'): Topology {
  return async (own) => {
    const pair = await own(PostgresPair.start(mode));
    const servers = onPostgres(() => pair.primary, pair.addresses, standbyFaults(pair));
    if (mode === 'synchronous') return servers;
    return { ...servers, env: (instance) => ({ ...servers.env(instance), SKIP_DURABILITY_CHECK: 'true' }) };
  };
}

export const POSTGRES_TOPOLOGIES: Record<string, Topology> = {
  async 'postgres-store'(own) {
    const server = await own(PostgresServer.start());
    return onPostgres(() => server, await twoProxies(own, server.port), {});
  },

  async 'postgres-pgbouncer'(own) {
    const server = await own(PostgresServer.start());
    const { port } = await own(startPgBouncer(server));
    return onPostgres(() => server, await twoProxies(own, port), {});
  },

  'postgres-standby': withStandby('synchronous'),
};

/** Set-ups that do lose orders, once the risk is accepted. They show that the checker notices, and `all` leaves them out. */
export const CONTROLS: Record<string, Topology> = { 'postgres-async-standby': withStandby('asynchronous') };
