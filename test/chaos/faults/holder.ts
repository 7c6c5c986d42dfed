import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../../support/until.js';
import { lockKey } from '../products.js';
import type { Faults, Scene } from '../stage.js';

/**
 * Stops an instance again and again until it is caught with a lock. A running instance holds one for a few
 * trips to Redis, so a grant that outlasts twenty of the other's trips is the stopped one's.
 */
export function freezeHolder({ stage, crowd, dice }: Scene) {
  const [holder, other] = dice.shuffled(stage.instances) as typeof stage.instances;
  const productIds = dice.shuffled(crowd.products.map(({ id }) => id));
  const grants = () => Promise.all(productIds.map((id) => stage.grantOf(lockKey(id))));
  return until('an instance to be caught holding a lock', async () => {
    holder.child.freeze();
    const frozenAt = performance.now();
    const first = await grants();
    const kept = async () => (await grants()).findIndex((grant, i) => grant && grant === first[i]);
    let held = await kept();
    for (let trips = 0; held >= 0 && (trips < 20 || performance.now() < frozenAt + 250); trips++) {
      await other.call('GET', `/products/${productIds[held]}`);
      held = await kept();
    }
    if (held >= 0) return { holder, frozenAt, productId: productIds[held]!, grant: first[held] };
    holder.child.thaw();
    await sleep(50);
  });
}

export const holderFaults: Faults = {
  async 'holder-killed'(scene) {
    const { holder } = await freezeHolder(scene);
    await holder.child.kill();
    await holder.revive();
  },

  async 'holder-frozen'(scene) {
    const { holder, productId, grant } = await freezeHolder(scene);
    await until('its lease to lapse', async () => (await scene.stage.grantOf(lockKey(productId))) !== grant);
    // It wakes with an old snapshot of a product that the other instance has sold from since.
    await scene.crowd.selling('any port', [productId]);
    await sleep(scene.dice.between(0, 500));
    holder.child.thaw();
  },
};
