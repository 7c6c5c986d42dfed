import assert from 'node:assert/strict';
import { RedisServer } from '../../test/support/redis-server.js';
import { until } from '../../test/support/until.js';
import { figure, median, printTable, times } from '../measure/figures.js';
import { fire, post } from '../measure/load.js';
import { interleave, type Plan } from '../measure/rounds.js';
import { timeSale } from '../measure/run.js';
import type { Keep } from '../measure/teardown.js';
import { peakRssMb, redisCounters } from '../measure/usage.js';
import { buyerId } from '../sales/buyers.js';
import type { Contender } from '../sales/contender.js';
import { Service } from '../sales/service.js';
import { DURABLE_AND_STEADY } from './http.js';

const SIZES = ['38', '39', '40', '41', '42', '43', '44', '45'];
const SMALL = 1000;
const CONNECTIONS = 200;
const SAMPLES = 200;

/** A draw with one unit for each hundred entries, over eight sizes. `--orders` sets the number of entries. */
export async function draw(plan: Plan, keep: Keep): Promise<void> {
  const redis = await keep(
    RedisServer.start([
      ...DURABLE_AND_STEADY,
      '--slowlog-log-slower-than',
      '1000',
      '--slowlog-max-len',
      '100000',
    ]),
  );
  const service = await keep(Service.start(redis.url));
  let slowestMs = 0;
  // The slow log takes memory of its own, so it is read and emptied first.
  const memory = async (): Promise<number> => {
    const slowlog = (await redis.client.slowlog('GET', -1)) as [id: number, at: number, us: number][];
    slowestMs = slowlog.reduce((most, [, , us]) => Math.max(most, us / 1000), slowestMs);
    await redis.client.slowlog('RESET');
    return (await redisCounters(redis.client))('used_memory');
  };

  const rates = await interleave([service.selling('Purchases'), entering(service)], plan.rounds, (each) =>
    timeSale(each, redis, plan),
  );
  const [purchases, entries] = [...rates.values()].map((runs) => runs.map(({ rate }) => rate)) as [
    number[],
    number[],
  ];

  const small = await fill(service, SMALL);
  const before = await memory();
  const large = await fill(service, plan.orders);
  const bytes = ((await memory()) - before) / plan.orders;
  await open(service, small);
  const openingSeconds = await open(service, large);

  const compare = async (call: (id: string, n: number) => Promise<unknown>): Promise<string> => {
    const samples: [number[], number[]] = [[], []];
    for (let n = 0; n < SAMPLES; n++) {
      for (const [i, id] of [small, large].entries()) {
        const start = performance.now();
        await call(id, n);
        samples[i]!.push(performance.now() - start);
      }
    }
    const [few, many] = samples.map(median) as [number, number];
    return `${figure(many)} ms, ${times(many / few)} that with ${figure(SMALL)} entries`;
  };
  const reading = await compare((id, n) => service.shop('GET', `/products/${id}/entries/${buyerId(n)}`));
  const returning = await compare((id, n) =>
    service.shop('POST', `/products/${id}/restock`, { delta: 1, variantId: SIZES[n % SIZES.length] }),
  );
  await service.audit(large);
  await memory();

  printTable(
    `A draw of ${figure(plan.orders)} entries for ${figure(plan.orders / 100)} units`,
    ['What', 'Measured'],
    [
      [
        'Entries a second',
        `${figure(median(entries))}, ${times(median(entries.map((rate, i) => rate / purchases[i]!)))} the rate of purchases`,
      ],
      ['From the opening until every winner has an order', `${figure(openingSeconds)} s`],
      ['Reading an entry', reading],
      ['Restocking one unit and serving it', returning],
      ['Redis memory per entry, with its event', `${figure(bytes)} bytes`],
      ['Slowest Redis command', `${figure(slowestMs)} ms`],
      [
        "An instance's peak memory, the audit included",
        `${figure(Math.max(...service.pids.map(peakRssMb)))} MB`,
      ],
    ],
  );
}

function createDraw(service: Service, entries: number): Promise<string> {
  const variants = SIZES.map((id) => ({ id, stock: Math.ceil(entries / 100 / SIZES.length) }));
  return service.create({
    variants,
    perBuyerLimit: 1,
    holdSeconds: 3600,
    draw: true,
    startsAt: '2999-01-01T00:00:00Z',
  });
}

function entryRequest(productId: string, n: number): string {
  return post(`/products/${productId}/entries`, { buyerId: buyerId(n), variantId: SIZES[n % SIZES.length] });
}

function entering(service: Service): Contender {
  return {
    ...service.selling('Entries'),
    async openSale() {
      const productId = await createDraw(service, SMALL);
      return {
        productIds: [productId],
        expects: 201,
        request: (n) => entryRequest(productId, n),
        async close(statuses) {
          const { waiting } = await service.shop<{ waiting: number }>('GET', `/products/${productId}`);
          assert.deepEqual([...statuses], [[201, waiting]]);
          await service.erase(productId);
        },
      };
    },
  };
}

async function fill(service: Service, count: number): Promise<string> {
  const productId = await createDraw(service, count);
  let answered = 0;
  const statuses = await fire({
    urls: service.urls,
    connections: CONNECTIONS,
    request: (n) => entryRequest(productId, n),
    onAnswer: () => ++answered <= count - CONNECTIONS,
  });
  assert.deepEqual([...statuses], [[201, count]]);
  return productId;
}

/** Gives the seconds from `startsAt` until no unit is left. Only reads of the product are sent meanwhile, and they serve nobody. */
async function open(service: Service, productId: string): Promise<number> {
  const startsAt = Date.now() + 500;
  await service.shop('PATCH', `/products/${productId}`, { startsAt: new Date(startsAt) });
  await until('the winners', async () => (await service.counters(productId)).available === 0, 120_000);
  return (Date.now() - startsAt) / 1000;
}
