import { Body, Controller, Get, HttpCode, Param, Post, Query, Res } from '@nestjs/common';
import type { Response } from 'express';
import { buyerFor, CalledBy, OpenTo, type Caller } from '../../http/access.js';
import { Describe } from '../../http/describe.js';
import { pageOf, type Page } from '../../http/page.js';
import { OrderBook } from '../books/order-book.js';
import { OrderExport } from '../books/order-export.js';
import { orderView, type OrderView } from '../books/views.js';
import type { OrderCommand } from '../rules/commands.js';
import { StockService } from '../stock.service.js';
import { ConfirmDto, ExtendDto, OrdersQuery } from './dtos.js';
import { ORDER, unless } from './schemas.js';

@Controller('products/:id')
export class OrdersController {
  constructor(
    private readonly stock: StockService,
    private readonly orders: OrderBook,
    private readonly csv: OrderExport,
  ) {}

  @Get('orders')
  @OpenTo('buyers')
  @Describe('List orders, oldest first', { 200: pageOf(ORDER) }, { problems: ['cursor_invalid'] })
  list(
    @Param('id') id: string,
    @Query() query: OrdersQuery,
    @CalledBy() caller: Caller,
  ): Promise<Page<OrderView>> {
    return this.orders.page(id, { ...query, buyerId: buyerFor(caller, query.buyerId) });
  }

  @Get('orders.csv')
  @OpenTo('shop')
  @Describe('Download every order', { 200: 'text/csv' })
  export(@Param('id') id: string, @Res() response: Response): Promise<void> {
    return this.csv.send(id, response);
  }

  @Get('orders/:orderId')
  @OpenTo('buyers')
  @Describe('Read an order', { 200: ORDER })
  find(
    @Param('id') id: string,
    @Param('orderId') orderId: string,
    @CalledBy() caller: Caller,
  ): Promise<OrderView> {
    return this.orders.find(id, orderId, caller.buyerId);
  }

  @Post('orders/:orderId/confirm')
  @OpenTo('shop')
  @Describe('Confirm a held order, once it is paid', { 200: ORDER }, unless('held'))
  @HttpCode(200)
  confirm(
    @Param('id') id: string,
    @Param('orderId') orderId: string,
    @Body() body: ConfirmDto,
  ): Promise<OrderView> {
    return this.change(id, { type: 'confirm', orderId, reference: body.reference ?? null });
  }

  @Post('orders/:orderId/cancel')
  @OpenTo('buyers')
  @Describe('Cancel a held order', { 200: ORDER }, unless('held', 'cancelled', 'expired'))
  @HttpCode(200)
  cancel(
    @Param('id') id: string,
    @Param('orderId') orderId: string,
    @CalledBy() caller: Caller,
  ): Promise<OrderView> {
    return this.change(id, { type: 'cancel', orderId, onlyFor: caller.buyerId });
  }

  @Post('orders/:orderId/extend')
  @OpenTo('shop')
  @Describe("Put off a held order's deadline", { 200: ORDER }, unless('held'))
  @HttpCode(200)
  extend(
    @Param('id') id: string,
    @Param('orderId') orderId: string,
    @Body() body: ExtendDto,
  ): Promise<OrderView> {
    return this.change(id, { type: 'extend', orderId, expiresAt: body.expiresAt.getTime() });
  }

  @Post('orders/:orderId/refund')
  @OpenTo('shop')
  @Describe('Refund a confirmed order', { 200: ORDER }, unless('confirmed', 'refunded'))
  @HttpCode(200)
  refund(@Param('id') id: string, @Param('orderId') orderId: string): Promise<OrderView> {
    return this.change(id, { type: 'refund', orderId });
  }

  private async change(productId: string, command: OrderCommand): Promise<OrderView> {
    return orderView(productId, (await this.stock.run(productId, command)).order);
  }
}
