import { readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { checkServerIdentity, createSecureContext, type ConnectionOptions } from 'node:tls';

const TLS_FILES = { tlsCaFile: 'ca', tlsCertFile: 'cert', tlsKeyFile: 'key' } as const;
const TLS_OPTIONS = ['tlsServername', ...Object.keys(TLS_FILES)];

/** What the query of a Redis or Redlock URL says about its sockets. */
export interface SocketOptions {
  /** The IP version to which host names resolve, or 0 for either. */
  family?: number;
  tlsSettings?: Pick<ConnectionOptions, 'servername' | 'ca' | 'cert' | 'key'>;
}

/** Reads the files that the query names. It throws for any option that is neither its own nor in `others`. */
export function readSocketOptions(
  query: URLSearchParams,
  tls: boolean,
  others: string[] = [],
): SocketOptions {
  const known = ['family', ...TLS_OPTIONS, ...others];
  for (const name of query.keys()) {
    if (!known.includes(name))
      throw new Error(`The URL has an unknown option, "${name}". The options are ${known.join(', ')}`);
    if (!tls && TLS_OPTIONS.includes(name))
      throw new Error(`The URL has ${name}, but its scheme is not one that turns on TLS, such as rediss://`);
  }
  const family = query.get('family');
  if (family !== null && !/^[046]$/.test(family)) throw new Error("The URL's family must be 0, 4 or 6");
  return {
    family: family === null ? undefined : Number(family),
    tlsSettings: tls ? readTlsSettings(query) : undefined,
  };
}

function readTlsSettings(query: URLSearchParams): SocketOptions['tlsSettings'] {
  const servername = query.get('tlsServername');
  if (servername && isIP(servername)) throw new Error("The URL's tlsServername must be a host name");
  if (query.has('tlsCertFile') !== query.has('tlsKeyFile'))
    throw new Error('The URL must have both tlsCertFile and tlsKeyFile, or neither');

  const settings: SocketOptions['tlsSettings'] = servername ? { servername } : {};
  for (const [name, field] of Object.entries(TLS_FILES)) {
    const path = query.get(name);
    if (path !== null) settings[field] = readPem(name, path);
  }
  try {
    if (settings.cert) createSecureContext(settings);
  } catch (cause) {
    const reason = (cause as Error).message;
    throw new Error(`The URL's tlsCertFile and tlsKeyFile cannot be used together (${reason})`, { cause });
  }
  return settings;
}

function readPem(name: string, path: string): string {
  let text: string;
  try {
    text = readFileSync(path, 'utf8');
  } catch (cause) {
    throw new Error(`The URL's ${name} cannot be read (${(cause as NodeJS.ErrnoException).code})`, { cause });
  }
  if (!text.includes('-----BEGIN ')) throw new Error(`The URL's ${name} is not a PEM file`);
  return text;
}

/**
 * The TLS options for a server that was found through `urlHosts`. Cluster nodes and Sentinels often announce
 * addresses while their certificate has the name in the URL, so a certificate may be for either.
 */
export function tlsOptions(settings: SocketOptions['tlsSettings'], urlHosts: string[]): ConnectionOptions {
  if (settings?.servername) return settings;
  const names = urlHosts.filter((host) => !isIP(host));
  if (names.length === 0) return { ...settings };
  return {
    ...settings,
    servername: names[0],
    // Node passes the SNI name, and calls this on the connection's options, which have the real host.
    checkServerIdentity(this: ConnectionOptions, servername, certificate) {
      const errors = [this.host ?? servername, ...names].map((name) =>
        checkServerIdentity(name, certificate),
      );
      return errors.every(Boolean) ? errors[0] : undefined;
    },
  };
}
