// Locks argv[3] different keys once each, and prints by how many bytes the heap grew. Needs --expose-gc.
import { LockService } from 'nest-seckill/lock';

const locks = await LockService.create({ url: process.argv[2] });
let next = 0;

async function heapAfter(keys: number) {
  const end = next + keys;
  const caller = async () => {
    while (next < end) await locks.withLock(`key:${next++}`, (lease) => lease.signal);
  };
  await Promise.all(Array.from({ length: 100 }, caller));
  globalThis.gc!();
  return process.memoryUsage().heapUsed;
}

const warm = await heapAfter(3000);
console.log((await heapAfter(Number(process.argv[3]))) - warm);
await locks.close();
