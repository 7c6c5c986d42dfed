import assert from 'node:assert/strict';
import { AS_INSTALLED, PostgresServer } from '../../test/support/postgres-server.js';
import { until } from '../../test/support/until.js';
import { figure, percentile, printTable } from '../measure/figures.js';
import { fire, post } from '../measure/load.js';
import type { Plan } from '../measure/rounds.js';
import { withServers, type Keep } from '../measure/teardown.js';
import { peakRssMb, postgresCpuUs } from '../measure/usage.js';
import { headersOfBuyer } from '../sales/buyers.js';
import { STOCK } from '../sales/contender.js';
import { FULL_TERMS, Service, WITH_TOKENS } from '../sales/service.js';
import { compare, costHead, exportedRows, fill, SAMPLES, SMALL } from './million.js';

const SOAK_PARTS = 10;
/** Few connections make small batches, and so rewrite the product's row as often as possible. */
const SOAK_CONNECTIONS = 8;

async function numbersFrom<Name extends string>(
  server: PostgresServer,
  query: string,
): Promise<Record<Name, number>> {
  const [row] = (await server.query(query)) as [Record<Name, string>];
  return Object.fromEntries(Object.entries(row).map(([name, value]) => [name, Number(value)])) as Record<
    Name,
    number
  >;
}

/** One product with a million orders, each with a buyer, a hold and a key. */
export async function postgresMillion({ orders }: Plan, keep: Keep): Promise<void> {
  const server = await keep(PostgresServer.start(AS_INSTALLED));
  const service = await keep(Service.start(server.url, 2, WITH_TOKENS));
  const sizeInBytes = async () =>
    (await numbersFrom<'size'>(server, 'SELECT pg_database_size(current_database()) AS size')).size;
  const small = await fill(service, SMALL);
  const before = await sizeInBytes();
  console.error('Selling');
  const large = await fill(service, orders);
  const rows = [
    [
      'Disk per order, with its event, buyer, hold and key',
      `${figure(((await sizeInBytes()) - before) / orders)} bytes`,
    ],
  ];
  printTable(
    `One request at a time on PostgreSQL, with ${figure(SMALL)} and with ${figure(orders)} orders`,
    costHead(orders),
    await compare(service, [small, SMALL], [large, orders]),
  );

  const jobs = {
    Export: (fresh: Service) => exportedRows(fresh, large),
    Audit: (fresh: Service) => fresh.audit(large),
  };
  for (const [name, work] of Object.entries(jobs)) {
    console.error(name);
    // Each in a new process, since the kernel keeps one peak for a process's whole life.
    await withServers(async (keepFresh) => {
      const fresh = await keepFresh(Service.start(server.url, 1));
      const start = performance.now();
      assert.equal(await work(fresh), orders + SAMPLES, `${name} missed orders`);
      const seconds = figure((performance.now() - start) / 1000);
      rows.push([`${name}: time, peak RSS`, `${seconds} s, ${figure(peakRssMb(fresh.pids[0]!))} MB`]);
    });
  }
  printTable(
    `${figure(orders)} orders on one product, on PostgreSQL`,
    ['What', 'Measured'],
    [...rows, ...(await erase(server, service, large, small))],
  );
}

/** Deletes the large product, and keeps buying the small one until its rows are gone. */
async function erase(
  server: PostgresServer,
  service: Service,
  large: string,
  small: string,
): Promise<string[][]> {
  const start = performance.now();
  await service.erase(large);
  const answeredMs = performance.now() - start;
  const latencies: number[] = [];
  const isPurged = async () => {
    for (let n = 0; n < 20; n++) {
      const sent = performance.now();
      await service.shop('POST', '/seckill', { productId: small, buyerId: `during${latencies.length}` });
      latencies.push(performance.now() - sent);
    }
    return (await server.query('SELECT FROM nest_seckill.products WHERE id IS NULL')).length === 0;
  };
  await until('the rows to be purged', isPurged, 300_000);
  return [
    [
      'Deletion: its answer, its last row gone',
      `${figure(answeredMs)} ms, ${figure((performance.now() - start) / 1000)} s`,
    ],
    [
      'A purchase of another product meanwhile: median, slowest',
      `${figure(percentile(latencies, 0.5))} ms, ${figure(percentile(latencies, 1))} ms`,
    ],
  ];
}

/** One product sells without a pause, and every hold lapses after two seconds. */
export async function postgresSoak({ soakSeconds }: Plan, keep: Keep): Promise<void> {
  const server = await keep(PostgresServer.start(AS_INSTALLED));
  const service = await keep(Service.start(server.url, 2, WITH_TOKENS));
  const productId = await service.create({ stock: STOCK, ...FULL_TERMS, holdSeconds: 2 });
  const meter = async () => ({
    cpuUs: postgresCpuUs(server),
    ...(await numbersFrom<'commits' | 'orders' | 'buffers' | 'productBytes' | 'lockBytes'>(
      server,
      `SELECT (SELECT count(*) FROM nest_seckill.commits) AS commits, (SELECT order_count FROM nest_seckill.products) AS orders,
         (SELECT sum(heap_blks_hit + heap_blks_read + idx_blks_hit + idx_blks_read) FROM pg_statio_user_tables
          WHERE relname IN ('products', 'claims')) AS buffers,
         pg_total_relation_size('nest_seckill.products') AS "productBytes",
         pg_total_relation_size('nest_lock_v1.claims') AS "lockBytes"`,
    )),
  });

  const rows: string[][] = [];
  const partSeconds = soakSeconds / SOAK_PARTS;
  let [before, buyers] = [await meter(), 0];
  for (let part = 1; part <= SOAK_PARTS; part++) {
    const end = performance.now() + partSeconds * 1000;
    const statuses = await fire({
      urls: service.urls,
      connections: SOAK_CONNECTIONS,
      request: () => post('/seckill', { productId }, headersOfBuyer(buyers++)),
      onAnswer: () => performance.now() < end,
    });
    assert.deepEqual([...statuses.keys()], [201]);
    const after = await meter();
    const [commits, orders] = [after.commits - before.commits, after.orders - before.orders];
    const perCommit = [orders, after.cpuUs - before.cpuUs, after.buffers - before.buffers].map(
      (sum) => sum / commits,
    );
    const cells = [
      part * partSeconds,
      after.commits,
      orders / partSeconds,
      ...perCommit,
      after.productBytes / 1000,
      after.lockBytes / 1000,
    ];
    rows.push(cells.map(figure));
    console.error(rows.at(-1)!.join(', '));
    before = after;
  }
  printTable(
    'A soak of one product on PostgreSQL',
    [
      'Until, s',
      'Rewrites of its row',
      'Orders/s',
      'Orders per commit',
      'Server CPU µs per commit',
      'Buffers of products and claims per commit',
      'products, kB',
      'claims, kB',
    ],
    rows,
  );
  assert.equal(await service.audit(productId), before.orders);
}
