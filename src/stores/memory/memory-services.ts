import { randomUUID } from 'node:crypto';
import { RateLimiterMemory } from 'rate-limiter-flexible';
import type { Instant } from '../../stock/rules/model.js';
import { RATE_WINDOW_MS } from '../../stock/store/services.js';
import type { Diagnosis, RateCounter, StoreMonitor } from '../../stock/store/services.js';

const NOT_DURABLE: Diagnosis = {
  check: 'persistence',
  found: 'Stock and orders are in the memory of one process.',
  risk: 'Every order is lost when the process ends, and each instance sells the whole stock.',
  fix: 'Use memory: for tests only, and set STORE_URL to a server.',
};

export function memoryRateCounter(): RateCounter {
  const counts = new RateLimiterMemory({ points: 1, duration: RATE_WINDOW_MS / 1000 });
  return {
    async add(key, delta) {
      const { consumedPoints, msBeforeNext } = await counts.penalty(key, delta);
      return { count: consumedPoints, resetsInMs: msBeforeNext };
    },
  };
}

export function memoryMonitor(): StoreMonitor {
  const id = randomUUID();
  let beats: { at: Instant; text: string }[] = [];
  return {
    examine: () => Promise.resolve([{ server: 'memory', seen: {}, findings: [NOT_DURABLE] }]),
    findings: () => [{ server: 'memory', ...NOT_DURABLE }],
    storeId: () => Promise.resolve(id),
    replicas: () => Promise.resolve([]),
    addHeartbeat(text, keepMs) {
      const now = Date.now();
      beats = [{ at: now, text }, ...beats.filter(({ at }) => at >= now - keepMs)];
      return Promise.resolve();
    },
    readHeartbeats: (limit) => Promise.resolve({ now: Date.now(), beats: beats.slice(0, limit) }),
  };
}
