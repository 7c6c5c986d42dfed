import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { pollDueWork } from '../../stock/sweeper.js';
import { isLive } from '../../stock/rules/model.js';
import type { ProductMeta, StockStore } from '../../stock/store/store.js';
import type { ProductDelivery } from './product-delivery.js';

const PRODUCTS_AT_ONCE = 16;
/** A receiver may hang on each retry, so some places are kept for the products that it accepts. */
const RETRIES_AT_ONCE = 12;
/** A product that finds its queue full is found again by a later poll. */
const QUEUE_LIMIT = 500;
/** After the polls have found this many products, they may be slow to go round, so the live ones are read too. */
const MANY_PRODUCTS = 250;
const LIVE_POLL = { everyMs: 500, products: 1000 };

type QueueName = 'live' | 'finished' | 'retry';

/**
 * Shares the places among the products that have a backlog, for as long as one lease lasts. The three queues
 * take turns, so neither old nor failing products hold up one that is on sale.
 */
export class Dispatcher {
  /** The queue whose turn it is comes first. Each is first come, first served. */
  private readonly queues = new Map<QueueName, Map<string, ProductMeta>>([
    ['live', new Map()],
    ['finished', new Map()],
    ['retry', new Map()],
  ]);
  private readonly running = new Map<string, Promise<void>>();
  private runningRetries = 0;
  private recentlyFound = 0;

  constructor(
    private readonly store: StockStore,
    private readonly delivery: ProductDelivery,
    private readonly stop: AbortSignal,
  ) {
    setMaxListeners(PRODUCTS_AT_ONCE + 3, stop);
  }

  async run(): Promise<void> {
    const polled = pollDueWork(this.store, 'webhooks', this.stop, (meta) => {
      this.recentlyFound++;
      this.enqueue(meta);
    });
    await Promise.all([polled, this.pollLiveProducts()]);
    await Promise.all(this.running.values());
  }

  private async pollLiveProducts(): Promise<void> {
    while (!this.stop.aborted) {
      if (this.recentlyFound >= MANY_PRODUCTS) {
        this.recentlyFound = 0;
        const live = await this.store.listLiveProducts(LIVE_POLL.products).catch(() => []);
        for (const meta of live) this.enqueue(meta);
      }
      await sleep(LIVE_POLL.everyMs, undefined, { signal: this.stop }).catch(() => undefined);
    }
  }

  private enqueue(meta: ProductMeta): void {
    const { productId, product } = meta;
    if (!product || meta.damaged || meta.delivered >= meta.position.event) return;
    if (this.running.has(productId) || this.delivery.retries.mustWait(meta)) return;
    const name = this.delivery.retries.isStuck(meta)
      ? 'retry'
      : isLive(product, meta.now)
        ? 'live'
        : 'finished';
    const queue = this.queues.get(name)!;
    if (queue.size < QUEUE_LIMIT) queue.set(productId, meta);
    this.fillPlaces();
  }

  private fillPlaces(): void {
    while (this.running.size < PRODUCTS_AT_ONCE && !this.stop.aborted) {
      const next = [...this.queues].find(
        ([name, { size }]) => size > 0 && (name !== 'retry' || this.runningRetries < RETRIES_AT_ONCE),
      );
      if (!next || !this.delivery.retries.mayStart()) return;
      const [name, queue] = next;
      this.queues.delete(name);
      this.queues.set(name, queue);

      const meta = queue.values().next().value!;
      for (const each of this.queues.values()) each.delete(meta.productId);
      this.running.set(meta.productId, this.deliver(meta, name === 'retry'));
    }
  }

  private async deliver(meta: ProductMeta, isRetry: boolean): Promise<void> {
    if (isRetry) this.runningRetries++;
    const after = await this.delivery.deliverSlice(meta);
    if (isRetry) this.runningRetries--;
    this.running.delete(meta.productId);
    if (after) this.enqueue(after);
    this.fillPlaces();
  }
}
