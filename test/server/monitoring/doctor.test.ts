import { rmSync } from 'node:fs';
import { RedisCluster } from '../../support/cluster.js';
import { Instance } from '../../support/instance.js';
import { scrape } from '../../support/metrics.js';
import { freePort } from '../../support/ports.js';
import { DURABLE, RedisServer, VOLATILE } from '../../support/redis-server.js';
import { runSeckill, scratchFolder, startSeckill } from '../../support/seckill-command.js';
import { RedisSentinel } from '../../support/sentinel.js';

const started: { stop(): Promise<unknown> }[] = [];
afterEach(() => Promise.all(started.splice(0).map((server) => server.stop())));

async function kept<Server extends (typeof started)[number]>(starting: Promise<Server>) {
  const server = await starting;
  started.push(server);
  return server;
}

const doctor = (REDIS_URL: string, env = {}) => runSeckill(['doctor'], { env: { REDIS_URL, ...env } });

/** The checks that failed, by the master's port. */
async function failed(REDIS_URL: string, env = {}) {
  const { code, stdout } = await runSeckill(['doctor', '--json'], { env: { REDIS_URL, ...env } });
  const { ok, servers } = JSON.parse(stdout);
  expect(code).toBe(ok ? 0 : 1);
  return Object.fromEntries(
    servers.map(({ server, findings }: any) => [server.split(':')[1], findings.map((one: any) => one.check)]),
  );
}

test("finds the running demo's Redis, and nothing wrong with it", async () => {
  const cwd = scratchFolder();
  expect(await runSeckill(['doctor'], { cwd })).toMatchObject({
    code: 1,
    output: expect.stringMatching(/^There is no store to check. Set STORE_URL, or start the demo.*\n$/),
  });
  const demo = startSeckill(['demo', '--ports', `${await freePort()}`], { cwd });
  started.push({ stop: () => demo.kill('SIGINT').then(() => rmSync(cwd, { recursive: true })) });
  await demo.printed(/Ctrl-C stops everything/, 50_000);
  const { code, stdout } = await runSeckill(['doctor'], { cwd });
  expect(stdout).toMatch(/^PASS .*appendfsync always.*No findings\.\n$/s);
  expect(code).toBe(0);
  expect(demo.output).not.toContain('At risk');
});

test('an unsafe Redis gets the same findings from the doctor and at start-up', async () => {
  const redis = await kept(RedisServer.start([...VOLATILE, '--maxmemory-policy', 'allkeys-lru']));
  const [{ code, stdout }, instance] = await Promise.all([
    doctor(redis.url),
    kept(Instance.start({ REDIS_URL: redis.url })),
  ]);
  expect(code).toBe(1);
  expect(stdout).toMatch(
    /eviction: maxmemory-policy is allkeys-lru.\n +At risk: .*orders.*\n +Fix: .*noeviction/,
  );
  expect(stdout).toMatch(/persistence: .*\n +At risk: .*\n +Fix: .*appendonly yes.*\n\n2 findings/);
  await instance.child.printed(
    /"level":"warn".*allkeys-lru.*Fix: .*\n.*"level":"warn".*append-only file is off/,
  );
  expect(await scrape(instance)).toMatchObject({ 'seckill_doctor_findings{check="eviction"}': 1 });
});

test('reads appendfsync and the memory left', async () => {
  const redis = await kept(RedisServer.start(['--appendfsync', 'everysec', '--maxmemory', '20mb']));
  await redis.client.setrange('filler', 15 * 2 ** 20, 'x');
  expect(await failed(redis.url)).toEqual({ [redis.port]: ['persistence', 'memory'] });
});

test('where CONFIG is forbidden, it checks what INFO tells and names what is left', async () => {
  const args = [...DURABLE, '--rename-command', 'CONFIG', '', '--maxmemory-policy', 'volatile-ttl'];
  const { stdout } = await doctor((await kept(RedisServer.start(args))).url);
  expect(stdout).toMatch(/appendfsync unknown, as CONFIG is forbidden.*volatile-ttl.*\n1 finding\./s);
});

test('under Sentinel, wants every replica waited for, and notices one that falls behind', async () => {
  const { url, nodes } = await kept(RedisSentinel.start({ args: DURABLE }));
  const [master, replica] = nodes as [RedisServer, RedisServer];
  expect(await failed(url)).toEqual({ [master.port]: ['replicas'] });
  expect(await doctor(url, { REDIS_MIN_REPLICAS: '1' })).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(`lag of 127.0.0.1:${replica.port} +\\d+ bytes`),
  });
  replica.child.freeze();
  await master.client.set('unseen', 'by the replica');
  expect(await failed(url, { REDIS_MIN_REPLICAS: '1' })).toEqual({ [master.port]: ['lag'] });
});

test('examines every master of a Cluster, and reports one that is down', async () => {
  const { url, nodes } = await kept(RedisCluster.start({ args: DURABLE, nodeTimeoutMs: 60_000 }));
  const [sound, evicting, dead] = nodes as [RedisServer, RedisServer, RedisServer];
  await evicting.client.config('SET', 'maxmemory-policy', 'allkeys-random');
  await dead.kill();
  expect(await failed(url)).toEqual({
    [sound.port]: [],
    [evicting.port]: ['eviction'],
    [dead.port]: ['connection'],
  });
});

test('says why it cannot start, without the password', async () => {
  const { port } = await kept(RedisServer.start(['--requirepass', 'right']));
  const url = `redis://:not-the-password@127.0.0.1:${port}`;
  const { code, output } = await doctor(url);
  expect(code).toBe(1);
  expect(output).toMatch(/^Cannot reach Redis \(WRONGPASS.*check REDIS_URL\.\n$/);
  expect(output).not.toContain('not-the-password');
  expect((await doctor(url, { REDIS_MIN_REPLICAS: 'one' })).output).toMatch(/^REDIS_MIN_REPLICAS: must be/);
});
