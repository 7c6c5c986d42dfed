import type { Redis } from 'ioredis';
import { connectRedis, type RedisClient } from '../../../backends/redis/connection.js';
import { parseRedisUrl } from '../../../backends/redis/redis-url.js';
import { hashTag } from '../../../backends/redis/cluster.js';
import type { Claim, DriverSettings, Grant, LockDriver, LockRequest, Refusal } from '../../driver.js';
import { LockUsageError } from '../../errors.js';
import { RESERVED_PREFIX, type IoredisClient } from '../../options.js';
import { describeForeignString, refuseDataKey } from './foreign-value.js';
import { lockKeys, renewalKeys, type LockKeys } from './keys.js';
import { LockConnection } from './lock-connection.js';
import { ReplicaCheck } from './replica-check.js';
import { ScriptBatcher } from './script-batcher.js';
import { ACQUIRE, POLL_MS, RELEASE, RENEW, RENEW_READER_KEY, SPARE_TOKENS } from './scripts.js';
import { WakeUps } from './wake-ups.js';

export function openRedis(url: string, settings: DriverSettings): LockDriver {
  const target = parseRedisUrl(url);
  checkPrefix(target.topology === 'cluster', settings.keyPrefix);
  const connect = (): RedisClient => connectRedis(target);
  return new RedisDriver(new LockConnection(connect()), connect, settings);
}

export function borrowRedis(given: IoredisClient, settings: DriverSettings): LockDriver {
  const client = given as RedisClient;
  if (typeof client.evalsha !== 'function' || typeof client.status !== 'string') {
    throw new LockUsageError('client must be a Redis or a Cluster from ioredis. For any other, pass a url');
  }
  checkPrefix(client.isCluster, (client.options.keyPrefix ?? '') + settings.keyPrefix);
  const connect = (): RedisClient => {
    const copy = (client as Redis).duplicate().on('error', () => undefined);
    if (copy.status === 'wait') copy.connect().catch(() => undefined);
    return copy;
  };
  return new RedisDriver(new LockConnection(client, true), connect, settings);
}

function checkPrefix(cluster: boolean, prefix: string): void {
  if (cluster && prefix.includes('{') && !hashTag(prefix)) {
    throw new LockUsageError(
      'On Redis Cluster, a "{" in the key prefix must open a hash tag, as in "{shop}:"',
    );
  }
}

/** One Redis master, found directly, through Sentinel or by Cluster slot. */
class RedisDriver implements LockDriver {
  readonly wakeUps: WakeUps;
  readonly batcher: ScriptBatcher;
  readonly replicas: ReplicaCheck | undefined;
  private readonly keyPrefix: string;
  private readonly clientPrefix: string;

  constructor(
    readonly connection: LockConnection,
    connect: () => RedisClient,
    { keyPrefix, minReplicas }: DriverSettings,
  ) {
    this.keyPrefix = keyPrefix;
    this.clientPrefix = connection.client.options.keyPrefix ?? '';
    // ioredis puts its prefix before keys, but not before channels.
    this.wakeUps = new WakeUps(`${this.clientPrefix}${keyPrefix}${RESERVED_PREFIX}wake:`, () => [connect()]);
    this.batcher = new ScriptBatcher(connection.client, this.wakeUps.channels);
    this.replicas =
      minReplicas > 0 ? new ReplicaCheck(new LockConnection(connect()), minReplicas) : undefined;
  }

  claim(request: LockRequest): Claim {
    return new RedisClaim(this, request, lockKeys(request.key, this.keyPrefix, this.clientPrefix));
  }

  async isLocked(key: string): Promise<boolean> {
    await this.connection.connected();
    const type = await this.connection.client.type(key);
    refuseDataKey(key, type);
    return type !== 'none';
  }

  async ping(): Promise<void> {
    await this.connection.connected();
    await this.connection.client.ping();
  }

  close(): Promise<void> {
    this.wakeUps.close();
    this.replicas?.connection.close();
    this.connection.close();
    return Promise.resolve();
  }
}

class RedisClaim implements Claim {
  private readonly owner: string;
  private ticket = '0';
  /** Whether the server may have a lock or a place in line for this claim. */
  private mayBeOnServer = false;

  constructor(
    private readonly driver: RedisDriver,
    private readonly request: LockRequest,
    private readonly keys: LockKeys,
  ) {
    this.owner = driver.wakeUps.newOwner(request.mode);
  }

  async attempt(queue: boolean): Promise<Grant | Refusal> {
    const { connection, wakeUps, batcher, replicas } = this.driver;
    const { owner, keys, request } = this;
    if (!connection.ready) await connection.connected();
    // The wake-up travels on another connection, and may overtake the refusal.
    if (queue) wakeUps.waiting.set(owner, request.wake);
    const wasOnServer = this.mayBeOnServer;
    this.mayBeOnServer = true;
    const args = [owner, request.leaseMs, queue ? this.ticket : ''];
    const reply = await connection.withReplyTimeout(batcher.run(ACQUIRE, keys, args));

    if (Array.isArray(reply)) {
      const [ticket, lapsesInMs, foreignType] = reply;
      refuseDataKey(request.key, foreignType);
      this.mayBeOnServer = queue || wasOnServer;
      if (queue) {
        this.ticket = ticket;
        wakeUps.listen();
      }
      return {
        retryInMs: lapsesInMs < 0 ? POLL_MS : Math.min(Number(lapsesInMs) + 1, POLL_MS),
        note: foreignType && describeForeignString(request.key, lapsesInMs),
      };
    }
    wakeUps.waiting.delete(owner);
    if (replicas) await replicas.confirm(renewalKeys(keys, request.mode), owner, request.leaseMs);
    return { token: Number(reply), spareTokens: SPARE_TOKENS };
  }

  async renew(): Promise<boolean> {
    const { client } = this.driver.connection;
    const { mode, leaseMs } = this.request;
    if (mode === 'exclusive' || !client.isCluster) return this.setExpiry(leaseMs);
    const [lock, , , readers] = this.keys;
    const renewKey = async (key: string, which: string): Promise<boolean> =>
      Number(await RENEW_READER_KEY.run(client, [key], [which, this.owner, leaseMs])) === 1;
    // The readers come first, because another reader's release sets the lock's expiry from them.
    return (await renewKey(readers, 'readers')) && renewKey(lock, 'lock');
  }

  extend(ms: number): Promise<boolean> {
    return this.driver.connection.withReplyTimeout(this.setExpiry(ms));
  }

  async release(): Promise<boolean> {
    const { connection, wakeUps, batcher } = this.driver;
    wakeUps.waiting.delete(this.owner);
    if (!this.mayBeOnServer) return false;
    const { epoch } = connection;
    const held = await batcher.run(RELEASE, this.keys.slice(0, 4), [this.owner]);
    // A release that was sent twice finds nothing the second time.
    return Number(held) === 1 || epoch !== connection.epoch;
  }

  private async setExpiry(ms: number): Promise<boolean> {
    const keys = renewalKeys(this.keys, this.request.mode);
    return Number(await RENEW.run(this.driver.connection.client, keys, [this.owner, ms])) === 1;
  }
}
