import type { RedisTarget } from '../../../backends/redis/redis-url.js';
import { parseServerUrl } from '../../../backends/server-url.js';
import { readSocketOptions } from '../../../backends/redis/socket-options.js';

/** Reads `redlock://user:password@h1:p,h2:p,h3:p/db` as one target for each node. `redlocks` turns on TLS. */
export function parseRedlockUrl(text: string): RedisTarget[] {
  const { scheme, addresses, username, password, path, query } = parseServerUrl(text);
  const nodes = addresses.map(({ host, port }) => ({ host: host.toLowerCase(), port: port ?? 6379 }));
  const names = nodes.map(({ host, port }) => `${host}:${port}`);
  const repeated = names.find((name, index) => names.indexOf(name) !== index);

  if (repeated) throw new Error(`The URL names ${repeated} twice. Redlock needs independent servers`);
  if (nodes.length < 3 || nodes.length % 2 === 0) {
    throw new Error(`Redlock needs an odd number of servers, three or more, and the URL has ${nodes.length}`);
  }
  if (!/^\d*$/.test(path.join('/')))
    throw new Error('The path of the URL must be a database number, such as /0');

  const tls = scheme === 'redlocks';
  const shared = { tls, username, password, db: Number(path[0] ?? 0), ...readSocketOptions(query, tls) };
  return nodes.map((node) => ({ topology: 'single', addresses: [node], ...shared }));
}
