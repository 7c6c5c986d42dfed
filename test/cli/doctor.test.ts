import { rmSync } from 'node:fs';
import { RedisCluster } from '../support/cluster.js';
import { Instance } from '../support/instance.js';
import { scrape } from '../support/metrics.js';
import { freePort } from '../support/ports.js';
import { RedisServer, VOLATILE } from '../support/redis-server.js';
import { runSeckill, scratchFolder, startSeckill } from '../support/seckill-command.js';
import { RedisSentinel } from '../support/sentinel.js';
import { until } from '../support/until.js';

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
  expect(demo.output).not.toContain('Doctor');
});

test('an unsafe Redis gets the same findings from the doctor, readiness and the metrics', async () => {
  const redis = await kept(RedisServer.start([...VOLATILE, '--maxmemory-policy', 'allkeys-lru']));
  const [{ code, stdout }, instance] = await Promise.all([
    doctor(redis.url),
    kept(Instance.spawn({ REDIS_URL: redis.url })),
  ]);
  expect(code).toBe(1);
  expect(stdout).toMatch(
    /eviction \(changes are refused\): .* allkeys-lru.\n +Risk: .*orders.*\n +Fix: .*noeviction/,
  );
  expect(stdout).toMatch(/persistence .*\n +Risk: .*\n +Fix: .*appendonly yes.*\n\n2 findings/);
  await instance.child.printed(/Changes are refused.*allkeys-lru.*\n.*Changes are refused.*file is off/);
  const { body } = await until('it to listen', () => instance.call('GET', '/health/ready'));
  for (const [, fix] of stdout.matchAll(/Fix: (.*)/g)) expect(body.detail).toContain(fix);
  expect(await scrape(instance)).toMatchObject({ 'seckill_doctor_findings{check="eviction"}': 1 });
});

test('reads appendfsync and the memory left', async () => {
  const redis = await kept(RedisServer.start(['--appendfsync', 'everysec', '--maxmemory', '20mb']));
  await redis.client.setrange('filler', 15 * 2 ** 20, 'x');
  expect(await failed(redis.url)).toEqual({ [redis.port]: ['persistence', 'memory'] });
});

test('never passes what it cannot see, even where the operator has vouched for it', async () => {
  const { url, port, client } = await kept(RedisServer.start(['--rename-command', 'CONFIG', '']));
  expect(await failed(url)).toEqual({ [port]: ['persistence'] });
  expect(await doctor(url, { SKIP_DURABILITY_CHECK: 'true' })).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^AT RISK .*persistence \(accepted\).*accept 1 risk\./s),
  });
  expect(await client.keys('seckill:*')).toEqual([]);
});

test('under Sentinel, shows the lag of each replica, and fails for one that is dead', async () => {
  const { url, nodes } = await kept(RedisSentinel.start());
  const [master, replica] = nodes as [RedisServer, RedisServer];
  expect(await doctor(url)).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(`waits for 1\n +lag of 127.0.0.1:${replica.port} +\\d+ bytes`),
  });
  await replica.kill();
  expect(await failed(url)).toEqual({ [master.port]: ['replicas'] });
});

test('examines every master of a Cluster, and reports one that is down', async () => {
  const { url, nodes } = await kept(RedisCluster.start({ nodeTimeoutMs: 60_000 }));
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
