import type { Cluster, Redis } from 'ioredis';
import { masterOfSlot } from '../../../redis/cluster.js';
import { slotOf } from '../../../redis/slot.js';
import { LockUnavailableError } from '../../errors.js';
import type { LockKeys } from './keys.js';
import type { Link } from './link.js';
import { RENEW } from './scripts.js';

const MAX_WAIT_MS = 1000;

interface Round {
  /** Each grant's own write. */
  writes: (() => Promise<unknown>)[];
  waitMs: number;
  result: Promise<{ written: unknown[]; replicas: number }>;
}

/** Waits for grants to reach replicas, on a connection of its own, since WAIT would hold up renewals. */
export class Replicas {
  /** Grants that come during a WAIT share the next one, so a missing replica delays each by two at most. */
  private readonly gathering = new Map<Redis, Round>();
  private readonly lastRound = new WeakMap<Redis, Promise<unknown>>();

  constructor(
    readonly link: Link,
    private readonly required: number,
  ) {}

  async confirm([lock, , , readers]: LockKeys, owner: string, leaseMs: number): Promise<void> {
    await this.link.connected();
    const master = this.masterOf(lock);
    // A Cluster's connections to its nodes may not carry the client's prefix.
    const prefix = master.options.keyPrefix ? '' : (this.link.client.options.keyPrefix ?? '');
    const round = this.gathering.get(master) ?? this.startRound(master);
    round.waitMs = Math.min(round.waitMs, Math.ceil(leaseMs / 3));
    // WAIT covers only its own connection's writes. A renewal is one, and follows the grant to the replicas.
    const write = (): Promise<unknown> =>
      master.eval(RENEW.source, 2, prefix + lock, prefix + readers, owner, leaseMs);
    const index = round.writes.push(write) - 1;

    const { written, replicas } = await round.result;
    if (Number(written[index]) !== 1) throw new Error('the grant was gone before it reached the replicas');
    if (replicas < this.required) {
      throw new LockUnavailableError(
        `Only ${replicas} of ${this.required} required replicas confirmed the lock`,
      );
    }
  }

  private startRound(master: Redis): Round {
    const send = async (): Round['result'] => {
      this.gathering.delete(master);
      const stream = master.status === 'ready' ? master.stream : undefined;
      const written = Promise.all(round.writes.map((write) => write()));
      const replies = await Promise.all([written, master.wait(this.required, round.waitMs)]);
      if (stream && master.stream !== stream) throw new Error('the connection was lost before WAIT answered');
      return { written: replies[0], replicas: Number(replies[1]) };
    };
    const result = (this.lastRound.get(master) ?? Promise.resolve()).then(send, send);
    const round: Round = { writes: [], waitMs: MAX_WAIT_MS, result };
    this.gathering.set(master, round);
    this.lastRound.set(master, result);
    return round;
  }

  private masterOf(key: string): Redis {
    if (!this.link.client.isCluster) return this.link.client as Redis;
    const cluster = this.link.client as Cluster;
    const master = masterOfSlot(cluster, slotOf((cluster.options.keyPrefix ?? '') + key));
    if (!master) throw new Error('no master is known for the slot of this key');
    return master;
  }
}
