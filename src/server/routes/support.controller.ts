import { Controller, Get, Query, Res } from '@nestjs/common';
import type { Response } from 'express';
import type { OrderView, Page } from '../../contract/views.js';
import { FindOrdersQuery, LedgerQuery } from '../../stock/input/inputs.js';
import { pageOf } from '../../stock/input/schema.js';
import { StockService } from '../../stock/stock.service.js';
import { OpenTo } from '../http/access.js';
import { Describe, Problems } from '../http/describe.js';
import { sendCsv } from './csv-download.js';
import { ORDER } from './schemas.js';

/** The routes that look at all products. */
@Controller()
export class SupportController {
  constructor(private readonly stock: StockService) {}

  @Get('orders')
  @OpenTo('shop')
  @Describe('Find orders in all products, by buyer, reference or id', { 200: pageOf(ORDER) })
  @Problems('cursor_invalid')
  findOrders(@Query() query: FindOrdersQuery): Promise<Page<OrderView>> {
    return this.stock.findOrders(query);
  }

  @Get('ledger.csv')
  @OpenTo('shop')
  @Describe('Download every payment and refund', { 200: 'text/csv' })
  @Problems('unknown_product')
  ledger(@Query() query: LedgerQuery, @Res() response: Response): Promise<void> {
    return sendCsv(response, 'ledger.csv', this.stock.exportLedger(query));
  }
}
