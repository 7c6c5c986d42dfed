import type { Cluster, Redis } from 'ioredis';
import { masterOfSlot, slotOf } from '../../../backends/redis/cluster.js';
import { withTimeout } from '../../../backends/timeout.js';
import type { RedisClient } from '../../../backends/redis/connection.js';

const CONNECTING_MS = 2000;
const SILENCE_MS = 2000;

/** A Redis client with its last error, so that a call can fail at once and name the cause. */
export class LockConnection {
  private lastError: Error | undefined;
  private connecting: Promise<unknown> | undefined;

  constructor(
    readonly client: RedisClient,
    /** True for a user's client, which the lock neither closes nor listens to for errors. */
    readonly borrowed = false,
  ) {
    if (!borrowed) {
      client.on('error', (error: Error) => (this.lastError = error));
      client.on('ready', () => (this.lastError = undefined));
    }
  }

  get ready(): boolean {
    return this.client.status === 'ready';
  }

  /** Waits for a connection that is being made, unless the last try failed. Throws if there is none. */
  async connected(): Promise<void> {
    if (this.client.status === 'wait') this.client.connect().catch(() => undefined);
    if (!this.ready && !this.lastError) await (this.connecting ??= this.nextOutcome());
    // The error is not kept as a cause: ioredis attaches the failed command, password and all.
    if (!this.ready) throw new Error(this.lastError ? describe(this.lastError) : 'not connected to Redis');
  }

  /** Only a user's client needs a timeout, since the lock's own connections are dropped when they fall silent. */
  withReplyTimeout<Reply>(reply: Promise<Reply>): Promise<Reply> {
    if (!this.borrowed) return reply;
    return withTimeout(SILENCE_MS, reply, () => {
      throw new Error(`Redis was silent for ${SILENCE_MS} ms`);
    });
  }

  /** This value changes whenever ioredis may have resent a command, as it does after a reconnect. */
  get epoch(): unknown {
    if (!this.borrowed) return 0;
    return this.client.isCluster ? Symbol() : (this.client as Redis).stream;
  }

  /** The connection to the server that has `key`. */
  masterOf(key: string): Redis {
    if (!this.client.isCluster) return this.client as Redis;
    const cluster = this.client as Cluster;
    const master = masterOfSlot(cluster, slotOf((cluster.options.keyPrefix ?? '') + key));
    if (!master) throw new Error('no master is known for the slot of this key');
    return master;
  }

  close(): void {
    if (!this.borrowed) this.client.disconnect();
  }

  private nextOutcome(): Promise<void> {
    const outcomes = this.borrowed ? ['ready', 'close', 'end'] : ['ready', 'close', 'end', 'error'];
    return new Promise((resolve) => {
      const finish = (): void => {
        clearTimeout(timer);
        for (const outcome of outcomes) this.client.off(outcome, finish);
        this.connecting = undefined;
        resolve();
      };
      const timer = setTimeout(finish, CONNECTING_MS).unref();
      for (const outcome of outcomes) this.client.on(outcome, finish);
    });
  }
}

const describe = (error: NodeJS.ErrnoException): string => error.message || String(error.code);
