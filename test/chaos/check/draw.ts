import { createHmac, hash } from 'node:crypto';
import type { Instance } from '../../support/instance.js';
import { until } from '../../support/until.js';
import { inDoubt, succeeded, type Entry } from '../history.js';
import type { Product } from '../products.js';
import { readerOf, type StoredOrder } from './books.js';
import { finding, groupBy } from './finding.js';

/** What the service has on a draw when a run is over. */
export interface DrawBooks {
  draw: { seed: string; seedHash: string };
  /** The buyers who entered before the opening, and those who entered after it, in order of arrival. */
  early: string[];
  late: string[];
  orders: StoredOrder[];
  auditProblems: unknown[];
}

/** Undefined if there is no such product. It waits for the opening, which must need no request. */
export async function readDraw(instance: Instance, productId: string): Promise<DrawBooks | undefined> {
  const { get, items } = readerOf(instance, productId);
  if ((await get('', 404)).code === 'unknown_product') return undefined;
  const { draw } = await until(`the opening of ${productId}`, async () => {
    const product = await get('');
    return product.draw.seed && (product.waiting === 0 || product.available === 0) && product;
  });
  const books: DrawBooks = {
    draw,
    early: [],
    late: [],
    orders: [],
    auditProblems: (await get('/audit')).problems,
  };
  let arrivals = books.early;
  for await (const { type, entry } of items('/events')) {
    if (type === 'product.drawn') arrivals = books.late;
    if (type === 'entry.created') arrivals.push(entry.buyerId);
  }
  for await (const order of items('/orders')) books.orders.push(order);
  return books;
}

/** Entries are as durable as orders, and the winners are those whom the published seed names, each served once. */
export function* checkDraw({ stock }: Product, history: Entry[], books: DrawBooks | undefined) {
  if (!books) {
    const made = history.find(succeeded);
    if (made) yield finding('lost', made.answeredAt, 'the product is gone');
    return;
  }
  const { draw, early, late, orders } = books;
  const requests = groupBy(
    history.filter(({ action }) => action === 'enter'),
    ({ who }) => `${who}`,
  );
  for (const [who, tries] of requests) {
    const isStored = early.includes(who) || late.includes(who);
    const at = tries[0]!.answeredAt;
    if (!isStored && tries.some(succeeded)) yield finding('lost', at, `the entry of ${who} is gone`);
    if (isStored && !tries.some((entry) => succeeded(entry) || inDoubt(entry)))
      yield finding('other', at, `the entry of ${who} was made by a request that was refused`);
  }
  for (const { shown, orderId, answeredAt } of history) {
    if (shown && !orders.some(({ id }) => id === orderId))
      yield finding('lost', answeredAt, `${orderId} was shown, and is gone`);
  }

  if (hash('sha256', draw.seed) !== draw.seedHash)
    yield finding('other', Infinity, 'the seed is not the one that was promised');
  if (orders.length > stock)
    yield finding('oversold', Infinity, `${orders.length} units of ${stock} are sold`, orders.length - stock);
  const numberOf = (buyerId: string) => createHmac('sha256', draw.seed).update(buyerId).digest();
  const drawn = early.toSorted((a, b) => Buffer.compare(numberOf(a), numberOf(b)));
  // Once all of the draw is served, direct purchases may come between the later entries.
  const served = orders
    .map(({ buyerId }) => buyerId)
    .filter((buyerId, i) => i < drawn.length || requests.has(buyerId));
  const due = [...drawn, ...late].slice(0, stock - (orders.length - served.length));
  if (served.join() !== due.join())
    yield finding('other', Infinity, `the orders went to ${served.join() || 'nobody'}, not to ${due.join()}`);
  for (const problem of books.auditProblems)
    yield finding('other', Infinity, `audit: ${JSON.stringify(problem)}`);
}
