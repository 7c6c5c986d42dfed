import type { LockService } from '../lock/index.js';
import { randomId } from './random-id.js';

/** It lies among the products' locks, so the same permissions apply. No product's id starts with a space. */
export const PROBE_LOCK_PREFIX = 'lock: probe-';

/** Takes and releases a lock of its own, because a server that answers a ping may still refuse every lock. */
export class LockProbe {
  private key = PROBE_LOCK_PREFIX + randomId();

  constructor(
    private readonly locks: LockService,
    private readonly keyPrefix: string,
  ) {}

  async check(): Promise<void> {
    try {
      const lease = await this.locks.acquire(this.key, { waitMs: 0 });
      await lease.release();
    } catch (error) {
      // On a Cluster, another key may lie in a slot that works.
      this.key = PROBE_LOCK_PREFIX + randomId();
      const { message } = error as Error;
      // Redis does not say which key it refuses.
      const keys = `. The lock needs the keys ${this.keyPrefix}lock:* and ${this.keyPrefix}__lock:*`;
      throw new Error(/NOPERM.*\bkey/.test(message) ? message + keys : message, { cause: error });
    }
  }
}
