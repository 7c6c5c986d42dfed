import { setMaxListeners } from 'node:events';
import { QuietLog } from '../config/quiet-log.js';
import type { EventFeed } from '../stock/books/event-feed.js';
import { positionOf } from '../stock/books/views.js';
import type { Catalogue, Listing } from '../stock/store/catalogue.js';
import type { Log } from '../stock/store/log.js';
import type { Receiver } from './receiver.js';

const PRODUCTS_AT_ONCE = 16;
/** The cursor is saved after each page, so a crash repeats at most this many events. */
const EVENTS_PER_PAGE = 100;
const RETRY = { firstMs: 500, longestMs: 60_000 };

/** Delivers every product's backlog for as long as one lease lasts. A product's events go one at a time, in order. */
export class Dispatcher {
  /** Products in line for a place, first come first served. */
  private readonly waiting = new Map<string, Listing>();
  private readonly running = new Map<string, Promise<void>>();
  /** By origin, so that a product made anew starts afresh. */
  private readonly setbacks = new Map<string, { delayMs: number; until: number }>();
  private readonly warnings = new QuietLog('Webhooks');

  constructor(
    private readonly feed: EventFeed,
    private readonly log: Log,
    private readonly receiver: Receiver,
    private readonly stop: AbortSignal,
  ) {
    setMaxListeners(PRODUCTS_AT_ONCE + 1, stop);
  }

  async run(catalogue: Catalogue): Promise<void> {
    await catalogue.patrol(this.stop, (listing) => this.consider(listing));
    await Promise.all(this.running.values());
  }

  private consider(listing: Listing): void {
    const { productId, head } = listing;
    if (head.delivered >= head.position.event || this.running.has(productId)) return;
    if (performance.now() < (this.setbacks.get(head.origin)?.until ?? 0)) return;
    this.waiting.set(productId, listing);
    this.fillPlaces();
  }

  private fillPlaces(): void {
    for (const [productId, listing] of this.waiting) {
      if (this.running.size >= PRODUCTS_AT_ONCE || this.stop.aborted) return;
      this.waiting.delete(productId);
      const run = this.deliverPage(listing).then(
        (more) => this.finish(productId, more),
        (error: unknown) => this.finish(productId, this.setBack(listing, error)),
      );
      this.running.set(productId, run);
    }
  }

  private finish(productId: string, more: Listing | void): void {
    this.running.delete(productId);
    if (more) this.consider(more);
    this.fillPlaces();
  }

  /** Returns the product as it then stands. */
  private async deliverPage(listing: Listing): Promise<Listing> {
    const { productId, head: seen } = listing;
    const { head, items } = await this.feed.span(
      productId,
      seen.delivered + 1,
      seen.delivered + EVENTS_PER_PAGE,
    );
    // The stored cursor is the truth: what was seen may be older, or undone by a failover.
    if (head.delivered !== seen.delivered || head.origin !== seen.origin) return { ...listing, head };
    if (items.length === 0) throw new Error('The log lacks the next events: run the audit');

    let last;
    try {
      for (const event of items) {
        await this.receiver.send(event, this.stop);
        this.setbacks.delete(head.origin);
        last = positionOf(event.id);
      }
    } finally {
      if (last) await this.log.markDelivered(productId, last);
    }
    return { ...listing, head: { ...head, delivered: last?.event ?? head.delivered } };
  }

  private setBack({ productId, head }: Listing, error: unknown): void {
    if (this.stop.aborted) return;
    const delayMs = Math.min(
      (this.setbacks.get(head.origin)?.delayMs ?? RETRY.firstMs / 2) * 2,
      RETRY.longestMs,
    );
    this.setbacks.set(head.origin, {
      delayMs,
      until: performance.now() + delayMs * (0.75 + Math.random() / 4),
    });
    this.warnings.warn('A webhook failed and will be sent again', error, { productId, retryInMs: delayMs });
  }
}
