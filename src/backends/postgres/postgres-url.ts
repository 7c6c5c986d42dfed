import { parseServerUrl } from '../server-url.js';

/** `pg` reads the URL. This refuses what it would misread, such as a password that it would take for a host. */
export function checkPostgresUrl(url: string): void {
  // The host may be left out, as in postgres:///shop?host=/var/run/postgresql.
  const { addresses } = parseServerUrl(url.replace(/(:\/\/|@)\//, '$1localhost/'));
  if (addresses.length > 1) throw new Error('A PostgreSQL URL takes one host: the address of the primary');
}
