import { setTimeout as sleep } from 'node:timers/promises';
import { Global, Module, type Type } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Redis } from 'ioredis';
import { LockModule, LockService, type LockModuleOptions } from '../../src/lock/index.js';
import { RedisServer } from '../support/redis-server.js';
import { aborted, gate } from './support.js';

const HOOKS = ['onModuleDestroy', 'beforeApplicationShutdown', 'onApplicationShutdown'];

let redis: RedisServer;
beforeAll(async () => {
  redis = await RedisServer.start();
});
afterAll(() => redis.stop());

function moduleWith(hook: string, run: () => unknown, imports: Type[] = []) {
  @Module({ imports })
  class WithHook {}
  return Object.assign(WithHook.prototype, { [hook]: run }).constructor as Type;
}

async function boot(root: Type) {
  const app = await NestFactory.createApplicationContext(root, { logger: false });
  return { app, locks: app.get(LockService) };
}

const lockModule = (options: LockModuleOptions = { url: 'memory:' }) =>
  LockModule.forRoot(options) as never as Type;

describe.each(HOOKS)('a connection that closes in %s', (hook) => {
  test.each(['root', 'before the lock', 'after the lock', 'global', 'deep'])(
    'outlives a job and its release, when its module is %s',
    async (place) => {
      const client = new Redis(redis.url);
      const database = moduleWith(
        hook,
        () => client.disconnect(),
        place === 'root' ? [lockModule({ client })] : [],
      );
      if (place === 'global') Global()(database);
      const imports = [
        place === 'deep' ? moduleWith('none', String, [database]) : database,
        lockModule({ client }),
      ];
      const root = moduleWith('none', String, place === 'after the lock' ? imports.reverse() : imports);
      const { app, locks } = await boot(place === 'root' ? database : root);

      const started = gate();
      const work = () => (started.open(), sleep(30).then(() => client.incr(`jobs:${hook}:${place}`)));
      const jobs = Promise.all([locks.withLock('lock:job', work), locks.withLock('lock:job', work)]);
      await started.opened;
      await app.close();
      expect([await jobs, await redis.client.exists('lock:job')]).toEqual([[1, 2], 0]);
    },
  );
});

test("other modules' hooks can still take locks and release leases, even after the client has closed", async () => {
  const client = new Redis(redis.url);
  const database = moduleWith('onModuleDestroy', async () => {
    flushed = await locks.withLock('lock:flush', () => true);
    client.disconnect();
    await new Promise((ended) => client.once('end', ended));
  });
  const root = moduleWith('beforeApplicationShutdown', () => lease.release(), [
    database,
    lockModule({ client }),
  ]);
  const { app, locks } = await boot(root);
  const lease = await locks.acquire('lock:long');
  let flushed = false;
  await app.close();
  expect([flushed, lease.signal.aborted, await redis.client.exists('lock:long')]).toEqual([true, false, 0]);
});

test('shutdownSignal ends work that would hold a lock for ever', async () => {
  const { app, locks } = await boot(moduleWith('none', String, [lockModule()]));
  const leading = locks.withLock('leader', () => aborted(locks.shutdownSignal).then(() => 'stepped down'));
  await app.close();
  expect(await leading).toBe('stepped down');
});

test('a holder that outlasts shutdownWaitMs loses its lease, and the rest of shutdown goes on', async () => {
  const { app, locks } = await boot(
    moduleWith('none', String, [lockModule({ url: 'memory:', shutdownWaitMs: 50 })]),
  );
  const stuck = locks.withLock('job', ({ signal }) => aborted(signal)).catch((error) => error.reason);
  await app.close();
  expect(await stuck).toBe('shutdown');
});
