// One process of the lock benchmark. Arguments: the library, its URL, the URL of the counter's Redis
// and, to measure another build of our lock, the path of its entry point.
import { Redis } from 'ioredis';
import type * as OurLock from 'nest-seckill/lock';
import { LOCKS, type Lock } from './locks.js';

export interface Job {
  key: string;
  seconds: number;
  /** With no callers given, one caller acquires and releases with nothing inside. */
  callers?: number;
  /** This many callers acquire and release, each on a key of its own. */
  keys?: number;
}

export interface JobResult {
  /** Sections that ended within the time. */
  inTime: number;
  /** One for every section, also those that were still waiting at the end. */
  waitsMs: number[];
}

const [library, lockUrl, counterUrl, build = 'nest-seckill/lock'] = process.argv.slice(2) as [
  string,
  string,
  string,
  string?,
];
const counter = new Redis(counterUrl);
const lock = library in LOCKS ? LOCKS[library as keyof typeof LOCKS](lockUrl) : await ours(lockUrl);

async function ours(url: string): Promise<Lock> {
  const { LockService } = (await import(build)) as typeof OurLock;
  const locks = await LockService.create({ url, waitMs: 60_000 });
  return {
    around: (key, work) => locks.withLock(key, work),
    cycle: async (key) => (await locks.acquire(key)).release(),
  };
}

async function run({ key, seconds, callers, keys }: Job): Promise<JobResult> {
  const end = performance.now() + seconds * 1000;
  const result: JobResult = { inTime: 0, waitsMs: [] };
  const section = (askedAt: number) =>
    lock.around(key, async () => {
      result.waitsMs.push(performance.now() - askedAt);
      await counter.set(`count:${key}`, Number(await counter.get(`count:${key}`)) + 1);
    });
  const caller = async (_: unknown, index: number) => {
    const ownKey = keys ? `${key}:${index}` : key;
    for (let now = performance.now(); now < end;) {
      await (callers ? section(now) : lock.cycle(ownKey));
      now = performance.now();
      if (now < end) result.inTime++;
    }
  };
  await Promise.all(Array.from({ length: callers ?? keys ?? 1 }, caller));
  return result;
}

process.on('message', (job: Job) => void run(job).then((result) => process.send!(result)));
process.on('disconnect', () => process.exit());
await lock.cycle(`hello:${process.pid}`);
console.log('Ready');
