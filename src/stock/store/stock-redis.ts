import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { Config } from '../../config/config.js';
import { QuietLog } from '../../config/quiet-log.js';
import { Problem } from '../../http/problem.js';
import { connectRedis, type RedisClient } from '../../redis/connection.js';
import { parseRedisUrl } from '../../redis/redis-url.js';
import { Script } from '../../redis/script.js';
import { NewerFormatError } from './format.js';
import { decodeHead, type Head, type HeadReply } from './head.js';
import { ProductKeys } from './keys.js';

const LOOK = new Script<[HeadReply, ...unknown[]]>(new URL('./lua/look.lua', import.meta.url));

export type ReadCommand = [name: string, key: string, ...args: (string | number)[]];

/** The connection to the Redis that holds stock and orders. */
@Injectable()
export class StockRedis implements OnApplicationShutdown {
  readonly client: RedisClient;
  /** What every key of the service starts with. */
  readonly namespace: string;
  private readonly log = new QuietLog('Redis');

  constructor(private readonly config: Config) {
    this.namespace = `${config.KEY_PREFIX}seckill:`;
    this.client = this.connect();
  }

  connect(): RedisClient {
    return connectRedis(parseRedisUrl(this.config.REDIS_URL), {
      onError: (error) => this.log.warn('Cannot reach REDIS_URL, and will keep trying', error),
    });
  }

  keysOf(productId: string): ProductKeys {
    return new ProductKeys(this.namespace, productId);
  }

  /** The product's head and the replies to `commands`, all from one snapshot. */
  async look<Replies extends unknown[] = []>(
    keys: ProductKeys,
    ...commands: ReadCommand[]
  ): Promise<[Head, ...Replies]> {
    try {
      const args = commands.flatMap((command) => [command.length, ...command]);
      const [head, ...replies] = await LOOK.run(this.client, keys.all, args);
      return [decodeHead(head), ...(replies as Replies)];
    } catch (error) {
      throw this.unavailable(error);
    }
  }

  /** Logs the failure of a call that changed nothing, and gives its answer. */
  unavailable(error: unknown): Problem {
    this.log.warn('A call to Redis failed', error);
    return Problem.busy(error instanceof NewerFormatError ? error.message : 'Redis is not available.');
  }

  onApplicationShutdown(): void {
    this.client.disconnect();
  }
}
