import type { Instance } from '../../support/instance.js';
import { until } from '../../support/until.js';

export interface StoredOrder {
  id: string;
  buyerId: string;
  quantity: number;
  status: string;
  items?: { variantId: string; quantity: number; refundedQuantity?: number }[];
  amount?: number;
  refundedQuantity?: number;
}

/** What the service has on one product when a run is over. */
export interface Books {
  total: number;
  orders: StoredOrder[];
  restocks: { delta: number; total: number }[];
  /** What the service's own audit found. */
  auditProblems: unknown[];
}

/** Reads a product's routes, and waits out an outage. */
export function readerOf(instance: Instance, productId: string) {
  const get = (path: string, orStatus = 200) =>
    until(`the books of ${productId}`, async () => {
      const { status, body } = await instance.shop('GET', `/products/${productId}${path}`);
      if (status !== 200 && status !== orStatus) throw new Error(`${path} answered ${JSON.stringify(body)}`);
      return body;
    });
  async function* items(path: string) {
    for (let cursor = ''; ;) {
      const page = await get(`${path}?limit=1000&cursor=${cursor}`);
      yield* page.items;
      if (page.next === null || page.next === cursor) return;
      cursor = page.next;
    }
  }
  return { get, items };
}

export async function readBooks(instance: Instance, productId: string): Promise<Books> {
  const { get, items } = readerOf(instance, productId);
  const auditProblems = (await get('/audit')).problems;
  const books: Books = { total: (await get('')).total, orders: [], restocks: [], auditProblems };
  for await (const order of items('/orders')) {
    const { id, buyerId, quantity, status, amount, refundedQuantity } = order;
    books.orders.push({ id, buyerId, quantity, status, items: order.items, amount, refundedQuantity });
  }
  for await (const { type, changes } of items('/events')) {
    if (type === 'product.restocked' && !changes.variantId) books.restocks.push(changes);
  }
  return books;
}
