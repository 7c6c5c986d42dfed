export interface ServerAddress {
  host: string;
  /** Undefined where the URL leaves it to the server's usual port. */
  port: number | undefined;
}

export interface ServerUrl {
  scheme: string;
  username: string | undefined;
  password: string | undefined;
  addresses: ServerAddress[];
  /** The decoded parts of the path. */
  path: string[];
  query: URLSearchParams;
}

const SHAPE = /^(?<scheme>[a-z+]+):\/\/(?:(?<login>[^/?#]*)@)?(?<hosts>[^/?#@]+)(?<rest>[/?][^@#]*)?$/i;

/**
 * Reads `scheme://user:password@h1:p,h2:p/path?query`, whose list of hosts `URL` cannot.
 * Its errors never quote the URL, which may hold a password.
 */
export function parseServerUrl(text: string): ServerUrl {
  const { scheme, login = '', hosts, rest = '' } = SHAPE.exec(text.trim())?.groups ?? {};
  try {
    if (!scheme || !hosts) throw new URIError();
    const url = new URL(`any://${login}@host${rest}`);
    return {
      scheme: scheme.toLowerCase(),
      username: decodeURIComponent(url.username) || undefined,
      password: decodeURIComponent(url.password) || undefined,
      addresses: hosts.split(',').map(parseAddress),
      path: url.pathname.split('/').filter(Boolean).map(decodeURIComponent),
      query: url.searchParams,
    };
  } catch {
    throw new Error(
      'The URL must look like scheme://[user:password@]host:port[,host:port…], ' +
        'with any of / ? # @ % in the password percent-encoded',
    );
  }
}

function parseAddress(text: string): ServerAddress {
  const { hostname, port } = new URL(`any://${text.trim()}`);
  if (!hostname) throw new URIError();
  return { host: hostname.replace(/^\[|\]$/g, ''), port: port ? Number(port) : undefined };
}
