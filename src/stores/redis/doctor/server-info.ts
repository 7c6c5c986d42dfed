import { Cluster, type Redis } from 'ioredis';
import type { RedisClient } from '../../../backends/redis/connection.js';
import type { ReplicaStatus } from '../../../stock/store/services.js';

/** The fields of INFO. A managed service may leave any of them out. */
export type Info = Record<string, string | undefined>;

export interface Master {
  address: string;
  /** A Cluster's client drops a node that it cannot reach. */
  node: Redis | undefined;
}

export interface Replica extends ReplicaStatus {
  /** How much of the master's stream it has acknowledged. */
  offset: number;
}

/** Every server that holds stock: one, or each master of a Cluster that has slots. */
export function mastersOf(client: RedisClient): Master[] {
  if (!(client instanceof Cluster)) {
    const { remoteAddress = client.options.host, remotePort = client.options.port } = client.stream ?? {};
    return [{ address: `${remoteAddress}:${remotePort}`, node: client }];
  }
  const nodes = new Map(
    client.nodes('master').map((node) => [`${node.options.host}:${node.options.port}`, node]),
  );
  const addresses = new Set(client.slots.flatMap((servers) => servers[0] ?? []));
  return [...addresses].sort().map((address) => ({ address, node: nodes.get(address) }));
}

export async function readInfo({ node }: Master, ...sections: string[]): Promise<Info> {
  if (!node) throw new Error('No connection');
  return fieldsOf(await node.info(...sections), /^(\w+):(.*)$/gm);
}

/** A backup shows as a replica too, but it listens on no port. */
export function replicasOf(info: Info): Replica[] {
  return Object.entries(info)
    .filter(([name, line]) => /^slave\d+$/.test(name) && !line!.includes(',port=0,'))
    .map(([, line]) => {
      const { ip, port, state, offset, lag } = fieldsOf(line!, /(\w+)=([^,]*)/g);
      return {
        address: `${ip}:${port}`,
        online: state === 'online',
        offset: Number(offset),
        lagBytes: Math.max(0, Number(info.master_repl_offset) - Number(offset)),
        lagSeconds: Number(lag),
      };
    });
}

/** A reply that lists names and values by turns. */
export function pairsOf<Value = string>(reply: unknown): Record<string, Value | undefined> {
  const items = reply as Value[];
  return Object.fromEntries(items.flatMap((name, i) => (i % 2 === 0 ? [[String(name), items[i + 1]]] : [])));
}

function fieldsOf(text: string, field: RegExp): Info {
  return Object.fromEntries(Array.from(text.matchAll(field), ([, name, value]) => [name!, value]));
}
