import { parseServerUrl } from '../../../backends/server-url.js';

const TLS_FILES = { sslrootcert: 'ca', sslcert: 'cert', sslkey: 'key' };

export interface ZooKeeperTarget {
  addresses: { host: string; port: number }[];
  /** The names of the nodes that everything is kept under. */
  chroot: string[];
  /** `user:password`, for the digest scheme. */
  digest: string | undefined;
  /** Set for TLS: the paths of PEM files, each with the option of `tls.connect` that takes it. */
  tlsFiles: [option: string, path: string][] | undefined;
}

/** Reads `zookeeper://user:password@h1:p,h2:p/chroot`. `zookeepers` turns on TLS. */
export function parseZooKeeperUrl(text: string): ZooKeeperTarget {
  const { scheme, addresses, username, password, path, query } = parseServerUrl(text);
  const tls = scheme === 'zookeepers';
  const unknown = [...query.keys()].find((name) => !Object.hasOwn(TLS_FILES, name));

  if (unknown !== undefined) throw new Error(`The URL has an unknown option, "${unknown}"`);
  if (query.size > 0 && !tls) throw new Error('Certificates need TLS: start the URL with zookeepers://');
  if (query.has('sslcert') !== query.has('sslkey')) throw new Error('sslcert and sslkey go together');
  if (!username !== !password) throw new Error('ZooKeeper needs both a user and a password, or neither');
  if (path.some((name) => /[/\p{C}\u{fff0}-\u{10ffff}]/u.test(name))) {
    throw new Error('The path of the URL has a character that ZooKeeper does not allow');
  }

  const files = Object.entries(TLS_FILES).filter(([name]) => query.has(name));
  return {
    addresses: addresses.map(({ host, port }) => ({ host, port: port ?? 2181 })),
    chroot: path,
    digest: username && `${username}:${password}`,
    tlsFiles: tls ? files.map(([name, option]) => [option, query.get(name)!]) : undefined,
  };
}
