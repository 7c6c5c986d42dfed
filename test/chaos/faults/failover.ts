import { setTimeout as sleep } from 'node:timers/promises';
import type { RedisCluster } from '../../support/cluster.js';
import type { RedisServer } from '../../support/redis-server.js';
import { replicated, type RedisSentinel } from '../../support/sentinel.js';
import { until } from '../../support/until.js';
import { ordersKey } from '../products.js';
import type { Fault, Faults, Scene } from '../stage.js';
import { infoField } from './redis.js';

const FAILOVER_MS = 60_000;

/** A master and its one replica. */
export interface Shard {
  master: RedisServer;
  replica: RedisServer;
  handOver: () => Promise<unknown>;
  /** Whether every watcher knows that the two have changed places. */
  swapKnown: () => Promise<boolean>;
}

export async function sentinelShard(group: RedisSentinel): Promise<Shard> {
  const master = await group.master();
  const replica = group.nodes.find((node) => node !== master)!;
  const swapKnown = async () => {
    const views = await Promise.all(group.sentinels.map((sentinel) => sentinel.ask('REPLICAS')));
    const following = new RegExp(`"port"[,:]"${master.port}".*"master-link-status"[,:]"ok"`);
    return views.every((view) => following.test(JSON.stringify(view)));
  };
  return { master, replica, handOver: () => group.failover(), swapKnown };
}

export async function clusterShard(cluster: RedisCluster, key: string): Promise<Shard> {
  const { master, replicas } = await cluster.shardOf(key);
  const replica = replicas[0]!;
  const swapKnown = async () => {
    const views = await Promise.all(cluster.nodes.map(({ client }) => client.cluster('NODES')));
    const following = new RegExp(`:${master.port}@\\S+ (myself,)?slave `);
    return views.every((view) => following.test(String(view)) && !String(view).includes('fail'));
  };
  return { master, replica, handOver: () => replica.client.cluster('FAILOVER'), swapKnown };
}

function promoted({ replica }: Shard) {
  const isMaster = async () => (await infoField(replica, 'replication', 'role')) === 'master';
  return until('the replica to be promoted', isMaster, FAILOVER_MS);
}

/** A stopped replica would still find the stream in its socket. A wrong password keeps it cut off. */
export async function cutOff({ client }: RedisServer) {
  await client.config('SET', 'masterauth', 'wrong');
  await client.call('CLIENT', 'KILL', 'TYPE', 'master');
  return () => client.config('SET', 'masterauth', '');
}

/** In each, the old master comes back believing that it still is one. */
export function failoverFaults(name: string, shardOf: (key: string) => Promise<Shard>): Faults {
  const failover =
    (harm: (shard: Shard, productId: string, scene: Scene) => Promise<unknown>): Fault =>
    async (scene) => {
      const { id } = scene.dice.pick(scene.crowd.products);
      const shard = await shardOf(ordersKey(id));
      await harm(shard, id, scene);
      await until('the old master to follow the new one', shard.swapKnown, FAILOVER_MS);
      await replicated(shard.replica, 1);
    };

  return {
    [`${name}-planned-failover`]: failover(async (shard) => {
      await shard.handOver();
      await promoted(shard);
    }),

    [`${name}-master-killed`]: failover(async (shard) => {
      await shard.master.kill();
      await promoted(shard);
      await shard.master.revive();
    }),

    [`${name}-master-frozen`]: failover(async (shard) => {
      shard.master.child.freeze();
      await promoted(shard);
      shard.master.child.thaw();
    }),

    [`${name}-lagging-replica`]: failover(async (shard, productId, { crowd, dice }) => {
      const { master, replica } = shard;
      const orders = () => master.client.hlen(ordersKey(productId));
      // The instances notice within a second and commit no more, so it can take several tries.
      const reconnect = await until(
        'orders that the replica lacks',
        async () => {
          const reconnect = await cutOff(replica);
          const atCut = await orders();
          crowd.supply(productId, dice);
          await sleep(1000);
          if ((await orders()) > atCut) return reconnect;
          await reconnect();
          await replicated(master, 1);
          await sleep(500);
        },
        FAILOVER_MS,
      );
      // Long enough for repeats and reads to ask about the orders that only the master has.
      await sleep(dice.between(2500, 3000));
      await master.kill();
      await promoted(shard);
      await reconnect();
      await master.revive();
    }),
  };
}
