import {
  copyFileSync,
  existsSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { connect, createServer } from 'node:net';
import { join, resolve } from 'node:path';
import { Redis } from 'ioredis';
import { SECRET, WebhookReceiver } from '../support/webhook-receiver.js';
import { Child } from '../support/child.js';
import { freePort } from '../support/ports.js';
import { RedisServer } from '../support/redis-server.js';
import { finished, runSeckill, scratchFolder, startSeckill } from '../support/seckill-command.js';
import { until } from '../support/until.js';

let cwd: string;
let ports: [number, number];
let demo: Child;

async function startDemo(args: string[], env = {}) {
  demo = startSeckill(['demo', ...args], { cwd, env });
  await demo.printed(/Ctrl-C stops everything/, 50_000);
}

const printed = (pattern: RegExp) => pattern.exec(demo.stdout)![1]!;
const token = () => printed(/Admin token +(\w+)/);
const redisPort = () => Number(printed(/redis:\/\/127.0.0.1:(\d+)/));
const onePort = () => ['--ports', `${ports[0]}`];

/** Runs the line that the demo printed under `heading`. */
async function paste(heading: string, env = {}) {
  const line = printed(new RegExp(`^${heading}.*:\n +(.*)`, 'm'));
  const shell = new Child('sh', ['-c', line], { cwd, env: { PATH: process.env.PATH, ...env } });
  const { code, stdout, output } = await finished(shell);
  if (code !== 0) throw new Error(`${line} ended with ${code}:\n${output}`);
  return stdout;
}

const stock = async () => JSON.parse(await paste('See the stock'));

const isListening = (port: number) =>
  new Promise<boolean>((answer) => {
    const socket = connect(port, '127.0.0.1', () => socket.end(() => answer(true)));
    socket.on('error', () => answer(false));
  });

beforeAll(async () => {
  cwd = scratchFolder();
  ports = [await freePort(), await freePort()];
  symlinkSync(resolve('node_modules'), join(cwd, 'node_modules'));
  copyFileSync('.env.example', join(cwd, '.env'));
});
afterAll(async () => {
  await demo?.kill('SIGINT');
  rmSync(cwd, { recursive: true });
});

describe('a first demo', () => {
  beforeAll(() => startDemo(['--ports', ports.join(), '--stock', '40']));

  test('prints lines that work when pasted', async () => {
    expect(JSON.parse(await paste('Buy one'))).toMatchObject({ order: { buyerId: 'alice' }, remaining: 39 });
    await paste('Send a crowd');
    expect(await stock()).toMatchObject({ available: 0, sold: 40 });
    expect(JSON.parse(await paste('Restock'))).toMatchObject({ available: 100, total: 140 });
    const replies = await paste('Watch the lock');
    expect(replies.trim().split('\n').sort()).toEqual(['error', 'success,current stock:99']);
  });

  test('has a Redis that is durable and on loopback, and a token that only its owner can read', async () => {
    const redis = new Redis(redisPort(), '127.0.0.1');
    const wanted = {
      bind: '127.0.0.1',
      appendonly: 'yes',
      appendfsync: 'always',
      'maxmemory-policy': 'noeviction',
    };
    const settings = await Promise.all(Object.keys(wanted).map((name) => redis.config('GET', name)));
    redis.disconnect();
    expect(settings).toEqual(Object.entries(wanted));
    for (const file of ['token', 'running.json']) {
      expect(statSync(join(cwd, '.seckill', file)).mode & 0o777).toBe(0o600);
    }
  });

  test('is found by load and audit', async () => {
    const load = await runSeckill(['load', '--requests', '400', '--connections', '20', '--json'], { cwd });
    expect(JSON.parse(load.stdout)).toMatchObject({
      ok: true,
      urls: ports.map((port) => `http://127.0.0.1:${port}`),
    });
    const audit = await runSeckill(['audit'], { cwd });
    expect(audit).toMatchObject({
      code: 0,
      output: expect.stringMatching(/^PASS +product001: 41 orders.*\n$/),
    });
  });

  test('turns away a second demo in its folder, which erases nothing', async () => {
    const second = await runSeckill(['demo', '--reset', '--ports', `${await freePort()}`], { cwd });
    expect(second.output).toMatch(`already running in this folder (process ${demo.process.pid}`);
    expect(second.code).toBe(1);
    expect(existsSync(join(cwd, '.seckill/redis/appendonlydir'))).toBe(true);
  });

  test('sells on when an instance is killed', async () => {
    process.kill(Number(printed(/\(process (\d+)\)/)), 'SIGKILL');
    await demo.printed(/The sale goes on without it/);
    expect(await runSeckill(['audit', 'product001'], { cwd })).toMatchObject({ code: 0 });
  });

  test('leaves nothing running after Ctrl-C', async () => {
    expect(await demo.kill('SIGINT')).toBe(0);
    expect(await Promise.all([...ports, redisPort()].map(isListening))).toEqual([false, false, false]);
  });
});

describe('a later demo in that folder', () => {
  test('names a port in use, and erases nothing', async () => {
    const squatter = createServer().listen(ports[1], '127.0.0.1');
    const { code, output } = await runSeckill(['demo', '--reset', '--ports', ports.join()], { cwd });
    squatter.close();
    expect(output).toMatch(new RegExp(`^Port ${ports[1]} is in use.*--ports.*\n$`));
    expect(code).toBe(1);
  });

  test('says how to get redis-server when it is missing', async () => {
    const { code, output } = await runSeckill(['demo', ...onePort()], { cwd, env: { PATH: cwd } });
    expect(output).toMatch(/apt-get install redis-server[^]*brew install redis[^]*REDIS_URL/);
    expect(code).toBe(1);
  });

  test('refuses a --stock that the stored product does not have', async () => {
    const { code, output } = await runSeckill(['demo', '--stock', '5', ...onePort()], { cwd });
    expect(output).toMatch(/140 units \(41 sold\).*--reset --stock 5/);
    expect(code).toBe(1);
  });

  test('has the same sale and token, and leaves nothing running when it is killed', async () => {
    const earlierToken = token();
    await startDemo(onePort());
    expect(token()).toBe(earlierToken);
    expect(await stock()).toMatchObject({ available: 99, sold: 41 });

    await demo.kill('SIGKILL');
    await until(
      'its servers to stop',
      async () => !(await isListening(ports[0])) && !(await isListening(redisPort())),
    );
  });

  test('starts afresh with --reset, and stops if its Redis does', async () => {
    await startDemo(['--reset', '--stock', '5', ...onePort()]);
    expect(await stock()).toMatchObject({ available: 5, sold: 0 });

    const log = readFileSync(join(cwd, '.seckill/redis/redis.log'), 'utf8');
    process.kill(Number(/pid=(\d+)/.exec(log)![1]), 'SIGKILL');
    expect(await demo.exited).toBe(1);
    expect(demo.output).toMatch('Redis has stopped');
  });
});

test("with the user's own Redis and secrets, it resets only its product and prints no secret", async () => {
  const redis = await RedisServer.start();
  const secrets = {
    ADMIN_TOKEN: 'my-own-admin-token',
    BUYER_JWT_SECRET: 'my-own-buyer-secret-of-32-bytes-or-more',
  };
  const env = { ...secrets, DEMO: 'true', REDIS_URL: redis.url, PATH: cwd };
  try {
    await redis.client.set('neighbour', 'stays');
    await startDemo(onePort(), env);
    expect(JSON.parse(await paste('Buy one', secrets))).toMatchObject({ remaining: 99 });
    expect(demo.output).not.toContain('my-own');
    await demo.kill('SIGTERM');

    await startDemo(['--reset', '--stock', '7', ...onePort()], env);
    expect(await stock()).toMatchObject({ available: 7, sold: 0 });
    expect(await redis.client.get('neighbour')).toBe('stays');
    await demo.kill('SIGTERM');
  } finally {
    await redis.stop();
  }
});

test("beside a deployment's .env, it neither opens that store nor calls that receiver", async () => {
  const [redis, receiver] = await Promise.all([RedisServer.start(), WebhookReceiver.start()]);
  const connections = async () =>
    Number(/total_connections_received:(\d+)/.exec(await redis.client.info('stats'))![1]);
  const settings = `STORE_URL=${redis.url}\nLOCK_URL=${redis.url}\nWEBHOOK_URL=${receiver.url}\nWEBHOOK_SECRET=${SECRET}`;
  try {
    const before = await connections();
    for (const more of ['', '\nDEMO=false']) {
      writeFileSync(join(cwd, '.env'), settings + more);
      const { code, output } = await runSeckill(['demo', ...onePort()], { cwd });
      expect(output).toMatch(/STORE_URL and LOCK_URL and WEBHOOK_URL.*serve.*--store redis.*DEMO=true/s);
      expect(code).toBe(1);
    }
    await startDemo(['--store', 'redis', '--reset', ...onePort()]);
    expect(JSON.parse(await paste('Buy one'))).toMatchObject({ remaining: 99 });
    await paste('Watch the lock');
    await demo.kill('SIGINT');
    expect([await connections(), receiver.deliveries]).toEqual([before, []]);
  } finally {
    copyFileSync('.env.example', join(cwd, '.env'));
    await Promise.all([demo?.kill('SIGINT'), redis.stop(), receiver.stop()]);
  }
});

test('with --store postgres, it runs a PostgreSQL of its own that the doctor passes, and keeps its orders', async () => {
  const args = ['--store', 'postgres', ...onePort()];
  // The option goes before a REDIS_URL, and nothing listens on this one.
  await startDemo(args, { REDIS_URL: `redis://127.0.0.1:${await freePort()}`, WARM_UP: 'false' });
  try {
    expect(JSON.parse(await paste('Buy one'))).toMatchObject({ remaining: 99 });
    expect(await runSeckill(['doctor'], { cwd })).toMatchObject({
      code: 0,
      output: expect.stringContaining('PostgreSQL'),
    });
    const port = Number(printed(/postgres:\/\/\S+@127.0.0.1:(\d+)/));
    expect(await demo.kill('SIGINT')).toBe(0);
    expect(demo.stdout).toMatch(/To carry on.*--store postgres/);
    expect(await isListening(port)).toBe(false);

    await startDemo(args, { WARM_UP: 'false' });
    expect(await stock()).toMatchObject({ sold: 1 });
  } finally {
    await demo.kill('SIGINT');
    rmSync(realpathSync(join(cwd, '.seckill/postgres')), { recursive: true });
  }
});
