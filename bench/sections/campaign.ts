import assert from 'node:assert/strict';
import { AS_INSTALLED, PostgresServer } from '../../test/support/postgres-server.js';
import { RedisServer } from '../../test/support/redis-server.js';
import { figure, median, medianOf, printTable, spread, times } from '../measure/figures.js';
import { post } from '../measure/load.js';
import { interleave, type Plan } from '../measure/rounds.js';
import { timeSale } from '../measure/run.js';
import type { Keep } from '../measure/teardown.js';
import type { Contender } from '../sales/contender.js';
import { Peer } from '../sales/peer.js';
import { startPostgresPeer } from '../sales/postgres-peer.js';
import { Service } from '../sales/service.js';
import { DURABLE_AND_STEADY } from './http.js';

const UNITS_PER_VARIANT = 100_000;
const VARIANTS_PER_GROUP = 5;
const LONE_ORDERS = 200;

/** A crowd over a campaign's variants, against one plain product and against a Lua script over as many SKUs. */
export async function campaign(plan: Plan, keep: Keep): Promise<void> {
  const redis = await keep(RedisServer.start(DURABLE_AND_STEADY));
  const lua = await keep(Peer.start('Lua', 'stock', 'lua', redis));
  await measure('Redis', redis, lua.over('Lua script, 1,000 SKUs', 1000), plan, keep, async () =>
    Number(/aof_current_size:(\d+)/.exec(await redis.client.info('persistence'))![1]),
  );
}

export async function postgresCampaign(plan: Plan, keep: Keep): Promise<void> {
  const server = await keep(PostgresServer.start(AS_INSTALLED));
  const peer = await startPostgresPeer('One statement, 1,000 SKUs', 'oneStatement', server, keep, 1000);
  await measure('PostgreSQL', server, peer, plan, keep, async () => {
    const rows = await server.query("SELECT pg_current_wal_insert_lsn() - '0/0' AS bytes");
    return Number((rows as { bytes: string }[])[0]!.bytes);
  });
}

async function measure(
  storeName: string,
  store: RedisServer | PostgresServer,
  peer: Contender,
  plan: Plan,
  keep: Keep,
  loggedBytes: () => Promise<number>,
): Promise<void> {
  const service = await keep(Service.start(store.url));
  const plain = service.selling('One plain product');
  const all = [plain, withVariants(service, 1000), withVariants(service, 2000), peer];
  const results = await interleave(all, plan.rounds, (each) => timeSale(each, store, plan));
  const against = (other: Contender, runs: { rate: number }[]) =>
    times(median(runs.map((run, round) => run.rate / (results.get(other)?.[round]?.rate ?? NaN))));
  printTable(
    `A campaign on ${storeName}`,
    [
      'Contender',
      'Orders/s',
      'Against plain, by round',
      'Against the peer',
      'CPU µs per order: instances, store',
    ],
    [...results].map(([{ name }, runs]) => [
      name,
      spread(runs, 'rate'),
      against(plain, runs),
      against(peer, runs),
      `${figure(medianOf(runs, 'serverUs'))}, ${figure(medianOf(runs, 'storeUs'))}`,
    ]),
  );

  const productId = await service.create({ ...definitionOf(2000, 0), waitingList: true });
  const path = `/products/${productId}`;
  for (let i = 1; i <= LONE_ORDERS; i++)
    await service.shop('POST', `${path}/entries`, { buyerId: `waits-${i}`, variantId: `sku-${i}` });
  await service.shop('PUT', `${path}/stock`, { variants: [{ id: 'sku-0', total: LONE_ORDERS }] });
  const sizes: number[] = [];
  while (sizes.length < LONE_ORDERS) {
    const before = await loggedBytes();
    await service.shop('POST', '/seckill', {
      productId,
      buyerId: `buyer-${sizes.length}`,
      variantId: 'sku-0',
    });
    sizes.push((await loggedBytes()) - before);
  }
  printTable(
    `A lone order with 2,000 variants and a waiting list, on ${storeName}`,
    ["Bytes in the server's log, with the lock's"],
    [[figure(median(sizes))]],
  );
}

function definitionOf(count: number, stock: number): object {
  const groupOf = (sku: number) => `style-${Math.floor(sku / VARIANTS_PER_GROUP)}`;
  return {
    currency: 'EUR',
    groups: Array.from({ length: count / VARIANTS_PER_GROUP }, (_, i) => ({
      id: `style-${i}`,
      price: 9900 + i,
    })),
    variants: Array.from({ length: count }, (_, sku) => ({ id: `sku-${sku}`, group: groupOf(sku), stock })),
  };
}

function withVariants(service: Service, count: number): Contender {
  return {
    ...service.selling(`${figure(count)} priced variants in groups`),
    async openSale() {
      const productId = await service.create(definitionOf(count, UNITS_PER_VARIANT));
      const requests = Array.from({ length: count }, (_, sku) =>
        post('/seckill', { productId, variantId: `sku-${sku}` }),
      );
      return {
        productIds: [productId],
        expects: 201,
        // The step is prime, so a batch seldom has two variants of one group.
        request: (n) => requests[(n * 617) % count]!,
        async close(statuses) {
          assert.deepEqual([...statuses], [[201, await service.audit(productId)]]);
          await service.erase(productId);
        },
      };
    },
  };
}
