import { Body, Controller, Delete, Get, HttpCode, Param, Patch, Post, Put, Query, Res } from '@nestjs/common';
import type { Response } from 'express';
import { OpenTo } from '../../http/access.js';
import { Describe } from '../../http/describe.js';
import { IdempotencyKey } from '../../http/idempotency-key.js';
import { pageOf, PageQuery, type Page } from '../../http/page.js';
import { Auditor, type AuditReport } from '../audit/auditor.js';
import { EventFeed } from '../books/event-feed.js';
import { ProductBook } from '../books/product-book.js';
import { productView, type EventView, type ProductView } from '../books/views.js';
import { StockService } from '../stock.service.js';
import { CreateProductDto, DeleteProductQuery, RestockDto, UpdateProductDto } from './dtos.js';
import { AUDIT, EVENT, PRODUCT } from './schemas.js';
import { definitionOf, settingsOf } from './terms.js';

@Controller('products')
export class ProductsController {
  constructor(
    private readonly stock: StockService,
    private readonly products: ProductBook,
    private readonly feed: EventFeed,
    private readonly auditor: Auditor,
  ) {}

  @Get()
  @OpenTo('shop')
  @Describe('List products, by id', { 200: pageOf(PRODUCT) })
  list(@Query() query: PageQuery): Promise<Page<ProductView>> {
    return this.products.page(query, ({ productId, head }) => productView(productId, head));
  }

  @Get(':id')
  @OpenTo('anyone')
  @Describe("Read a product's state and stock", { 200: PRODUCT })
  find(@Param('id') id: string): Promise<ProductView> {
    return this.products.find(id);
  }

  @Put(':id')
  @OpenTo('shop')
  @Describe('Create a product, once', { 201: PRODUCT, 200: PRODUCT }, { problems: ['product_exists'] })
  async create(
    @Param('id') id: string,
    @Body() body: CreateProductDto,
    @Res({ passthrough: true }) response: Response,
  ): Promise<ProductView> {
    const result = await this.stock.run(id, { type: 'create', definition: definitionOf(body) });
    response.status(result.repeated ? 200 : 201);
    return productView(id, result);
  }

  @Patch(':id')
  @OpenTo('shop')
  @Describe('Pause, resume or change the terms; null clears a field', { 200: PRODUCT })
  async update(@Param('id') id: string, @Body() body: UpdateProductDto): Promise<ProductView> {
    return productView(id, await this.stock.run(id, { type: 'update', settings: settingsOf(body) }));
  }

  @Post(':id/restock')
  @OpenTo('shop')
  @Describe('Add or take away units', { 200: PRODUCT }, { keyed: true, problems: ['insufficient_stock'] })
  @HttpCode(200)
  async restock(
    @Param('id') id: string,
    @Body() { delta }: RestockDto,
    @IdempotencyKey() key: string | undefined,
    @Res({ passthrough: true }) response: Response,
  ): Promise<ProductView> {
    const result = await this.stock.run(id, { type: 'restock', delta, key });
    if (result.repeated) response.setHeader('Idempotent-Replayed', 'true');
    return productView(id, result);
  }

  @Delete(':id')
  @OpenTo('shop')
  @Describe('Erase a product; with force, its orders too', { 204: null }, { problems: ['product_in_use'] })
  @HttpCode(204)
  async erase(@Param('id') id: string, @Query() { force }: DeleteProductQuery): Promise<void> {
    await this.stock.run(id, { type: 'erase', force });
  }

  @Get(':id/events')
  @OpenTo('shop')
  @Describe('Read events in commit order', { 200: pageOf(EVENT) }, { problems: ['cursor_invalid'] })
  events(@Param('id') id: string, @Query() query: PageQuery): Promise<Page<EventView>> {
    return this.feed.page(id, query);
  }

  @Get(':id/audit')
  @OpenTo('shop')
  @Describe('Check the counters, orders and events against each other', { 200: AUDIT })
  audit(@Param('id') id: string): Promise<AuditReport> {
    return this.auditor.audit(id);
  }
}
