import { setTimeout as sleep } from 'node:timers/promises';
import type { RedisServer } from '../../support/redis-server.js';
import type { Fault, Faults } from '../stage.js';
import { freezeHolder } from './holder.js';

interface Restartable {
  kill: () => Promise<unknown>;
  revive: () => Promise<unknown>;
}

/** The server crashes while an instance holds a lock on it, and that instance runs on unaware. */
export function restartUnderLock(server: Restartable): Fault {
  return async (scene) => {
    const { holder } = await freezeHolder(scene);
    await server.kill();
    holder.child.thaw();
    await sleep(scene.dice.between(0, 500));
    await server.revive();
  };
}

/** Both instances must go on selling while the node is away. A killed one comes back empty. */
export function minorityFaults(nodes: RedisServer[]): Faults {
  return {
    async 'redlock-node-killed'({ crowd, dice }) {
      const node = dice.pick(nodes);
      await node.kill();
      await sleep(dice.between(200, 1500));
      await crowd.selling('every port');
      await node.revive();
    },

    async 'redlock-node-frozen'({ crowd, dice }) {
      const { child } = dice.pick(nodes);
      child.freeze();
      await sleep(dice.between(500, 2500));
      await crowd.selling('every port');
      child.thaw();
    },
  };
}
