import { isSentAsWebhook, type EventView } from '../../contract/events.js';
import { describeCause, ThrottledLogger } from '../../backends/throttled-logger.js';
import type { EventFeed } from '../../stock/queries/event-feed.js';
import { positionOf, START } from '../../stock/store/store.js';
import type { Position, ProductMeta, StockStore } from '../../stock/store/store.js';
import { orderNumber } from '../../stock/rules/model.js';
import type { StockService } from '../../stock/stock.service.js';
import { errorOf } from '../../stock/views.js';
import { batchMessage, singleMessage, type Message } from './webhook-sender.js';
import { Retries, type Failure } from './retries.js';
import { RejectedError, type WebhookSender } from './webhook-sender.js';

/** A product starts no further request after this long, so that the next product gets its place. */
const SLICE_MS = 250;
/** The cursor is saved after each slice, so a crash repeats at most this many events, or one larger batch. */
const EVENTS_PER_SLICE = 100;
/** The longer page that is read where no event is to be sent. */
const SKIPPED_PER_SLICE = 5000;

const isSent = ({ type }: EventView): boolean => isSentAsWebhook(type);

/** Sends a product's next events in order, for one slice of time, and saves how far it got. */
export class ProductDelivery {
  readonly retries = new Retries();
  private readonly eventsPerSlice: number;
  private readonly logger = new ThrottledLogger('Webhooks');

  constructor(
    private readonly stock: StockService,
    private readonly feed: EventFeed,
    private readonly store: StockStore,
    private readonly sender: WebhookSender,
    private readonly batchSize: number,
    private readonly stop: AbortSignal,
  ) {
    this.eventsPerSlice = Math.max(batchSize, EVENTS_PER_SLICE - (EVENTS_PER_SLICE % batchSize));
  }

  /** Returns the product as it then stands, or nothing after a failure. It never rejects. */
  async deliverSlice(seen: ProductMeta, pageSize = this.eventsPerSlice): Promise<ProductMeta | void> {
    const { productId, delivered } = seen;
    try {
      // The last delivered event is read too, because saving an error needs its position.
      const { meta, items } = await this.feed.range(productId, delivered, delivered + pageSize);
      // The stored cursor is the truth: what was seen may be older, or undone by a failover.
      const isStale = meta.delivered !== delivered || meta.incarnation !== seen.incarnation;
      if (isStale || this.retries.mustWait(meta)) return meta;
      const cursor = delivered > 0 ? items.shift() : undefined;
      if (items.length === 0) throw new Error('The log lacks the next events: run the audit');
      if (items.length === this.eventsPerSlice && pageSize < SKIPPED_PER_SLICE && !items.some(isSent))
        return await this.deliverSlice(meta, SKIPPED_PER_SLICE);
      return await this.send(meta, items, cursor ? positionOf(cursor.id)! : START);
    } catch (error) {
      this.backOff(seen, error, { delivered, span: this.batchSize, saved: false });
    }
  }

  private async send(meta: ProductMeta, events: EventView[], cursor: Position): Promise<ProductMeta | void> {
    const { productId } = meta;
    const winners: number[] = [];
    // A winner's hold cannot lapse until the cursor has passed its event, so it is given its full time first.
    const save = async (error: string | null): Promise<boolean> => {
      const told =
        winners.length > 0 &&
        (await this.stock.submit(productId, { type: 'announce', orderNumbers: winners }));
      if (told && told.kind === 'refused') throw errorOf(productId, told);
      return await this.store.saveDelivery(productId, { expected: meta.delivered, to: cursor, error });
    };
    const advance = (count: number): void => {
      if (count > 0) cursor = positionOf(events.splice(0, count).at(-1)!.id)!;
      this.retries.recordProgress(meta, cursor.event);
    };

    const sliceEnd = performance.now() + SLICE_MS;
    for (let sent = 0; sent < this.eventsPerSlice && performance.now() < sliceEnd;) {
      const first = events.findIndex(isSent);
      advance(first === -1 ? events.length : first);
      if (first === -1) break;

      const batch = events.slice(0, this.retries.maxSpan(meta, cursor.event)).filter(isSent);
      const message = this.messageOf(batch);
      const span = events.indexOf(batch[message.eventCount - 1]!) + 1;
      try {
        await this.sender.send(message, this.stop);
      } catch (error) {
        if (this.stop.aborted) break;
        const saved = await save(describeCause(error)).catch(() => false);
        const retryAfterMs = error instanceof RejectedError ? error.retryAfterMs : undefined;
        return this.backOff(meta, error, { delivered: cursor.event, span, retryAfterMs, saved });
      }
      this.retries.failuresInARow = 0;
      for (const event of batch.slice(0, message.eventCount))
        if (event.type === 'order.held' && event.order.fromEntry) winners.push(orderNumber(event.order.id));
      advance(span);
      sent += message.eventCount;
    }

    if (cursor.event > meta.delivered) await save(null);
    return { ...meta, delivered: cursor.event, deliveryError: null };
  }

  private messageOf(events: EventView[]): Message {
    return this.batchSize === 1 ? singleMessage(events[0]!) : batchMessage(events.slice(0, this.batchSize));
  }

  private backOff(meta: ProductMeta, error: unknown, failure: Failure): void {
    if (this.stop.aborted) return;
    const retryInMs = this.retries.recordFailure(meta, failure);
    const msg = retryInMs === Infinity ? 'Webhooks have stopped' : 'A webhook failed and will be sent again';
    this.logger.warn(msg, error, { productId: meta.productId, retryInMs });
  }
}
