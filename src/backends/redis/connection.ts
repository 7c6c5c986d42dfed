import { Redis, type Cluster, type RedisOptions } from 'ioredis';
import { ClusterAwaitingNodes } from './cluster.js';
import type { RedisTarget } from './redis-url.js';
import { SingleMasterClient } from './single-master.js';
import { tlsOptions } from './socket-options.js';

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
  if (target.topology !== 'single') addCauses(client, target);
  client.on('error', options.onError ?? (() => undefined));
  return client;
}

/** ioredis drops the socket errors of Sentinels and of a Cluster's nodes, so a plain connection finds the cause. */
function addCauses(client: RedisClient, target: RedisTarget): void {
  let socketError = '';
  client.on('ready', () => (socketError = ''));
  client.on('error', (error: Error & { lastNodeError?: Error }) => {
    error.message = error.lastNodeError?.message ?? error.message;
    if (!error.message.endsWith('Connection is closed.')) return;
    error.message += socketError;
    const plain = createClient({ ...target, topology: 'single' }, DEFAULT_SILENCE_MS);
    const end = (): void => plain.disconnect();
    plain.on('connect', end).on('close', end);
    plain.on(
      'error',
      ({ message, code }: NodeJS.ErrnoException) => code && (socketError = ` ${message || code}`),
    );
  });
}

function createClient(target: RedisTarget, silenceMs: number): RedisClient {
  const { topology, addresses, username, password, db, family } = target;
  const hosts = addresses.map(({ host }) => host);
  const tls = target.tls ? tlsOptions(target.tlsSettings, hosts) : undefined;
  const eachNode = {
    username,
    password,
    tls,
    ...(family !== undefined && { family }),
    autoResendUnfulfilledCommands: false,
    maxRetriesPerRequest: 0,
    connectTimeout: silenceMs,
    disconnectTimeout: 100,
    maxLoadingRetryTime: 100,
  } satisfies RedisOptions;

  if (topology === 'cluster') {
    const cluster = new ClusterAwaitingNodes(addresses, {
      redisOptions: { ...eachNode, socketTimeout: silenceMs },
      enableOfflineQueue: false,
      retryDelayOnFailover: 0,
      retryDelayOnClusterDown: 0,
      slotsRefreshInterval: 1000,
      clusterRetryStrategy: reconnectDelayMs,
      // Each socket resolves the name itself, because a certificate has the name and ioredis ignores `family`.
      ...((tls || family !== undefined) && { dnsLookup: (address, done) => done(null, address) }),
    });
    // A node that announces a name of its own may be behind a proxy that routes by SNI.
    return cluster.on('+node', ({ options }: Redis) => {
      if (tls) options.tls = tlsOptions(target.tlsSettings, [options.host!, ...hosts]);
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
  if (topology === 'single') return new SingleMasterClient({ ...direct, ...addresses[0] });
  return new SingleMasterClient({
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

/** Does the job of ioredis's `socketTimeout`, which takes a stall of this process for silence of the server. */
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

/** The commands that `send` issues before it returns go in one socket write to each server. */
export function inOneWrite<Result>(client: RedisClient, send: () => Result): Result {
  const nodes = client.isCluster ? (client as Cluster).nodes('master') : [client as Redis];
  const sockets = nodes.filter(({ status }) => status === 'ready').map(({ stream }) => stream);
  for (const socket of sockets) socket.cork();
  try {
    return send();
  } finally {
    for (const socket of sockets) socket.uncork();
  }
}
