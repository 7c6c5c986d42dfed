import assert from 'node:assert/strict';
import { freePort } from '../../test/support/ports.js';
import type { PostgresServer } from '../../test/support/postgres-server.js';
import { post } from '../measure/load.js';
import type { Keep } from '../measure/teardown.js';
import type { SellerName } from '../peers/server.js';
import { assertOrders, newProductId, STOCK, type Contender, type Sale } from './contender.js';
import { startProgram } from './peer.js';

const TABLES = `
  CREATE TABLE IF NOT EXISTS stock (product_id text PRIMARY KEY, remaining integer NOT NULL);
  CREATE TABLE IF NOT EXISTS orders (
    id uuid PRIMARY KEY, product_id text NOT NULL, quantity integer NOT NULL, status text NOT NULL, created_at timestamptz NOT NULL)`;

/** Two instances of stock Nest that sell from PostgreSQL in one of the usual ways. */
export async function startPostgresPeer(
  name: string,
  seller: SellerName,
  server: PostgresServer,
  keep: Keep,
  products = 1,
): Promise<Contender> {
  await server.query(TABLES);
  const ports = [await freePort(), await freePort()];
  const start = async (port: number) => {
    const child = await startProgram('server', ['stock', seller, `${port}`, server.url]);
    return { pid: child.process.pid!, stop: () => child.kill() };
  };
  const instances = await Promise.all(ports.map((port) => keep(start(port))));

  const openSale = async (stock = STOCK): Promise<Sale> => {
    const productIds = Array.from({ length: products }, newProductId);
    const requests = productIds.map((productId) => post('/seckill', { productId }));
    await server.query('INSERT INTO stock SELECT unnest($1::text[]), $2', [productIds, stock]);
    return {
      productIds,
      request: (n) => requests[n % products]!,
      expects: stock === 0 ? 409 : 201,
      async close(statuses, undecided = 0) {
        for (const status of statuses.keys())
          assert(status === 201 || (status === 409 && stock < STOCK), `${name} answered ${status}`);
        const counts =
          'SELECT (SELECT count(*) FROM orders) AS orders, sum(remaining) AS remaining FROM stock';
        const [row] = (await server.query(counts)) as [{ orders: string; remaining: string }];
        assert.equal(
          Number(row.remaining),
          stock * products - Number(row.orders),
          `${name}: the stock is wrong`,
        );
        assertOrders(name, Number(row.orders), statuses, undecided);
        await server.query('TRUNCATE stock, orders');
      },
    };
  };
  return {
    name,
    urls: ports.map((port) => `http://127.0.0.1:${port}`),
    pids: instances.map(({ pid }) => pid),
    openSale,
  };
}
