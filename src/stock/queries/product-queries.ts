import { Inject, Injectable } from '@nestjs/common';
import { Coalescer } from '../../backends/coalescer.js';
import type { Page, ProductView } from '../../contract/views.js';
import { MAX_AVAILABILITY_IDS, type PageQuery } from '../input/inputs.js';
import { StockStore, type ProductMeta } from '../store/store.js';
import { listedProductView } from '../views.js';
import { requireProduct } from './checks.js';

type Read = { meta: ProductMeta; view: ProductView };

/** Reads products. It never takes the lock. */
@Injectable()
export class ProductQueries {
  private readonly storeReads = new Coalescer<string, ProductMeta>(
    (productIds) => this.store.getProducts(productIds),
    MAX_AVAILABILITY_IDS,
  );
  /** Every storefront polls the same product, so they share reads. */
  private readonly reads = new Coalescer<void, Read>(async (readers, productId) => {
    const meta = await this.storeReads.add(productId);
    const read = { meta, view: listedProductView(meta) };
    return readers.map(() => read);
  });

  constructor(@Inject(StockStore) private readonly store: StockStore) {}

  async find(productId: string): Promise<ProductView> {
    const { meta, view } = await this.reads.add(undefined, productId);
    requireProduct(meta);
    return view;
  }

  /** In the order asked for, each once. Unknown ids are left out. */
  async findMany(productIds: string[]): Promise<ProductView[]> {
    const reads = await Promise.all([...new Set(productIds)].map((id) => this.reads.add(undefined, id)));
    return reads.filter(({ meta }) => meta.product || meta.damaged).map(({ view }) => view);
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
