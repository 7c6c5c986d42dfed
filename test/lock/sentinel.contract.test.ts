import { RedisSentinel } from '../support/sentinel.js';
import { lockContract } from './contract/contract.js';
import { REDIS_FAULTS, withRedisFaults } from './contract/servers.js';

async function start() {
  const redis = await RedisSentinel.start({ downAfterMs: 30_000 });
  return withRedisFaults(redis, [redis.nodes[0]!]);
}

lockContract('Redis with Sentinel', { start, faults: REDIS_FAULTS });
