import { setTimeout as sleep } from 'node:timers/promises';
import type { RedisCluster } from '../../support/cluster.js';
import { lockKey, ordersKey } from '../products.js';
import type { Fault } from '../stage.js';

/** Moves the slot of a product's data and then that of its lock, and stops halfway through each. */
export function resharding(cluster: RedisCluster): Fault {
  return async ({ crowd, dice }) => {
    const { id } = dice.pick(crowd.products);
    const otherIds = crowd.products.map((product) => product.id).filter((each) => each !== id);
    for (const key of [ordersKey(id), lockKey(id)]) {
      const { master } = await cluster.shardOf(key);
      const { keysLeft, moveKeys, finish } = await cluster.startMove(key);
      const keys = await keysLeft();
      if (keys.length > 0) await moveKeys(dice.pick(keys));
      await Promise.all([sleep(dice.between(200, 2000)), crowd.selling('every port', otherIds)]);
      await finish();
      if ((await cluster.shardOf(key)).master === master) throw new Error(`The slot of ${key} did not move`);
      await crowd.selling('every port', [id]);
    }
  };
}
