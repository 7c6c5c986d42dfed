import { Inject, Injectable } from '@nestjs/common';
import type { OrderView, Page } from '../../contract/views.js';
import { MAX_PAGE, type OrdersQuery } from '../input/inputs.js';
import { UNKNOWN_ORDER } from '../rules/results.js';
import { hasLapsed, orderNumber } from '../rules/model.js';
import { StockStore, type OrderRange } from '../store/store.js';
import { Sweeper } from '../sweeper.js';
import { errorOf, orderView } from '../views.js';
import { cursorInvalid, cursorMalformed, requireDurable, requireProduct } from './checks.js';

/** Status and reference have no index, so a page that filters by one looks at this many orders and then stops short. */
const MAX_EXAMINED = 10_000;

/** Reads orders, oldest first. The cursor is the id of the last order that was looked at. */
@Injectable()
export class OrderQueries {
  constructor(
    @Inject(StockStore) private readonly store: StockStore,
    private readonly sweeper: Sweeper,
  ) {}

  /** With `onlyFor`, another buyer's order counts as unknown. */
  async find(productId: string, orderId: string, onlyFor?: string): Promise<OrderView> {
    const { meta, anchor: order } = await this.read(productId, { after: orderNumber(orderId), limit: 0 });
    // A primary that has been replaced lacks the newer orders, so a 404 waits too.
    await requireDurable(this.store, meta);
    if (order?.id !== orderId || (onlyFor !== undefined && order.buyerId !== onlyFor))
      throw errorOf(productId, UNKNOWN_ORDER);
    return orderView(productId, order);
  }

  async page(
    productId: string,
    { cursor, limit, buyerId, status, reference }: OrdersQuery,
  ): Promise<Page<OrderView>> {
    if (cursor !== undefined && orderNumber(cursor) === 0) throw cursorMalformed();
    const step = (status ?? reference) === undefined ? limit : MAX_PAGE;
    const items: OrderView[] = [];
    let next = cursor ?? null;
    for (let examined = step; ; examined += step) {
      const { meta, anchor, orders } = await this.read(productId, {
        after: orderNumber(next ?? ''),
        limit: step + 1,
        buyerId,
      });
      if (next !== null && anchor?.id !== next) throw cursorInvalid();
      let taken = 0;
      while (taken < Math.min(step, orders.length) && items.length < limit) {
        const order = orders[taken++]!;
        if (order.status === (status ?? order.status) && order.reference === (reference ?? order.reference))
          items.push(orderView(productId, order));
      }
      next = taken < orders.length ? orders[taken - 1]!.id : null;
      if (next === null || items.length === limit || examined >= MAX_EXAMINED) {
        await requireDurable(this.store, meta);
        return { items, next };
      }
    }
  }

  /**
   * The shop refunds on `expired`, so a lapsed hold is shown as expired only once that is committed. While the
   * store refuses writes, it is shown as it is stored: held, with a deadline that has passed.
   */
  private async read(productId: string, range: OrderRange): ReturnType<StockStore['listOrders']> {
    let found = await this.store.listOrders(productId, range);
    requireProduct(found.meta);
    const { meta, anchor, orders } = found;
    if ([anchor, ...orders].some((order) => order && hasLapsed(order, meta.now))) {
      await this.sweeper.catchUp(productId);
      found = await this.store.listOrders(productId, range);
      requireProduct(found.meta);
    }
    return found;
  }
}
