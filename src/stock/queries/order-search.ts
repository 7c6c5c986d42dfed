import { Inject, Injectable } from '@nestjs/common';
import { pMapIterable } from 'p-map';
import { invalidRequest, SeckillError } from '../../contract/errors.js';
import type { OrderView, Page } from '../../contract/views.js';
import type { FindOrdersQuery } from '../input/inputs.js';
import { orderNumber } from '../rules/model.js';
import { StockStore } from '../store/store.js';
import { cursorOfId, idOfCursor } from './checks.js';
import { OrderQueries } from './order-queries.js';

/** A page looks at this many products, and then stops short. */
const PRODUCTS_PER_PAGE = 200;
const READS_AT_ONCE = 8;
const NOTHING: Page<OrderView> = { items: [], next: null };

/** Finds orders in all products, by the index of each. The cursor is a product and, if it has more, its own cursor. */
@Injectable()
export class OrderSearch {
  constructor(
    @Inject(StockStore) private readonly store: StockStore,
    private readonly orders: OrderQueries,
  ) {}

  async page(query: FindOrdersQuery): Promise<Page<OrderView>> {
    const { cursor, limit, buyerId, reference, orderId } = query;
    if ((buyerId ?? reference ?? orderId) === undefined)
      throw invalidRequest('Give buyerId, reference or orderId.');
    const [afterId = null, resumeAt] = idOfCursor(cursor)?.split('\n') ?? [];
    const { items: metas, next, failure } = await this.store.listProducts(afterId, PRODUCTS_PER_PAGE);
    if (failure) throw failure;
    const fewestOrders = orderId === undefined ? 1 : orderNumber(orderId);
    const places = metas
      .filter(({ product, damaged }) => !damaged && product!.orderCount >= fewestOrders)
      .map(({ productId }) => ({ productId, cursor: undefined as string | undefined }));
    if (resumeAt) places.unshift({ productId: afterId!, cursor: resumeAt });

    const items: OrderView[] = [];
    const search = async ({
      productId,
      cursor,
    }: (typeof places)[number]): Promise<[string, Page<OrderView>]> => [
      productId,
      await this.inProduct(productId, { ...query, cursor }).catch(nothingIfUnknown),
    ];
    for await (const [productId, page] of pMapIterable(places, search, { concurrency: READS_AT_ONCE })) {
      const taken = page.items.slice(0, limit - items.length);
      items.push(...taken);
      const more = taken.length < page.items.length ? taken.at(-1)!.id : page.next;
      if (more !== null || items.length === limit)
        return { items, next: cursorOfId(`${productId}\n${more ?? ''}`) };
    }
    return { items, next: cursorOfId(next) };
  }

  private async inProduct(
    productId: string,
    { orderId, ...query }: FindOrdersQuery,
  ): Promise<Page<OrderView>> {
    if (orderId === undefined) return await this.orders.page(productId, query);
    const order = await this.orders.find(productId, orderId, query.buyerId);
    return (query.reference ?? order.reference) === order.reference
      ? { items: [order], next: null }
      : NOTHING;
  }
}

/** Most products lack the order, and one may have been deleted since it was listed. */
function nothingIfUnknown(error: unknown): Page<OrderView> {
  if (error instanceof SeckillError && error.status === 404) return NOTHING;
  throw error;
}
