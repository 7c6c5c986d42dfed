import type { Instance } from '../../support/instance.js';
import { until } from '../../support/until.js';

export interface StoredOrder {
  id: string;
  buyerId: string;
  quantity: number;
  status: string;
}

/** What the service has on one product when a run is over. */
export interface Books {
  total: number;
  orders: StoredOrder[];
  restocks: { delta: number; total: number }[];
  /** What the service's own audit found. */
  auditProblems: unknown[];
}

export async function readBooks(instance: Instance, productId: string): Promise<Books> {
  const get = (path: string) =>
    until(`the books of ${productId}`, async () => {
      const { status, body } = await instance.shop('GET', `/products/${productId}${path}`);
      if (status !== 200) throw new Error(`${path} answered ${JSON.stringify(body)}`);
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

  const auditProblems = (await get('/audit')).problems;
  const books: Books = { total: (await get('')).total, orders: [], restocks: [], auditProblems };
  for await (const { id, buyerId, quantity, status } of items('/orders')) {
    books.orders.push({ id, buyerId, quantity, status });
  }
  for await (const { type, changes } of items('/events')) {
    if (type === 'product.restocked') books.restocks.push(changes);
  }
  return books;
}
