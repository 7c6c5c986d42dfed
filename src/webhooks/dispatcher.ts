import { setMaxListeners } from 'node:events';
import { ThrottledLogger } from '../logging/throttled-logger.js';
import type { EventFeed } from '../stock/queries/event-feed.js';
import { positionOf } from '../stock/views.js';
import { pollDueWork } from '../stock/due-work.js';
import type { ProductMeta, StockStore } from '../stock/store/store.js';
import type { WebhookSender } from './webhook-sender.js';

const PRODUCTS_AT_ONCE = 16;
/** The cursor is saved after each page, so a crash repeats at most this many events. */
const EVENTS_PER_PAGE = 100;
const RETRY = { firstMs: 500, longestMs: 60_000 };

/** Delivers every product's backlog for as long as one lease lasts. A product's events go one at a time, in order. */
export class Dispatcher {
  /** Products in line for a place, first come first served. */
  private readonly waiting = new Map<string, ProductMeta>();
  private readonly running = new Map<string, Promise<void>>();
  /** By incarnation, so that a product made anew starts afresh. */
  private readonly backoffs = new Map<string, { delayMs: number; until: number }>();
  private readonly logger = new ThrottledLogger('Webhooks');

  constructor(
    private readonly feed: EventFeed,
    private readonly store: StockStore,
    private readonly sender: WebhookSender,
    private readonly stop: AbortSignal,
  ) {
    setMaxListeners(PRODUCTS_AT_ONCE + 1, stop);
  }

  async run(): Promise<void> {
    await pollDueWork(this.store, 'webhooks', this.stop, (meta) => this.consider(meta));
    await Promise.all(this.running.values());
  }

  private consider(meta: ProductMeta): void {
    const { productId } = meta;
    if (meta.delivered >= meta.position.event || this.running.has(productId)) return;
    if (performance.now() < (this.backoffs.get(meta.incarnation)?.until ?? 0)) return;
    this.waiting.set(productId, meta);
    this.fillPlaces();
  }

  private fillPlaces(): void {
    for (const [productId, meta] of this.waiting) {
      if (this.running.size >= PRODUCTS_AT_ONCE || this.stop.aborted) return;
      this.waiting.delete(productId);
      const run = this.deliverPage(meta).then(
        (more) => this.finish(productId, more),
        (error: unknown) => this.finish(productId, this.backOff(meta, error)),
      );
      this.running.set(productId, run);
    }
  }

  private finish(productId: string, more: ProductMeta | void): void {
    this.running.delete(productId);
    if (more) this.consider(more);
    this.fillPlaces();
  }

  /** Returns the product as it then stands. */
  private async deliverPage(seen: ProductMeta): Promise<ProductMeta> {
    const { productId } = seen;
    const { meta, items } = await this.feed.range(
      productId,
      seen.delivered + 1,
      seen.delivered + EVENTS_PER_PAGE,
    );
    // The stored cursor is the truth: what was seen may be older, or undone by a failover.
    if (meta.delivered !== seen.delivered || meta.incarnation !== seen.incarnation) return meta;
    if (items.length === 0) throw new Error('The log lacks the next events: run the audit');

    let last;
    try {
      for (const event of items) {
        await this.sender.send(event, this.stop);
        this.backoffs.delete(meta.incarnation);
        last = positionOf(event.id);
      }
    } finally {
      if (last) await this.store.saveDelivery(productId, { expected: meta.delivered, to: last, error: null });
    }
    return { ...meta, delivered: last?.event ?? meta.delivered };
  }

  private backOff({ productId, incarnation }: ProductMeta, error: unknown): void {
    if (this.stop.aborted) return;
    const delayMs = Math.min(
      (this.backoffs.get(incarnation)?.delayMs ?? RETRY.firstMs / 2) * 2,
      RETRY.longestMs,
    );
    this.backoffs.set(incarnation, {
      delayMs,
      until: performance.now() + delayMs * (0.75 + Math.random() / 4),
    });
    this.logger.warn('A webhook failed and will be sent again', error, { productId, retryInMs: delayMs });
  }
}
