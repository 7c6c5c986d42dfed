import { Body, Controller, Delete, Get, Param, Patch, Post, Put, Query, Req, Res } from '@nestjs/common';
import type { Request, Response } from 'express';
import { asActor, CalledBy, isStaff, OpenTo, type Caller } from '../http/access.js';
import { Describe, Problems } from '../http/describe.js';
import { callersKeyOf } from '../http/idempotency-key.js';
import { PublicAnswers } from '../http/public-answers.js';
import type { EventPage } from '../../contract/events.js';
import type { CreateProductInput } from '../../contract/inputs.js';
import type { AuditReport, Page, ProductView } from '../../contract/views.js';
import * as Dto from '../../stock/input/inputs.js';
import { ProductQueries } from '../../stock/queries/product-queries.js';
import { TRAITS } from '../../stock/rules/commands.js';
import { StockService } from '../../stock/stock.service.js';
import { publicProductView } from '../../stock/views.js';
import { pageOf } from '../../stock/input/schema.js';
import { EVENT_PAGE } from './event-schemas.js';
import { AUDIT, PRODUCT, VARIANT } from './schemas.js';

@Controller('products')
export class ProductsController {
  constructor(
    private readonly stock: StockService,
    private readonly products: ProductQueries,
    private readonly answers: PublicAnswers,
  ) {}

  @Get()
  @OpenTo('shop')
  @Describe('List products, by id', { 200: pageOf(PRODUCT) })
  list(@Query() query: Dto.PageQuery): Promise<Page<ProductView>> {
    return this.stock.listProducts(query);
  }

  @Get(':id')
  @OpenTo('anyone')
  @Describe("Read a product's state and stock", { 200: PRODUCT })
  find(@Param('id') id: string, @CalledBy() caller: Caller, @Res() response: Response): Promise<void> {
    return this.answers.sendFresh(response, async () => {
      const product = await this.stock.getProduct(id);
      return isStaff(caller) ? product : publicProductView(product);
    });
  }

  @Get(':id/variants')
  @OpenTo('anyone')
  @Describe("List a product's variants, each with its state and price", { 200: pageOf(VARIANT) })
  variants(
    @Param('id') id: string,
    @Query() query: Dto.VariantsQuery,
    @CalledBy() caller: Caller,
    @Res() response: Response,
  ): Promise<void> {
    return this.answers.sendCacheable(response, () => this.products.variants(id, query, !isStaff(caller)));
  }

  @Put(':id')
  @OpenTo(TRAITS.create.openTo)
  @Describe('Create a product, once', { 201: PRODUCT, 200: PRODUCT }, { query: Dto.ReopenQuery })
  @Problems('product_exists', 'product_deleted')
  async create(
    @Param('id') id: string,
    @Body() body: Dto.CreateProductDto,
    @Req() request: Request,
    @CalledBy() caller: Caller,
    @Res({ passthrough: true }) response: Response,
  ): Promise<ProductView> {
    const input = { ...asActor(caller, body), reopen: request.query.reopen } as CreateProductInput;
    const { replayed, ...product } = await this.stock.createProduct(id, input);
    response.status(replayed ? 200 : 201);
    return product;
  }

  @Patch(':id')
  @OpenTo(TRAITS.update.openTo)
  @Describe('Change terms, and add or change variants and groups; null clears a term', { 200: PRODUCT })
  @Problems('unknown_variant', 'changed_meanwhile')
  update(
    @Param('id') id: string,
    @Body() body: Dto.UpdateProductDto,
    @CalledBy() caller: Caller,
  ): Promise<ProductView> {
    return this.stock.updateProduct(id, asActor(caller, body));
  }

  @Post(':id/restock')
  @OpenTo(TRAITS.restock.openTo)
  @Describe('Add or take away units; it needs an Idempotency-Key', { 200: PRODUCT }, { keyed: 'required' })
  @Problems('insufficient_stock', 'unknown_variant')
  async restock(
    @Param('id') id: string,
    @Body() body: Dto.RestockDto,
    @Req() request: Request,
    @CalledBy() caller: Caller,
    @Res({ passthrough: true }) response: Response,
  ): Promise<ProductView> {
    const input = { ...asActor(caller, body), idempotencyKey: callersKeyOf(request)! };
    const { replayed, ...product } = await this.stock.restock(id, input);
    if (replayed) response.setHeader('Idempotent-Replayed', 'true');
    return product;
  }

  @Put(':id/stock')
  @OpenTo(TRAITS.setStock.openTo)
  @Describe('Set totals as the warehouse counts them, all or none', { 200: PRODUCT })
  @Problems('unknown_product', 'unknown_variant', 'changed_meanwhile')
  setStock(
    @Param('id') id: string,
    @Body() body: Dto.StockDto,
    @CalledBy() caller: Caller,
  ): Promise<ProductView> {
    return this.stock.setStock(id, asActor(caller, body));
  }

  @Put(':id/variants/:variantId')
  @OpenTo(TRAITS.setVariant.openTo)
  @Describe('Add a variant with no units, or change its price', { 200: PRODUCT })
  @Problems('unknown_product')
  setVariant(
    @Param('id') id: string,
    @Param('variantId') variantId: string,
    @Body() body: Dto.SetVariantDto,
    @CalledBy() caller: Caller,
  ): Promise<ProductView> {
    return this.stock.setVariant(id, variantId, asActor(caller, body));
  }

  @Delete(':id')
  @OpenTo(TRAITS.erase.openTo)
  @Describe('Erase a product; with force, its orders too', { 204: null })
  @Problems('product_in_use', 'webhooks_pending', 'changed_meanwhile')
  erase(@Param('id') id: string, @Query() query: Dto.DeleteProductQuery): Promise<void> {
    return this.stock.deleteProduct(id, query);
  }

  @Get(':id/events')
  @OpenTo('shop')
  @Describe('Read events in commit order', { 200: EVENT_PAGE })
  @Problems('cursor_invalid')
  events(@Param('id') id: string, @Query() query: Dto.PageQuery): Promise<EventPage> {
    return this.stock.listEvents(id, query);
  }

  @Get(':id/audit')
  @OpenTo('shop')
  @Describe('Check the counters, orders and events against each other', { 200: AUDIT })
  audit(@Param('id') id: string): Promise<AuditReport> {
    return this.stock.audit(id);
  }
}
