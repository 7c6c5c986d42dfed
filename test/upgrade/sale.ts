import type { Instance } from '../support/instance.js';
import { allPages } from '../support/shop.js';
import { until } from '../support/until.js';

export const pathOf = (productId: string) => `/products/${encodeURIComponent(productId)}`;

/** A call by the shop that must succeed. */
export async function must(app: Instance, method: string, path: string, body?: object, key?: string) {
  const answer = await app.shop(method, path, body, { key });
  if (answer.status >= 300) throw new Error(`${method} ${path} answered ${JSON.stringify(answer.body)}`);
  return answer.body;
}

const inMs = (ms: number) => new Date(Date.now() + ms).toISOString();

/**
 * Writes everything that the release can store: every term, an order in each status, idempotency keys
 * and a keyed restock. Each order's buyer is named after its status, and its key is `key-<buyer>`.
 */
export async function writeSale(app: Instance, productId: string) {
  const path = pathOf(productId);
  const window = { startsAt: '2020-01-01T00:00:00Z', endsAt: '2099-01-01T00:00:00Z' };
  const definition = { stock: 40, perBuyerLimit: 3, holdSeconds: 1, ...window };
  await must(app, 'PUT', path, definition);
  const buy = async (buyerId: string) => {
    const { order } = await must(
      app,
      'POST',
      '/seckill',
      { productId, buyerId, quantity: 2 },
      keyOf(buyerId),
    );
    return `${path}/orders/${order.id}`;
  };

  const lapsing = await buy('expired');
  await must(app, 'PATCH', path, { holdSeconds: 3600 });
  await must(app, 'POST', `${await buy('held')}/extend`, { expiresAt: inMs(7_200_000) });
  await must(app, 'POST', `${await buy('confirmed')}/confirm`, { reference: 'pay-1' });
  await must(app, 'POST', `${await buy('cancelled')}/cancel`);
  const refunded = await buy('refunded');
  await must(app, 'POST', `${refunded}/confirm`);
  await must(app, 'POST', `${refunded}/refund`);
  await buy('张三');
  await must(app, 'POST', `${path}/restock`, { delta: 5 }, 'restock');
  await until('a hold to expire', async () => (await must(app, 'GET', lapsing)).status === 'expired');
  return definition;
}

export const keyOf = (buyerId: string) => `key-${encodeURIComponent(buyerId)}`;

/** All that the API tells about a product. */
export async function readSale(app: Instance, productId: string) {
  const path = pathOf(productId);
  const product = await must(app, 'GET', path);
  delete product.serverTime;
  const firstPage = async (list: string) => {
    const { next } = await must(app, 'GET', `${path}/${list}?limit=2`);
    return { next, rest: (await must(app, 'GET', `${path}/${list}?limit=1000&cursor=${next}`)).items };
  };
  return {
    product,
    isListed: (await allPages(app, '/products')).some(({ id }) => id === productId),
    orders: await allPages(app, `${path}/orders`),
    heldOrders: await allPages(app, `${path}/orders?status=held`),
    ordersOfBuyer: await allPages(app, `${path}/orders?buyerId=${encodeURIComponent('张三')}`),
    events: await allPages(app, `${path}/events`),
    cursors: { orders: await firstPage('orders'), events: await firstPage('events') },
    audit: await must(app, 'GET', `${path}/audit`),
  };
}
