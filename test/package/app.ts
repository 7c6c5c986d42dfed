// A user's application. The package check compiles it as ESM and as CommonJS, against the installed package.
import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Locked, LockModule, LockService } from 'nest-seckill/lock';

@Injectable()
class Counter {
  value = 0;
  closed = false;

  constructor(readonly locks: LockService) {}

  @Locked('lock:<name>')
  async add(name: string) {
    const before = this.value;
    await sleep(2);
    this.value = before + 1;
    if (this.closed) throw new Error('A module closed before a holder had finished');
    return this.locks.current(`lock:${name}`)?.token;
  }

  onModuleDestroy() {
    this.closed = true;
  }
}

@Module({ providers: [Counter] })
class CounterModule {}

@Module({ imports: [CounterModule, LockModule.forRoot({ url: process.argv[2]! })] })
class AppModule {}

async function main() {
  const app = await NestFactory.createApplicationContext(AppModule, { logger: false, abortOnError: false });
  const counter = app.get(Counter);
  // @ts-expect-error A token is a number. If the package had no types, this line would compile.
  await counter.locks.withLock('typed', (lease): Promise<string> => Promise.resolve(lease.token));
  const nested = () => counter.locks.withLock('lock:visits', () => counter.add('visits'));
  const [tokens] = await Promise.all([Promise.all(Array.from({ length: 10 }, nested)), app.close()]);
  console.log(JSON.stringify({ value: counter.value, tokens: new Set(tokens).size }));
}

main().catch((error: Error) => {
  console.error(error.message);
  process.exit(1);
});
