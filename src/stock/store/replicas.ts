import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { Cluster, Command } from 'ioredis';
import { Config } from '../../config/config.js';
import { QuietLog } from '../../config/quiet-log.js';
import { Problem } from '../../http/problem.js';
import type { RedisClient } from '../../redis/connection.js';
import { Script } from '../../redis/script.js';
import { Activity } from './activity.js';
import { encodeKey } from './format.js';
import { Gatherer } from './gatherer.js';
import type { Position } from './head.js';
import type { ProductKeys } from './keys.js';
import { StockRedis } from './stock-redis.js';

const WITNESS = new Script(new URL('./lua/witness.lua', import.meta.url));
const REPLICA_WAIT_MS = 1000;

export const NOT_REPLICATED = 'Too few Redis replicas answered in time.';

interface Claim {
  keys: ProductKeys;
  position: Position;
  unusedKeys: string[];
}

/** Keeps the promise of REDIS_MIN_REPLICAS. */
@Injectable()
export class Replicas implements OnApplicationShutdown {
  readonly required: number;
  /** WAIT blocks its connection, so it has its own. */
  private readonly client: RedisClient | undefined;
  /** One WAIT serves all the claims that gathered for a master. */
  private readonly waits = new Gatherer<Claim, boolean>((_master, claims) => this.wait(claims));
  private readonly log = new QuietLog('Replicas');

  constructor(
    config: Config,
    private readonly redis: StockRedis,
    private readonly activity: Activity,
  ) {
    this.required = config.REDIS_MIN_REPLICAS;
    this.client = this.required > 0 ? redis.connect() : undefined;
  }

  /** Whether enough replicas hold the product's log up to `position`, and these scoped keys are unused. */
  async hold(productId: string, position: Position, unusedKeys: string[] = []): Promise<boolean> {
    if (!this.client) return true;
    const keys = this.redis.keysOf(productId);
    try {
      return await this.waits.join(masterOf(this.client, keys.log), { keys, position, unusedKeys });
    } catch (error) {
      this.log.warn('Could not wait for the replicas', error);
      return false;
    }
  }

  /** Showing an order acknowledges it, so a reader calls this first. */
  async require(productId: string, position: Position): Promise<void> {
    if (!(await this.hold(productId, position))) throw Problem.busy(NOT_REPLICATED);
  }

  onApplicationShutdown(): void {
    this.client?.disconnect();
  }

  private async wait(claims: Claim[]): Promise<boolean[]> {
    const started = performance.now();
    // One pipeline is one connection, as WAIT needs. By digest, a retry after NOSCRIPT would run behind it.
    const pipeline = this.client!.pipeline();
    for (const { keys, position, unusedKeys } of claims) {
      const args = [position.event, position.commitId, ...unusedKeys.map(encodeKey)];
      pipeline.eval(WITNESS.source, 3, keys.log, keys.idempotency, keys.scratch, ...args);
    }
    const replies = (await pipeline.wait(this.required, REPLICA_WAIT_MS).exec()) ?? [];
    const [error, count] = replies.at(-1) ?? [];
    if (error) throw error;
    this.activity.emit('replicaWait', performance.now() - started);
    if (!(Number(count) >= this.required)) throw new Error(`${Number(count)} of ${this.required} answered`);
    return claims.map((_, i) => replies[i]?.[1] === 1);
  }
}

function masterOf(client: RedisClient, key: string): string {
  if (!(client instanceof Cluster)) return '';
  return client.slots[Number(new Command('get', [key]).getSlot())]?.[0] ?? '';
}
