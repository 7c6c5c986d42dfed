import { RedisCluster } from '../support/cluster.js';
import { PostgresServer } from '../support/postgres-server.js';
import { FaultProxy } from '../support/proxy.js';
import { RedisServer } from '../support/redis-server.js';
import { RedlockNodes } from '../support/redlock.js';
import { RedisSentinel } from '../support/sentinel.js';
import { ZooKeeperServer } from '../support/zookeeper-server.js';
import { clusterShard, failoverFaults, sentinelShard } from './faults/failover.js';
import { holderFaults } from './faults/holder.js';
import { minorityFaults, restartUnderLock } from './faults/lock-servers.js';
import { networkFaults } from './faults/network.js';
import { lockKeysDeleted, redisKilled, storeFaults } from './faults/redis.js';
import { resharding } from './faults/resharding.js';
import { POSTGRES_TOPOLOGIES, postgresGrantOf } from './postgres-topologies.js';
import type { Faults, Own, Servers, Topology } from './stage.js';

/** The stock and the lock share these servers. */
function onRedis(env: Servers['env'], masterOf: Servers['masterOf'], faults: Faults): Servers {
  return {
    env,
    masterOf,
    grantOf: async (key) => (await masterOf(key)).client.get(key),
    faults: { ...holderFaults, ...storeFaults, 'lock-keys-deleted': lockKeysDeleted, ...faults },
  };
}

/** The stock is on one Redis, and the lock at `url`. */
async function lockedAt(
  own: Own,
  url: string,
  grantOf: Servers['grantOf'],
  faults: Faults,
): Promise<Servers> {
  const redis = await own(RedisServer.start());
  return {
    env: () => ({ REDIS_URL: redis.url, LOCK_URL: url }),
    masterOf: () => redis,
    grantOf,
    faults: { ...holderFaults, 'redis-killed': redisKilled, ...faults },
  };
}

/** With nothing between the instances and Redis, for measurements. */
export const direct: Topology = async (own) => {
  const redis = await own(RedisServer.start());
  return onRedis(
    () => ({ REDIS_URL: redis.url }),
    () => redis,
    {},
  );
};

export const TOPOLOGIES: Record<string, Topology> = {
  async single(own) {
    const redis = await own(RedisServer.start());
    const proxies = [await own(FaultProxy.start(redis.port)), await own(FaultProxy.start(redis.port))];
    const faults = { 'redis-killed': redisKilled, ...networkFaults(proxies) };
    return onRedis(
      (instance) => ({ REDIS_URL: proxies[instance]!.redisUrl }),
      () => redis,
      faults,
    );
  },

  async sentinel(own) {
    const group = await own(RedisSentinel.start({ replicas: 1, sentinels: 3 }));
    const env = () => ({ REDIS_URL: group.url });
    return onRedis(
      env,
      () => group.master(),
      failoverFaults('sentinel', () => sentinelShard(group)),
    );
  },

  async cluster(own) {
    const cluster = await own(RedisCluster.start({ replicas: 1, nodeTimeoutMs: 2000 }));
    const env = () => ({ REDIS_URL: cluster.url });
    const masterOf = async (key: string) => (await cluster.shardOf(key)).master;
    return onRedis(env, masterOf, {
      ...failoverFaults('cluster', (key) => clusterShard(cluster, key)),
      'cluster-resharded': resharding(cluster),
    });
  },

  async redlock(own) {
    const { url, nodes } = await own(RedlockNodes.start());
    const grantOf = async (key: string) => {
      const owners = await Promise.all(nodes.map(({ client }) => client.get(key)));
      return owners.find((owner, node) => owner && owners.lastIndexOf(owner) > node) ?? null;
    };
    return lockedAt(own, url, grantOf, minorityFaults(nodes));
  },

  async postgres(own) {
    const server = await own(PostgresServer.start());
    const grantOf = (key: string) => postgresGrantOf(server, key);
    return lockedAt(own, server.url, grantOf, { 'postgres-restarted': restartUnderLock(server) });
  },

  async zookeeper(own) {
    const server = await own(ZooKeeperServer.start());
    const grantOf = async (key: string) => {
      const line = (await server.ask('dump')).match(new RegExp(`/${key}-\\w+/\\S+`, 'g')) ?? [];
      // A node's name ends in its ten-digit place in line.
      return line.sort((a, b) => Number(a.slice(-10)) - Number(b.slice(-10)))[0] ?? null;
    };
    return lockedAt(own, server.url, grantOf, { 'zookeeper-restarted': restartUnderLock(server) });
  },

  ...POSTGRES_TOPOLOGIES,
};
