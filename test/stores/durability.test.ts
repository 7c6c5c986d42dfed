// An instance sells only from a store that will keep what it acknowledges.
import { execFile } from 'node:child_process';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Logger } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { postgresProgram } from '../../src/cli/demo/own-postgres.js';
import { StockModule, StockService, type StockModuleOptions } from '../../src/stock/index.js';
import { StockStore } from '../../src/stock/store/store.js';
import { NEWEST_FORMAT } from '../../src/stores/redis/format.js';
import { RedisCluster } from '../support/cluster.js';
import { Instance } from '../support/instance.js';
import { freePort } from '../support/ports.js';
import { PostgresServer } from '../support/postgres-server.js';
import { RedisServer, VOLATILE } from '../support/redis-server.js';
import { scratchFolder } from '../support/seckill-command.js';
import { QUICK_SYNC, RedisSentinel, replicated } from '../support/sentinel.js';
import { until } from '../support/until.js';

const run = promisify(execFile);
const started: { stop(): Promise<unknown> }[] = [];

beforeAll(() => Logger.overrideLogger(false));
afterEach(async () => {
  for (const each of started.splice(0).reverse()) await each.stop();
});

async function kept<Server extends (typeof started)[number]>(starting: Promise<Server>) {
  const server = await starting;
  started.push(server);
  return server;
}

/** The embedded module. `buy` and `readiness` give 'ok', or else the error's code and message. */
async function embed(storeUrl: string, options: Partial<StockModuleOptions> = {}) {
  const imports = [StockModule.forRoot({ storeUrl, ...options })];
  const app = await (await Test.createTestingModule({ imports }).compile()).init();
  started.push({ stop: () => app.close() });
  const [stock, store] = [app.get(StockService), app.get<StockStore>(StockStore)];
  const outcome = (call: Promise<unknown>) =>
    call.then(
      () => 'ok',
      ({ code, message }) => `${code}: ${message}`,
    );
  const readiness = () => outcome(store.check());
  return {
    stock,
    store,
    readiness,
    create: () => outcome(stock.createProduct('p', { stock: 10_000 })),
    buy: () => outcome(stock.purchase({ productId: 'p' })),
    sold: async () => (await stock.getProduct('p')).sold,
    ready: () => until('it to be ready', async () => (await readiness()) === 'ok'),
    unready: (cause: RegExp) => until(`${cause}`, async () => cause.test(await readiness())),
  };
}

const follow = ({ port }: RedisServer) => kept(RedisServer.start(['--replicaof', '127.0.0.1', `${port}`]));

describe('Redis', () => {
  test('as it is installed is refused, with one line in the log, until the cure is applied', async () => {
    const redis = await kept(RedisServer.start(VOLATILE));
    const app = await kept(Instance.spawn({ REDIS_URL: redis.url }));
    const create = () => app.shop('PUT', '/products/p', { stock: 1 });
    const answers = [
      await until('it to listen', create),
      await app.call('GET', '/health/ready'),
      await create(),
    ];
    const detail = expect.stringMatching(/file is off.*CONFIG REWRITE.*SKIP_DURABILITY_CHECK to true/);
    for (const { body } of answers) expect(body).toMatchObject({ status: 503, code: 'busy', detail });
    expect((await app.shop('GET', '/products')).body.items).toEqual([]);
    expect(await redis.client.get('seckill:format')).toBeNull();

    const settings = /CONFIG SET ([a-z ]+)\./.exec(answers[0]!.body.detail)![1]!.split(' ');
    await app.child.printed(/file is off/);
    expect(app.child.output.match(/file is off/g)).toHaveLength(1);
    // A key that takes a minute to save holds up the first append-only file.
    await redis.client.set('slow', 1);
    await redis.client.call('CONFIG', 'SET', 'rdb-key-save-delay', 60_000_000);
    await redis.client.call('CONFIG', 'SET', ...settings);
    expect((await app.call('GET', '/health/ready')).body.detail).toMatch(/still writing its first/);
    await redis.client.call('CONFIG', 'SET', 'rdb-key-save-delay', 0, 'appendonly', 'no');
    await redis.client.call('CONFIG', 'SET', ...settings);
    await until('the product', async () => (await create()).status === 201);
    expect(await redis.client.get('seckill:format')).toBe(`${NEWEST_FORMAT}`);
  });

  test('is sold from unchecked only by an embedded module that vouches for it', async () => {
    const { url } = await kept(RedisServer.start(VOLATILE));
    const [careful, vouching] = [await embed(url), await embed(url, { skipDurabilityCheck: true })];
    expect([await vouching.create(), await vouching.buy()]).toEqual(['ok', 'ok']);
    expect(await careful.buy()).toMatch(/^busy: .*file is off.*skipDurabilityCheck to true/);
    expect(await careful.sold()).toBe(1);
    await expect(embed(url, { skipDurabilityCheck: 'false' as never })).rejects.toThrow('true or false');
  });

  test('is examined again before the first commit after a restart', async () => {
    const redis = await kept(RedisServer.start(['--maxmemory-policy', 'allkeys-lru']));
    await redis.client.config('SET', 'maxmemory-policy', 'noeviction');
    // The lock lives elsewhere, so nothing delays the purchase until the next routine examination.
    const sale = await embed(redis.url, { lockUrl: 'memory:' });
    expect([await sale.create(), await sale.buy()]).toEqual(['ok', 'ok']);
    await redis.kill();
    await redis.revive();
    await until('the connection', () => sale.sold());
    expect(await sale.buy()).toMatch(/^busy: .*allkeys-lru/);
    expect(await sale.sold()).toBe(1);
  });

  test('under the mark of a newer version gets no change from a running instance', async () => {
    const redis = await kept(RedisServer.start());
    await redis.client.set('seckill:format', 1);
    const sale = await embed(redis.url);
    expect(await redis.client.getset('seckill:format', 99)).toBe(`${NEWEST_FORMAT}`);
    expect(await sale.readiness()).toMatch(/format 99.*Upgrade/);
    expect(await sale.create()).toMatch(/^busy: .*format 99/);
    expect(await redis.client.get('seckill:format')).toBe('99');
  });
});

describe('a replica', () => {
  test('behind a plain address counts once it is attached, and until it is forgotten', async () => {
    const master = await kept(RedisServer.start(['--repl-diskless-sync-delay', '30']));
    const sale = await embed(master.url);
    expect([await sale.create(), sale.store.waitsForReplicas]).toEqual(['ok', false]);

    const backup = run('redis-cli', ['-p', `${master.port}`, '--rdb', join(master.folder, 'backup.rdb')]);
    const replica = await follow(master);
    await until('both to wait', async () => (await master.client.info()).includes('connected_slaves:2'));
    expect([await sale.readiness(), await sale.buy()]).toEqual(['ok', 'ok']);
    await master.client.config('SET', 'repl-diskless-sync-delay', 0);
    await Promise.all([backup, replicated(master, 1)]);
    await sale.ready();
    expect([await sale.buy(), sale.store.waitsForReplicas]).toEqual(['ok', true]);

    await replica.kill();
    const missing = new RegExp(`Missing: 127.0.0.1:${replica.port}.*DEL seckill:replicas.*minReplicas to 0`);
    expect(await sale.buy()).toMatch(missing);
    const [later, without] = [await embed(master.url), await embed(master.url, { minReplicas: 0 })];
    const sold = await sale.sold();
    expect([await later.buy(), await later.sold()]).toEqual([expect.stringMatching(missing), sold]);
    expect(await without.buy()).toBe('ok');
    await master.client.del('seckill:replicas');
    await until('the sale to go on', async () => (await sale.buy()) === 'ok');
  });

  test('that Sentinel knows is waited for by an instance that never saw it', async () => {
    const group = await kept(RedisSentinel.start({ replicas: 2, downAfterMs: 30_000 }));
    const dead = group.nodes[1]!;
    await dead.kill();
    const sale = await embed(group.url);
    expect(await sale.create()).toMatch(
      new RegExp(`^busy: 1 of 2 .*Missing: 127.0.0.1:${dead.port}.*RESET main`),
    );
    await group.sentinels[0]!.ask('RESET');
    await sale.ready();
    expect([await sale.create(), await sale.buy()]).toEqual(['ok', 'ok']);
  });

  test('that is being attached under Sentinel stops no sale', async () => {
    const args = ['--repl-diskless-sync-delay', '30'];
    const group = await kept(RedisSentinel.start({ replicas: 0, downAfterMs: 30_000, args }));
    const [master, sentinel] = [group.nodes[0]!, group.sentinels[0]!];
    const sale = await embed(group.url);
    await sentinel.client.call('SENTINEL', 'DEBUG', 'info-period', 100);
    await follow(master);
    await until('the Sentinel to list it', async () => (await sentinel.ask('REPLICAS')).length === 1);
    expect([await sale.readiness(), await sale.create()]).toEqual(['ok', 'ok']);
  });

  test('that is being attached to a Cluster stops no sale', async () => {
    // A node that has met no other does not know its own address.
    const args = ['--repl-diskless-sync-delay', '30', '--cluster-announce-ip', '127.0.0.1'];
    const cluster = await kept(RedisCluster.start({ masters: 1, args }));
    const { client: master } = cluster.nodes[0]!;
    const sale = await embed(cluster.url);
    await sale.ready();
    const busPort = await freePort();
    const node = await kept(RedisServer.start(['--cluster-enabled', 'yes', '--cluster-port', `${busPort}`]));
    await master.call('CLUSTER', 'MEET', '127.0.0.1', node.port, busPort);
    await until('it to follow', async () => node.client.cluster('REPLICATE', await master.cluster('MYID')));
    await until('the master to list it', async () => String(await master.cluster('NODES')).includes('slave'));
    expect([await sale.readiness(), await sale.create()]).toEqual(['ok', 'ok']);
  });

  test("that is missing from a Cluster stops only its own shard's products", async () => {
    const cluster = await kept(
      RedisCluster.start({ masters: 2, replicas: 1, nodeTimeoutMs: 30_000, args: QUICK_SYNC }),
    );
    // By their slots, p lies on the second shard and b on the first.
    const [dead] = (await cluster.shardOf('p')).replicas;
    const sale = await embed(cluster.url);
    expect(await sale.create()).toBe('ok');
    await dead!.kill();
    expect(await sale.buy()).toMatch(new RegExp(`Missing: 127.0.0.1:${dead!.port}.*CLUSTER FORGET`));
    expect(await sale.buy()).toMatch(/^busy: 0 of 1/);
    expect(await sale.readiness()).toBe('ok');
    expect(await sale.stock.createProduct('b', { stock: 1 })).toMatchObject({ total: 1 });
  });
});

describe('PostgreSQL', () => {
  let server: PostgresServer;
  beforeAll(async () => void (server = await PostgresServer.start({ wal_level: 'logical' })));
  // This runs after the modules of the last test have closed, so none can set its schema up again.
  beforeEach(async () => {
    await server.set('fsync', 'on');
    await server.query('DROP SCHEMA IF EXISTS nest_seckill CASCADE');
  });
  afterAll(() => server.stop());

  test('is examined again before a commit is acknowledged after a restart', async () => {
    const sale = await embed(server.url, { lockUrl: 'memory:' });
    await sale.create();
    await server.query('ALTER SYSTEM SET fsync = off');
    await server.kill();
    await server.revive();
    await until('the connection', () => sale.stock.getProduct('p'));
    expect(await sale.buy()).toMatch(/^busy: .*fsync is off.*ALTER SYSTEM.*skipDurabilityCheck/);
    expect(await (await embed(server.url, { skipDurabilityCheck: true })).buy()).toBe('ok');
    await server.set('fsync', 'on');
    await until('the sale to go on', async () => (await sale.buy()) === 'ok');
  });

  test('with only an asynchronous standby is refused, also while that is away', async () => {
    const sale = await embed(server.url);
    await sale.create();
    const standby = await kept(server.startStandby());
    await sale.unready(/No standby of PostgreSQL is synchronous: standby@/);
    await standby.kill();
    await until('it to go', async () => (await server.query('TABLE pg_stat_replication')).length === 0);
    const refusal = await (await embed(server.url)).buy();
    expect(refusal).toMatch(/^busy: No standby .*standby@.*synchronous_standby_names/);
    await server.query(/DELETE FROM \S+_standbys/.exec(refusal)![0]);
    await sale.ready();

    await server.query(`SELECT pg_create_physical_replication_slot('far', true)`);
    expect(await sale.readiness()).toMatch(/synchronous: slot far/);
    await server.query(`SELECT pg_drop_replication_slot('far')`);
    expect([await sale.readiness(), await sale.buy()]).toEqual(['ok', 'ok']);
  });

  test('sells during a backup, and under a publication of all tables', async () => {
    const sale = await embed(server.url);
    await server.query('CREATE PUBLICATION everything FOR ALL TABLES');
    const folder = scratchFolder();
    const args = ['--dbname', server.url, '-D', folder];
    const backup = run(postgresProgram('pg_basebackup'), [
      ...args,
      '--checkpoint',
      'fast',
      '--max-rate',
      '1M',
    ]).catch(() => undefined);
    try {
      await until('it to stream', async () => (await server.query('TABLE pg_stat_replication')).length === 2);
      expect([await sale.readiness(), await sale.create(), await sale.buy()]).toEqual(['ok', 'ok', 'ok']);
    } finally {
      // The backup has two processes, and both end when the server drops them.
      await server.query('SELECT pg_terminate_backend(pid) FROM pg_stat_replication');
      await backup;
      await server.query('DROP PUBLICATION everything');
      await rm(folder, { recursive: true, force: true });
    }
  });

  test('that cannot make a file, as on a full disk, is not ready', async () => {
    const folder = join(server.folder, 'base/pgsql_tmp');
    await rm(folder, { recursive: true, force: true });
    await writeFile(folder, '');
    const sale = await embed(server.url);
    expect(await sale.readiness()).toMatch(
      /trial write .* failed: could not create temporary file.*Check its disk/,
    );
    await rm(folder);
    await sale.ready();
  });
});
