import { Body, Controller, Get, Param, Post, Query, Req, Res } from '@nestjs/common';
import type { Request, Response } from 'express';
import { asActor, buyerFor, CalledBy, OpenTo, type Caller } from '../http/access.js';
import { Describe, Problems } from '../http/describe.js';
import { callersKeyOf } from '../http/idempotency-key.js';
import type { EventView } from '../../contract/events.js';
import type { Attribution, OwnerInput } from '../../contract/inputs.js';
import type { OrderView, Page } from '../../contract/views.js';
import * as Dto from '../../stock/input/inputs.js';
import { isPartial } from '../../stock/input/to-command.js';
import { TRAITS } from '../../stock/rules/commands.js';
import { StockService } from '../../stock/stock.service.js';
import { pageOf } from '../../stock/input/schema.js';
import { sendCsv } from './csv-download.js';
import { EVENT } from './event-schemas.js';
import { AttributionOf } from './purchase-request.js';
import { ORDER, unless } from './schemas.js';

@Controller('products/:id')
export class OrdersController {
  constructor(private readonly stock: StockService) {}

  @Get('orders')
  @OpenTo('buyers')
  @Describe('List orders, oldest first', { 200: pageOf(ORDER) })
  @Problems('cursor_invalid')
  list(
    @Param('id') id: string,
    @Query() query: Dto.OrdersQuery,
    @CalledBy() caller: Caller,
  ): Promise<Page<OrderView>> {
    query.buyerId = buyerFor(caller, query.buyerId);
    return this.stock.listOrders(id, query);
  }

  @Get('orders.csv')
  @OpenTo('shop')
  @Describe('Download the orders', { 200: 'text/csv' })
  export(@Param('id') id: string, @Query() query: Dto.ExportQuery, @Res() response: Response): Promise<void> {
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

  @Get('orders/:orderId/events')
  @OpenTo('shop')
  @Describe('Read what happened to an order, and who did it', {
    200: { ...pageOf(EVENT), title: 'OrderEventPage' },
  })
  events(
    @Param('id') id: string,
    @Param('orderId') orderId: string,
    @Query() query: Dto.PageQuery,
  ): Promise<Page<EventView>> {
    return this.stock.listOrderEvents(id, orderId, query);
  }

  @Post('orders/:orderId/confirm')
  @OpenTo(TRAITS.confirm.openTo)
  @Describe('Confirm a held order, once it is paid', { 200: ORDER })
  @Problems(...unless('held'), 'amount_mismatch')
  confirm(
    @Param('id') id: string,
    @Param('orderId') orderId: string,
    @Body() body: Dto.ConfirmDto,
    @CalledBy() caller: Caller,
  ): Promise<OrderView> {
    return this.stock.confirm(id, orderId, asActor(caller, body));
  }

  @Post('orders/:orderId/cancel')
  @OpenTo(TRAITS.cancel.openTo)
  @Describe('Cancel a held order', { 200: ORDER }, { fields: Dto.AttributionDto })
  @Problems(...unless('held', 'cancelled', 'expired'), 'limit_reached')
  cancel(
    @Param('id') id: string,
    @Param('orderId') orderId: string,
    @CalledBy() caller: Caller,
    @AttributionOf() by: Attribution,
  ): Promise<OrderView> {
    return this.stock.cancel(id, orderId, { ...ownerOf(caller), ...by });
  }

  @Post('orders/:orderId/extend')
  @OpenTo(TRAITS.extend.openTo)
  @Describe("Put off a held order's deadline", { 200: ORDER })
  @Problems(...unless('held'), 'limit_reached')
  extend(
    @Param('id') id: string,
    @Param('orderId') orderId: string,
    @Body() body: Dto.ExtendDto,
    @CalledBy() caller: Caller,
  ): Promise<OrderView> {
    return this.stock.extend(id, orderId, asActor(caller, body));
  }

  @Post('orders/:orderId/refund')
  @OpenTo(TRAITS.refund.openTo)
  @Describe('Refund a confirmed order, or part of it', { 200: ORDER }, { keyed: true })
  @Problems(...unless('confirmed'), 'changed_meanwhile', 'limit_reached')
  refund(
    @Param('id') id: string,
    @Param('orderId') orderId: string,
    @Body() body: Dto.RefundDto,
    @CalledBy() caller: Caller,
    @Req() request: Request,
  ): Promise<OrderView> {
    // A refund of all that is left ignores the key, even one that is not valid.
    const idempotencyKey = isPartial(body) ? callersKeyOf(request) : undefined;
    return this.stock.refund(id, orderId, { ...asActor(caller, body), idempotencyKey });
  }
}

function ownerOf({ role, buyerId }: Caller): OwnerInput {
  return role === 'buyer' ? { buyerId } : {};
}
