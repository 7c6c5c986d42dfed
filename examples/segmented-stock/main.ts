// Sells the same stock under one lock and under eight, and prints the rate of each.
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { LockService } from 'nest-seckill/lock';
import { SegmentedStock } from './segmented-stock.js';

const [UNITS, BUYERS, SLOW_STEP_MS] = [100, 150, 20];

const url = process.argv[2];
if (!url) {
  console.error('Usage: npx tsx examples/segmented-stock/main.ts redis://127.0.0.1:6379');
  process.exit(1);
}
const locks = await LockService.create({ url, waitMs: 60_000 });
await locks.ping();
const redis = new Redis(url);

for (const segments of [1, 8]) {
  const stock = await SegmentedStock.create(locks, redis, UNITS, segments);
  let [inside, mostInside] = [0, 0];
  const slowStep = async (): Promise<void> => {
    mostInside = Math.max(mostInside, ++inside);
    await sleep(SLOW_STEP_MS);
    inside--;
  };
  const startedAt = performance.now();
  const answers = await Promise.all(Array.from({ length: BUYERS }, () => stock.sell(slowStep)));
  const sold = answers.filter(Boolean).length;
  const rate = Math.round((sold * 1000) / (performance.now() - startedAt));
  console.log(
    `segments: ${segments}, sold: ${sold}, left: ${await stock.remaining()}, at once: ${mostInside}, sales/s: ${rate}`,
  );
  await redis.del(stock.segments);
}

await locks.close();
redis.disconnect();
