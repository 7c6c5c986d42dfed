// Takes @Locked from one copy of the lock and LockModule from another, in every pairing, and prints what happens.
import { createRequire } from 'node:module';
import { NestFactory } from '@nestjs/core';

const copies = {
  esm: await import('nest-seckill-lock'),
  cjs: createRequire(import.meta.url)('nest-seckill-lock'),
  service: await import('nest-seckill/lock'),
};

async function outcome({ Locked }, { LockModule }) {
  class Counter {
    value = 0;
    async add() {
      this.value = (await this.value) + 1;
    }
  }
  const method = Object.getOwnPropertyDescriptor(Counter.prototype, 'add');
  Locked('lock:two-copies')(Counter.prototype, 'add', method);
  Object.defineProperty(Counter.prototype, 'add', method);

  const root = {
    module: class {},
    imports: [LockModule.forRoot({ url: process.argv[2] })],
    providers: [Counter],
  };
  const app = await NestFactory.createApplicationContext(root, { logger: false, abortOnError: false });
  const counter = app.get(Counter);
  await Promise.all([counter.add(), counter.add()]);
  await app.close();
  return counter.value === 2 ? 'locked' : 'unlocked';
}

const outcomes = {};
for (const decorator of Object.keys(copies)) {
  for (const module of Object.keys(copies)) {
    outcomes[`${decorator} in ${module}`] = await outcome(copies[decorator], copies[module]).catch((error) =>
      /can't resolve.*LockService/s.test(error.message) ? 'does not start' : error.message,
    );
  }
}
// An application that did not start has left its connection open.
process.stdout.write(JSON.stringify(outcomes), () => process.exit());
