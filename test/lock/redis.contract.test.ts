import { RedisServer } from '../support/redis-server.js';
import { lockContract } from './contract/contract.js';
import { REDIS_FAULTS, withRedisFaults } from './contract/servers.js';

async function start() {
  const redis = await RedisServer.start();
  return withRedisFaults(redis, [redis]);
}

lockContract('Redis', { start, faults: REDIS_FAULTS });
