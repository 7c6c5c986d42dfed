import { Body, Controller, Get, HttpCode, Param, Post, Query, Req, Res } from '@nestjs/common';
import type { Request, Response } from 'express';
import { buyerFor, CalledBy, OpenTo, type Caller } from '../http/access.js';
import { Describe } from '../http/describe.js';
import { callersKeyOf } from '../http/idempotency-key.js';
import type { OwnerInput } from '../../contract/inputs.js';
import type { OrderView, Page } from '../../contract/views.js';
import { ConfirmDto, ExportQuery, ExtendDto, OrdersQuery, RefundDto } from '../../stock/input/inputs.js';
import { StockService } from '../../stock/stock.service.js';
import { pageOf } from '../../stock/input/schema.js';
import { sendCsv } from './csv-download.js';
import { ORDER, unless } from './schemas.js';

@Controller('products/:id')
export class OrdersController {
  constructor(private readonly stock: StockService) {}

  @Get('orders')
  @OpenTo('buyers')
  @Describe('List orders, oldest first', { 200: pageOf(ORDER) }, { problems: ['cursor_invalid'] })
  list(
    @Param('id') id: string,
    @Query() query: OrdersQuery,
    @CalledBy() caller: Caller,
  ): Promise<Page<OrderView>> {
    query.buyerId = buyerFor(caller, query.buyerId);
    return this.stock.listOrders(id, query);
  }

  @Get('orders.csv')
  @OpenTo('shop')
  @Describe('Download the orders', { 200: 'text/csv' })
  export(@Param('id') id: string, @Query() query: ExportQuery, @Res() response: Response): Promise<void> {
    return sendCsv(response, `${id}-orders.csv`, this.stock.exportOrders(id, query));
  }

  @Get('orders/:orderId')
  @OpenTo('buyers')
  @Describe('Read an order', { 200: ORDER })
  find(
    @Param('id') id: string,
    @Param('orderId') orderId: string,
    @CalledBy() caller: Caller,
  ): Promise<OrderView> {
    return this.stock.getOrder(id, orderId, ownerOf(caller));
  }

  @Post('orders/:orderId/confirm')
  @OpenTo('support')
  @Describe('Confirm a held order, once it is paid', { 200: ORDER }, unless('held'))
  @HttpCode(200)
  confirm(
    @Param('id') id: string,
    @Param('orderId') orderId: string,
    @Body() body: ConfirmDto,
  ): Promise<OrderView> {
    return this.stock.confirm(id, orderId, body);
  }

  @Post('orders/:orderId/cancel')
  @OpenTo('buyers')
  @Describe(
    'Cancel a held order',
    { 200: ORDER },
    { problems: [...unless('held', 'cancelled', 'expired').problems, 'limit_reached'] },
  )
  @HttpCode(200)
  cancel(
    @Param('id') id: string,
    @Param('orderId') orderId: string,
    @CalledBy() caller: Caller,
  ): Promise<OrderView> {
    return this.stock.cancel(id, orderId, ownerOf(caller));
  }

  @Post('orders/:orderId/extend')
  @OpenTo('support')
  @Describe("Put off a held order's deadline", { 200: ORDER }, unless('held'))
  @HttpCode(200)
  extend(
    @Param('id') id: string,
    @Param('orderId') orderId: string,
    @Body() body: ExtendDto,
  ): Promise<OrderView> {
    return this.stock.extend(id, orderId, body);
  }

  @Post('orders/:orderId/refund')
  @OpenTo('support')
  @Describe(
    'Refund a confirmed order, or part of it',
    { 200: ORDER },
    { ...unless('confirmed'), keyed: true },
  )
  @HttpCode(200)
  refund(
    @Param('id') id: string,
    @Param('orderId') orderId: string,
    @Body() body: RefundDto,
    @Req() request: Request,
  ): Promise<OrderView> {
    // A refund that names no units ignores the key, even one that is not valid.
    const idempotencyKey = (body.quantity ?? body.items) ? callersKeyOf(request) : undefined;
    return this.stock.refund(id, orderId, { ...body, idempotencyKey });
  }
}

function ownerOf({ role, buyerId }: Caller): OwnerInput {
  return role === 'buyer' ? { buyerId } : {};
}
