import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { RedisServer } from '../../test/support/redis-server.js';
import { until } from '../../test/support/until.js';
import { printTable, spread } from '../measure/figures.js';
import type { Plan } from '../measure/rounds.js';
import type { Keep } from '../measure/teardown.js';
import { STOCK } from '../sales/contender.js';
import { Service } from '../sales/service.js';
import { DURABLE_AND_STEADY } from './http.js';

/** How long a buyer at one instance waits when the other is killed while it holds the product's lock. */
export async function killedHolder({ rounds }: Plan, keep: Keep): Promise<void> {
  const redis = await keep(RedisServer.start(DURABLE_AND_STEADY));
  const service = await keep(Service.start(redis.url, 2, { WARM_UP: 'false' }));
  const [survivor, holder] = [service.instances[0]!, service.instances[1]!];
  const productId = await service.create({ stock: STOCK });
  const runs: { stallMs: number }[] = [];
  while (runs.length < rounds) {
    const buying = (async () => {
      for (;;) await holder.buy({ productId });
    })().catch(() => undefined);
    // Only the holder is selling, so a lock that exists while it is stopped is its own.
    const stoppedAt = await until('the instance to be caught holding the lock', async () => {
      holder.child.freeze();
      const now = performance.now();
      await sleep(10);
      if (await redis.client.exists(`lock:${productId}`)) return now;
      holder.child.thaw();
    });
    await holder.child.kill();
    assert.equal((await survivor.buy({ productId })).status, 201);
    runs.push({ stallMs: performance.now() - stoppedAt });
    await buying;
    await holder.revive();
  }
  await service.audit(productId);
  printTable("The lock's holder is killed", ['Until the next sale, ms'], [[spread(runs, 'stallMs')]]);
}
