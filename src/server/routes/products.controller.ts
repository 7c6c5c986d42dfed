import { Body, Controller, Delete, Get, HttpCode, Param, Patch, Post, Put, Query, Res } from '@nestjs/common';
import type { Response } from 'express';
import { OpenTo } from '../http/access.js';
import { Describe } from '../http/describe.js';
import { IdempotencyKey } from '../http/idempotency-key.js';
import { PublicAnswers } from '../http/public-answers.js';
import type { EventPage } from '../../contract/events.js';
import type { AuditReport, Page, ProductView } from '../../contract/views.js';
import {
  CreateProductDto,
  DeleteProductQuery,
  PageQuery,
  RestockDto,
  SetVariantDto,
  UpdateProductDto,
} from '../../stock/input/inputs.js';
import { StockService } from '../../stock/stock.service.js';
import { pageOf } from '../../stock/input/schema.js';
import { EVENT_PAGE } from './event-schemas.js';
import { AUDIT, PRODUCT } from './schemas.js';

@Controller('products')
export class ProductsController {
  constructor(
    private readonly stock: StockService,
    private readonly answers: PublicAnswers,
  ) {}

  @Get()
  @OpenTo('shop')
  @Describe('List products, by id', { 200: pageOf(PRODUCT) })
  list(@Query() query: PageQuery): Promise<Page<ProductView>> {
    return this.stock.listProducts(query);
  }

  @Get(':id')
  @OpenTo('anyone')
  @Describe("Read a product's state and stock", { 200: PRODUCT })
  find(@Param('id') id: string, @Res() response: Response): Promise<void> {
    return this.answers.sendFresh(response, () => this.stock.getProduct(id));
  }

  @Put(':id')
  @OpenTo('shop')
  @Describe('Create a product, once', { 201: PRODUCT, 200: PRODUCT }, { problems: ['product_exists'] })
  async create(
    @Param('id') id: string,
    @Body() body: CreateProductDto,
    @Res({ passthrough: true }) response: Response,
  ): Promise<ProductView> {
    const { replayed, ...product } = await this.stock.createProduct(id, body);
    response.status(replayed ? 200 : 201);
    return product;
  }

  @Patch(':id')
  @OpenTo('shop')
  @Describe('Pause, resume or change the terms; null clears a field', { 200: PRODUCT })
  update(@Param('id') id: string, @Body() body: UpdateProductDto): Promise<ProductView> {
    return this.stock.updateProduct(id, body);
  }

  @Post(':id/restock')
  @OpenTo('shop')
  @Describe(
    'Add or take away units',
    { 200: PRODUCT },
    { keyed: true, problems: ['insufficient_stock', 'unknown_variant'] },
  )
  @HttpCode(200)
  async restock(
    @Param('id') id: string,
    @Body() body: RestockDto,
    @IdempotencyKey() idempotencyKey: string | undefined,
    @Res({ passthrough: true }) response: Response,
  ): Promise<ProductView> {
    const { replayed, ...product } = await this.stock.restock(id, { ...body, idempotencyKey });
    if (replayed) response.setHeader('Idempotent-Replayed', 'true');
    return product;
  }

  @Put(':id/variants/:variantId')
  @OpenTo('shop')
  @Describe(
    'Add a variant with no units, or change its price',
    { 200: PRODUCT },
    { problems: ['unknown_product'] },
  )
  setVariant(
    @Param('id') id: string,
    @Param('variantId') variantId: string,
    @Body() body: SetVariantDto,
  ): Promise<ProductView> {
    return this.stock.setVariant(id, variantId, body);
  }

  @Delete(':id')
  @OpenTo('shop')
  @Describe('Erase a product; with force, its orders too', { 204: null }, { problems: ['product_in_use'] })
  @HttpCode(204)
  erase(@Param('id') id: string, @Query() query: DeleteProductQuery): Promise<void> {
    return this.stock.deleteProduct(id, query);
  }

  @Get(':id/events')
  @OpenTo('shop')
  @Describe('Read events in commit order', { 200: EVENT_PAGE }, { problems: ['cursor_invalid'] })
  events(@Param('id') id: string, @Query() query: PageQuery): Promise<EventPage> {
    return this.stock.listEvents(id, query);
  }

  @Get(':id/audit')
  @OpenTo('shop')
  @Describe('Check the counters, orders and events against each other', { 200: AUDIT })
  audit(@Param('id') id: string): Promise<AuditReport> {
    return this.stock.audit(id);
  }
}
