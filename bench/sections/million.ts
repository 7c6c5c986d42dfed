import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { ADMIN_TOKEN } from '../../test/support/instance.js';
import { DURABLE, RedisServer } from '../../test/support/redis-server.js';
import { crowd } from '../../test/support/shop.js';
import { until } from '../../test/support/until.js';
import { figure, median, printTable, times } from '../measure/figures.js';
import { fire, post } from '../measure/load.js';
import type { Plan } from '../measure/rounds.js';
import { withServers, type Keep } from '../measure/teardown.js';
import { peakRssMb, redisCounters } from '../measure/usage.js';
import { buyerId, headersOfBuyer } from '../sales/buyers.js';
import { STOCK } from '../sales/contender.js';
import { FULL_TERMS, Service, WITH_TOKENS } from '../sales/service.js';

export const SMALL = 1000;
const CONNECTIONS = 200;
export const SAMPLES = 200;

export async function million({ orders }: Plan, keep: Keep): Promise<void> {
  const redis = await keep(RedisServer.start([...DURABLE, '--slowlog-log-slower-than', '1000']));
  await redis.client.config('SET', 'slowlog-max-len', 100_000);
  const service = await keep(Service.start(redis.url, 2, WITH_TOKENS));
  const memory = async (): Promise<number> => {
    await until('the rewrite of the append-only file', () => isSettled(redis), 120_000);
    await redis.client.slowlog('RESET');
    return (await redisCounters(redis.client))('used_memory');
  };
  const slowest: string[][] = [];
  const step = async <Result>(name: string, work: () => Promise<Result>): Promise<Result> => {
    console.error(name);
    await redis.client.slowlog('RESET');
    const result = await work();
    const entries = (await redis.client.slowlog('GET', -1)) as [id: number, at: number, us: number][];
    const ms = entries.reduce((most, [, , us]) => Math.max(most, us / 1000), 0);
    slowest.push([`Slowest Redis command: ${name.toLowerCase()}`, ms > 0 ? `${figure(ms)} ms` : '< 1 ms']);
    return result;
  };

  const sizes: string[][] = [];
  const weigh = async (what: string, count: number, make: () => Promise<string>): Promise<string> => {
    const before = await memory();
    const id = await make();
    sizes.push([
      `Redis memory per order, with ${what}`,
      `${figure(((await memory()) - before) / count)} bytes`,
    ]);
    return id;
  };

  const tenth = Math.ceil(orders / 10);
  const small = await fill(service, SMALL);
  const instant = await weigh('its event, buyer and key', tenth, () =>
    fill(service, tenth, { perBuyerLimit: 1 }),
  );
  const { items } = await service.shop<{ items: { id: string }[] }>(
    'GET',
    `/products/${instant}/orders?limit=${SMALL}`,
  );
  await weigh('a late reference, in addition', SMALL, async () => {
    await crowd(SMALL, 50, (i) =>
      service.shop('POST', `/products/${instant}/orders/${items[i]!.id}/confirm`, {
        reference: `pi_${items[i]!.id}`,
      }),
    );
    return instant;
  });
  const sellingSince = performance.now();
  const large = await weigh('a hold as well', orders, () => step('Selling', () => fill(service, orders)));
  const secondsPerOrder = (performance.now() - sellingSince) / 1000 / orders;

  const costs = await step('Purchases and pages', () => compare(service, [small, SMALL], [large, orders]));
  printTable(
    `One request at a time, with ${figure(SMALL)} and with ${figure(orders)} orders`,
    costHead(orders),
    costs,
  );

  // Each in a new process, since the kernel keeps one peak for a process's whole life.
  const job = (name: string, work: (fresh: Service) => Promise<number>, rows = orders + SAMPLES) =>
    withServers(async (keepFresh) => {
      const fresh = await keepFresh(Service.start(redis.url, 1));
      const start = performance.now();
      assert.equal(await step(name, () => work(fresh)), rows, `${name} missed orders`);
      const seconds = figure((performance.now() - start) / 1000);
      return [`${name}, in ${seconds} s: peak RSS`, `${figure(peakRssMb(fresh.pids[0]!))} MB`];
    });
  const jobs = [
    await job('Export', (fresh) => exportedRows(fresh, large)),
    await job('Audit', (fresh) => fresh.audit(large)),
  ];
  await step('Deletion', () => service.erase(large));
  assert.deepEqual(
    await redis.client.keys(`seckill:{${large}}*`),
    [`seckill:{${large}}:product`],
    'Deletion left more than the name',
  );
  const paid = await fill(service, orders, { price: 9900, currency: 'EUR' });
  jobs.push(
    await job('The ledger', (fresh) => exportedRows(fresh, paid, `/ledger.csv?productId=${paid}`), orders),
  );
  await service.erase(paid);

  // The holds must outlast their own sale, however slow the machine is.
  const holdSeconds = Math.ceil(2 * tenth * secondsPerOrder) + 2;
  const expirySeconds = await step('Expiry', () => expireTogether(service, tenth, holdSeconds));
  printTable(
    `${figure(orders)} orders on one product`,
    ['What', 'Measured'],
    [
      ...sizes,
      ...jobs,
      ...slowest,
      [`Time to expire ${figure(tenth)} holds that fall due together`, `${figure(expirySeconds)} s`],
    ],
  );
}

/** A product with exactly `count` orders, each with its own buyer and key, all bought over HTTP. */
export async function fill(service: Service, count: number, terms: object = FULL_TERMS): Promise<string> {
  const productId = await service.create({ stock: STOCK, ...terms });
  let answered = 0;
  const statuses = await fire({
    urls: service.urls,
    connections: CONNECTIONS,
    request: (n) => post('/seckill', { productId }, headersOfBuyer(n)),
    onAnswer: () => ++answered <= count - CONNECTIONS,
  });
  assert.deepEqual([...statuses], [[201, count]]);
  return productId;
}

async function isSettled(redis: RedisServer): Promise<boolean> {
  return (await redisCounters(redis.client))('aof_rewrite_in_progress') === 0;
}

export function costHead(orders: number): string[] {
  return ['Median, ms', figure(SMALL), figure(orders), 'Ratio'];
}

/** Times the same calls on both products, by turns. */
export async function compare(
  service: Service,
  ...products: [id: string, orders: number][]
): Promise<string[][]> {
  const sides = [];
  for (const [id, orders] of products) {
    const path = `/products/${id}`;
    const buyer = buyerId(orders / 2);
    const { items } = await service.shop<{ items: { id: string }[] }>(
      'GET',
      `${path}/orders?buyerId=${buyer}`,
    );
    const order = `${path}/orders/${items[0]!.id}`;
    await service.shop('POST', `${order}/confirm`, { reference: 'paid' });
    const { next } = await service.shop<{ next: string }>('GET', `${path}/events?limit=500`);
    sides.push({
      'A purchase': (n: number) => service.shop('POST', '/seckill', { productId: id, buyerId: `late${n}` }),
      'A page of 100 orders, from the middle': () =>
        service.shop('GET', `${path}/orders?limit=100&cursor=${items[0]!.id}`),
      "One buyer's orders": () => service.shop('GET', `${path}/orders?buyerId=${buyer}`),
      'An order by its reference': () => service.shop('GET', `${path}/orders?reference=paid`),
      "An order's history": () => service.shop('GET', `${order}/events`),
      'A page of 100 events': () => service.shop('GET', `${path}/events?limit=100&cursor=${next}`),
    });
  }

  const rows: string[][] = [];
  for (const name of Object.keys(sides[0]!) as (keyof (typeof sides)[number])[]) {
    const durations = sides.map((): number[] => []);
    for (let n = 0; n < SAMPLES; n++) {
      for (const [i, side] of sides.entries()) {
        const start = performance.now();
        await side[name](n);
        durations[i]!.push(performance.now() - start);
      }
    }
    const [few, many] = durations.map(median) as [number, number];
    rows.push([name, figure(few), figure(many), times(many / few)]);
  }
  return rows;
}

export async function exportedRows(
  service: Service,
  id: string,
  path = `/products/${id}/orders.csv`,
): Promise<number> {
  const headers = { authorization: `Bearer ${ADMIN_TOKEN}` };
  const response = await fetch(`${service.urls[0]}${path}`, { headers });
  let lines = 0;
  for await (const chunk of response.body as AsyncIterable<Uint8Array>) {
    for (let at = chunk.indexOf(10); at >= 0; at = chunk.indexOf(10, at + 1)) lines++;
  }
  return lines - 1;
}

/** The instances are frozen until every hold is due, and then expire them with no request to prompt them. */
async function expireTogether(service: Service, count: number, holdSeconds: number): Promise<number> {
  const id = await fill(service, count, { ...FULL_TERMS, holdSeconds });
  assert.equal((await service.counters(id)).held, count, 'Holds lapsed before the last one was sold');
  for (const { child } of service.instances) child.freeze();
  await sleep(holdSeconds * 1000);
  for (const { child } of service.instances) child.thaw();
  const start = performance.now();
  await until('the holds to expire', async () => (await service.counters(id)).held === 0, 120_000);
  const seconds = (performance.now() - start) / 1000;
  assert.equal(await service.audit(id), count);
  return seconds;
}
