import { RedisCluster } from '../support/cluster.js';
import { lockContract } from './contract/contract.js';

lockContract('Redis Cluster', { start: () => RedisCluster.start({ nodeTimeoutMs: 15_000 }) });
