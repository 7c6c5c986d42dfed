import { hostname } from 'node:os';
import { RedisServer } from '../support/redis-server.js';
import { runSeckill } from '../support/seckill-command.js';
import { Services } from './support.js';

const services = new Services();
let redis: RedisServer;
beforeAll(async () => {
  redis = await RedisServer.start();
});
afterAll(async () => {
  await services.close();
  await redis.stop();
});

const lock = (args: string[], env = {}) =>
  runSeckill(['lock', ...args], { env: { LOCK_URL: redis.url, ...env } });

test('an operator learns who holds a stuck job, and frees it, in two commands', async () => {
  const locks = await services.open({ url: redis.url });
  const { token } = await locks.acquire('nightly');
  const shown = await lock(['inspect', 'nightly']);
  expect(shown.output).toContain(`held by "${hostname()}:${process.pid}" (exclusive, token ${token})`);
  const stale = await lock(['release', 'nightly', '--token', `${token - 1}`]);
  expect([stale.code, stale.output]).toEqual([
    1,
    expect.stringContaining('Nobody holds "nightly" with the token'),
  ]);
  expect((await lock(['release', 'nightly', '--token', `${token}`])).code).toBe(0);
  expect(await locks.isLocked('nightly')).toBe(false);
});

test('it finds a lock under a prefix or at exactly its name, and leaves data of that name alone', async () => {
  await (await services.open({ url: redis.url, keyPrefix: '', name: 'exact' })).acquire('job');
  await (await services.open({ url: redis.url, keyPrefix: 'shop:', name: 'prefixed' })).acquire('job');
  await redis.client.set('user:7', 'cached', 'EX', 600);
  const [exact, prefixed, data] = await Promise.all([
    lock(['inspect', 'job', '--json']),
    lock(['inspect', 'job', '--json'], { KEY_PREFIX: 'shop:' }),
    lock(['release', 'user:7']),
  ]);
  expect([exact, prefixed].map(({ stdout }) => JSON.parse(stdout).holders[0].owner)).toEqual([
    'exact',
    'prefixed',
  ]);
  expect([data.code, await redis.client.get('user:7')]).toEqual([1, 'cached']);
});
