import { freePort } from './ports.js';
import { RedisServer } from './redis-server.js';
import { QUICK_SYNC, replicated } from './sentinel.js';
import { until } from './until.js';

const SLOTS = 16_384;

export interface ClusterOptions {
  masters?: number;
  /** For each master. */
  replicas?: number;
  /** How long a silent master is given before a failover. */
  nodeTimeoutMs?: number;
  /** For every Redis server. */
  args?: string[];
}

/** A Redis Cluster whose slots are split evenly. */
export class RedisCluster {
  private constructor(
    /** Those that began as masters come first. */
    readonly nodes: RedisServer[],
  ) {}

  static async start({ masters = 3, replicas = 0, nodeTimeoutMs = 3000, args = [] }: ClusterOptions = {}) {
    const busPorts: number[] = [];
    while (busPorts.length < masters * (1 + replicas)) busPorts.push(await freePort());
    const clustered = [
      '--cluster-enabled',
      'yes',
      '--cluster-node-timeout',
      `${nodeTimeoutMs}`,
      ...QUICK_SYNC,
    ];
    const nodes = await Promise.all(
      busPorts.map((port) => RedisServer.start([...clustered, '--cluster-port', `${port}`, ...args])),
    );
    const ask = (node: RedisServer, ...words: (string | number)[]) =>
      node.client.call('CLUSTER', ...words) as Promise<string>;
    const everyNode = (what: string, probe: (node: RedisServer) => Promise<boolean>) =>
      Promise.all(nodes.map((node) => until(what, () => probe(node))));

    for (const [index, node] of nodes.entries()) {
      const edge = (shard: number) => Math.floor((shard * SLOTS) / masters);
      if (index < masters) await ask(node, 'ADDSLOTSRANGE', edge(index), edge(index + 1) - 1);
      await ask(node, 'SET-CONFIG-EPOCH', index + 1);
    }
    // Introducing every pair is quicker than gossip.
    for (const [index, node] of nodes.entries()) {
      for (let other = 0; other < index; other++) {
        await ask(node, 'MEET', '127.0.0.1', nodes[other]!.port, busPorts[other]!);
      }
    }
    for (let index = masters; index < nodes.length; index++) {
      const masterId = await ask(nodes[index % masters]!, 'MYID');
      await until('a replica to know its master', () => ask(nodes[index]!, 'REPLICATE', masterId));
    }
    await everyNode('the Cluster to form', async (node) => {
      // Gossip can tell a node that another is a replica before it learns of which master.
      const known = (await ask(node, 'NODES')).match(/\bslave [0-9a-f]{40}\b/g)?.length ?? 0;
      return known === masters * replicas && (await ask(node, 'INFO')).includes('cluster_state:ok');
    });
    if (replicas > 0) await Promise.all(nodes.slice(0, masters).map((node) => replicated(node, replicas)));
    return new RedisCluster(nodes);
  }

  get addresses() {
    return this.nodes.map(({ port }) => ({ host: '127.0.0.1', port }));
  }

  get url() {
    return `redis+cluster://${this.nodes.map(({ port }) => `127.0.0.1:${port}`).join(',')}`;
  }

  /** The master of `key`, and that master's replicas, as the first living node sees them. */
  async shardOf(key: string) {
    const { client } = this.nodes.find((node) => node.child.alive)!;
    const slot = await client.cluster('KEYSLOT', key);
    const ranges = await client.cluster('SLOTS');
    const [, port, id] = ranges.find(([from, to]) => from <= slot && slot <= to)![2]!;
    const followers = String(await client.call('CLUSTER', 'REPLICAS', id));
    return {
      master: this.nodes.find((node) => node.port === port)!,
      replicas: this.nodes.filter((node) => followers.includes(`:${node.port}@`)),
    };
  }

  /** Starts to move the slot of `key` to another master, as `redis-cli --cluster reshard` does. */
  async startMove(key: string) {
    const { master: from } = await this.shardOf(key);
    const slot = await from.client.cluster('KEYSLOT', key);
    const roles = await Promise.all(this.nodes.map(({ client }) => client.role()));
    const others = this.nodes.filter((node, i) => node !== from && roles[i]![0] === 'master');
    const to = others[0]!;
    const [fromId, toId] = [await from.client.cluster('MYID'), await to.client.cluster('MYID')];
    await to.client.call('CLUSTER', 'SETSLOT', slot, 'IMPORTING', fromId);
    await from.client.call('CLUSTER', 'SETSLOT', slot, 'MIGRATING', toId);
    const keysLeft = () => from.client.cluster('GETKEYSINSLOT', slot, 1000);
    const moveKeys = (...keys: string[]) =>
      from.client.call('MIGRATE', '127.0.0.1', to.port, '', 0, 5000, 'KEYS', ...keys);
    const finish = async () => {
      for (let keys = await keysLeft(); keys.length > 0; keys = await keysLeft()) await moveKeys(...keys);
      for (const { client } of [to, from, ...others.slice(1)])
        await client.call('CLUSTER', 'SETSLOT', slot, 'NODE', toId);
    };
    return { keysLeft, moveKeys, finish };
  }

  async stop() {
    await Promise.all(this.nodes.map((node) => node.stop()));
  }
}
