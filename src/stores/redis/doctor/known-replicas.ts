import type { Redis } from 'ioredis';
import { connectRedis, whenReady, type RedisClient } from '../../../backends/redis/connection.js';
import { withTimeout } from '../../../backends/timeout.js';
import type { StoreConnection } from '../connection.js';
import { pairsOf, replicasOf, type Info } from './server-info.js';

const SENTINEL_MS = 500;

interface Listed {
  address: string;
  /** It is being attached, and has no data yet. */
  isNew: boolean;
}

/**
 * Finds the replicas that a failover might promote. INFO lists only those that are connected, so the others come
 * from the Sentinels, from the Cluster or, behind a plain address, from a key that has the most that were online.
 */
export class KnownReplicas {
  readonly toForget: string;
  private readonly key: string;
  private readonly sentinels: RedisClient[];

  constructor(private readonly redis: StoreConnection) {
    const { target } = redis;
    this.key = `${redis.namespace}replicas`;
    this.toForget = {
      single: `run DEL ${this.key}`,
      sentinel: `run SENTINEL RESET ${target.masterName} on every Sentinel`,
      cluster: 'run CLUSTER FORGET for it on every node',
    }[target.topology];
    const login = { username: target.sentinelUsername, password: target.sentinelPassword, db: 0 };
    this.sentinels = (target.topology === 'sentinel' ? target.addresses : []).map((address) =>
      connectRedis({ ...target, ...login, topology: 'single', addresses: [address] }),
    );
  }

  /** `before` is the last answer for this master. It stands while the list cannot be read. */
  async of(
    node: Redis,
    info: Info,
    before: string[] | undefined,
    mayWrite: boolean,
  ): Promise<string[] | undefined> {
    if (info.role !== 'master') return before;
    // A new replica is online while it still loads its copy. Waiting for it then would stop the sale.
    const follows = (address: string, offset: number): boolean =>
      offset > 0 || info.master_repl_offset === '0' || !before || before.includes(address);
    const online = replicasOf(info)
      .filter(({ address, online, offset }) => online && follows(address, offset))
      .map(({ address }) => address);
    const listing = {
      single: () => this.remembered(node, online, mayWrite),
      sentinel: () => this.ofSentinels(info),
      cluster: () => ofShard(node),
    }[this.redis.target.topology]();
    const known = await listing.then(
      (listed) =>
        listed
          .filter(({ address, isNew }) => !isNew || before?.includes(address))
          .map(({ address }) => address),
      () => before,
    );
    // The two lists may give one replica different addresses, so they are not merged.
    return known && (known.length > online.length ? known : online);
  }

  close(): void {
    for (const sentinel of this.sentinels) sentinel.disconnect();
  }

  private async remembered(node: Redis, online: string[], mayWrite: boolean): Promise<Listed[]> {
    const stored = (await node.get(this.key))?.split(' ') ?? [];
    // If Redis is full, a later round writes it.
    if (mayWrite && online.length >= stored.length && online.some((address) => !stored.includes(address)))
      await node.set(this.key, online.join(' ')).catch(() => undefined);
    return stored.map((address) => ({ address, isNew: false }));
  }

  /** A Sentinel that started after a replica died has never heard of it, so the longest answer counts. */
  private async ofSentinels(info: Info): Promise<Listed[]> {
    const { sentinels, redis } = this;
    if (!sentinels.some(({ status }) => status === 'ready'))
      await Promise.race(sentinels.map((sentinel) => whenReady(sentinel, SENTINEL_MS)));
    const answers = await Promise.allSettled(
      sentinels.map((one) =>
        withTimeout(SENTINEL_MS, one.call('SENTINEL', 'REPLICAS', redis.target.masterName!)),
      ),
    );
    const lists = answers.flatMap((answer) =>
      answer.status === 'fulfilled' ? [answer.value as unknown[]] : [],
    );
    const [longest] = lists.sort((a, b) => b.length - a.length);
    if (!longest) throw new Error('No Sentinel answered');
    const connected = replicasOf(info).map(({ address }) => address);
    return longest
      .map((reply) => pairsOf(reply))
      .filter(({ port }) => port !== '0')
      .map(({ ip, port, 'slave-repl-offset': offset }) => ({
        address: `${ip}:${port}`,
        isNew: Number(offset) <= 1 && connected.includes(`${ip}:${port}`),
      }));
  }
}

async function ofShard(node: Redis): Promise<Listed[]> {
  const [myId, shards] = await Promise.all([node.cluster('MYID'), node.call('CLUSTER', 'SHARDS')]);
  return (shards as unknown[])
    .map((shard) => pairsOf<unknown[]>(shard).nodes!.map((member) => pairsOf(member)))
    .find((members) => members.some(({ id }) => id === myId))!
    .filter(({ role }) => role === 'replica')
    .map((member) => ({
      address: `${member.ip}:${member.port ?? member['tls-port']}`,
      isNew: member.health === 'loading',
    }));
}
