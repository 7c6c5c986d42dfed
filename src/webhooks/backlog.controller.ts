import { Controller, Get, Query } from '@nestjs/common';
import { Config } from '../config/config.js';
import { OpenTo } from '../http/access.js';
import { Describe } from '../http/describe.js';
import type { Page } from '../contract/views.js';
import { PageQuery } from '../stock/inputs.js';
import { ProductQueries } from '../stock/queries/product-queries.js';
import type { ProductMeta } from '../stock/store/store.js';
import { COUNT, pageOf, shape, TEXT } from '../validation/schema.js';

const BACKLOG = shape('Backlog', { productId: TEXT, undelivered: COUNT });

/** With no receiver, nothing is owed. */
export function undelivered(config: Config, meta: ProductMeta): number {
  return config.WEBHOOK_URL ? meta.position.event - meta.delivered : 0;
}

@Controller('webhooks')
export class BacklogController {
  constructor(
    private readonly config: Config,
    private readonly products: ProductQueries,
  ) {}

  @Get('backlog')
  @OpenTo('shop')
  @Describe("Count each product's events that await delivery", { 200: pageOf(BACKLOG) })
  async backlog(@Query() query: PageQuery): Promise<Page<{ productId: string; undelivered: number }>> {
    const { items, next } = await this.products.metaPage(query);
    return {
      items: items.map((meta) => ({
        productId: meta.productId,
        undelivered: undelivered(this.config, meta),
      })),
      next,
    };
  }
}
