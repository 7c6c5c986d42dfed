import { Inject, Injectable } from '@nestjs/common';
import pMap from 'p-map';
import { Config } from '../config/config.js';
import { invalidRequest, SeckillError } from '../../contract/errors.js';
import { isSentAsWebhook, type EventView } from '../../contract/events.js';
import type { Page } from '../../contract/views.js';
import type { BacklogView } from '../../contract/webhooks.js';
import { MAX_PAGE, type PageQuery } from '../../stock/input/inputs.js';
import { requireDurable, requireProduct } from '../../stock/queries/checks.js';
import { EventFeed } from '../../stock/queries/event-feed.js';
import { ProductQueries } from '../../stock/queries/product-queries.js';
import { positionOf, START, StockStore, type Position, type ProductMeta } from '../../stock/store/store.js';
import { REJECTED_ALONE } from './webhook-sender.js';

const READS_AT_ONCE = 10;
/** One look reads this many events of a product's backlog. Those behind them count as webhooks until a later look. */
const EVENTS_PER_LOOK = 10_000;
const MAX_REMEMBERED = 1000;

/** What is known of the events after a product's cursor, up to `last`. */
interface Count {
  delivered: number;
  last: number;
  neverSent: number;
  next?: EventView;
}

/** Shows the operator how far delivery has got, and moves a product's cursor. */
@Injectable()
export class BacklogService {
  /** By incarnation, oldest first. While a cursor stands still, each event is read once. */
  private readonly counts = new Map<string, Count>();

  constructor(
    private readonly config: Config,
    private readonly products: ProductQueries,
    private readonly feed: EventFeed,
    @Inject(StockStore) private readonly store: StockStore,
  ) {}

  async page(query: PageQuery): Promise<Page<BacklogView>> {
    const { items, next } = await this.products.metaPage(query);
    return { items: await pMap(items, (meta) => this.viewOf(meta), { concurrency: READS_AT_ONCE }), next };
  }

  /** For a gauge. Only a product with a list has many events that are never sent, so no other's log is read. */
  async undelivered(meta: ProductMeta): Promise<number> {
    const behind = this.eventsBehind(meta);
    if (behind === 0 || meta.damaged || !meta.product?.waitingList) return behind;
    // A log that cannot be read must not take the other products' figures with it.
    const { neverSent } = await this.count(meta).catch(() => ({ neverSent: 0 }));
    return Math.max(0, behind - neverSent);
  }

  async setCursor(productId: string, after: string | null): Promise<BacklogView> {
    const to = after === null ? START : positionOf(after);
    if (!to) throw invalidRequest("after must be an event's id, or null for the product's start.");
    const meta = await this.store.getProducts([productId])[0]!;
    if (requireProduct(meta).rehearsal) throw invalidRequest('A rehearsal sends no webhooks.');
    return await this.save(meta, to);
  }

  /** The deliverer takes an error that has been cleared for the end of its wait. */
  async retry(productId: string): Promise<BacklogView> {
    const meta = await this.store.getProducts([productId])[0]!;
    requireProduct(meta);
    const [last] = (await this.feed.range(productId, meta.delivered, meta.delivered)).items;
    return await this.save(meta, last ? positionOf(last.id)! : START, meta.delivered);
  }

  private async save(meta: ProductMeta, to: Position, expected?: number): Promise<BacklogView> {
    // The answer is read first, so that no failure after the change can be reported as `busy`.
    const view = await this.viewOf({ ...meta, delivered: to.event, deliveryError: null });
    const inDoubt = (cause: unknown): never => {
      const detail = 'The cursor may have been moved. Repeat the call to be sure.';
      throw new SeckillError('outcome_unknown', detail, undefined, { cause });
    };
    const saved = await this.store.saveDelivery(meta.productId, { expected, to, error: null }).catch(inDoubt);
    if (!saved && expected === undefined)
      throw new SeckillError('cursor_invalid', "This product's log has no event with that id.");
    // The replicas are awaited for a write that follows the cursor's, so they then have the cursor too.
    await requireDurable(this.store, meta).catch(inDoubt);
    return view;
  }

  async viewOf(meta: ProductMeta): Promise<BacklogView> {
    const behind = this.eventsBehind(meta);
    const { neverSent = 0, next = null } = behind === 0 || meta.damaged ? {} : await this.count(meta);
    const undelivered = Math.max(0, behind - neverSent);
    const lastError = undelivered === 0 ? null : meta.damaged ? 'The product is damaged' : meta.deliveryError;
    const rejectedAlone = lastError?.startsWith(REJECTED_ALONE) ?? false;
    return {
      productId: meta.productId,
      undelivered,
      nextEventId: next?.id ?? null,
      nextEvent: next,
      lastError,
      rejectedAlone,
    };
  }

  /** With no receiver, nothing is owed. */
  private eventsBehind({ position, delivered }: ProductMeta): number {
    return this.config.WEBHOOK_URL ? Math.max(0, position.event - delivered) : 0;
  }

  private async count({ productId, product, incarnation, delivered, position }: ProductMeta): Promise<Count> {
    const known = this.counts.get(incarnation);
    const isUsable = known?.delivered === delivered && known.last <= position.event;
    const count: Count = isUsable ? { ...known } : { delivered, last: delivered, neverSent: 0 };
    const goal = Math.min(
      position.event,
      count.last + (product?.waitingList ? EVENTS_PER_LOOK : MAX_PAGE / 10),
    );
    for (; count.last < goal; count.last = Math.min(goal, count.last + MAX_PAGE)) {
      const { items } = await this.feed.range(
        productId,
        count.last + 1,
        Math.min(goal, count.last + MAX_PAGE),
      );
      const sent = items.filter(({ type }) => isSentAsWebhook(type));
      count.neverSent += items.length - sent.length;
      count.next ??= sent[0];
    }
    this.counts.delete(incarnation);
    if (this.counts.set(incarnation, count).size > MAX_REMEMBERED)
      this.counts.delete(this.counts.keys().next().value!);
    return count;
  }
}
