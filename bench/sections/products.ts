import { RedisServer } from '../../test/support/redis-server.js';
import { figure, medianOf, printTable, spread, times } from '../measure/figures.js';
import { interleave, type Plan } from '../measure/rounds.js';
import { timeSale } from '../measure/run.js';
import type { Keep } from '../measure/teardown.js';
import { Peer } from '../sales/peer.js';
import { Service } from '../sales/service.js';
import { DURABLE_AND_STEADY } from './http.js';

/** A crowd spread over many products, where few orders share a product's turn. */
export async function products(plan: Plan, keep: Keep): Promise<void> {
  const redis = await keep(RedisServer.start(DURABLE_AND_STEADY));
  const service = await keep(Service.start(redis.url));
  const lua = await keep(Peer.start('Lua', 'stock', 'lua', redis));
  const semaphore = await keep(Peer.start('redis-semaphore', 'stock', 'semaphore', redis));
  const one = service.selling('nest-seckill, 1 product');
  const all = [
    one,
    service.selling('nest-seckill, 1,000 products', 'plain', 1000),
    lua.over('Lua script, 1,000 products', 1000),
    semaphore.over('redis-semaphore per request, 1,000 products', 1000),
  ];
  const results = await interleave(all, plan.rounds, (each) => timeSale(each, redis, plan));
  printTable(
    'Many products',
    ['Contender', 'Orders/s', 'Against the first row', 'p99, ms', 'CPU µs per order: instances, Redis'],
    [...results].map(([{ name }, runs]) => [
      name,
      spread(runs, 'rate'),
      times(medianOf(runs, 'rate') / medianOf(results.get(one), 'rate')),
      figure(medianOf(runs, 'p99')),
      `${figure(medianOf(runs, 'serverUs'))}, ${figure(medianOf(runs, 'storeUs'))}`,
    ]),
  );
}
