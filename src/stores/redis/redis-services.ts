import { randomUUID } from 'node:crypto';
import { RateLimiterRedis } from 'rate-limiter-flexible';
import { withTimeout } from '../../backends/timeout.js';
import { Script } from '../../backends/redis/script.js';
import { RATE_WINDOW_MS, type RateCounter, type StoreMonitor } from '../../stock/store/services.js';
import type { StoreConnection } from './connection.js';
import type { RedisDoctor } from './doctor/examine.js';
import { mastersOf, readInfo, replicasOf } from './doctor/server-info.js';

type Heartbeats = [now: number, entries: [id: string, fields: [string, string]][]];

const ADD_HEARTBEAT = new Script(new URL('./lua/add-heartbeat.lua', import.meta.url));
const READ_HEARTBEATS = new Script<Heartbeats>(new URL('./lua/read-heartbeats.lua', import.meta.url));
const CONNECT_MS = 5000;

export function redisRateCounter(redis: StoreConnection): RateCounter {
  const counts = new RateLimiterRedis({
    storeClient: redis.client,
    keyPrefix: `${redis.namespace}rate`,
    points: 1,
    duration: RATE_WINDOW_MS / 1000,
  });
  return {
    async add(key, delta) {
      // The key is encoded, because braces would let a buyer choose its Cluster slot.
      const { consumedPoints, msBeforeNext } = await counts
        .penalty(encodeURIComponent(key), delta)
        .catch(redis.fail);
      return { count: consumedPoints, resetsInMs: msBeforeNext };
    },
  };
}

export function redisMonitor(redis: StoreConnection, doctor: RedisDoctor): StoreMonitor {
  const heartbeats = `${redis.namespace}heartbeats`;
  return {
    examine: () => doctor.examine(CONNECT_MS),
    findings: () => doctor.watch.findings,
    async storeId() {
      const [key, newId] = [`${redis.namespace}store-id`, randomUUID()];
      // Read first, because a Redis that is full refuses even a SET that would change nothing.
      const stored = await redis.client.get(key).catch(redis.fail);
      return stored ?? (await redis.client.set(key, newId, 'NX', 'GET').catch(redis.fail)) ?? newId;
    },
    async replicas(timeoutMs) {
      const reads = mastersOf(redis.client).map(async (master) => ({
        master: master.address,
        replicas: replicasOf(await withTimeout(timeoutMs, readInfo(master, 'replication'))),
      }));
      return (await Promise.allSettled(reads)).flatMap((read) =>
        read.status === 'fulfilled' ? read.value : [],
      );
    },
    async addHeartbeat(text, keepMs) {
      await ADD_HEARTBEAT.run(redis.client, [heartbeats], [text, keepMs]).catch(redis.fail);
    },
    async readHeartbeats(limit) {
      const [now, entries] = await READ_HEARTBEATS.run(redis.client, [heartbeats], [limit]).catch(redis.fail);
      return { now, beats: entries.map(([id, [, text]]) => ({ at: parseInt(id, 10), text })) };
    },
  };
}
