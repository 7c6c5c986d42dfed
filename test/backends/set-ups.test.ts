import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { connect, createServer } from 'node:tls';
import { LockService } from '../../src/lock/index.js';
import { connectRedis, whenReady } from '../../src/backends/redis/connection.js';
import { parseRedisUrl } from '../../src/backends/redis/redis-url.js';
import { tlsOptions } from '../../src/backends/redis/socket-options.js';
import { makeCertificate } from '../support/certificate.js';
import { Child } from '../support/child.js';
import { freePort } from '../support/ports.js';
import { RedisServer } from '../support/redis-server.js';
import { until } from '../support/until.js';

const cleanUps: (() => unknown)[] = [];
/** It is for localhost and 127.0.0.1. */
const both = makeCertificate();
/** This one is for localhost alone, so it does not cover the addresses that servers announce. */
const [certFile, keyFile] = [join(both.folder, 'name.pem'), join(both.folder, 'name.key')];
const files = `tlsCaFile=${certFile}&tlsCertFile=${certFile}&tlsKeyFile=${keyFile}`;
const ports = { plain: 0, single: 0, cluster: 0, plainCluster: 0, sentinel: 0 };
let plain: RedisServer;

const tlsArgs = (port: number) =>
  Object.entries({ port, 'cert-file': certFile, 'key-file': keyFile, 'ca-cert-file': certFile }).flatMap(
    ([name, value]) => [`--tls-${name}`, `${value}`],
  );

async function start(args: string[]) {
  const server = await RedisServer.start(args);
  cleanUps.push(() => server.stop());
  return server;
}

async function startCluster(args: string[]) {
  const bus = ['--cluster-port', `${await freePort()}`, '--cluster-announce-ip', '127.0.0.1'];
  const node = await start(['--cluster-enabled', 'yes', ...bus, ...args]);
  await node.client.call('CLUSTER', 'ADDSLOTSRANGE', 0, 16_383);
  await until('the slots', async () => (await node.client.cluster('INFO')).includes('state:ok'));
  return node.port;
}

beforeAll(async () => {
  const request = 'req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost'.split(' ');
  const name = ['-addext', 'subjectAltName=DNS:localhost'];
  execFileSync('openssl', [...request, ...name, '-out', certFile, '-keyout', keyFile], { stdio: 'pipe' });
  for (const key of ['single', 'cluster', 'sentinel'] as const) ports[key] = await freePort();
  [plain, ports.plainCluster] = await Promise.all([
    start([]),
    startCluster([]),
    startCluster([...tlsArgs(ports.cluster), '--tls-cluster', 'yes']),
    start(tlsArgs(ports.single)),
  ]);
  ports.plain = plain.port;
  await plain.client.acl('SETUSER', 'no-select', 'on', '>hunter2', '~*', '+@all', '-select');

  const config = join(both.folder, 'sentinel.conf');
  writeFileSync(config, `port 0\nbind 127.0.0.1\nsentinel monitor main 127.0.0.1 ${ports.single} 1\n`);
  const args = [config, '--sentinel', ...tlsArgs(ports.sentinel), '--tls-replication', 'yes'];
  const sentinel = new Child('redis-server', args);
  cleanUps.push(() => sentinel.kill());
  await sentinel.printed(/\+monitor/);
});
afterAll(async () => {
  await Promise.all(cleanUps.map((cleanUp) => cleanUp()));
  both.remove();
});

const fill = (url: string) =>
  url.replace(/<(\w+)>/g, (_, name: keyof typeof ports) => `${ports[name] ?? files}`);

test.each([
  'redis://localhost:<plain>/15?family=0',
  'redis+cluster://localhost:<plainCluster>?family=4',
  'rediss://localhost:<single>?<files>',
  'rediss://127.0.0.1:<single>?<files>&tlsServername=localhost',
  'rediss+cluster://localhost:<cluster>?<files>',
  'rediss+cluster://127.0.0.1:<cluster>?<files>&tlsServername=localhost',
  'rediss+sentinel://localhost:<sentinel>/main?<files>',
])('%s grants a lock', async (url) => {
  const locks = await LockService.create({ url: fill(url) });
  try {
    expect(await locks.withLock('key', () => 'granted')).toBe('granted');
  } finally {
    await locks.close();
  }
});

test.each([
  ['redis://127.0.0.1:<plain>/16', /refused database 16: .*out of range/],
  ['redis://no-select:hunter2@127.0.0.1:<plain>/1', /refused database 1: NOPERM/],
  ['redis://no-select:not-hunter2@127.0.0.1:<plain>/1', /WRONGPASS/],
  ['redis://127.0.0.1:<plainCluster>/1', /refused database 1: ERR/],
  ['rediss+sentinel://localhost:<sentinel>/main/16?<files>', /refused database 16/],
  ['rediss+sentinel://localhost:<sentinel>/typo?<files>', /No such master/],
  ['rediss+sentinel://localhost:<sentinel>/main', /self-signed certificate/],
  ['redis+cluster://nobody:hunter2@127.0.0.1:<plainCluster>', /WRONGPASS/],
  ['redis+cluster://127.0.0.1:<plain>', /cluster support disabled/],
  ['rediss+cluster://localhost:<cluster>', /self-signed certificate/],
  ['rediss+cluster://127.0.0.1:<cluster>?<files>', /altnames/],
  ['rediss://localhost:<single>?<files>&tlsServername=other.example', /altnames/],
])('%s is never ready, and the last error says why', async (url, cause) => {
  const errors: string[] = [];
  const client = connectRedis(parseRedisUrl(fill(url)), { onError: ({ message }) => errors.push(message) });
  let wasReady = false;
  client.on('ready', () => (wasReady = true));
  try {
    await until('several tries', () => errors.length >= 4 || wasReady);
    expect(wasReady).toBe(false);
    expect(errors.slice(-2)).toEqual([expect.stringMatching(cause), expect.stringMatching(cause)]);
    await expect(client.set('stray', 1)).rejects.toThrow();
    expect(await plain.client.exists('stray')).toBe(0);
  } finally {
    client.disconnect();
  }
});

test('a connection works once its database is allowed', async () => {
  await plain.client.acl('SETUSER', 'later', 'on', '>hunter2', '~*', '+@all', '-select');
  const client = connectRedis(parseRedisUrl(fill('redis://later:hunter2@127.0.0.1:<plain>/3')));
  await once(client, 'error');
  await plain.client.acl('SETUSER', 'later', '+select');
  await whenReady(client, 30_000);
  expect(await client.client('INFO')).toContain(' db=3 ');
  client.disconnect();
});

test.each([
  'rediss://localhost:<port>',
  'rediss+cluster://localhost:<port>',
  'rediss+sentinel://localhost:<port>/main',
])('%s sends its name as SNI', async (url) => {
  const server = createServer({ cert: readFileSync(certFile), key: readFileSync(keyFile) });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  const client = connectRedis(parseRedisUrl(`${url.replace('<port>', `${port}`)}?tlsCaFile=${certFile}`));
  const [socket] = await once(server, 'secureConnection');
  const { servername } = socket;
  server.close();
  client.disconnect();
  socket.destroy();
  expect(servername).toBe('localhost');
});

test("a certificate for a node's own address is enough, whatever name the URL has", async () => {
  const server = createServer(both);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  const socket = connect({ host: '127.0.0.1', port, ...tlsOptions({ ca: both.cert }, ['seed.example']) });
  await once(socket, 'secureConnect');
  expect(socket.authorized).toBe(true);
  socket.end();
  server.close();
});

test.each([
  ['redis://cache?family=5', /family must be 0, 4 or 6/],
  [`redis://cache?tlsCaFile=${certFile}`, /scheme is not one that turns on TLS/],
  [`rediss://cache?tlsCaFile=${certFile}.missing`, /tlsCaFile cannot be read \(ENOENT\)/],
  ['rediss://cache?ca=1', /unknown option, "ca". The options are/],
  [`rediss://cache?tlsCertFile=${certFile}`, /both tlsCertFile and tlsKeyFile/],
  [`rediss://cache?tlsCertFile=${certFile}&tlsKeyFile=${both.keyFile}`, /cannot be used together/],
  ['rediss://cache?tlsServername=127.0.0.1', /must be a host name/],
])('a bad option is named at once (%#)', (url, reason) => {
  expect(() => parseRedisUrl(url)).toThrow(reason);
});
