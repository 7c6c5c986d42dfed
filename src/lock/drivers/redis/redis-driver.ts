import type { Redis } from 'ioredis';
import { connectRedis, type RedisClient } from '../../../redis/connection.js';
import { parseRedisUrl } from '../../../redis/redis-url.js';
import { hashTag } from '../../../redis/slot.js';
import type { Claim, DriverSettings, Grant, LockDriver, LockRequest, Refusal } from '../../driver.js';
import { LockUsageError } from '../../errors.js';
import { RESERVED_PREFIX } from '../../options.js';
import { lockKeys, type LockKeys } from './keys.js';
import { Link } from './link.js';
import { Replicas } from './replicas.js';
import { ACQUIRE, HEARTBEAT_MS, RELEASE, RENEW, SPARE_TOKENS } from './scripts.js';
import { WakeUps } from './wake-ups.js';

export function openRedis(url: string, settings: DriverSettings): LockDriver {
  const target = parseRedisUrl(url);
  checkPrefix(target.topology === 'cluster', settings.keyPrefix);
  const connect = (): RedisClient => connectRedis(target);
  return new RedisDriver(new Link(connect()), connect, settings);
}

export function borrowRedis(client: RedisClient, settings: DriverSettings): LockDriver {
  if (typeof client.evalsha !== 'function' || typeof client.status !== 'string') {
    throw new LockUsageError('client must be a Redis or a Cluster from ioredis. For any other, pass a url');
  }
  checkPrefix(client.isCluster, (client.options.keyPrefix ?? '') + settings.keyPrefix);
  const connect = (): RedisClient => {
    const copy = (client as Redis).duplicate().on('error', () => undefined);
    if (copy.status === 'wait') copy.connect().catch(() => undefined);
    return copy;
  };
  return new RedisDriver(new Link(client, true), connect, settings);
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
  readonly replicas: Replicas | undefined;
  private readonly keyPrefix: string;
  private readonly clientPrefix: string;

  constructor(
    readonly link: Link,
    connect: () => RedisClient,
    { keyPrefix, minReplicas }: DriverSettings,
  ) {
    this.keyPrefix = keyPrefix;
    this.clientPrefix = link.client.options.keyPrefix ?? '';
    // ioredis puts its prefix before keys, but not before channels.
    this.wakeUps = new WakeUps(`${this.clientPrefix}${keyPrefix}${RESERVED_PREFIX}wake:`, () => [connect()]);
    this.replicas = minReplicas > 0 ? new Replicas(new Link(connect()), minReplicas) : undefined;
  }

  claim(request: LockRequest): Claim {
    return new RedisClaim(this, request, lockKeys(request.key, this.keyPrefix, this.clientPrefix));
  }

  async ping(): Promise<void> {
    await this.link.connected();
    await this.link.client.ping();
  }

  close(): Promise<void> {
    this.wakeUps.close();
    this.replicas?.link.close();
    this.link.close();
    return Promise.resolve();
  }
}

class RedisClaim implements Claim {
  private readonly owner: string;
  private ticket = '0';
  /** Whether the server may have anything of this claim's. */
  private known = false;

  constructor(
    private readonly driver: RedisDriver,
    private readonly request: LockRequest,
    private readonly keys: LockKeys,
  ) {
    this.owner = driver.wakeUps.newOwner(request.mode);
  }

  async attempt(queue: boolean): Promise<Grant | Refusal> {
    const { link, wakeUps, replicas } = this.driver;
    const { owner, keys, request } = this;
    if (!link.ready) await link.connected();
    // The wake-up travels on another connection, and may overtake the refusal.
    if (queue) wakeUps.waiting.set(owner, request.wake);
    const knownBefore = this.known;
    this.known = true;
    const args = [owner, request.leaseMs, queue ? this.ticket : '', wakeUps.channels];
    const reply = await link.unlessSilent(ACQUIRE.run(link.client, keys, args));

    if (Array.isArray(reply)) {
      const [ticket, lapsesInMs] = reply;
      this.known = queue || knownBefore;
      if (queue) {
        this.ticket = ticket;
        wakeUps.listen();
      }
      return { retryInMs: lapsesInMs < 0 ? HEARTBEAT_MS : Math.min(Number(lapsesInMs) + 1, HEARTBEAT_MS) };
    }
    wakeUps.waiting.delete(owner);
    if (replicas) await replicas.confirm(keys, owner, request.leaseMs);
    return { token: Number(reply), spareTokens: SPARE_TOKENS };
  }

  async renew(): Promise<boolean> {
    const [lock, , , readers] = this.keys;
    const reply = await RENEW.run(
      this.driver.link.client,
      [lock, readers],
      [this.owner, this.request.leaseMs],
    );
    return Number(reply) === 1;
  }

  async release(): Promise<boolean> {
    const { link, wakeUps } = this.driver;
    wakeUps.waiting.delete(this.owner);
    if (!this.known) return false;
    const { epoch } = link;
    const held = await RELEASE.run(link.client, this.keys.slice(0, 4), [this.owner, wakeUps.channels]);
    // A release that was sent twice finds nothing the second time.
    return Number(held) === 1 || epoch !== link.epoch;
  }
}
