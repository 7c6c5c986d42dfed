import { Inject, Injectable } from '@nestjs/common';
import { Coalescer } from '../../async/coalescer.js';
import type { Page, ProductView } from '../../contract/views.js';
import type { PageQuery } from '../inputs.js';
import { StockStore, type ProductMeta } from '../store/store.js';
import { listedProductView, productView } from '../views.js';
import { requireProduct } from './checks.js';

/** Reads products. It never takes the lock. */
@Injectable()
export class ProductQueries {
  /** Every storefront polls the same product, so they share reads. */
  private readonly reads = new Coalescer<void, ProductView>(async (readers, productId) => {
    const meta = await this.store.getProducts([productId])[0]!;
    const view = productView(productId, { product: requireProduct(meta), now: meta.now });
    return readers.map(() => view);
  });

  constructor(@Inject(StockStore) private readonly store: StockStore) {}

  find(productId: string): Promise<ProductView> {
    return this.reads.add(undefined, productId);
  }

  async page(query: PageQuery): Promise<Page<ProductView>> {
    const { items, next } = await this.metaPage(query);
    return { items: items.map(listedProductView), next };
  }

  /** A page of products in order of id, as the store has them. */
  async metaPage({ cursor, limit }: PageQuery): Promise<Page<ProductMeta>> {
    const afterId = cursor === undefined ? null : Buffer.from(cursor, 'base64url').toString();
    const { items, next, failure } = await this.store.listProducts(afterId, limit);
    if (failure) throw failure;
    return { items, next: next === null ? null : Buffer.from(next).toString('base64url') };
  }
}
