import { parseServerUrl } from '../server-url.js';
import { readSocketOptions, type SocketOptions } from './socket-options.js';

export interface RedisTarget extends SocketOptions {
  topology: 'single' | 'sentinel' | 'cluster';
  /** The server, the Sentinels, or some of the Cluster's nodes. */
  addresses: { host: string; port: number }[];
  tls: boolean;
  username: string | undefined;
  password: string | undefined;
  db: number;
  masterName?: string;
  sentinelUsername?: string;
  sentinelPassword?: string;
}

const SCHEME = /^redis(?<tls>s)?(?:\+(?<topology>sentinel|cluster))?$/;

/** Reads `redis://`, `redis+sentinel://` and `redis+cluster://`. `rediss` in place of `redis` turns on TLS. */
export function parseRedisUrl(text: string): RedisTarget {
  const { scheme, addresses, username, password, path, query } = parseServerUrl(text);
  const form = SCHEME.exec(scheme)?.groups;
  if (!form) {
    throw new Error(
      'The URL must start with redis://, redis+sentinel:// or redis+cluster:// (rediss for TLS)',
    );
  }
  const topology = (form.topology ?? 'single') as RedisTarget['topology'];
  const sentinel = topology === 'sentinel';
  const masterName = sentinel ? path.shift() : undefined;
  const db = Number(path.shift() ?? 0);
  const tls = form.tls !== undefined;

  if (topology === 'single' && addresses.length > 1) {
    throw new Error('Several hosts need redis+sentinel:// or redis+cluster://');
  }
  if (sentinel && !masterName)
    throw new Error('The URL must name the master: redis+sentinel://host:port/name');
  if (!Number.isInteger(db) || db < 0 || path.length > 0) {
    throw new Error('The path of the URL must end in a database number, such as /0');
  }
  if (topology === 'cluster' && db !== 0) throw new Error('Redis Cluster has only database 0');

  return {
    topology,
    addresses: addresses.map(({ host, port }) => ({ host, port: port ?? (sentinel ? 26379 : 6379) })),
    tls,
    ...readSocketOptions(query, tls, sentinel ? ['sentinelUsername', 'sentinelPassword'] : []),
    username,
    password,
    db,
    masterName,
    sentinelUsername: query.get('sentinelUsername') ?? undefined,
    sentinelPassword: query.get('sentinelPassword') ?? undefined,
  };
}
