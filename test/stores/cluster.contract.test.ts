import { RedisCluster } from '../support/cluster.js';
import { storeContract } from './contract/contract.js';

storeContract('Redis Cluster', { start: () => RedisCluster.start({ nodeTimeoutMs: 15_000 }) });
