import { setTimeout as sleep } from 'node:timers/promises';
import type { RedisServer } from '../../support/redis-server.js';
import { until } from '../../support/until.js';
import { lockKey, ordersKey } from '../products.js';
import type { Fault, Faults, Scene } from '../stage.js';

export async function infoField({ client }: RedisServer, section: string, field: string) {
  return new RegExp(`^${field}:(.*?)\r`, 'm').exec(await client.info(section))?.[1];
}

const stockMaster = ({ stage, crowd, dice }: Scene) =>
  stage.masterOf(ordersKey(dice.pick(crowd.products).id));

/** Does `harm`, and waits until the server has answered one more command with this error. */
async function provoke(redis: RedisServer, error: string, harm: () => Promise<unknown>) {
  const count = () => infoField(redis, 'errorstats', `errorstat_${error}`);
  const before = await count();
  await harm();
  await until(`Redis to answer ${error}`, async () => (await count()) !== before);
}

/** Returns when the new process was started, on `performance.now()`. */
export async function redisKilled(scene: Scene) {
  const redis = await stockMaster(scene);
  await redis.kill();
  await sleep(scene.dice.between(0, 1000));
  const startedAt = performance.now();
  await redis.revive();
  await redis.child.printed(/DB loaded from append only file/);
  return startedAt;
}

/** Each deletion lets a second holder in beside the first. */
export const lockKeysDeleted: Fault = async ({ stage, crowd, dice }) => {
  const keys = crowd.products.map(({ id }) => lockKey(id));
  const masters = await Promise.all(keys.map(async (key) => stage.masterOf(key)));
  let left = dice.between(100, 200);
  await until('held locks to delete', async () => {
    for (let round = 0; round < 20; round++) {
      const deleted = await Promise.all(keys.map((key, i) => masters[i]!.client.del(key)));
      left -= deleted.filter(Boolean).length;
    }
    return left <= 0;
  });
};

export const storeFaults: Faults = {
  async 'scripts-flushed'(scene) {
    const redis = await stockMaster(scene);
    for (let left = scene.dice.between(3, 10); left > 0; left--) {
      await provoke(redis, 'NOSCRIPT', () => redis.client.script('FLUSH'));
    }
  },

  async 'memory-full'(scene) {
    const redis = await stockMaster(scene);
    await provoke(redis, 'OOM', () => redis.client.config('SET', 'maxmemory', 1));
    await sleep(scene.dice.between(200, 1000));
    await redis.client.config('SET', 'maxmemory', 0);
  },
};
