import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { PostgresPool } from '../../src/backends/postgres/pool.js';
import { makeCertificate } from '../support/certificate.js';
import { PostgresServer } from '../support/postgres-server.js';

const certificate = makeCertificate();
const HBA = ['postgres 127.0.0.1/32 trust', 'clear 127.0.0.1/32 password', 'all 127.0.0.1/32 scram-sha-256'];
let server: PostgresServer;

beforeAll(async () => {
  const files = { 'server.crt': certificate.cert, 'server.key': certificate.key };
  const rules = HBA.map((rule) => `host all ${rule}\n`).join('');
  server = await PostgresServer.start({}, { ...files, 'pg_hba.conf': rules });
  await server.query(`CREATE ROLE app LOGIN PASSWORD 'secret'; CREATE ROLE clear LOGIN PASSWORD 'secret'`);
});
afterAll(() => server.stop().finally(certificate.remove));

/** 'TLS', 'clear text', or why the login failed. */
async function login(role: string, query: string, port = server.port) {
  const url = `postgres://${role}:secret@localhost:${port}/postgres?${query.replace('<ca>', certificate.certFile)}`;
  let pool: PostgresPool | undefined;
  try {
    pool = await PostgresPool.open(url, { size: 1, applicationName: 'test', timeoutMs: 20_000 });
    const { rows } = await pool.query('SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()');
    return rows[0].ssl ? 'TLS' : 'clear text';
  } catch (error) {
    return (error as Error).message;
  } finally {
    await pool?.close();
  }
}

const NOT_BOUND = /^channel_binding is require/;

describe.each<[string, [role: string, query: string, outcome: RegExp][]]>([
  [
    'off',
    [
      ['app', '', /^clear text$/],
      ['app', 'sslmode=verify-full', /does not support SSL/],
      ['app', 'sslrootcert=system', /does not support SSL/],
      ['app', 'channel_binding=require', NOT_BOUND],
    ],
  ],
  [
    'on',
    [
      ['app', '', /^TLS$/],
      ['app', 'sslmode=disable&gssencmode=disable', /^clear text$/],
      ['app', 'sslmode=verify-full&sslrootcert=<ca>', /^TLS$/],
      ['app', 'sslrootcert=system', /self.signed certificate/],
      ['app', 'channel_binding=require', /^TLS$/],
      ['app', 'channel_binding=require&sslmode=disable', NOT_BOUND],
      ['clear', 'channel_binding=require', NOT_BOUND],
      ['postgres', 'channel_binding=require', NOT_BOUND],
      ['app', 'channel_binding=yes', /must be disable, prefer or require/],
      ['app', 'require_auth=scram-sha-256', /require_auth cannot be honoured/],
      ['app', 'sslcrl=revoked.pem', /sslcrl cannot be honoured/],
      ['app', 'sslMode=verify-full', /sslMode cannot be honoured/],
    ],
  ],
])('a server whose ssl is %s', (ssl, cases) => {
  beforeAll(() => server.set('ssl', ssl));
  test.each(cases)('%s with ?%s', async (role, query, outcome) =>
    expect(await login(role, query)).toMatch(outcome),
  );
});

test.each([
  ['disable', true],
  ['require', false],
])(
  'with channel_binding=%s, a server that asks for the password in clear text gets it: %s',
  async (mode, gets) => {
    const askForPassword = Buffer.from([0x52, 0, 0, 0, 8, 0, 0, 0, 3]);
    let heard = '';
    const impostor = createServer((socket) =>
      socket.once('data', () =>
        socket.on('data', (bytes) => (heard += bytes.toString())).end(askForPassword),
      ),
    );
    await once(impostor.listen(0, '127.0.0.1'), 'listening');
    await login('app', `sslmode=disable&channel_binding=${mode}`, (impostor.address() as AddressInfo).port);
    await once(impostor.close(), 'close');
    expect(heard.includes('secret')).toBe(gets);
  },
);
