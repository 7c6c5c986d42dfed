import { writeFile } from 'node:fs/promises';
import { DURABLE, RedisServer } from '../../test/support/redis-server.js';
import { barChart } from '../measure/chart.js';
import { figure, medianOf, printTable, spread, times } from '../measure/figures.js';
import { interleave, type Plan } from '../measure/rounds.js';
import { timeSale } from '../measure/run.js';
import type { Keep } from '../measure/teardown.js';
import type { SellerName, Stack } from '../peers/server.js';
import type { Contender } from '../sales/contender.js';
import { Peer } from '../sales/peer.js';
import { Service, WITH_TOKENS } from '../sales/service.js';

/** A rewrite of the append-only file would fall on whoever happened to be running. */
export const DURABLE_AND_STEADY = [...DURABLE, '--auto-aof-rewrite-percentage', '0'];

export async function http(plan: Plan, keep: Keep): Promise<void> {
  const redis = await keep(RedisServer.start(DURABLE_AND_STEADY));
  const peer = (name: string, stack: Stack, seller: SellerName) =>
    keep(Peer.start(name, stack, seller, redis));
  const open = await keep(Service.start(redis.url));
  const closed = await keep(Service.start(redis.url, 2, { ...WITH_TOKENS, KEY_PREFIX: 'closed:' }));

  const plain = open.selling('nest-seckill');
  const full = closed.selling('nest-seckill with JWT, limit, hold and key', 'full');
  const soldOut = open.selling('nest-seckill, sold out (refusals)', 'sold out');
  const semaphore = await peer('redis-semaphore per request', 'stock', 'semaphore');
  const redlock = await peer('@sesamecare-oss/redlock per request', 'stock', 'redlock');
  const tutorial = await peer('SET NX, else "busy"', 'stock', 'tutorial');
  const lua = await peer('Lua script, no lock', 'stock', 'lua');
  const tunedLua = await peer('Lua script on our HTTP stack', 'tuned', 'lua');
  const empty = await peer('Empty Nest handler (no order)', 'stock', 'empty');
  const bare = await peer('Bare node:http (no order)', 'bare', 'empty');

  const all = [plain, full, soldOut, semaphore, redlock, tutorial, lua, tunedLua, empty, bare];
  const results = await interleave(all, plan.rounds, (contender) => timeSale(contender, redis, plan));
  const rate = (contender: Contender) => medianOf(results.get(contender), 'rate');
  const p99 = (contender: Contender) => medianOf(results.get(contender), 'p99');

  printTable(
    'POST /seckill',
    ['Contender', 'Orders/s', 'p99, ms', 'Turned away', 'CPU µs per answer: instances, Redis, autocannon'],
    [...results].map(([{ name }, runs]) => [
      name,
      spread(runs, 'rate'),
      spread(runs, 'p99'),
      `${figure(medianOf(runs, 'turnedAway') * 100)}%`,
      (['serverUs', 'storeUs', 'generatorUs'] as const)
        .map((part) => medianOf(runs, part).toFixed(0))
        .join(', '),
    ]),
  );

  const locking = rate(semaphore) > rate(redlock) ? semaphore : redlock;
  const cpu = (contender: Contender) => medianOf(results.get(contender), 'serverUs');
  const locksTaken = results.get(soldOut)?.reduce((sum, run) => sum + run.sets, 0);
  printTable(
    'Ratios for POST /seckill',
    ['nest-seckill', 'Measured'],
    [
      [`Orders/s against ${locking.name}`, times(rate(plain) / rate(locking))],
      ['p99 against the same', `1/${figure(p99(locking) / p99(plain))}`],
      ['Orders/s against the Lua script', times(rate(plain) / rate(lua))],
      ["Orders/s against the empty handler's requests/s", times(rate(plain) / rate(empty))],
      ['With JWT, limit, hold and key, against plain', times(rate(full) / rate(plain))],
      ['Sold out, against selling', times(rate(soldOut) / rate(plain))],
      ['Instance CPU per order, against bare node:http', times(cpu(plain) / cpu(bare))],
      ['Locks taken while sold out', figure(locksTaken ?? NaN)],
    ],
  );

  if (!plan.chart) return;
  const bars = [plain, full, tunedLua, lua, semaphore, redlock, tutorial].map((contender) => ({
    label: contender.name,
    values: results.get(contender)!.map((run) => run.rate),
    note: `p99 ${figure(p99(contender))} ms`,
    ours: contender === plain || contender === full,
  }));
  await writeFile(plan.chart, barChart('Orders a second on one product: 2 instances, 200 connections', bars));
}
