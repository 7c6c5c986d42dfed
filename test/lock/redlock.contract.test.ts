import { RedlockNodes } from '../support/redlock.js';
import { lockContract } from './contract/contract.js';
import { REDIS_FAULTS, withRedisFaults } from './contract/servers.js';

async function start() {
  const redis = await RedlockNodes.start();
  return withRedisFaults(redis, redis.nodes);
}

lockContract('Redlock', { start, faults: REDIS_FAULTS });
