// What libpq does for a login, and pg does not. Both use parts of pg's connection that it does not document.
import type { Duplex } from 'node:stream';
import type { Client, ClientConfig, Connection, Pool, Query } from 'pg';
import type { PostgresTarget } from './postgres-url.js';

export interface Pg {
  Client: typeof Client;
  Pool: typeof Pool;
  Query: typeof Query;
}

type PgConnection = Connection & {
  connect(...address: unknown[]): void;
  attachListeners(stream: Duplex): void;
};

/** Loads `pg`, an optional peer. The import stands directly in a `try`, which tells a bundler that it may be missing. */
export async function loadPg(): Promise<Pg> {
  try {
    return (await import('pg')).default;
  } catch (cause) {
    if (!/MODULE_NOT_FOUND$/.test((cause as NodeJS.ErrnoException).code ?? '')) throw cause;
    throw new Error('PostgreSQL needs its client package: npm install pg', { cause });
  }
}

/** A class of clients that connect to `target`. */
export function clientClassFor(pg: Pg, { url, prefersTls, channelBinding }: PostgresTarget): typeof Client {
  const login = {
    connectionString: url,
    enableChannelBinding: channelBinding !== 'disable',
    ...(prefersTls && { ssl: { rejectUnauthorized: false } }),
  };
  return class extends pg.Client {
    constructor(config?: ClientConfig | string) {
      super({ ...(config as ClientConfig), ...login });
      if (prefersTls) allowClearText(this.connection as PgConnection);
      if (channelBinding === 'require') requireChannelBinding(this);
    }
  };
}

/** Goes on without TLS if the server answers that it has none, where pg would give up. */
function allowClearText(connection: PgConnection): void {
  const connect = connection.connect.bind(connection);
  connection.connect = (...address): void => {
    connect(...address);
    const { stream } = connection;
    const [startTls] = stream.listeners('data');
    stream.removeAllListeners('data').once('data', (answer: Buffer) => {
      if (answer.toString() !== 'N') return void startTls!.call(stream, answer);
      connection.attachListeners(stream);
      connection.emit('sslconnect');
    });
  };
}

/** Hangs up before the password is sent in any other way, and on a server that has not proved that it knows it. */
function requireChannelBinding(client: Client & { saslSession?: { mechanism: string } }): void {
  const { connection } = client;
  let isProved = false;
  const refuse = (): void => {
    connection.removeAllListeners('readyForQuery');
    const cause =
      'channel_binding is require, and the server did not offer SCRAM-SHA-256 with channel binding over TLS';
    connection.stream.destroy(new Error(cause));
  };
  // These listeners come before pg's own, which it adds when it connects.
  connection
    .on('authenticationCleartextPassword', refuse)
    .on('authenticationMD5Password', refuse)
    .on('authenticationSASLContinue', () => client.saslSession?.mechanism.endsWith('-PLUS') || refuse())
    .on('authenticationSASLFinal', () => (isProved = true))
    .on('authenticationOk', () => isProved || refuse())
    .on('readyForQuery', () => isProved || refuse());
}
