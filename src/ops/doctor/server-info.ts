import { Cluster, type Redis } from 'ioredis';
import type { RedisClient } from '../../redis/connection.js';

/** The fields of INFO. A managed service may leave any of them out. */
export type Info = Record<string, string | undefined>;

export interface Master {
  address: string;
  node: Redis;
}

export interface Replica {
  address: string;
  online: boolean;
  /** How much of the master's stream it has acknowledged. */
  offset: number;
  lagBytes: number;
  /** Since its last acknowledgement, which a healthy one sends each second. */
  lagSeconds: number;
}

/** Every server that holds stock: one, or each master of a Cluster that has slots. */
export function mastersOf(client: RedisClient): Master[] {
  if (!(client instanceof Cluster)) {
    const { remoteAddress = client.options.host, remotePort = client.options.port } = client.stream ?? {};
    return [{ address: `${remoteAddress}:${remotePort}`, node: client }];
  }
  return client
    .nodes('master')
    .map((node) => ({ address: `${node.options.host}:${node.options.port}`, node }))
    .sort((a, b) => a.address.localeCompare(b.address));
}

export async function readInfo(node: Redis, ...sections: string[]): Promise<Info> {
  return fieldsOf(await node.info(...sections), /^(\w+):(.*)$/gm);
}

export function replicasOf(info: Info): Replica[] {
  return Object.entries(info)
    .filter(([name]) => /^slave\d+$/.test(name))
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

function fieldsOf(text: string, field: RegExp): Info {
  return Object.fromEntries(Array.from(text.matchAll(field), ([, name, value]) => [name!, value]));
}
