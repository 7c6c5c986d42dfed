import type { PostgresServer } from '../../test/support/postgres-server.js';
import type { RedisServer } from '../../test/support/redis-server.js';
import type { Contender } from '../sales/contender.js';
import { percentile } from './figures.js';
import { fire } from './load.js';
import { cpuUs, postgresCpuUs, redisCounters } from './usage.js';

export interface Run {
  /** Answers a second that had the sale's expected status. */
  rate: number;
  /** The share of answers that had another. */
  turnedAway: number;
  p50: number;
  p99: number;
  slowest: number;
  /** CPU time for each answer, in µs. */
  serverUs: number;
  storeUs: number;
  generatorUs: number;
  /** Every lock here is taken with SET, and the service uses SET for nothing else. */
  sets: number;
  commits: number;
  answers: number;
}

export interface RunShape {
  seconds: number;
  connections?: number;
  /** Not measured: the connections open, and the processes wake. */
  leadInSeconds?: number;
}

/** One timed sale, with its books checked. */
export async function timeSale(
  contender: Contender,
  store: RedisServer | PostgresServer,
  shape: RunShape,
): Promise<Run> {
  const { seconds, connections = 200, leadInSeconds = seconds / 3 } = shape;
  const sale = await contender.openSale();
  const meter = async () => ({
    server: cpuUs(contender.pids),
    store: 'client' in store ? cpuUs([store.child.process.pid!]) : postgresCpuUs(store),
    generator: cpuUs([process.pid]),
    count: 'client' in store ? await redisCounters(store.client) : () => NaN,
  });

  const latencies: number[] = [];
  const start = performance.now() + leadInSeconds * 1000;
  const end = start + seconds * 1000;
  let [answers, expected] = [0, 0];
  let opening = leadInSeconds === 0 ? meter() : undefined;
  let closing: typeof opening;
  const onAnswer = (status: number, ms: number): boolean => {
    const now = performance.now();
    if (now < start) return true;
    opening ??= meter();
    latencies.push(ms);
    if (now >= end) {
      closing ??= meter();
      return false;
    }
    answers++;
    if (status === sale.expects) expected++;
    return true;
  };
  await sale.close(await fire({ urls: contender.urls, connections, request: sale.request, onAnswer }));

  const [before, after] = await Promise.all([opening!, closing!]);
  return {
    rate: expected / seconds,
    turnedAway: 1 - expected / answers,
    p50: percentile(latencies, 0.5),
    p99: percentile(latencies, 0.99),
    slowest: percentile(latencies, 1),
    serverUs: (after.server - before.server) / answers,
    storeUs: (after.store - before.store) / answers,
    generatorUs: (after.generator - before.generator) / answers,
    sets: after.count('set') - before.count('set'),
    commits: after.count('xadd') - before.count('xadd'),
    answers,
  };
}
