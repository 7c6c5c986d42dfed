import { RedisCluster } from '../../test/support/cluster.js';
import { figure, printTable, spread } from '../measure/figures.js';
import { fire, post } from '../measure/load.js';
import type { Plan } from '../measure/rounds.js';
import type { Keep } from '../measure/teardown.js';
import { Service } from '../sales/service.js';

const ORDERS = 50_000;
const CONNECTIONS = 200;

/** How long resharding keeps a product from selling: from the start of its slot's move to its next order. */
export async function slotMove({ rounds }: Plan, keep: Keep): Promise<void> {
  const cluster = await keep(RedisCluster.start({ masters: 2, nodeTimeoutMs: 15_000 }));
  const service = await keep(Service.start(cluster.url, 1, { WARM_UP: 'false' }));
  const productId = await service.create({ stock: ORDERS + rounds });
  let answered = 0;
  await fire({
    urls: service.urls,
    connections: CONNECTIONS,
    request: (n) => post('/seckill', { productId, buyerId: `buyer-${n}` }, `Idempotency-Key: ${n}\r\n`),
    onAnswer: () => ++answered <= ORDERS - CONNECTIONS,
  });
  const { sold } = await service.counters(productId);

  const runs = [];
  while (runs.length < rounds) {
    const started = performance.now();
    await (await cluster.startMove(`{${productId}}`)).finish();
    await service.shop('POST', '/seckill', { productId });
    runs.push({ ms: performance.now() - started });
  }
  printTable(
    'Moving the slot of one product',
    ['Orders', 'No sale for, ms'],
    [[figure(sold), spread(runs, 'ms')]],
  );
}
