// Makes a nested call in each way that a holder can, through @Locked and LockService, and prints what came of each.
// Arguments: the URL of a PostgreSQL database.
import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { Inject, Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { EventEmitter2, EventEmitterModule, OnEvent } from '@nestjs/event-emitter';
import { Locked, LockModule, LockService, type LockOptions } from 'nest-seckill/lock';
import pg from 'pg';
import { defer, lastValueFrom } from 'rxjs';

type Call = () => Promise<unknown>;

const pool = new pg.Pool({ connectionString: process.argv[2] });
const transaction = new AsyncLocalStorage<pg.PoolClient>();

async function inTransaction(work: Call) {
  const client = await pool.connect();
  try {
    await client.query('BEGIN');
    const result = await transaction.run(client, work);
    await client.query('COMMIT');
    return result;
  } finally {
    client.release();
  }
}

async function add() {
  const db = transaction.getStore()!;
  const { rows } = await db.query('SELECT points FROM account');
  await db.query('UPDATE account SET points = $1', [rows[0].points + 1]);
}

@Injectable()
class Decorated {
  @Locked('<0>')
  async patiently(_key: string, work: Call) {
    return work();
  }

  @Locked('<0>', { waitMs: 100 })
  async briefly(_key: string, work: Call) {
    return work();
  }

  @Locked('<0>', { waitMs: 100, reentrant: true })
  async inAnyCase(_key: string, work: Call) {
    return work();
  }

  @OnEvent('call', { suppressErrors: false })
  async call(call: Call) {
    return await call();
  }

  @OnEvent('paid')
  @Locked('points')
  async onPaid(done: () => void) {
    await inTransaction(add).then(done);
  }
}

@Module({
  imports: [EventEmitterModule.forRoot(), LockModule.forRoot({ url: 'memory:', waitMs: 30_000 })],
  providers: [Decorated],
})
class App {
  constructor(@Inject(LockService) readonly locks: LockService) {}
}

const app = await NestFactory.createApplicationContext(App, { logger: ['error'] });
const [locks, decorated, emitter] = [app.get(App).locks, app.get(Decorated), app.get(EventEmitter2)];
const plain = (options?: LockOptions) => (key: string, work: Call) => locks.withLock(key, work, options);
const service = {
  patiently: plain(),
  briefly: plain({ waitMs: 100 }),
  inAnyCase: plain({ waitMs: 100, reentrant: true }),
};

const deep = async (call: Call, depth: number): Promise<unknown> =>
  depth ? await deep(call, depth - 1) : call();
const returned = async (call: Call, depth: number): Promise<unknown> =>
  depth ? returned(call, depth - 1) : call();

const AWAITED: Record<string, (call: Call) => Promise<unknown>> = {
  await: async (call) => await call(),
  return: (call) => call(),
  deep: (call) => deep(call, 30),
  returned: (call) => returned(call, 30),
  afterWork: (call) => sleep(5).then(call),
  later: async (call) => {
    const started = call();
    await sleep(20);
    return await started;
  },
  then: (call) => call().then((result) => result),
  catch: (call) => call().catch(String),
  finally: (call) => call().finally(() => undefined),
  all: async (call) => (await Promise.all([call(), call()]))[1],
  allSettled: async (call) =>
    ((await Promise.allSettled([call()]))[0] as PromiseFulfilledResult<unknown>).value,
  race: (call) => Promise.race([call(), new Promise(() => undefined)]),
  emitAsync: async (call) => (await emitter.emitAsync('call', call))[0],
  transaction: (call) => inTransaction(() => transaction.getStore()!.query('SELECT 1').then(call)),
};

const HIDDEN: typeof AWAITED = {
  rxjs: (call) => lastValueFrom(defer(call)),
  twoReactions: (call) => {
    const started = call();
    started.catch(() => undefined);
    return started;
  },
};

const results: Record<string, unknown> = {};
for (const [form, lock] of Object.entries({ decorated, service })) {
  const nest = (shapes: typeof AWAITED, how: keyof typeof service) =>
    Promise.all(
      Object.entries(shapes).map(async ([name, shape]) => {
        const nested = (token: number) =>
          lock[how](name, () => Promise.resolve(locks.current()!.token === token));
        const hold = () => {
          const { token } = locks.current()!;
          return shape(() => nested(token));
        };
        const outcome = await lock
          .patiently(name, hold)
          .catch((error: Error) => `${error.name}: ${error.message}`);
        return [name, outcome];
      }),
    ).then(Object.fromEntries);

  await pool.query('DROP TABLE IF EXISTS account; CREATE TABLE account AS SELECT 0 AS points');
  const listeners: Promise<unknown>[] = [];
  emitter
    .removeAllListeners('plain')
    .on('plain', () => void listeners.push(lock.patiently('points', () => inTransaction(add))));
  const pay = (n: number) =>
    lock.patiently('points', () =>
      inTransaction(async () => {
        if (n % 2) emitter.emit('plain');
        else listeners.push(new Promise((done) => emitter.emit('paid', done)));
        await lock.patiently('points', add);
      }),
    );
  await Promise.all(Array.from({ length: 50 }, (_, n) => pay(n)));
  await Promise.all(listeners);

  results[form] = {
    awaited: await nest(AWAITED, 'patiently'),
    hidden: await nest(HIDDEN, 'briefly'),
    hiddenButAllowed: await nest(HIDDEN, 'inAnyCase'),
    points: (await pool.query('SELECT points FROM account')).rows[0].points,
  };
}
console.log(JSON.stringify(results));
await Promise.all([app.close(), pool.end()]);
