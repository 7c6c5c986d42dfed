import { Cluster } from 'ioredis';
import { Coalescer } from '../../backends/coalescer.js';
import type { RedisClient } from '../../backends/redis/connection.js';
import { Script } from '../../backends/redis/script.js';
import { slotOf } from '../../backends/redis/slot.js';
import type { Position, StoreOptions } from '../../stock/store/store.js';
import type { StoreConnection } from './connection.js';
import { encodeKey } from './format.js';
import type { ProductKeys } from './keys.js';

const VERIFY_COMMIT = new Script(new URL('./lua/verify-commit.lua', import.meta.url));
const REPLICA_WAIT_MS = 1000;

interface ReplicaCheck {
  keys: ProductKeys;
  position: Position;
  unusedKeys: string[];
}

/** Waits until REDIS_MIN_REPLICAS replicas have a commit. */
export class Replicas {
  /** WAIT blocks its connection, so it has one of its own. */
  private readonly client: RedisClient;
  /** One WAIT serves all the checks that have gathered for a master. */
  private readonly checks = new Coalescer<ReplicaCheck, boolean>((checks) => this.wait(checks));

  constructor(
    private readonly redis: StoreConnection,
    private readonly options: StoreOptions,
  ) {
    this.client = redis.connect();
  }

  async awaitDurable(productId: string, position: Position, unusedKeys: string[]): Promise<boolean> {
    const keys = this.redis.keysOf(productId);
    const master = this.client instanceof Cluster ? this.client.slots[slotOf(keys.log)]?.[0] : undefined;
    try {
      return await this.checks.add({ keys, position, unusedKeys }, master);
    } catch (error) {
      this.redis.logger.warn('Could not wait for the replicas', error);
      return false;
    }
  }

  close(): void {
    this.client.disconnect();
  }

  private async wait(checks: ReplicaCheck[]): Promise<boolean[]> {
    const { minReplicas = 0, onReplicaWait } = this.options;
    const started = performance.now();
    // WAIT covers only its own connection, which a pipeline guarantees. The script is sent whole, because
    // a retry after NOSCRIPT would run after the WAIT.
    const pipeline = this.client.pipeline();
    for (const { keys, position, unusedKeys } of checks) {
      const args = [position.event, position.commitId, ...unusedKeys.map(encodeKey)];
      pipeline.eval(VERIFY_COMMIT.source, 3, keys.log, keys.idempotency, keys.scratch, ...args);
    }
    const replies = (await pipeline.wait(minReplicas, REPLICA_WAIT_MS).exec()) ?? [];
    const [error, count] = replies.at(-1) ?? [];
    if (error) throw error;
    onReplicaWait?.(performance.now() - started);
    if (!(Number(count) >= minReplicas)) throw new Error(`${Number(count)} of ${minReplicas} answered`);
    return checks.map((_, i) => replies[i]?.[1] === 1);
  }
}
