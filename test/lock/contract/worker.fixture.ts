// A Nest application that uses the built lock, and takes one JSON command on each line of its input.
import { once } from 'node:events';
import { appendFileSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { Inject, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Locked, LockModule, LockService, type Lease } from 'nest-seckill/lock';

class Commands {
  private readonly leases = new Map<string, Lease>();

  constructor(@Inject(LockService) private readonly locks: LockService) {}

  async count(file: string, callers: number, times: number, locked: boolean) {
    const caller = async () => {
      for (let time = 0; time < times; time++) await (locked ? this.addLocked(file) : this.add(file));
    };
    await Promise.all(Array.from({ length: callers }, caller));
  }

  async acquire(key: string) {
    const lease = await this.locks.acquire(key);
    this.leases.set(key, lease);
    lease.signal.addEventListener('abort', () => console.log(`lost ${key}`));
    return lease.token;
  }

  /** Answers once the server has queued it. */
  async queue(key: string) {
    this.acquire(key).catch(() => undefined);
    await this.locks.tryAcquire(key);
  }

  async release(key: string) {
    await this.leases.get(key)!.release();
  }

  @Locked('<key>')
  async holdIntoShutdown(key: string) {
    console.log(`holding ${key}`);
    await once(process.stdin, 'end');
    return sleep(200, 'finished');
  }

  ping() {
    return this.locks.ping();
  }

  @Locked('count:<file>')
  private async addLocked(file: string) {
    appendFileSync(`${file}.tokens`, `${this.locks.current()!.token}\n`);
    await this.add(file);
  }

  private async add(file: string) {
    const value = Number(readFileSync(file, 'utf8'));
    await sleep(1);
    // Two writes to one file could mix their digits.
    writeFileSync(`${file}.${process.pid}`, `${value + 1}`);
    renameSync(`${file}.${process.pid}`, file);
  }
}

@Module({ imports: [LockModule.forRoot(JSON.parse(process.argv[2]!))], providers: [Commands] })
class WorkerModule {}

const app = await NestFactory.createApplicationContext(WorkerModule, { logger: ['error'] });
const commands: any = app.get(Commands);
for await (const line of createInterface({ input: process.stdin })) {
  const [id, name, ...args] = JSON.parse(line);
  void commands[name](...args).then(
    (result: unknown) => console.log(`answer ${id} ${JSON.stringify({ result })}`),
    (error: Error) => console.log(`answer ${id} ${JSON.stringify({ error: error.stack })}`),
  );
}
await app.close();
