import type { Redis } from 'ioredis';
import { Coalescer } from '../../../backends/coalescer.js';
import { LockUnavailableError } from '../../errors.js';
import type { LockConnection } from './lock-connection.js';
import { RENEW } from './scripts.js';

const MAX_WAIT_MS = 1000;

interface NewGrant {
  master: Redis;
  keys: string[];
  owner: string;
  leaseMs: number;
}

interface Confirmation {
  stillHeld: boolean;
  replicas: number;
}

/** Waits for grants to reach replicas, on a connection of its own, since WAIT would delay renewals. */
export class ReplicaCheck {
  /** Grants that arrive during a WAIT share the next one, so a missing replica costs each at most two WAITs. */
  private readonly batches = new Coalescer<NewGrant, Confirmation>((grants) => this.writeAndWait(grants));

  constructor(
    readonly connection: LockConnection,
    private readonly required: number,
  ) {}

  /** `keys` are those of renew.lua. */
  async confirm(keys: string[], owner: string, leaseMs: number): Promise<void> {
    await this.connection.connected();
    const master = this.connection.masterOf(keys[0]!);
    const { stillHeld, replicas } = await this.batches.add(
      { master, keys, owner, leaseMs },
      `${master.options.host}:${master.options.port}`,
    );
    if (!stillHeld) throw new Error('the grant was gone before it reached the replicas');
    if (replicas < this.required) {
      throw new LockUnavailableError(
        `Only ${replicas} of ${this.required} required replicas confirmed the lock`,
      );
    }
  }

  private async writeAndWait(grants: NewGrant[]): Promise<Confirmation[]> {
    const { master } = grants.at(-1)!;
    // A Cluster's connections to its nodes may not carry the client's prefix.
    const prefix = master.options.keyPrefix ? '' : (this.connection.client.options.keyPrefix ?? '');
    const stream = master.status === 'ready' ? master.stream : undefined;
    // WAIT covers only its own connection's writes. A renewal is one, and follows the grant to the replicas.
    const writes = grants.map(({ keys, owner, leaseMs }) =>
      master.eval(RENEW.source, keys.length, ...keys.map((key) => prefix + key), owner, leaseMs),
    );
    const waitMs = grants.reduce(
      (least, { leaseMs }) => Math.min(least, Math.ceil(leaseMs / 3)),
      MAX_WAIT_MS,
    );
    const [renewed, replicas] = await Promise.all([Promise.all(writes), master.wait(this.required, waitMs)]);
    if (stream && master.stream !== stream) throw new Error('the connection was lost before WAIT answered');
    return renewed.map((reply) => ({ stillHeld: Number(reply) === 1, replicas: Number(replicas) }));
  }
}
