import { Nginx } from '../../test/support/nginx.js';
import { RedisServer } from '../../test/support/redis-server.js';
import { Crowds, type Buyer, type Shape } from '../measure/crowds.js';
import { figure, medianOf, printTable, spread } from '../measure/figures.js';
import { isSelected, type Plan } from '../measure/rounds.js';
import { withServers, type Keep } from '../measure/teardown.js';
import type { Contender } from '../sales/contender.js';
import { entrants } from '../sales/entrants.js';
import { Service } from '../sales/service.js';
import { DURABLE_AND_STEADY } from './http.js';

const STOCK = 200;
export const OPENING_HEAD = [
  'Last answer, s',
  'Against steady refusals',
  'First 200 who won',
  'Last winner',
  'Retries',
  'Longest stall, ms',
  'Leases lost',
];

const won = ({ status }: Buyer): boolean => status === 201;
const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

/** What a crowd experienced. Buyers count from 1. */
function summarise(crowd: Buyer[]) {
  return {
    seconds: crowd.reduce((last, { answeredMs }) => Math.max(last, answeredMs), 0) / 1000,
    firstSaleMs: Math.min(...crowd.filter(won).map(({ answeredMs }) => answeredMs)),
    unanswered: crowd.filter(({ status }) => status === 0).length,
    earliestWon: crowd.slice(0, STOCK).filter(won).length,
    lastWinner: crowd.findLastIndex(won) + 1,
    retries: sum(crowd.map(({ tries }) => Math.max(0, tries - 1))),
  };
}

/** Openings at warm instances, each compared with the time that as many refusals take on 200 connections. */
export async function openings(
  crowds: Crowds,
  sale: Contender & { service?: Service },
  shape: Shape,
  rounds: number,
): Promise<string[]> {
  const metric = async (name: string) => (await sale.service?.metric(name)) ?? [NaN];
  // Reading the metric resets it.
  const stallMs = async () => Math.max(...(await metric('nodejs_eventloop_lag_max_seconds'))) * 1000;
  await crowds.rate(sale, 1, 200, 0);
  const runs = [];
  while (runs.length < rounds) {
    const steadySeconds = shape.buyers / (await crowds.rate(sale, 2, 200, 0));
    const run = summarise(await crowds.open(sale, { ...shape, stock: STOCK, beforeStart: stallMs }));
    runs.push({ ...run, ratio: run.seconds / steadySeconds, stallMs: await stallMs() });
    if (run.unanswered > 0)
      return [`${figure(run.unanswered)} unanswered after 30 s`, ...OPENING_HEAD.slice(1).map(() => '')];
  }
  return [
    spread(runs, 'seconds'),
    spread(runs, 'ratio'),
    spread(runs, 'earliestWon'),
    figure(Math.max(...runs.map((run) => run.lastWinner))),
    figure(medianOf(runs, 'retries')),
    figure(Math.max(...runs.map((run) => run.stallMs))),
    figure(sum(await metric('seckill_leases_lost_total'))),
  ];
}

/** 18,000 buyers click at once, at one instance. */
export async function crowd({ rounds, against }: Plan, keep: Keep): Promise<void> {
  const redis = await keep(RedisServer.start(DURABLE_AND_STEADY));
  const crowds = await keep(Crowds.start());
  const rows: string[][] = [];
  for (const entrant of entrants(redis, against)) {
    for (const connected of [true, false]) {
      console.error(`${entrant.name}, ${connected ? 'open' : 'new'} connections`);
      const cells = await withServers(async (keepOne) =>
        openings(crowds, await entrant.start(keepOne, 1), { buyers: 18_000, connected }, rounds),
      );
      rows.push([entrant.name, connected ? 'open' : 'new', ...cells]);
    }
  }
  printTable(
    '18,000 buyers at one instance, for 200 units',
    ['Contender', 'Connections', ...OPENING_HEAD],
    rows,
  );
}

/** 36,000 connected buyers click at once, at two instances. */
export async function balancer({ rounds }: Plan, keep: Keep): Promise<void> {
  const redis = await keep(RedisServer.start(DURABLE_AND_STEADY));
  const crowds = await keep(Crowds.start(2));
  const service = await keep(Service.start(redis.url));
  const [first, second] = service.instances;
  const nginx = await keep(Nginx.start(first!.port, second!.port, { workers: true }));
  const rows: string[][] = [];
  for (const [name, urls] of Object.entries({ Directly: service.urls, 'Through nginx': [nginx.url] })) {
    if (!isSelected(name)) continue;
    console.error(name);
    const sale = { ...service.selling(name), urls, service };
    rows.push([name, ...(await openings(crowds, sale, { buyers: 36_000, connected: true }, rounds))]);
  }
  printTable('36,000 connected buyers at two instances, for 200 units', ['Route', ...OPENING_HEAD], rows);
}

/** 3,000 buyers come within a second, on new connections, to two new instances by turns. */
export async function fairness({ rounds, against }: Plan, keep: Keep): Promise<void> {
  const redis = await keep(RedisServer.start(DURABLE_AND_STEADY));
  const crowds = await keep(Crowds.start());
  const rows: string[][] = [];
  for (const entrant of entrants(redis, against)) {
    console.error(entrant.name);
    const runs: ReturnType<typeof summarise>[] = [];
    while (runs.length < rounds) {
      const buyers = await withServers(async (keepTwo) =>
        crowds.open(await entrant.start(keepTwo, 2), { buyers: 3000, overMs: 1000, stock: STOCK }),
      );
      runs.push(summarise(buyers));
    }
    const cells = (['earliestWon', 'lastWinner', 'firstSaleMs', 'seconds'] as const).map((field) =>
      spread(runs, field),
    );
    rows.push([entrant.name, ...cells]);
  }
  printTable(
    '3,000 buyers in a second at two new instances, for 200 units',
    ['Contender', 'First 200 who won', 'Last winner', 'First sale, ms', 'Last answer, s'],
    rows,
  );
}
