import { isIP } from 'node:net';
import { Redis, type Cluster, type RedisOptions } from 'ioredis';
import { ClusterAwaitingNodes } from './cluster.js';
import type { RedisTarget } from './redis-url.js';

export type RedisClient = Redis | Cluster;

export interface ConnectionOptions {
  /** A connection that owes a reply and stays silent this long is dropped and made anew. */
  silenceMs?: number;
  onError?: (error: Error) => void;
}

const DEFAULT_SILENCE_MS = 2000;
const SILENCE_CHECKS = 10;

const reconnectDelayMs = (attempt: number): number => Math.min(attempt * 25, 250);

/**
 * A client that reconnects for ever and sends each command at most once: by default ioredis queues
 * commands while offline and repeats those whose reply was lost, long after their caller gave up.
 */
export function connectRedis(target: RedisTarget, options: ConnectionOptions = {}): RedisClient {
  const silenceMs = options.silenceMs ?? DEFAULT_SILENCE_MS;
  const client = createClient(target, silenceMs);
  if (client instanceof Redis) client.on('connect', () => dropWhenSilent(client, silenceMs));
  client.on('error', options.onError ?? (() => undefined));
  return client;
}

function createClient(target: RedisTarget, silenceMs: number): RedisClient {
  const { topology, addresses, username, password, db } = target;
  const host = addresses[0]?.host ?? '';
  const tls = target.tls
    ? { servername: topology === 'single' && !isIP(host) ? host : undefined }
    : undefined;
  const eachNode = {
    username,
    password,
    tls,
    autoResendUnfulfilledCommands: false,
    maxRetriesPerRequest: 0,
    connectTimeout: silenceMs,
    disconnectTimeout: 100,
    maxLoadingRetryTime: 100,
  } satisfies RedisOptions;

  if (topology === 'cluster') {
    return new ClusterAwaitingNodes(addresses, {
      redisOptions: { ...eachNode, socketTimeout: silenceMs },
      enableOfflineQueue: false,
      retryDelayOnFailover: 0,
      retryDelayOnClusterDown: 0,
      slotsRefreshInterval: 1000,
      clusterRetryStrategy: reconnectDelayMs,
      // A certificate names the host, so the name must not be swapped for its address.
      ...(tls && { dnsLookup: (address, done) => done(null, address) }),
    });
  }

  const direct = {
    ...eachNode,
    db,
    enableOfflineQueue: false,
    retryStrategy: reconnectDelayMs,
    // The master was demoted: connecting again finds the new one.
    reconnectOnError: (error) => error.message.startsWith('READONLY'),
  } satisfies RedisOptions;
  if (topology === 'single') return new Redis({ ...direct, ...addresses[0] });
  return new Redis({
    ...direct,
    sentinels: addresses,
    name: target.masterName,
    sentinelUsername: target.sentinelUsername,
    sentinelPassword: target.sentinelPassword,
    sentinelTLS: tls,
    enableTLSForSentinelMode: target.tls,
    sentinelCommandTimeout: silenceMs,
    sentinelRetryStrategy: reconnectDelayMs,
    sentinelReconnectStrategy: () => 1000,
    failoverDetector: true,
  });
}

/** Does the job of ioredis's `socketTimeout`, whose timer for each command slows a quick lock. */
function dropWhenSilent(client: Redis, silenceMs: number): void {
  const { stream } = client;
  let bytesRead = stream.bytesRead;
  let silentChecks = 0;
  const check = setInterval(() => {
    silentChecks = client.commandQueue.length > 0 && stream.bytesRead === bytesRead ? silentChecks + 1 : 0;
    bytesRead = stream.bytesRead;
    if (silentChecks > SILENCE_CHECKS) stream.destroy(new Error(`Redis was silent for ${silenceMs} ms`));
  }, silenceMs / SILENCE_CHECKS).unref();
  stream.once('close', () => clearInterval(check));
}

/** Resolves true once the client can take commands, or false after `withinMs`. */
export function whenReady(client: RedisClient, withinMs: number): Promise<boolean> {
  if (client.status === 'ready') return Promise.resolve(true);
  return new Promise((resolve) => {
    const finish = (): void => {
      clearTimeout(timer);
      client.off('ready', finish).off('end', finish);
      resolve(client.status === 'ready');
    };
    const timer = setTimeout(finish, withinMs);
    client.on('ready', finish).on('end', finish);
  });
}
