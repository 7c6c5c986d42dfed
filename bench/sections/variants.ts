import assert from 'node:assert/strict';
import { RedisServer } from '../../test/support/redis-server.js';
import { figure, median, medianOf, printTable, spread, times } from '../measure/figures.js';
import { post } from '../measure/load.js';
import { interleave, type Plan } from '../measure/rounds.js';
import { timeSale } from '../measure/run.js';
import type { Keep } from '../measure/teardown.js';
import type { Contender } from '../sales/contender.js';
import { Service } from '../sales/service.js';
import { DURABLE_AND_STEADY } from './http.js';

const UNITS_PER_VARIANT = 1_000_000;

/** Products with priced variants against a plain one, on the same instances. */
export async function variants(plan: Plan, keep: Keep): Promise<void> {
  const redis = await keep(RedisServer.start(DURABLE_AND_STEADY));
  const service = await keep(Service.start(redis.url));
  const plain = service.selling('Plain');
  const results = await interleave(
    [plain, withVariants(service, 8), withVariants(service, 200)],
    plan.rounds,
    (each) => timeSale(each, redis, plan),
  );
  printTable(
    'Variants and prices',
    ['Product', 'Orders/s', 'Against plain, by round', 'CPU µs per order'],
    [...results].map(([{ name }, runs]) => [
      name,
      spread(runs, 'rate'),
      times(median(runs.map((run, round) => run.rate / (results.get(plain)?.[round]?.rate ?? NaN)))),
      figure(medianOf(runs, 'serverUs')),
    ]),
  );
}

function withVariants(service: Service, count: number): Contender {
  const variants = Array.from({ length: count }, (_, i) => ({
    id: `size-${i}`,
    stock: UNITS_PER_VARIANT,
    price: 9900 + i,
  }));
  return {
    ...service.selling(`${count} priced variants`),
    async openSale() {
      const productId = await service.create({ variants, currency: 'EUR' });
      const requests = variants.map(({ id }) => post('/seckill', { productId, variantId: id }));
      return {
        productIds: [productId],
        expects: 201,
        request: (n) => requests[n % count]!,
        async close(statuses) {
          assert.deepEqual([...statuses], [[201, await service.audit(productId)]]);
          await service.erase(productId);
        },
      };
    },
  };
}
