import { setTimeout as sleep } from 'node:timers/promises';
import type { DueWork, ProductMeta, StockStore } from './store/store.js';

const PRODUCTS_PER_POLL = 250;
const POLL_MS = 250;

/** Calls `visit` for each product that has such work, again and again, until `signal` aborts. */
export async function pollDueWork(
  store: StockStore,
  kind: DueWork,
  signal: AbortSignal,
  visit: (meta: ProductMeta) => void,
): Promise<void> {
  while (!signal.aborted) {
    // The store logs its own failures, and the next poll tries again.
    const due = await store.dueWork(kind, PRODUCTS_PER_POLL).catch(() => []);
    if (!signal.aborted) due.forEach(visit);
    await sleep(POLL_MS, undefined, { signal }).catch(() => undefined);
  }
}
