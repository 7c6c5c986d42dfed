import { Injectable } from '@nestjs/common';
import type { Page, PageQuery } from '../../http/page.js';
import { Catalogue, type Listing } from '../store/catalogue.js';
import { Gatherer } from '../store/gatherer.js';
import { StockRedis } from '../store/stock-redis.js';
import { existing } from './existing.js';
import { productView, type ProductView } from './views.js';

/** Reads products. It never takes the lock. */
@Injectable()
export class ProductBook {
  /** Every storefront polls the same product, so they share reads. */
  private readonly reads = new Gatherer<void, ProductView>(async (productId, readers) => {
    const [head] = await this.redis.look(this.redis.keysOf(productId));
    const view = productView(productId, existing(productId, head));
    return readers.map(() => view);
  });

  constructor(
    private readonly redis: StockRedis,
    private readonly catalogue: Catalogue,
  ) {}

  find(productId: string): Promise<ProductView> {
    return this.reads.join(productId);
  }

  /** A page of products in order of id, each as `show` presents it. */
  async page<Item>({ cursor, limit }: PageQuery, show: (listing: Listing) => Item): Promise<Page<Item>> {
    const afterId = cursor === undefined ? null : Buffer.from(cursor, 'base64url').toString();
    const { items, next, failure } = await this.catalogue.page(afterId, limit);
    if (failure) throw failure;
    return { items: items.map(show), next: next === null ? null : Buffer.from(next).toString('base64url') };
  }
}
