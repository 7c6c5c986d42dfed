import { Inject, Injectable } from '@nestjs/common';
import pMap from 'p-map';
import type { EventView } from '../../contract/events.js';
import type { OrderView, Page } from '../../contract/views.js';
import { MAX_PAGE, type OrdersQuery, type PageQuery } from '../input/inputs.js';
import { STILL_INDEXING, UNKNOWN_ORDER } from '../rules/results.js';
import { hasLapsed, orderNumber, type Order } from '../rules/model.js';
import { INDEX, indexedNumber, readSetOf } from '../rules/read-set.js';
import { positionOf, StockStore, type OrderRange, type ProductMeta } from '../store/store.js';
import { Sweeper } from '../sweeper.js';
import { errorOf, orderView } from '../views.js';
import { cursorInvalid, cursorMalformed, requireDurable, requireProduct } from './checks.js';
import { EventFeed } from './event-feed.js';

/** A status has no index, so a page that filters by one looks at this many orders and then stops short. */
const MAX_EXAMINED = 10_000;
const READS_AT_ONCE = 4;

type Range = OrderRange & { reference?: string };
type Found = Awaited<ReturnType<StockStore['listOrders']>>;

/** Reads orders, oldest first. The cursor is the id of the last order that was looked at. */
@Injectable()
export class OrderQueries {
  constructor(
    @Inject(StockStore) private readonly store: StockStore,
    private readonly sweeper: Sweeper,
    private readonly feed: EventFeed,
  ) {}

  /** With `onlyFor`, another buyer's order counts as unknown. */
  async find(productId: string, orderId: string, onlyFor?: string): Promise<OrderView> {
    return orderView(productId, (await this.require(productId, orderId, onlyFor)).order);
  }

  /** Oldest first. The cursor is the id of the last event. */
  async events(productId: string, orderId: string, { cursor, limit }: PageQuery): Promise<Page<EventView>> {
    const after = cursor === undefined ? 0 : positionOf(cursor)?.event;
    if (after === undefined) throw cursorMalformed();
    const { meta, order } = await this.require(productId, orderId);
    if (order.number <= (meta.product!.backfill?.lastOrder ?? 0)) throw errorOf(productId, STILL_INDEXING);
    const numbers = order.events?.filter((number) => number > after) ?? [];
    const read = async (number: number): Promise<EventView[]> =>
      (await this.feed.range(productId, number, number)).items;
    const items = (await pMap(numbers.slice(0, limit), read, { concurrency: READS_AT_ONCE })).flat();
    return { items, next: numbers.length > limit ? items.at(-1)!.id : null };
  }

  /** Those that exist, as they are stored. */
  async byNumber(productId: string, orderNumbers: number[]): Promise<{ meta: ProductMeta; orders: Order[] }> {
    const { meta, state } = await this.store.read([{ ...readSetOf(productId), orderNumbers }])[0]!;
    const orders = orderNumbers.map((number) => state.orders.get(number));
    return { meta, orders: orders.filter((order) => typeof order === 'object') };
  }

  async page(productId: string, { cursor, limit, ...filters }: OrdersQuery): Promise<Page<OrderView>> {
    const { buyerId, status, reference } = filters;
    if (cursor !== undefined && orderNumber(cursor) === 0) throw cursorMalformed();
    const step = (status ?? reference) === undefined ? limit : MAX_PAGE;
    const items: OrderView[] = [];
    let next = cursor ?? null;
    for (let examined = step; ; examined += step) {
      const { meta, anchor, orders } = await this.read(productId, {
        after: orderNumber(next ?? ''),
        limit: step + 1,
        buyerId,
        reference,
      });
      if (next !== null && anchor?.id !== next) throw cursorInvalid();
      let taken = 0;
      while (taken < Math.min(step, orders.length) && items.length < limit) {
        const order = orders[taken++]!;
        const matches = (name: keyof typeof filters): boolean =>
          order[name] === (filters[name] ?? order[name]);
        if (matches('status') && matches('reference') && matches('buyerId'))
          items.push(orderView(productId, order));
      }
      next = taken < orders.length ? orders[taken - 1]!.id : null;
      if (next === null || items.length === limit || examined >= MAX_EXAMINED) {
        await requireDurable(this.store, meta);
        return { items, next };
      }
    }
  }

  private async require(
    productId: string,
    orderId: string,
    onlyFor?: string,
  ): Promise<{ meta: ProductMeta; order: Order }> {
    const { meta, anchor: order } = await this.read(productId, { after: orderNumber(orderId), limit: 0 });
    // A primary that has been replaced lacks the newer orders, so a 404 waits too.
    await requireDurable(this.store, meta);
    if (order?.id !== orderId || (onlyFor !== undefined && order.buyerId !== onlyFor))
      throw errorOf(productId, UNKNOWN_ORDER);
    return { meta, order };
  }

  /**
   * The shop refunds on `expired`, so a lapsed hold is shown as expired only once that is committed. While the
   * store refuses writes, it is shown as it is stored: held, with a deadline that has passed.
   */
  private async read(productId: string, range: Range): Promise<Found> {
    let found = await this.readStored(productId, range);
    requireProduct(found.meta);
    const { meta, anchor, orders } = found;
    if ([anchor, ...orders].some((order) => order && hasLapsed(order, meta.now))) {
      await this.sweeper.catchUp(productId);
      found = await this.readStored(productId, range);
      requireProduct(found.meta);
    }
    return found;
  }

  /** It may give orders with another reference too. */
  private async readStored(productId: string, { reference, ...range }: Range): Promise<Found> {
    if (reference === undefined) return await this.store.listOrders(productId, range);
    const { after, limit } = range;
    const prefix = INDEX.reference(reference);
    const listed = await this.store.listIndex(productId, { prefix, after: indexedNumber(after), limit });
    // The index lacks an earlier release's orders until the backfill is done.
    if (listed.meta.product?.backfill) return await this.store.listOrders(productId, range);
    if (after === 0 && listed.found.length === 0) return { meta: listed.meta, orders: [] };
    const { meta, orders } = await this.byNumber(productId, [
      after,
      ...listed.found.map((text) => parseInt(text, 36)),
    ]);
    return { meta, anchor: orders[0]?.number === after ? orders.shift() : undefined, orders };
  }
}
