import { Coalescer } from '../../backends/coalescer.js';
import { whenReady, type RedisClient } from '../../backends/redis/connection.js';
import { Script } from '../../backends/redis/script.js';
import type { Position } from '../../stock/store/store.js';
import type { StoreConnection } from './connection.js';
import { shardOf, type RedisDoctor } from './doctor/examine.js';
import { encodeKey } from './format.js';
import type { ProductKeys } from './keys.js';

const VERIFY_COMMIT = new Script(new URL('./lua/verify-commit.lua', import.meta.url));
const REPLICA_WAIT_MS = 1000;

interface ReplicaCheck {
  keys: ProductKeys;
  position: Position;
  unusedKeys: string[];
}

/** Waits until the replicas have a commit. */
export class Replicas {
  /** The cause of the last failed wait, if the doctor found one. */
  fault: string | undefined;
  /** WAIT blocks its connection, so it has one of its own, from the first time that it is needed. */
  private client: RedisClient | undefined;
  private closed = false;
  /** One WAIT serves all the checks that have gathered for a master. */
  private readonly checks = new Coalescer<ReplicaCheck, boolean>((checks, shard) => this.wait(checks, shard));

  constructor(
    private readonly redis: StoreConnection,
    private readonly doctor: RedisDoctor,
  ) {}

  async awaitDurable(productId: string, position: Position, unusedKeys: string[]): Promise<boolean> {
    const keys = this.redis.keysOf(productId);
    try {
      await this.doctor.stateOf(productId);
      if (!this.doctor.waitsForReplicas) return true;
      if (this.closed) return false;
      await whenReady((this.client ??= this.redis.connect().setMaxListeners(0)), REPLICA_WAIT_MS);
      return await this.checks.add({ keys, position, unusedKeys }, shardOf(this.client, keys.log));
    } catch (error) {
      this.redis.logger.warn('Could not wait for the replicas', error);
      return false;
    }
  }

  close(): void {
    this.closed = true;
    this.client?.disconnect();
  }

  private async wait(checks: ReplicaCheck[], shard: string): Promise<boolean[]> {
    const { productId } = checks[0]!.keys;
    // Around a failover, the two connections may take different nodes for the master.
    const required = Math.max((await this.doctor.stateOf(productId)).required, this.doctor.requiredOf(shard));
    const started = performance.now();
    // WAIT covers only its own connection, which a pipeline guarantees. The script is sent whole, because
    // a retry after NOSCRIPT would run after the WAIT.
    const pipeline = this.client!.pipeline();
    for (const { keys, position, unusedKeys } of checks) {
      const args = [position.event, position.commitId, ...unusedKeys.map(encodeKey)];
      pipeline.eval(VERIFY_COMMIT.source, 3, keys.log, keys.idempotency, keys.scratch, ...args);
    }
    const replies = (await pipeline.wait(required, REPLICA_WAIT_MS).exec()) ?? [];
    const [error, count] = replies.at(-1) ?? [];
    if (error) throw error;
    this.redis.options.onReplicaWait?.(performance.now() - started);
    if (!(Number(count) >= required)) {
      this.fault = (await this.doctor.stateOf(productId, true)).refusal?.message;
      throw new Error(`${Number(count)} of ${required} answered`);
    }
    this.fault = undefined;
    return checks.map((_, i) => replies[i]?.[1] === 1);
  }
}
