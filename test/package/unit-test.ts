// A user's unit test, which the package check runs under that user's own jest.
import { Injectable } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { attachLocks, Locked, LockModule, LockService } from 'nest-seckill/lock';

@Injectable()
class Counter {
  value = 0;

  @Locked('lock:<name>')
  async add(name: string) {
    this.value = (await Promise.resolve(this.value)) + 1;
    return name;
  }
}

const addThree = (counter: Counter) => Promise.all([1, 2, 3].map(() => counter.add('unit')));

test('in a testing module, on Redis', async () => {
  const imports = [LockModule.forRoot({ url: process.env.REDIS_URL })];
  const module = await Test.createTestingModule({ imports, providers: [Counter] }).compile();
  await addThree(module.get(Counter));
  await module.close();
  expect(module.get(Counter).value).toBe(3);
});

test('built with new, in memory', async () => {
  const counter = attachLocks(new Counter(), await LockService.create({ url: 'memory:' }));
  await addThree(counter);
  expect(counter.value).toBe(3);
});
