import { RedisCluster } from '../support/cluster.js';
import { lockContract } from './contract/contract.js';
import { REDIS_FAULTS, withRedisFaults } from './contract/servers.js';

async function start() {
  const redis = await RedisCluster.start({ nodeTimeoutMs: 15_000 });
  return withRedisFaults(redis, redis.nodes);
}

lockContract('Redis Cluster', { start, faults: REDIS_FAULTS });
