import { checkPostgresUrl } from '../backends/postgres/postgres-url.js';
import { parseRedisUrl } from '../backends/redis/redis-url.js';
import type { StockStore, StoreOptions } from '../stock/store/store.js';

interface StoreKind {
  /** The URL schemes that choose it. */
  schemes: RegExp;
  example: string;
  /** Throws for a bad URL, without quoting it. */
  checkUrl: (url: string) => unknown;
  /** Imports the store, so that a client library is loaded only by those who use it. It waits for no server. */
  create: (options: StoreOptions) => Promise<StockStore>;
}

const STORES: StoreKind[] = [
  {
    schemes: /^redis[a-z+]*:/i,
    example: 'redis://',
    checkUrl: parseRedisUrl,
    create: async (options) => new (await import('./redis/redis-store.js')).RedisStore(options),
  },
  {
    schemes: /^postgres(ql)?:/i,
    example: 'postgres://',
    checkUrl: checkPostgresUrl,
    create: async (options) => (await import('./postgres/postgres-store.js')).PostgresStore.create(options),
  },
  {
    schemes: /^memory:(\/\/)?$/i,
    example: 'memory:',
    checkUrl: () => undefined,
    create: async () => new (await import('./memory/memory-store.js')).MemoryStore(),
  },
];

/** Throws an error, which never quotes the URL, unless a store can be made from it. */
export function checkStoreUrl(url: string): void {
  kindOf(url);
}

export function createStore(options: StoreOptions): Promise<StockStore> {
  return kindOf(options.url).create(options);
}

function kindOf(url: string): StoreKind {
  const kind = STORES.find(({ schemes }) => schemes.test(url.trim()));
  if (!kind) throw new Error(`The URL must start with ${STORES.map(({ example }) => example).join(' or ')}`);
  kind.checkUrl(url.trim());
  return kind;
}
