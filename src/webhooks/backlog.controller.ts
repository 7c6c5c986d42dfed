import { Controller, Get, Query } from '@nestjs/common';
import { Config } from '../config/config.js';
import { OpenTo } from '../http/access.js';
import { Describe } from '../http/describe.js';
import { pageOf, PageQuery, type Page } from '../http/page.js';
import { COUNT, shape, TEXT } from '../http/schema.js';
import { ProductBook } from '../stock/books/product-book.js';
import type { Head } from '../stock/store/head.js';

const BACKLOG = shape('Backlog', { productId: TEXT, undelivered: COUNT });

/** With no receiver, nothing is owed. */
export function undelivered(config: Config, head: Head): number {
  return config.WEBHOOK_URL ? head.position.event - head.delivered : 0;
}

@Controller('webhooks')
export class BacklogController {
  constructor(
    private readonly config: Config,
    private readonly products: ProductBook,
  ) {}

  @Get('backlog')
  @OpenTo('shop')
  @Describe("Count each product's events that await delivery", { 200: pageOf(BACKLOG) })
  backlog(@Query() query: PageQuery): Promise<Page<{ productId: string; undelivered: number }>> {
    return this.products.page(query, ({ productId, head }) => ({
      productId,
      undelivered: undelivered(this.config, head),
    }));
  }
}
