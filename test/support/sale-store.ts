import { PostgresServer } from './postgres-server.js';
import { RedisServer } from './redis-server.js';
import { until } from './until.js';

/** The store that this run of a test file is for. jest.config.js runs a suite that starts one on each. */
export const STORE = (globalThis as { SALE_STORE?: 'postgres' }).SALE_STORE ?? 'redis';

/** Declares tests that reach into Redis, and so belong only to the run on Redis. */
export function onRedis(declare: () => void) {
  if (STORE === 'redis') declare();
}

/** The server that holds a sale's stock and locks. */
export interface SaleStore {
  server: RedisServer | PostgresServer;
  url: string;
  /** The same through a proxy. */
  urlAt: (port: number) => string;
  /** Takes a product's lock as another program would, once it is free. */
  lock: (productId: string) => Promise<unknown>;
  /** Removes a product's lock, whoever holds it. */
  unlock: (productId: string) => Promise<unknown>;
  isLocked: (productId: string) => Promise<boolean>;
  stop: () => Promise<unknown>;
}

export async function startStore(redisArgs: string[] = []): Promise<SaleStore> {
  const server = await (STORE === 'redis' ? RedisServer.start(redisArgs) : PostgresServer.start());
  return {
    server,
    url: server.url,
    urlAt: (port) => server.url.replace(`:${server.port}`, `:${port}`),
    stop: () => server.stop(),
    ...(server instanceof RedisServer ? redisLocks(server) : postgresLocks(server)),
  };
}

export function redisOf({ server }: SaleStore) {
  if (server instanceof RedisServer) return server;
  throw new Error('This test reaches into Redis, so declare it inside onRedis().');
}

function redisLocks({ client }: RedisServer) {
  return {
    lock: (id: string) => until('the lock', () => client.set(`lock:${id}`, 'x', 'NX')),
    unlock: (id: string) => client.del(`lock:${id}`),
    isLocked: async (id: string) => (await client.exists(`lock:${id}`)) > 0,
  };
}

function postgresLocks(server: PostgresServer) {
  const ask = (text: string, id: string) => server.query(text, [Buffer.from(`lock:${id}`)]);
  const holders = 'FROM nest_lock_v1.claims WHERE key = $1 AND token IS NOT NULL';
  const acquire = `SELECT granted FROM nest_lock_v1.acquire($1, 'foreign:1', false, 600000, false, NULL)`;
  return {
    lock: (id: string) => until('the lock', async () => (await ask(acquire, id))[0].granted),
    unlock: (id: string) => ask(`SELECT nest_lock_v1.release(key, owner) ${holders}`, id),
    isLocked: async (id: string) => (await ask(`SELECT ${holders}`, id)).length > 0,
  };
}
