import { Redis } from 'ioredis';
import { RedisServer } from '../../test/support/redis-server.js';
import { figure, median, medianOf, printTable, spread } from '../measure/figures.js';
import { interleave, type Plan } from '../measure/rounds.js';
import { timeSale, type Run } from '../measure/run.js';
import type { Keep } from '../measure/teardown.js';
import type { Contender } from '../sales/contender.js';
import { startProgram } from '../sales/peer.js';
import { Service, WITH_TOKENS } from '../sales/service.js';
import { DURABLE_AND_STEADY } from './http.js';

type Case = Contender & { connections?: number };

export async function growth(plan: Plan, keep: Keep): Promise<void> {
  const redis = await keep(RedisServer.start(DURABLE_AND_STEADY));
  const delay = await startProgram('delay', [`${redis.port}`]);
  await keep(Promise.resolve({ stop: () => delay.kill() }));
  const [farUrl] = await delay.printed(/redis:\S+/);
  const addedMs = (await pingMs(farUrl)) - (await pingMs(redis.url));

  // Apart, so that idle instances do not scan the products of the ones being measured.
  const start = (prefix: string, count: number, url = redis.url, env = {}) =>
    keep(Service.start(url, count, { KEY_PREFIX: prefix, ...env }));
  const [two, far] = [await start('two:', 2), await start('far:', 2, farUrl)];
  const base = two.selling('Base: 200 connections, 2 instances, 1 product');
  const full = (await start('full:', 2, redis.url, WITH_TOKENS)).selling('JWT, limit, hold and key', 'full');
  const crowded = { ...two.selling('2,000 connections'), connections: 2000 };
  const cases: Case[] = [
    base,
    { ...two.selling('1 connection'), connections: 1 },
    crowded,
    (await start('one:', 1)).selling('1 instance'),
    (await start('four:', 4)).selling('4 instances'),
    two.selling('1,000 products', 'plain', 1000),
    far.selling(`${addedMs.toFixed(1)} ms added to each Redis round trip`),
    full,
  ];
  const { rounds } = plan;
  const results = await interleave(cases, rounds, (each) =>
    timeSale(each, redis, { seconds: plan.seconds, connections: each.connections }),
  );

  const rows = [...results].map(([{ name }, runs]) => row(name, runs));
  const head = ['Orders/s', 'p50, ms', 'p99, ms', 'Orders per commit', 'CPU µs per order: instances, Redis'];
  printTable('How cost grows', ['Change from the base', ...head], rows);

  printTable(
    'Where one shard tops out, on paper',
    ['Case', 'Redis CPU per order, µs', 'Orders/s that fill one core'],
    [base, crowded, full, cases[5]!].map((each) => {
      const us = medianOf(results.get(each), 'storeUs');
      return [each.name, figure(us), figure(1e6 / us)];
    }),
  );
}

function row(name: string, runs: Run[]): string[] {
  return [
    name,
    spread(runs, 'rate'),
    figure(medianOf(runs, 'p50')),
    figure(medianOf(runs, 'p99')),
    figure(median(runs.map((run) => run.answers / run.commits))),
    `${figure(medianOf(runs, 'serverUs'))}, ${figure(medianOf(runs, 'storeUs'))}`,
  ];
}

async function pingMs(url: string): Promise<number> {
  const client = new Redis(url);
  const times: number[] = [];
  while (times.length < 200) {
    const start = performance.now();
    await client.ping();
    times.push(performance.now() - start);
  }
  client.disconnect();
  return median(times);
}
