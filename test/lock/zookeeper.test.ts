import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import zookeeper from 'node-zookeeper-client';
import { checkLockUrl, LockUsageError } from '../../src/lock/index.js';
import { makeCertificate } from '../support/certificate.js';
import { Instance } from '../support/instance.js';
import { freePort } from '../support/ports.js';
import { RedisServer } from '../support/redis-server.js';
import { until } from '../support/until.js';
import { SHORT_SESSIONS, STOCK_SESSIONS, ZooKeeperServer } from '../support/zookeeper-server.js';
import { clientsOf, LONG, serverFaultTests, silence } from './server-faults.js';
import { aborted, failure, newKey, queueFor } from './support.js';

const certificate = makeCertificate();
const started: { stop(): Promise<unknown> }[] = [];
let server: ZooKeeperServer;
let tlsPort: number;

async function kept<Server extends (typeof started)[number]>(starting: Promise<Server>) {
  started.push(await starting);
  return starting;
}

beforeAll(async () => {
  const keyStore = join(certificate.folder, 'store.pem');
  await writeFile(keyStore, certificate.key + certificate.cert);
  tlsPort = await freePort();
  const tls = {
    secureClientPort: tlsPort,
    secureClientPortAddress: '127.0.0.1',
    serverCnxnFactory: 'org.apache.zookeeper.server.NettyServerCnxnFactory',
    'ssl.keyStore.location': keyStore,
    'ssl.trustStore.location': certificate.certFile,
  };
  server = await kept(ZooKeeperServer.start({ ...SHORT_SESSIONS, ...tls }));
});
afterAll(async () => {
  await Promise.all(started.map((each) => each.stop()));
  certificate.remove();
});

async function claimsOn(stem: string) {
  const dump = await server.ask('dump');
  expect(dump).toContain('Sessions with Ephemerals');
  return dump.split('\n').filter((line) => line.includes(`/nest-lock-v1/${stem}`)).length;
}

describe('when the network or the server fails', () => {
  serverFaultTests({ server: () => server, claimsOn, asksFor: (bytes, key) => bytes.includes(key) });
});

describe('ZooKeeper', () => {
  const { services, direct, proxied } = clientsOf(() => server);
  afterEach(() => services.close());

  test('deletes the folder of a key after a release, and after the death of its holder', async () => {
    const { proxy, locks } = await proxied(
      { leaseMs: 2000 },
      { port: server.port, url: `${server.url}/tidy` },
    );
    const observer = zookeeper.createClient(`127.0.0.1:${server.port}`, { sessionTimeout: 60_000 });
    const folders = promisify<string[]>((done) => observer.getChildren('/tidy/nest-lock-v1', done));
    observer.connect();
    try {
      await locks.withLock('a', async () => expect(await folders()).toHaveLength(1));
      expect(await folders()).toEqual([]);
      await locks.acquire('a');
      silence(proxy);
      await until('the folder to go', async () => (await folders()).length === 0);
    } finally {
      observer.close();
    }
  });

  test('has each waiter watch only the node before its own', async () => {
    const [key, peers] = [newKey(), await Promise.all([1, 2, 3, 4].map(() => direct(LONG)))];
    await peers[0]!.acquire(key);
    for (const locks of peers.slice(1)) await queueFor(locks, key);
    const watches = (await server.ask('wchp')).split(/^(?=\/)/m).filter((entry) => entry.includes(key));
    const sequenceAndWatchers = watches.map((entry) => entry.trim().split('\n\t'));
    expect(sequenceAndWatchers.map(([path, ...by]) => [path!.slice(-1), by.length]).sort()).toEqual([
      ['0', 1],
      ['1', 1],
      ['2', 1],
    ]);
  });

  test('keeps the locks of different chroots apart', async () => {
    const open = (path: string) => direct({ url: server.url + path });
    const [a, b, other] = [await open('/shop/eu'), await open('/shop/eu/'), await open('/shop/us')];
    await a.acquire('a');
    expect(await b.tryAcquire('a')).toBeNull();
    expect(await other.tryAcquire('a')).not.toBeNull();
  });

  // ZooKeeper 3.9 refuses even to say whether such a parent exists. Older servers do not, hence the proxy.
  test('works in a chroot whose parent it may not read, and never asks about that parent', async () => {
    const admin = zookeeper.createClient(`127.0.0.1:${server.port}`);
    const anyone = new zookeeper.Id('world', 'anyone');
    const create = (path: string, permission: number) =>
      new Promise((resolve, reject) =>
        admin.create(path, [new zookeeper.ACL(permission, anyone)], (error) =>
          error ? reject(new Error(error.name)) : resolve(path),
        ),
      );
    admin.connect();
    await create('/tenants', zookeeper.Permission.CREATE);
    await create('/tenants/ours', zookeeper.Permission.ALL).finally(() => admin.close());

    const { proxy } = await proxied();
    let sent = '';
    proxy.onRequest = (bytes) => ((sent += bytes.toString('latin1')), 'pass');
    const locks = await direct({ url: `zookeeper://127.0.0.1:${proxy.port}/tenants/ours` });
    expect(await locks.withLock('a', () => 'in')).toBe('in');
    expect(sent).toContain('/tenants/ours');
    expect(sent).not.toMatch(/\/tenants(?!\/ours)/);
  });

  test('works over TLS with a client certificate, and keeps other users out', async () => {
    const identity = `sslcert=${certificate.certFile}&sslkey=${certificate.keyFile}`;
    const files = `${identity}&sslrootcert=${certificate.certFile}`;
    const urlOf = (login: string, query = files) =>
      `zookeepers://${login}@127.0.0.1:${tlsPort}/private?${query}`;
    const refused = async (url: string, cause: RegExp) => {
      const locks = await services.open({ url });
      await until(`${cause}`, async () => cause.test((await failure(locks.tryAcquire('b'))).message));
      await locks.close();
    };
    await (await direct({ url: urlOf('app:p%40ss'), ...LONG })).acquire('a');
    expect(await (await direct({ url: urlOf('app:p%40ss') })).tryAcquire('a')).toBeNull();
    await refused(`${server.url}/private`, /NO_AUTH/);
    await refused(urlOf('app:p%40ss', identity), /self.signed certificate/);
  });

  test('lets in the user who made the nodes, and not one with another password', async () => {
    const urlOf = (login: string) => `zookeeper://${login}@127.0.0.1:${server.port}/guarded`;
    await (await direct({ url: urlOf('app:right') })).withLock('a', () => undefined);
    const intruder = await services.open({ url: urlOf('app:wrong') });
    await until('a refusal', async () => /NO_AUTH/.test((await failure(intruder.ping())).message));
    expect((await failure(intruder.tryAcquire('a'))).message).toContain('NO_AUTH');
  });

  test('trusts a default lease only as long as the server keeps it, and outlives its data', async () => {
    const brief = await kept(ZooKeeperServer.start({ ...SHORT_SESSIONS, maxSessionTimeout: 1500 }));
    const [{ proxy, locks }, other] = [await proxied({}, brief), await direct({ url: brief.url })];
    const old = await locks.acquire('a');
    silence(proxy);
    const next = await other.acquire('a');
    expect(old.signal.aborted).toBe(true);

    await brief.kill();
    await rm(join(brief.folder, 'version-2'), { recursive: true });
    await brief.revive();
    await aborted(next.signal);
    expect(await other.withLock('a', () => 'in')).toBe('in');
  });

  describe('as it is shipped', () => {
    let stock: ZooKeeperServer;
    beforeAll(async () => void (stock = await kept(ZooKeeperServer.start(STOCK_SESSIONS))));

    test('refuses a lease that it cannot give, and names the one it can', async () => {
      const locks = await services.open({ url: stock.url, leaseMs: 2000 });
      const error = await failure(locks.acquire('a'));
      expect(error).toBeInstanceOf(LockUsageError);
      expect(error.message).toMatch(/minSessionTimeout makes the lease 4000 ms, not 2000/);
      await expect(locks.ping()).rejects.toThrow(/minSessionTimeout/);
    });

    test('serves as LOCK_URL with nothing else set', async () => {
      const redis = await kept(RedisServer.start());
      const instance = await kept(Instance.spawn({ REDIS_URL: redis.url, LOCK_URL: stock.url }));
      await instance.ready();
      expect((await instance.shop('PUT', '/products/p', { stock: 1 })).status).toBe(201);
      expect((await instance.buy({ productId: 'p' })).status).toBe(201);
    });
  });

  test('an ensemble that loses its leader keeps the holder, the line and the growth of tokens', async () => {
    const settings: Record<string, string | number> = { tickTime: 500, initLimit: 60, syncLimit: 20 };
    settings.maxSessionTimeout = LONG.leaseMs;
    for (const id of [0, 1, 2])
      settings[`server.${id + 1}`] = `127.0.0.1:${await freePort()}:${await freePort()}`;
    const members = await Promise.all([0, 1, 2].map(() => kept(ZooKeeperServer.configure(settings))));
    await Promise.all(members.map(({ folder }, id) => writeFile(join(folder, 'myid'), `${id + 1}`)));
    await Promise.all(members.map((member) => member.revive()));
    const url = `zookeeper://${members.map(({ port }) => `127.0.0.1:${port}`).join()}`;
    const [a, b] = [await direct({ url, ...LONG }), await direct({ url, ...LONG })];
    const lease = await a.acquire('a');
    const { granted } = await queueFor(b, 'a');

    for (const member of members)
      if ((await member.ask('srvr')).includes('Mode: leader')) await member.kill();
    const late = await direct({ url, ...LONG });
    const last = await until('a new leader', () => queueFor(late, 'a'));
    await lease.release();
    expect(lease.signal.aborted).toBe(false);
    const second = await granted;
    await second.release();
    expect(second.token).toBeGreaterThan(lease.token);
    expect((await last.granted).token).toBeGreaterThan(second.token + 2 ** 32);
  });

  test.each([
    ['zookeeper://app:secret@host?timeout=1', /unknown option, "timeout"/],
    ['zookeeper://app:secret@host?sslrootcert=ca.pem', /zookeepers:/],
    ['zookeepers://app:secret@host?sslcert=cert.pem', /go together/],
    ['zookeeper://:secret@host', /both a user and a password/],
    ['zookeeper://app:secret@host/a%00b', /does not allow/],
  ])('refuses %s without quoting it', (url, cause) => {
    expect(() => checkLockUrl(url)).toThrow(cause);
    expect(() => checkLockUrl(url)).not.toThrow(/secret/);
  });
});
