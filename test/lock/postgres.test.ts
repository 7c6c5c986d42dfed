import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import pg from 'pg';
import { checkLockUrl, LockUnavailableError, LockUsageError } from '../../src/lock/index.js';
import { Database } from '../../src/lock/drivers/postgres/database.js';
import { openDriver } from '../../src/lock/drivers/backends.js';
import type { Refusal } from '../../src/lock/driver.js';
import { makeCertificate } from '../support/certificate.js';
import { startPgBouncer } from '../support/pgbouncer.js';
import { PostgresServer } from '../support/postgres-server.js';
import { until } from '../support/until.js';
import { guideProgram, runProgram } from './guide.js';
import { lockProgram } from './program.js';
import { clientsOf, LONG, serverFaultTests } from './server-faults.js';
import { aborted, failure, newKey, queueFor } from './support.js';

const SCHEMA_SQL = readFileSync(
  new URL('../../src/lock/drivers/postgres/schema.sql', import.meta.url),
  'utf8',
);
const certificate = makeCertificate();
const HBA = 'host all postgres 127.0.0.1/32 trust\nhostssl all all 127.0.0.1/32 scram-sha-256\n';
let server: PostgresServer;

beforeAll(async () => {
  const files = { 'server.crt': certificate.cert, 'server.key': certificate.key, 'pg_hba.conf': HBA };
  server = await PostgresServer.start({ ssl: 'on' }, files);
});
afterAll(async () => {
  await server?.stop();
  certificate.remove();
});

async function claimsOn(stem: string) {
  const sql = 'SELECT FROM nest_lock_v1.claims WHERE position($1 IN key) = 1';
  return (await server.query(sql, [Buffer.from(stem)])).length;
}

describe('when the network or the server fails', () => {
  // The proxy must read the requests, and a client uses TLS if it is offered.
  beforeAll(() => void (process.env.PGSSLMODE = 'disable'));
  afterAll(() => void delete process.env.PGSSLMODE);
  const asksFor = (bytes: Buffer, key: string) => bytes.includes(Buffer.from(key).toString('hex'));
  serverFaultTests({ server: () => server, claimsOn, asksFor });
});

describe('PostgreSQL', () => {
  const { services, direct } = clientsOf(() => server);
  afterEach(() => services.close());

  async function database(name: string, setting?: string) {
    await server.query(`CREATE DATABASE ${name}`);
    if (setting) await server.query(`ALTER DATABASE ${name} SET ${setting}`);
    return server.url.replace(/postgres$/, name);
  }

  test('grants each key of a shared call to one process, and lets only that one release it', async () => {
    const processes = await Promise.all([0, 1].map(() => Database.open(server.url, false)));
    const stem = newKey();
    const keys = Array.from({ length: 100 }, (_, n) => Buffer.from(`${stem}:${n}`).toString('hex'));
    const askAll = (action: string, i: number) => {
      const request = { action, owner: `w${i}:1:60000:test`, shared: false, ms: 60_000, queue: false };
      return Promise.all(keys.map((key) => processes[i]!.ask<any>({ ...request, key })));
    };
    try {
      for (let round = 0; round < 10; round++) {
        const attempts = await Promise.all([askAll('acquire', 0), askAll('acquire', 1)]);
        const [first, second] = attempts.map((all) => all.map(({ granted }) => granted !== null));
        expect(second).toEqual(first!.map((holds) => !holds));
        expect([await askAll('release', round % 2), await askAll('release', 1 - (round % 2))]).toEqual(
          round % 2 ? [second, first] : [first, second],
        );
      }
      expect(await claimsOn(stem)).toBe(0);
    } finally {
      await Promise.all(processes.map((each) => each.close()));
    }
  });

  test('keeps a thousand locks alive on six connections, none of them in a transaction', async () => {
    const [leaseMs, stem] = [3000, newKey()];
    const locks = await direct({ url: `${server.url}?application_name=many`, leaseMs });
    const leases = [];
    while (leases.length < 1000) {
      const keys: string[] = Array.from({ length: 50 }, (_, n) => `${stem}:${leases.length + n}`);
      leases.push(...(await Promise.all(keys.map((key) => locks.acquire(key)))));
    }
    await sleep(leaseMs * 1.1);
    const connections = await server.query(
      `SELECT state FROM pg_stat_activity WHERE application_name = 'many'`,
    );
    expect(connections.length).toBeLessThanOrEqual(6);
    expect(connections).not.toContainEqual({ state: 'idle in transaction' });
    expect(leases.filter(({ signal }) => signal.aborted)).toEqual([]);
    expect(await claimsOn(stem)).toBe(1000);
  });

  test('stays within its connections on the server while a synchronous standby is absent', async () => {
    const setStandby = async (name: string) => {
      await server.query(`ALTER SYSTEM SET synchronous_standby_names = '${name}'`);
      await server.query('SELECT pg_reload_conf()');
    };
    const processes = () =>
      server.query(`SELECT pid, wait_event FROM pg_stat_activity WHERE application_name = 'stuck'`);
    const locks = await direct({ url: `${server.url}?application_name=stuck`, waitMs: Infinity });
    await setStandby('absent');
    try {
      const stuck = new Set<number>();
      let granted = 0;
      await until('grants to wait for the standby', async () => {
        void locks.tryAcquire(newKey()).catch(() => undefined);
        return (await processes()).some(({ wait_event }) => wait_event === 'SyncRep');
      });
      for (let n = 0; n < 8; n++) locks.acquire(newKey()).then(() => granted++, String);
      await until('all four connections to be replaced', async () => {
        for (const { pid, wait_event } of await processes()) if (wait_event === 'SyncRep') stuck.add(pid);
        return stuck.size >= 8;
      });
      await until('the first four to end', async () => (await processes()).length <= 4, 2000);
      // The server reports success for a commit whose wait was cancelled.
      expect(granted).toBe(0);
      await locks.close();
      await until('the rest to end', async () => (await processes()).length === 0);
    } finally {
      await setStandby('');
    }
  });

  test('keeps a holder alive that has no connection open', async () => {
    const worker = lockProgram(
      { url: `${server.url}?application_name=leader`, ...LONG },
      `const { signal } = await locks.acquire('${newKey()}', { maxHoldMs: 1000 });
      signal.onabort = () => locks.close().then(() => console.log('stepped down'));
      console.log('leading');`,
    );
    await worker.printed(/leading/);
    await server.query(
      `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'leader'`,
    );
    expect([await worker.exited, worker.output]).toEqual([0, 'leading\nstepped down\n']);
  });

  test("runs the guide's transaction, which loses updates only in the wrong order and with no fence", async () => {
    const { program, promised } = await guideProgram('typescript');
    const unfenced = program
      .replace(
        /UPDATE accounts SET token.*RETURNING balance/,
        () => 'SELECT balance, $2::bigint FROM accounts WHERE id = $1',
      )
      .replace("'COMMIT'", "'SELECT pg_sleep(0.01); COMMIT'");
    const swapped = unfenced.replace(/(@Locked.*)(\s+)(@Transactional\(\))/, '$3$2$1');
    const runs = [];
    for (const [index, variant] of [program, unfenced, swapped].entries()) {
      runs.push(runProgram(variant, { DATABASE_URL: await database(`guide${index}`) }));
    }
    expect(await Promise.all(runs)).toEqual([
      [0, promised.join('')],
      [0, '[ { balance: 40 } ]\n'],
      [0, expect.stringMatching(/balance: [1-3]?\d /)],
    ]);
  });

  test('has a waiter ask again soon behind PgBouncer, which passes on no notification', async () => {
    const key = newKey();
    await (await direct(LONG)).acquire(key);
    const bouncer = await startPgBouncer(server);
    const drivers = [await openDriver({ url: server.url }), await openDriver({ url: bouncer.url })];
    try {
      const request = { key, mode: 'exclusive', leaseMs: 1000, renew: true, lose() {} } as const;
      const pauses = [];
      for (const driver of drivers) {
        // The first waiter is woken once its driver knows whether it can listen.
        await new Promise<void>((wake) => void driver.claim({ ...request, wake }).attempt(true));
        pauses.push(((await driver.claim({ ...request, wake() {} }).attempt(true)) as Refusal).retryInMs);
      }
      expect(pauses[0]).toBe(500);
      expect(pauses[1]).toBeLessThan(500);
    } finally {
      await Promise.all([...drivers.map((driver) => driver.close()), bouncer.stop()]);
    }
  });

  test.each([true, false])(
    "keeps other keys going while a transaction has locked some keys' rows (durable: %p)",
    async (durable) => {
      const [stem, leaseMs] = [newKey(), 1500];
      const [locks, waiter] = [await direct({ leaseMs, durable }), await direct({ durable })];
      const take = (name: string) =>
        Promise.all([1, 2, 3, 4, 5, 6].map((n) => locks.acquire(`${stem}:${name}:${n}`)));
      const [troubled, unrelated] = await Promise.all([take('troubled'), take('unrelated')]);
      const operator = new pg.Client(server.url);
      await operator.connect();
      try {
        await operator.query('BEGIN');
        await operator.query('DELETE FROM nest_lock_v1.claims WHERE position($1 IN key) = 1', [
          Buffer.from(`${stem}:troubled`),
        ]);
        const waits = troubled.map(({ key }) => waiter.acquire(key));
        await Promise.all(troubled.map(({ signal }) => aborted(signal)));
        for (let n = 0; n < 20; n++) {
          for (const each of [locks, waiter])
            await each.withLock(newKey(), () => undefined, { waitMs: 1000 });
        }
        expect(unrelated.filter(({ signal }) => signal.aborted)).toEqual([]);
        await operator.query('COMMIT');
        await Promise.all(waits);
      } finally {
        await operator.end();
      }
    },
  );

  test('upgrades its functions beside a holder, and never goes back to older ones', async () => {
    const url = await database('older');
    const sql = (text: string) => server.query(text, [], url);
    const setVersion = (n: number) =>
      sql(`CREATE OR REPLACE FUNCTION nest_lock_v1.version() RETURNS integer LANGUAGE sql AS 'SELECT ${n}'`);
    const version = async () => (await sql('SELECT nest_lock_v1.version()'))[0].version;
    const lease = await (await direct({ url, ...LONG })).acquire('a');
    const current = await version();
    const ageing = [
      () => sql('DROP PROCEDURE nest_lock_v1.serve; DROP FUNCTION nest_lock_v1.version'),
      () => setVersion(current - 1),
    ];
    for (const age of ageing) {
      await age();
      expect([await (await direct({ url })).tryAcquire('a'), await version()]).toEqual([null, current]);
    }
    await setVersion(current + 1);
    await expect(sql(SCHEMA_SQL)).rejects.toThrow(/newer version/);
    await lease.release();
    expect([await (await direct({ url })).withLock('a', () => 'in'), await version()]).toEqual([
      'in',
      current + 1,
    ]);
  });

  test('has a new version for each change of its SQL', async () => {
    await direct();
    const [{ version }] = await server.query('SELECT nest_lock_v1.version()');
    const digest = createHash('sha1')
      .update(SCHEMA_SQL.replace(/--.*|\s/g, ''))
      .digest('hex')
      .slice(0, 8);
    expect([version, digest]).toEqual([2, '200caece']);
  });

  test("works through PgBouncer under a publication of all tables, and keeps keys out of the server's log", async () => {
    await direct();
    await server.query('CREATE PUBLICATION everything FOR ALL TABLES');
    await server.set('log_statement', 'all');
    const [bouncer, key] = [await startPgBouncer(server), newKey()];
    try {
      const [a, b] = [await direct({ url: bouncer.url }), await direct({ url: bouncer.url, durable: false })];
      const lease = await a.acquire(key, { renew: false });
      await lease.extend(60_000);
      const { granted } = await queueFor(b, key);
      await lease.release();
      await (await granted).release();
      await services.close();
      const statements = server.child.output.split('\n').filter((line) => !line.includes('DETAIL:'));
      expect(statements.join('\n')).toContain('CALL nest_lock_v1.serve($1');
      expect(
        statements.filter((line) => line.includes(key) || line.includes(Buffer.from(key).toString('hex'))),
      ).toEqual([]);
    } finally {
      await Promise.all([
        bouncer.stop(),
        server.set('log_statement', 'none'),
        server.query('DROP PUBLICATION everything'),
      ]);
    }
  });

  test('tells a second role the grants that it needs, and works with exactly those', async () => {
    await direct();
    await server.query(`CREATE ROLE worker LOGIN PASSWORD 'x'`);
    const url = `postgres://worker:x@localhost:${server.port}/postgres?sslmode=verify-full&sslrootcert=${certificate.certFile}`;
    const locks = await services.open({ url });
    const grants = await until('the advice', async () =>
      /GRANT .*/.exec((await failure(locks.acquire('a', { waitMs: 0 }))).message),
    );
    await server.query(grants[0].replaceAll('<role>', 'worker'));
    const lease = await locks.acquire(newKey(), { renew: false });
    await lease.extend(60_000);
    expect(await locks.forceRelease(lease.key)).toBe(true);
  });

  test('lets many set up the schema at once', async () => {
    const url = await database('fresh');
    const opened = await Promise.all(Array.from({ length: 6 }, () => services.open({ url })));
    await Promise.all(opened.map((locks) => locks.acquire(newKey())));
    expect(server.child.output).not.toMatch(/duplicate key|ERROR:.*already exists|concurrently updated/);
  });

  test('excludes in a database whose transactions default to repeatable read', async () => {
    const url = await database('strict', `default_transaction_isolation = 'repeatable read'`);
    const peers = await Promise.all([1, 2, 3, 4].map(() => direct({ url })));
    for (let round = 0; round < 50; round++) {
      const tries = await Promise.all(peers.map((locks) => locks.tryAcquire(`key:${round}`)));
      expect(tries.filter(Boolean)).toHaveLength(1);
    }
  });

  test('is not ready where it cannot write', async () => {
    await direct();
    const url = `${server.url}?options=${encodeURIComponent('-c default_transaction_read_only=on')}`;
    const locks = await services.open({ url });
    await until('a refusal', async () => /read-only/.test((await failure(locks.ping())).message));
  });

  test('tells a holder whose schema was dropped, and makes it anew with higher tokens', async () => {
    const [locks, key] = [await direct({ leaseMs: 3000 }), newKey()];
    const lease = await locks.acquire(key);
    await server.query('DROP SCHEMA nest_lock_v1 CASCADE');
    expect(await aborted(lease.signal)).toMatchObject({ reason: 'revoked' });
    expect((await locks.acquire(key)).token).toBeGreaterThan(lease.token);
  });

  test('sweeps up after a dead holder of a key that nobody asks for again', async () => {
    const [living, dead, held] = [await direct(LONG), newKey(), newKey()];
    await living.acquire(held);
    await server.query(`SELECT nest_lock_v1.acquire($1, 'dead:1', false, 0, true, NULL)`, [
      Buffer.from(dead),
    ]);
    expect(await claimsOn(dead)).toBe(1);
    await (await direct()).withLock(newKey(), () => undefined);
    await until('the sweep', async () => (await claimsOn(dead)) === 0);
    expect(await claimsOn(held)).toBe(1);
  });

  test('works over TLS for a role with a password that owns only the schema', async () => {
    const admin = await database('shop');
    await server.query(`CREATE ROLE app LOGIN PASSWORD 'p@ss/word'`);
    const urlWith = (password: string, query = `&sslrootcert=${certificate.certFile}`) =>
      `postgresql://app:${encodeURIComponent(password)}@localhost:${server.port}/shop?sslmode=verify-full${query}`;
    const refusalOf = async (url: string) =>
      failure((await services.open({ url })).acquire('a', { waitMs: 0 }));
    const refused = (url: string, cause: RegExp) =>
      until(`${cause}`, async () => {
        const error = await refusalOf(url);
        return cause.test(error.message) && error;
      });

    await refused(urlWith('p@ss/word', ''), /self.signed certificate/);
    await refused(urlWith('p@ss/word'), /nest_lock_v1 could not be set up: permission denied/);
    const error = await refused(urlWith('wrong-secret'), /password authentication failed/);
    expect(error).toBeInstanceOf(LockUnavailableError);
    expect(inspect(error, { depth: 10 })).not.toContain('wrong-secret');

    await server.query('CREATE SCHEMA nest_lock_v1 AUTHORIZATION app', [], admin);
    expect(await (await direct({ url: urlWith('p@ss/word') })).withLock('a', () => 'in')).toBe('in');
  });

  test('refuses a certificate file that is not there, at start-up', async () => {
    const url = `${server.url}?sslrootcert=${certificate.folder}/missing.pem`;
    expect(await failure(services.open({ url }))).toBeInstanceOf(LockUsageError);
  });

  test.each([
    ['postgres://app:12/secret@db/shop', /percent-encoded/],
    ['postgres://app:secret@one,two/shop', /one host/],
  ])('refuses %s without quoting it', (url, cause) => {
    expect(() => checkLockUrl(url)).toThrow(cause);
    expect(() => checkLockUrl(url)).not.toThrow(/secret/);
  });

  test.each(['postgres:///shop?host=/run/postgresql', 'postgresql://app:x@/shop', 'postgres://[::1]:5432'])(
    'takes %s',
    (url) => expect(() => checkLockUrl(url)).not.toThrow(),
  );
});
