import { Injectable } from '@nestjs/common';
import { cursorInvalid, MAX_PAGE, type Page } from '../../http/page.js';
import { Problem } from '../../http/problem.js';
import { UNKNOWN_ORDER } from '../rules/commands.js';
import { hasLapsed, orderNumber, type Order, type OrderStatus } from '../rules/model.js';
import { StockService } from '../stock.service.js';
import { afterBuyer, decodeBuyerOrder, decodeOrder, encodeBuyerOrder } from '../store/format.js';
import type { ProductHead } from '../store/head.js';
import { Replicas } from '../store/replicas.js';
import { StockRedis } from '../store/stock-redis.js';
import { existing } from './existing.js';
import { orderView, problemOf, type OrderView } from './views.js';

/** Status has no index, so a page that filters by it looks at this many orders and then stops short. */
const MAX_EXAMINED = 10_000;

export interface OrderSearch {
  cursor?: string;
  limit: number;
  buyerId?: string;
  status?: OrderStatus;
}

/** Reads orders, oldest first. The cursor is the id of the last order that was looked at. */
@Injectable()
export class OrderBook {
  constructor(
    private readonly redis: StockRedis,
    private readonly replicas: Replicas,
    private readonly stock: StockService,
  ) {}

  /** With `onlyFor`, another buyer's order counts as unknown. */
  async find(productId: string, orderId: string, onlyFor?: string): Promise<OrderView> {
    const { head, orders } = await this.read(productId, [orderNumber(orderId)]);
    const [order] = orders;
    if (order?.id !== orderId || (onlyFor !== undefined && order.buyerId !== onlyFor)) {
      throw problemOf(productId, UNKNOWN_ORDER);
    }
    await this.replicas.require(productId, head.position);
    return orderView(productId, order);
  }

  async page(productId: string, { cursor, limit, buyerId, status }: OrderSearch): Promise<Page<OrderView>> {
    if (cursor !== undefined && orderNumber(cursor) === 0) {
      throw Problem.invalid('cursor must be the `next` of an earlier page.');
    }
    const step = status === undefined ? limit : MAX_PAGE;
    const items: OrderView[] = [];
    let next = cursor ?? null;
    for (let examined = step; ; examined += step) {
      const { head, orders } = await this.after(productId, next, step + 1, buyerId);
      let taken = 0;
      while (taken < Math.min(step, orders.length) && items.length < limit) {
        const order = orders[taken++]!;
        if (status === undefined || order.status === status) items.push(orderView(productId, order));
      }
      next = taken < orders.length ? orders[taken - 1]!.id : null;
      if (next === null || items.length === limit || examined >= MAX_EXAMINED) {
        await this.replicas.require(productId, head.position);
        return { items, next };
      }
    }
  }

  private async after(
    productId: string,
    cursor: string | null,
    count: number,
    buyerId?: string,
  ): Promise<Orders> {
    const last = cursor === null ? 0 : orderNumber(cursor);
    const numbers =
      buyerId === undefined
        ? Array.from({ length: count }, (_, i) => last + 1 + i)
        : await this.numbersOf(productId, buyerId, last, count);
    const { head, orders } = await this.read(productId, [last, ...numbers]);
    if (cursor !== null && orders.shift()?.id !== cursor) throw cursorInvalid();
    // Between the two reads, the product may have been made anew and the numbers gone to others.
    return {
      head,
      orders: buyerId === undefined ? orders : orders.filter((order) => order.buyerId === buyerId),
    };
  }

  private async numbersOf(
    productId: string,
    buyerId: string,
    last: number,
    count: number,
  ): Promise<number[]> {
    const keys = this.redis.keysOf(productId);
    const range = [`(${encodeBuyerOrder(buyerId, last)}`, afterBuyer(buyerId), 'BYLEX', 'LIMIT', 0, count];
    const [, entries] = await this.redis.look<[string[]]>(keys, ['ZRANGE', keys.buyerOrders, ...range]);
    return entries.map((entry) => decodeBuyerOrder(entry).number);
  }

  /** The shop refunds on `expired`, so a lapsed hold is shown only after its expiry is committed. */
  private async read(productId: string, numbers: number[], swept = false): Promise<Orders> {
    const keys = this.redis.keysOf(productId);
    const [found, stored] = await this.redis.look<[(string | null)[]]>(keys, [
      'HMGET',
      keys.orders,
      ...numbers,
    ]);
    const head = existing(productId, found);
    const orders = stored.filter((text) => text !== null).map(decodeOrder);
    if (swept || !orders.some((order) => hasLapsed(order, head.now))) return { head, orders };
    await this.stock.run(productId, { type: 'sweep' });
    return this.read(productId, numbers, true);
  }
}

interface Orders {
  head: ProductHead;
  orders: Order[];
}
