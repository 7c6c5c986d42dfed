import { Cluster } from 'ioredis';
import { SeckillError } from '../../contract/errors.js';
import { describeCause, ThrottledLogger } from '../../backends/throttled-logger.js';
import { masterOfSlot, slotOf } from '../../backends/redis/cluster.js';
import { connectRedis, inOneWrite, whenReady, type RedisClient } from '../../backends/redis/connection.js';
import { parseRedisUrl, type RedisTarget } from '../../backends/redis/redis-url.js';
import { ScriptMerger } from '../../backends/redis/script-merger.js';
import { Script } from '../../backends/redis/script.js';
import { StoreUnavailableError } from '../../stock/store/errors.js';
import type { ProductMeta, StoreOptions } from '../../stock/store/store.js';
import { ProductKeys } from './keys.js';
import { decodeMeta, type MetaReply } from './format.js';

const READ_ATOMIC = new Script<[MetaReply, ...unknown[]]>(new URL('./lua/read-atomic.lua', import.meta.url));

/** How a Cluster node refuses a script while the slot of its keys is being moved. */
const SLOT_IS_MOVING = /^(TRYAGAIN|ASK) /;

export type ReadCommand = [name: string, key: string, ...args: (string | number)[]];

/** The Redis store's connection, the names of its keys, and what its failures mean. */
export class StoreConnection {
  readonly target: RedisTarget;
  readonly client: RedisClient;
  readonly merger: ScriptMerger;
  /** What every key of the service starts with. */
  readonly namespace: string;
  readonly logger = new ThrottledLogger('Redis');
  private lastError: unknown;

  constructor(readonly options: StoreOptions) {
    this.target = parseRedisUrl(options.url);
    this.namespace = `${options.keyPrefix}seckill:`;
    // A Cluster's client reports no error while it waits for CLUSTER INFO to say ok.
    this.lastError = this.target.topology === 'cluster' ? 'no answer, or the Cluster is down' : 'no answer';
    this.client = this.connect();
    this.merger = new ScriptMerger(this.client);
  }

  connect(): RedisClient {
    return connectRedis(this.target, {
      onError: (error) => {
        this.lastError = error;
        this.logger.warn(`Cannot reach ${this.options.urlName}, and will keep trying`, error);
      },
    });
  }

  /** Rejects, with the last connection error, unless the client can take commands within `ms`. */
  async ready(ms: number): Promise<void> {
    if (!(await whenReady(this.client, ms)))
      throw new Error(`Cannot reach Redis (${describeCause(this.lastError)})`);
  }

  keysOf(productId: string): ProductKeys {
    return new ProductKeys(this.namespace, productId);
  }

  /** Calls `send` for each item, and writes all their commands to the socket at once. */
  together<Item, Reply>(items: Item[], send: (item: Item) => Promise<Reply>): Promise<Reply>[] {
    return items.length > 1 ? inOneWrite(this.client, () => items.map(send)) : items.map(send);
  }

  /** The product's meta data and the replies to `commands`, all from one snapshot. */
  async readAtomic<Replies extends unknown[] = []>(
    keys: ProductKeys,
    ...commands: ReadCommand[]
  ): Promise<[ProductMeta, ...Replies]> {
    if (commands.length > 0) return this.readOn<Replies>(this.client, keys, commands).catch(this.fail);
    const read = await this.readUnlessMoving<Replies>(keys);
    return read ?? ([await this.readMetaAlone(keys)] as unknown as [ProductMeta, ...Replies]);
  }

  /**
   * The same, but undefined at once while the product's slot is being moved. The Cluster client would try
   * again for 1.6 s, and hold up every product that is read along with this one.
   */
  async readUnlessMoving<Replies extends unknown[] = []>(
    keys: ProductKeys,
    ...commands: ReadCommand[]
  ): Promise<[ProductMeta, ...Replies] | undefined> {
    const { client } = this;
    const master = client instanceof Cluster ? masterOfSlot(client, slotOf(keys.product)) : undefined;
    try {
      return await this.readOn<Replies>(master?.status === 'ready' ? master : client, keys, commands);
    } catch (error) {
      const message = error instanceof Error ? error.message : '';
      if (SLOT_IS_MOVING.test(message) || message.includes('Last error: ReplyError: TRYAGAIN'))
        return undefined;
      if (!master || !message.startsWith('MOVED ')) this.fail(error);
      return this.readOn<Replies>(client, keys, commands).catch(this.fail);
    }
  }

  private async readOn<Replies extends unknown[]>(
    client: RedisClient,
    keys: ProductKeys,
    commands: ReadCommand[],
  ): Promise<[ProductMeta, ...Replies]> {
    const args = commands.flatMap((command) => [command.length, ...command]);
    const [meta, ...replies] = await READ_ATOMIC.run(client, keys.all, args);
    return [decodeMeta(keys.productId, meta), ...(replies as Replies)];
  }

  /** A single key can be read while its slot moves. The others cannot be counted, so they are taken to exist. */
  private async readMetaAlone({ productId, product }: ProductKeys): Promise<ProductMeta> {
    const [[now, , fields]] = await READ_ATOMIC.run(this.client, [product]).catch(this.fail);
    const keyCount = fields.find((_, i) => i % 2 === 1 && fields[i - 1] === 'keyCount');
    return decodeMeta(productId, [now, Number(keyCount ?? 0), fields]);
  }

  /** Throws what the failure of a call that wrote nothing means. A key of the wrong type is corrupt data, not an outage. */
  readonly fail = (error: unknown): never => {
    if (error instanceof SeckillError || (error instanceof Error && /\bWRONGTYPE\b/.test(error.message)))
      throw error;
    // While the connection is down, its own errors are logged, and they name the real cause.
    if (this.client.status === 'ready') this.logger.warn('A call to Redis failed', error);
    throw new StoreUnavailableError('Redis', error);
  };
}
