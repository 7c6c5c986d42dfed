import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import {
  LockLostError,
  LockTimeoutError,
  LockUnavailableError,
  LockUsageError,
  type LockModuleOptions,
} from '../../src/lock/index.js';
import { ScriptMerger } from '../../src/backends/redis/script-merger.js';
import { Script } from '../../src/backends/redis/script.js';
import { RedisCluster } from '../support/cluster.js';
import { FaultProxy } from '../support/proxy.js';
import { RedisServer, VOLATILE } from '../support/redis-server.js';
import { until } from '../support/until.js';
import { startFirstKeyProxy } from './first-key-proxy.js';
import { aborted, failure, gate, queueFor, Services } from './support.js';

const services = new Services();
const clients: Redis[] = [];
let redis: RedisServer;
let proxy: FaultProxy;

beforeEach(async () => {
  redis = await RedisServer.start(VOLATILE);
  proxy = await FaultProxy.start(redis.port);
});
afterEach(async () => {
  await services.close();
  clients.splice(0).forEach((client) => client.disconnect());
  await proxy.stop();
  await redis.stop();
});

const direct = (options?: LockModuleOptions) => services.open({ url: redis.url, keyPrefix: '', ...options });
const usersClient = (options = {}) => {
  clients.push(new Redis({ host: '127.0.0.1', port: proxy.port, ...options }).on('error', () => undefined));
  return clients.at(-1)!;
};
const CONNECTIONS = [
  ['its own connection', () => ({ url: proxy.redisUrl })],
  ["a user's client", () => ({ client: usersClient() })],
] as const;

/** A service behind the proxy, connected and with its scripts loaded. */
async function warm(options: LockModuleOptions) {
  const locks = await services.open({ keyPrefix: '', ...options });
  await locks.withLock('warm', () => undefined);
  return locks;
}

function cutNextReply() {
  proxy.onReply = () => (proxy.heal(), 'cut');
}

const scriptRuns = async () =>
  Number(/evalsha:calls=(\d+)/.exec(await redis.client.info('commandstats'))![1]);

describe.each(CONNECTIONS)('over %s', (_name, connection) => {
  test('a grant whose reply is lost is one hold, and one release frees it', async () => {
    const locks = await warm({ ...connection(), leaseMs: 60_000 });
    cutNextReply();
    const lease = await locks.acquire('a');
    expect(await redis.client.exists('a')).toBe(1);
    await lease.release();
    expect(await redis.client.exists('a')).toBe(0);
  });

  test('a release whose reply is lost leaves the result alone', async () => {
    const locks = await warm(connection());
    expect(await locks.withLock('a', () => (cutNextReply(), 'done'))).toBe('done');
  });

  test('a grant that arrives after the wait was cancelled is released', async () => {
    const locks = await warm({ ...connection(), leaseMs: 60_000 });
    const [deliver, quit] = [gate(), new AbortController()];
    proxy.onReply = () => deliver.opened;
    const call = failure(locks.acquire('a', { signal: quit.signal }));
    await until('the grant', () => redis.client.exists('a'));
    quit.abort('enough');
    expect(await call).toBe('enough');
    deliver.open();
    await until('the release', async () => !(await redis.client.exists('a')));
  });

  test('a server that falls silent during a wait is unavailable, not taken', async () => {
    const locks = await warm(connection());
    await redis.client.set('a', 'another holder');
    await queueFor(locks, 'a', { waitMs: Infinity });
    proxy.onRequest = () => 'swallow';
    const unavailable = () => locks.tryAcquire('a').catch((error) => error instanceof LockUnavailableError);
    await until('a try to hear of it', unavailable, 15_000);
  });

  test('every call to a silent server ends as unavailable', async () => {
    const [connected, held] = [await warm(connection()), gate()];
    const holder = connected.withLock('held', () => (held.open(), sleep(10, 'done')));
    await held.opened;
    proxy.onRequest = () => 'swallow';
    const calls = [connected, await services.open(connection())].flatMap((locks) => [
      locks.acquire('a', { waitMs: 300 }),
      locks.withAnyLock(['b', 'c'], () => 'in', { waitMs: 300 }),
      locks.withLocks(['d', 'e'], () => 'in', { waitMs: 300 }),
      locks.tryAcquire('f'),
      locks.ping(),
    ]);
    expect(await Promise.all(calls.map(failure))).toEqual(calls.map(() => expect.any(LockUnavailableError)));
    expect(await holder).toBe('done');
  });
});

test('an uncontended lock costs two commands, and a first try waits for the connection', async () => {
  const locks = await services.open({ url: proxy.redisUrl });
  await locks.withLock('a', () => undefined, { waitMs: 0 });
  const sent: string[] = [];
  proxy.onRequest = (bytes) => (sent.push(...bytes.toString().match(/^\*\d+\r\n.*\r\n\w+/gm)!), 'pass');
  await locks.withLock('a', () => undefined);
  expect(sent).toEqual([expect.stringMatching(/evalsha$/), expect.stringMatching(/evalsha$/)]);
});

test('a lease outlives a renewal that fails', async () => {
  const locks = await warm({ url: proxy.redisUrl, leaseMs: 2000 });
  const lease = await locks.acquire('a');
  let cut = false;
  proxy.onRequest = () => (proxy.heal(), (cut = true), 'cut');
  await sleep(2200);
  expect([cut, lease.signal.aborted, await redis.client.exists('a')]).toEqual([true, false, 1]);
});

test('a lock that was taken away is not made again, and its new holder is left alone', async () => {
  const locks = await direct({ leaseMs: 1500 });
  const [deleted, stolen] = [await locks.acquire('a'), await locks.acquire('b')];
  await redis.client.multi().del('a').set('b', 'theirs').exec();
  await Promise.all([aborted(deleted.signal), aborted(stolen.signal)]);
  await stolen.release();
  await locks.close();
  expect(await redis.client.mget('a', 'b')).toEqual([null, 'theirs']);
  expect(await redis.client.pttl('b')).toBe(-1);
});

test('a loss that only the release discovers is still reported', async () => {
  const error = await failure((await direct()).withLock('a', () => redis.client.set('a', 'theirs')));
  expect(error).toBeInstanceOf(LockLostError);
  expect([error.result, await redis.client.get('a')]).toEqual(['OK', 'theirs']);
});

test.each(['exclusive', 'shared'] as const)(
  'a %s lock and a foreign SET NX exclude each other',
  async (mode) => {
    const locks = await direct({ mode });
    await redis.client.set('a', 'theirs', 'PX', 60_000, 'NX');
    const { granted } = await queueFor(locks, 'a');
    await redis.client.del('a');
    const lease = await granted;
    expect(await redis.client.set('a', 'theirs', 'NX')).toBeNull();
    await lease.release();
    expect(await redis.client.set('a', 'theirs', 'PX', 200, 'NX')).toBe('OK');
    await locks.acquire('a');
  },
);

test('a crowd in one process waits as one contender that asks a few times a second', async () => {
  await (await direct()).acquire('a');
  const locks = await direct();
  await Promise.all(Array.from({ length: 50 }, () => queueFor(locks, 'a')));
  const [before, startedAt] = [await scriptRuns(), performance.now()];
  await sleep(600);
  expect((await scriptRuns()) - before).toBeLessThan(3 + (performance.now() - startedAt) / 200);
});

test('a waiter is woken by a message to its own process, under both prefixes', async () => {
  const client = usersClient({ keyPrefix: 'app:', lazyConnect: true });
  const locks = await services.open({ client, keyPrefix: 'shop:' });
  const lease = await (await direct({ keyPrefix: 'app:shop:' })).acquire('a');
  const { granted } = await queueFor(locks, 'a');
  await until('the subscription', async () => (await redis.client.pubsub('CHANNELS', 'app:shop:*')).length);
  let woken = false;
  proxy.onReply = (bytes) => ((woken ||= bytes.includes('message')), 'pass');
  expect((await redis.client.keys('*')).filter((key) => !key.startsWith('app:shop:'))).toEqual([]);
  await lease.release();
  await granted;
  await until('the message', () => woken);
  await locks.close();
  expect(await client.ping()).toBe('PONG');
});

test('an account with no channels still takes turns', async () => {
  await redis.client.call('ACL', 'SETUSER', 'ann', 'on', '>p@ss', '~*', '+@all', 'resetchannels');
  const url = `redis://ann:p%40ss@127.0.0.1:${redis.port}`;
  const lease = await (await direct({ url })).acquire('a');
  const { granted } = await queueFor(await direct({ url }), 'a');
  await lease.release();
  expect((await granted).token).toBeGreaterThan(lease.token);
  await expect((await direct({ url: url.replace('p%40', '') })).tryAcquire('a')).rejects.toThrow(/WRONGPASS/);
});

test('a waiter whose place lapsed gets it back, ahead of a later one', async () => {
  const lease = await (await direct()).acquire('a');
  const early = await queueFor(await direct(), 'a');
  const line = '__lock:{a}a:line';
  const [owner] = await redis.client.zrange(line, 0, '0');
  const late = await queueFor(await direct(), 'a');
  await redis.client.zrem(line, owner!);
  await until('it to ask again', () => redis.client.zscore(line, owner!));
  await lease.release();
  expect(await Promise.race([early.granted.then(() => 'early'), late.granted.then(() => 'late')])).toBe(
    'early',
  );
});

test.each([
  { leaseMs: 100, keptMs: 750 },
  { leaseMs: 900, keptMs: 900 },
  { leaseMs: 30_000, keptMs: 1500 },
])('a waiter with a lease of $leaseMs ms keeps its place for $keptMs ms', async ({ leaseMs, keptMs }) => {
  await (await direct()).acquire('a');
  await queueFor(await direct(), 'a', { leaseMs });
  const [[, [, lapsesAt]], [, hashExpiresAt]] = (await redis.client
    .multi()
    .call('HGETALL', '__lock:{a}a:lapses')
    .pexpiretime('__lock:{a}a:lapses')
    .exec()) as any;
  // The hash always lasts 1.5 s, so its expiry tells when the waiter last asked, by Redis's own clock.
  expect(Math.abs(lapsesAt - (hashExpiresAt - 1500) - keptMs)).toBeLessThan(50);
});

test('it starts while Redis is down, survives a restart that forgets everything, and tokens grow', async () => {
  await redis.kill();
  const locks = await direct({ leaseMs: 2000 });
  for (const call of [
    () => locks.ping(),
    () => locks.tryAcquire('a'),
    () => locks.acquire('a', { waitMs: 300 }),
  ]) {
    expect(await failure(call())).toBeInstanceOf(LockUnavailableError);
  }
  const patient = locks.acquire('a');
  await redis.revive();
  const before = await patient;
  await redis.kill();
  await redis.revive();
  expect((await locks.acquire('a')).token).toBeGreaterThan(before.token);
  expect(before.signal.aborted).toBe(true);
});

test("tokens grow though Redis's clock is behind the last one", async () => {
  const ahead = (Date.now() + 3_600_000) * 1000;
  await redis.client.set('__lock:{a}a:token', ahead);
  const locks = await direct();
  const take = () => locks.withLock('a', ({ token }) => token);
  expect([await take(), await take()]).toEqual([ahead + 1, ahead + 17]);
  expect(await redis.client.pttl('__lock:{a}a:token')).toBeGreaterThan(3_500_000);
});

test('locks work on a Redis that is out of memory', async () => {
  await redis.client.config('SET', 'maxmemory', '1');
  await expect(redis.client.set('x', 1)).rejects.toThrow(/OOM/);
  const lease = await (await direct()).acquire('a');
  const { granted } = await queueFor(await direct(), 'a');
  await lease.release();
  expect((await granted).token).toBeGreaterThan(lease.token);
});

test("a dead reader's lease ends though another reader stays renewed", async () => {
  const dead = await (await warm({ url: proxy.redisUrl })).acquire('a', { mode: 'shared', leaseMs: 500 });
  proxy.onRequest = () => 'swallow';
  const living = await (await direct()).acquire('a', { mode: 'shared', leaseMs: 60_000 });
  await aborted(dead.signal);
  await living.release();
  expect(await (await direct()).withLock('a', () => 'in')).toBe('in');
});

test('with no keyPrefix, a lock named like a data key stays out of its way, and its tokens go on', async () => {
  const ahead = (Date.now() + 3_600_000) * 1000;
  await redis.client.set('__lock:{user:7}user:7:token', ahead);
  const earlier = await (await direct()).withLock('user:7', ({ token }) => token);
  const locks = await services.open({ url: redis.url });
  const fill = async ({ token }: { token: number }) => {
    expect([token > earlier, await redis.client.get('user:7')]).toEqual([true, null]);
    await redis.client.set('user:7', 'cached');
    // A name that starts with lock: is another lock, at exactly its name.
    return locks.withLock('lock:user:7', () => redis.client.exists('lock:user:7'), { waitMs: 0 });
  };
  expect([await locks.withLock('user:7', fill), await redis.client.get('user:7')]).toEqual([1, 'cached']);
});

test('an account that may not read INFO is refused, unless it accepts eviction', async () => {
  await redis.client.call('ACL', 'SETUSER', 'eve', 'on', '>x', '~*', '&*', '+@all', '-info');
  const client = usersClient({ username: 'eve', password: 'x', enableReadyCheck: false });
  await expect((await services.open({ client })).acquire('a')).rejects.toThrow(
    /INFO is denied.*allowEviction/,
  );
  expect(await (await services.open({ client, allowEviction: true })).withLock('a', () => 'in')).toBe('in');
});

test('a reconnect to the same server makes nobody wait', async () => {
  const locks = await warm({ url: proxy.redisUrl, leaseMs: 300_000 });
  proxy.cutAll();
  expect(await locks.withLock('a', () => 'in')).toBe('in');
});

test("another client's lock is shown and can be freed, and data cannot", async () => {
  const locks = await direct();
  await redis.client.multi().set('theirs', 'an id', 'EX', 600).set('data', 'secret').exec();
  expect((await locks.inspect('theirs')).holders).toMatchObject([{ owner: 'an id', token: null }]);
  await expect(locks.forceRelease('data')).rejects.toThrow(/probably data/);
  expect(await locks.forceRelease('theirs')).toBe(true);
  expect(await redis.client.mget('theirs', 'data')).toEqual([null, 'secret']);
});

test('with keyPrefix set, a lock that is named like a data key says so, and leaves the data alone', async () => {
  const locks = await direct();
  await redis.client.multi().hset('hash', 'a', 1).set('text', 'data').set('cached', 'x', 'EX', 600).exec();
  for (const call of [locks.acquire('hash'), locks.isLocked('hash')].map(failure)) {
    expect(await call).toBeInstanceOf(LockUsageError);
    expect((await call).message).toContain('"hash" holds a hash');
  }
  await (await direct()).acquire('held');
  for (const waitMs of [0, 30]) {
    const errors = await Promise.all(
      ['text', 'cached', 'held'].map((key) => failure(locks.acquire(key, { waitMs }))),
    );
    expect(errors).toEqual(errors.map(() => expect.any(LockTimeoutError)));
    expect(errors.map(({ message }) => message)).toEqual([
      expect.stringMatching(/holds something else: a value with no expiry/),
      expect.stringMatching(/holds something else: data or another client's lock/),
      `The lock "held" was not free within ${waitMs} ms`,
    ]);
  }
  expect([await redis.client.hget('hash', 'a'), await redis.client.get('text')]).toEqual(['1', 'data']);
});

describe('many keys in one tick', () => {
  const keys = Array.from({ length: 250 }, (_, n) => `many:${n}`);

  /** A service that has found that it may merge scripts. */
  async function merging() {
    const locks = await warm({ url: redis.url });
    await Promise.all(keys.slice(0, 5).map((key) => locks.withLock(key, () => undefined)));
    return locks;
  }

  test("one key's Lua error fails that key alone, when it is taken and when it is released", async () => {
    const locks = await merging();
    const breakLine = (key: string) => redis.client.set(`__lock:{${key}}${key}:line`, 'not a sorted set');
    await breakLine(keys[5]!);
    const tries = await Promise.allSettled(keys.slice(0, 20).map((key) => locks.acquire(key, { waitMs: 0 })));
    expect(tries.flatMap(({ status }, n) => (status === 'rejected' ? n : []))).toEqual([5]);
    await breakLine(keys[6]!);
    await Promise.all(tries.flatMap((each) => ('value' in each ? each.value.release() : [])));
    expect(await redis.client.keys('many:*')).toEqual([]);
  });

  test('behind a proxy that routes by the first key, none is granted twice', async () => {
    const second = await RedisServer.start();
    const router = await startFirstKeyProxy([redis, second]);
    try {
      const [a, b] = [await warm({ url: router.url }), await warm({ url: router.url })];
      const taken = keys.slice(0, 20);
      for (const key of taken) await a.acquire(key);
      expect(await second.client.exists(taken)).toBeGreaterThan(0);
      for (let round = 0; round < 3; round++) {
        expect(await Promise.all(taken.map((key) => b.tryAcquire(key)))).toEqual(taken.map(() => null));
      }
    } finally {
      await services.close();
      await Promise.all([router.stop(), second.stop()]);
    }
  });

  test('no merged script has more than 3,999 arguments', async () => {
    const merger = new ScriptMerger(redis.client, ['first']);
    await until('the merger to know its server', () => redis.client.ping().then(() => merger.mayMerge('a')));
    const count = new Script<number>(
      'local n = {} for i = 1, #KEYS do n[i] = 2 + #KEYS + #ARGV end return n',
    );
    const calls = keys.slice(0, 80).map((key) => ({ keys: [key], args: Array<number>(99).fill(1) }));
    expect(Math.max(...(await Promise.all(merger.runAll(count, calls))))).toBe(3903);
  });

  test('a waiter for a thousand taken keys asks about most of them in one command', async () => {
    const thousand = Array.from({ length: 1000 }, (_, n) => `busy:${n}`);
    const [holder, locks] = [await direct({ leaseMs: 300_000 }), await merging()];
    await Promise.all(thousand.map((key) => holder.acquire(key)));
    locks.withAnyLock(thousand, () => 'in').catch(() => undefined);
    expect(await failure(locks.withAnyLock(thousand, () => 'in', { waitMs: 0 }))).toBeInstanceOf(
      LockTimeoutError,
    );
    const commands = async () =>
      Number(/commands_processed:(\d+)/.exec(await redis.client.info('stats'))![1]);
    // It keeps a place in eight lines, which takes a script of a few commands four times a second.
    await until(
      'a quiet half second',
      async () => -(await commands()) + (await sleep(500).then(commands)) < 250,
    );
  });

  test('share script calls, and each gets its own answer', async () => {
    const locks = await merging();
    await redis.client.multi().set(keys[7]!, 'theirs').hset(keys[8]!, 'a', 1).exec();
    const before = await scriptRuns();
    const outcomes = await Promise.all(
      keys.map((key) => locks.withLock(key, () => 'in', { waitMs: 0 }).catch((error) => error.name)),
    );
    expect(outcomes).toEqual(keys.map((_, n) => ({ 7: 'LockTimeoutError', 8: 'LockUsageError' })[n] ?? 'in'));
    expect((await scriptRuns()) - before).toBeLessThan(15);
    expect((await redis.client.keys('many:*')).sort()).toEqual([keys[7], keys[8]]);
  });

  test('a try that follows an unconfirmed release of its key finds the key free', async () => {
    const locks = await warm({ url: redis.url, renew: false });
    const leases = await Promise.all(keys.map((key) => locks.acquire(key)));
    const tries = leases.map((lease) => (void lease.release(), locks.tryAcquire(lease.key)));
    expect(await Promise.all(tries)).not.toContain(null);
  });

  test('a key that the account may not use fails alone', async () => {
    await redis.client.call('ACL', 'SETUSER', 'bob', 'on', '>x', '~*many:*', '+@all');
    const locks = await direct({ url: `redis://bob:x@127.0.0.1:${redis.port}` });
    const tries = ['many:a', 'many:b', 'other', 'many:c'].map((key) => locks.tryAcquire(key));
    const statuses = (await Promise.allSettled(tries)).map(({ status }) => status);
    expect(statuses).toEqual(['fulfilled', 'fulfilled', 'rejected', 'fulfilled']);
  });

  test('work on a server that has one address and refuses keys of different slots', async () => {
    const shard = await RedisCluster.start({ masters: 1 });
    try {
      const locks = await direct({ url: shard.nodes[0]!.url });
      expect(await Promise.all(keys.map((key) => locks.tryAcquire(key)))).not.toContain(null);
      await locks.close();
    } finally {
      await shard.stop();
    }
  });
});
