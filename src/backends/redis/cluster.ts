import { Cluster, type Redis } from 'ioredis';

export const SLOTS = 16_384;

/** The part of `key` by which Redis Cluster places it, if that is not the whole key. */
export function hashTag(key: string): string | undefined {
  return /^[^{]*\{([^}]+)\}/.exec(key)?.[1];
}

/** The slot of a key, by CRC-16/XMODEM. The package cluster-key-slot differs from Redis on a key such as `{}{a}`. */
export function slotOf(key: string): number {
  let crc = 0;
  for (const byte of Buffer.from(hashTag(key) ?? key)) {
    crc ^= byte << 8;
    for (let bit = 0; bit < 8; bit++) crc = ((crc << 1) ^ (crc & 0x8000 ? 0x1021 : 0)) & 0xffff;
  }
  return crc % SLOTS;
}

/** The connection to the master of a slot, if one is known. */
export function masterOfSlot(cluster: Cluster, slot: number): Redis | undefined {
  const address = cluster.slots[slot]?.[0];
  return cluster.nodes('master').find(({ options }) => `${options.host}:${options.port}` === address);
}

/**
 * ioredis connects to a node at its first command and, with no offline queue, fails those that follow until
 * the connection is ready. Here they wait for that one attempt, so the first crowd is served.
 */
export class ClusterAwaitingNodes extends Cluster {
  private readonly attempts = new WeakMap<Redis, Promise<void>>();

  override sendCommand(...[command, stream, node]: Parameters<Cluster['sendCommand']>): unknown {
    const slot = stream || node ? null : command.getSlot();
    const master = typeof slot === 'number' ? masterOfSlot(this, slot) : undefined;
    if (master?.status !== 'connecting' && master?.status !== 'connect') {
      return super.sendCommand(command, stream, node);
    }
    this.attemptOf(master)
      .then(() => super.sendCommand(command), command.reject)
      .catch(() => undefined);
    return command.promise;
  }

  /** A node's connection is made once: the Cluster replaces one that ends. */
  private attemptOf(master: Redis): Promise<void> {
    const attempt =
      this.attempts.get(master) ??
      new Promise<void>((resolve, reject) => {
        master.once('ready', resolve).once('close', () => reject(new Error('Connection is closed.')));
      });
    this.attempts.set(master, attempt);
    return attempt;
  }
}
