import { parseServerUrl } from '../server-url.js';

/** The names that libpq and other clients give to options about security. */
const ABOUT_SECURITY = /^(ssl|tls|gss|krb|require|channel)/i;
const HONOURED = ['ssl', 'sslmode', 'sslrootcert', 'sslcert', 'sslkey', 'sslnegotiation', 'channel_binding'];

export interface PostgresTarget {
  /** The URL as `pg` needs it. */
  url: string;
  /** Nothing says whether to use TLS, so it is used if the server offers it, as by `psql`. */
  prefersTls: boolean;
  channelBinding: string;
}

/** `pg` reads the URL. This refuses what it would misread or ignore, such as a password that it would take for a host. */
export function checkPostgresUrl(url: string): PostgresTarget {
  // The host may be left out, as in postgres:///shop?host=/var/run/postgresql.
  const { addresses, query } = parseServerUrl(url.replace(/(:\/\/|@)\//, '$1localhost/'));
  if (addresses.length > 1) throw new Error('A PostgreSQL URL takes one host: the address of the primary');
  for (const [name, value] of query) {
    const asksNothing = name === 'gssencmode' && value !== 'require';
    if (ABOUT_SECURITY.test(name) && !HONOURED.includes(name) && !asksNothing)
      throw new Error(
        `The URL's ${name} cannot be honoured. The options for security are ${HONOURED.join(', ')}`,
      );
  }
  const channelBinding = query.get('channel_binding') ?? (process.env.PGCHANNELBINDING || 'disable');
  if (!/^(disable|prefer|require)$/.test(channelBinding))
    throw new Error('channel_binding must be disable, prefer or require');
  const prefersTls =
    !process.env.PGSSLMODE && ![...query].some(([name, value]) => name.startsWith('ssl') && value);
  if (query.get('sslrootcert') !== 'system') return { url, prefersTls, channelBinding };
  // pg would look for a file of that name. With no file, it verifies against the authorities that Node trusts.
  query.delete('sslrootcert');
  query.delete('uselibpqcompat');
  query.set('sslmode', 'verify-full');
  return { url: `${url.split('?')[0]}?${query.toString()}`, prefersTls, channelBinding };
}
