import type { Redis } from 'ioredis';
import { connectRedis, inOneWrite, type RedisClient } from '../../../backends/redis/connection.js';
import { parseRedisUrl } from '../../../backends/redis/redis-url.js';
import { hashTag } from '../../../backends/redis/cluster.js';
import { withTimeout } from '../../../backends/timeout.js';
import type * as Driver from '../../driver.js';
import { LockUsageError } from '../../errors.js';
import { RESERVED_PREFIX, type IoredisClient } from '../../options.js';
import { lockKeys, renewalKeys, type LockKeys } from './keys.js';
import { LockConnection } from './lock-connection.js';
import { ReplicaCheck } from './replica-check.js';
import { ScriptBatcher } from './script-batcher.js';
import { ACQUIRE, INSPECT, POLL_MS, RELEASE, RENEW, RENEW_READER_KEY, SPARE_TOKENS } from './scripts.js';
import { ServerCheck } from './server-check.js';
import { describeForeignString, describeHolder, refuseDataKey } from './stored-value.js';
import { WakeUps } from './wake-ups.js';

/** Where each key needs a command of its own, `areFree` looks at this many at a time. */
const MAX_SINGLE_LOOKS = 50;
const RELEASE_MS = 1000;

export function openRedis(url: string, settings: Driver.DriverSettings): Driver.LockDriver {
  const target = parseRedisUrl(url);
  checkPrefix(target.topology === 'cluster', settings.keyPrefix ?? '');
  const connect = (): RedisClient => connectRedis(target);
  return new RedisDriver(new LockConnection(connect()), connect, settings);
}

export function borrowRedis(given: IoredisClient, settings: Driver.DriverSettings): Driver.LockDriver {
  const client = given as RedisClient;
  if (typeof client.evalsha !== 'function' || typeof client.status !== 'string') {
    throw new LockUsageError('client must be a Redis or a Cluster from ioredis. For any other, pass a url');
  }
  checkPrefix(client.isCluster, (client.options.keyPrefix ?? '') + (settings.keyPrefix ?? ''));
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
class RedisDriver implements Driver.LockDriver {
  readonly wakeUps: WakeUps;
  readonly batcher: ScriptBatcher;
  readonly replicas: ReplicaCheck | undefined;
  readonly servers: ServerCheck;
  private readonly keyPrefix: string | undefined;
  private readonly clientPrefix: string;

  constructor(
    readonly connection: LockConnection,
    readonly connect: () => RedisClient,
    settings: Driver.DriverSettings,
  ) {
    const { keyPrefix, name, minReplicas } = settings;
    this.servers = new ServerCheck(connection, settings);
    this.keyPrefix = keyPrefix;
    this.clientPrefix = connection.client.options.keyPrefix ?? '';
    // ioredis puts its prefix before keys, but not before channels.
    this.wakeUps = new WakeUps(`${this.clientPrefix}${keyPrefix ?? ''}${RESERVED_PREFIX}wake:`, name, () => [
      connect(),
    ]);
    this.batcher = new ScriptBatcher(connection.client, this.wakeUps.channels);
    this.replicas =
      minReplicas > 0 ? new ReplicaCheck(new LockConnection(connect()), minReplicas) : undefined;
  }

  claim(request: Driver.LockRequest): Driver.Claim {
    return new RedisClaim(this, request, this.keysOf(request.key));
  }

  async inspect(key: string): Promise<Driver.KeyReport> {
    await this.connection.connected();
    const keys = this.keysOf(key).slice(0, 4);
    const [type, waiters, holders] = await INSPECT.run(this.connection.client, keys);
    refuseDataKey(key, type);
    const release = async (owner: string): Promise<boolean> =>
      Number(await this.batcher.run(RELEASE, keys, [owner])) === 1;
    return {
      holders: holders.map((holder) => describeHolder(key, holder, release)),
      waiters: Number(waiters),
    };
  }

  async areFree(keys: string[]): Promise<boolean[]> {
    const { connection } = this;
    const { client } = connection;
    const locks = keys.map((key) => this.keysOf(key)[0]);
    const getEach = (): Promise<string | null>[] =>
      locks.slice(0, MAX_SINGLE_LOOKS).map((lock) => client.get(lock));
    const values = this.batcher.merger.mayMerge(locks[0]!)
      ? client.mget(locks)
      : Promise.all(inOneWrite(client, getEach));
    return (await connection.withReplyTimeout(values)).map((value) => value === null);
  }

  close(): Promise<void> {
    this.servers.close();
    this.wakeUps.close();
    this.replicas?.connection.close();
    this.connection.close();
    return Promise.resolve();
  }

  private keysOf(key: string): LockKeys {
    return lockKeys(key, this.keyPrefix, this.clientPrefix);
  }
}

class RedisClaim implements Driver.Claim {
  private readonly owner: string;
  private ticket = '0';
  /** The longest of its own lease and what it has seen left of others'. */
  private longestLeaseMs: number;
  /** Whether the server may have a lock or a place in line for this claim. */
  private mayBeOnServer = false;

  constructor(
    private readonly driver: RedisDriver,
    private readonly request: Driver.LockRequest,
    private readonly keys: LockKeys,
  ) {
    this.owner = driver.wakeUps.newOwner(request);
    this.longestLeaseMs = request.leaseMs;
  }

  async attempt(queue: boolean): Promise<Driver.Grant | Driver.Refusal> {
    const { connection, wakeUps, batcher, replicas, servers } = this.driver;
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
      if (!foreignType) this.longestLeaseMs = Math.max(this.longestLeaseMs, lapsesInMs);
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
    const confirming = servers.confirm(keys[0], this.longestLeaseMs);
    if (confirming) await confirming;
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
    if (connection.borrowed && connection.client.status === 'end') return this.releaseOnNewConnection();
    const { epoch } = connection;
    const held = await batcher.run(RELEASE, this.keys.slice(0, 4), [this.owner]);
    // A release that was sent twice finds nothing the second time.
    return Number(held) === 1 || epoch !== connection.epoch;
  }

  /** A user's client may be closed before the last lease is released. */
  private async releaseOnNewConnection(): Promise<boolean> {
    const connection = new LockConnection(this.driver.connect());
    try {
      await connection.connected();
      const args = [this.driver.wakeUps.channels, this.owner];
      const released = RELEASE.run(connection.client, this.keys.slice(0, 4), args);
      return Number(await withTimeout(RELEASE_MS, released)) === 1;
    } finally {
      connection.close();
    }
  }

  private async setExpiry(ms: number): Promise<boolean> {
    const keys = renewalKeys(this.keys, this.request.mode);
    return Number(await RENEW.run(this.driver.connection.client, keys, [this.owner, ms])) === 1;
  }
}
