import { Inject, Injectable } from '@nestjs/common';
import { Coalescer } from '../async/coalescer.js';
import { Config } from '../config/config.js';
import type { ProductView, SaleState } from '../contract/views.js';
import { StockStore } from '../stock/store/store.js';
import { listedProductView } from '../stock/views.js';
import { undelivered } from '../webhooks/backlog.service.js';

const MAX_PRODUCTS = 1000;
const MOST_URGENT_FIRST: SaleState[] = ['damaged', 'open', 'scheduled', 'paused', 'sold_out', 'ended'];

export interface Overview {
  /** At most MAX_PRODUCTS: the live ones, and then the first by id. The most urgent come first. */
  products: (ProductView & { undelivered: number })[];
  /** There are products beyond these. */
  more: boolean;
  /** Some could not be read, as when a shard is down. */
  partial: boolean;
}

/** Reads the products for the metrics and the dashboard. Callers who ask together share one read. */
@Injectable()
export class ProductOverview {
  private readonly reads = new Coalescer<void, Overview>(async (readers) => {
    const overview = await this.readNow();
    return readers.map(() => overview);
  });

  constructor(
    private readonly config: Config,
    @Inject(StockStore) private readonly store: StockStore,
  ) {}

  read(): Promise<Overview> {
    return this.reads.add();
  }

  private async readNow(): Promise<Overview> {
    const { items, next, failure } = await this.store.listProducts(null, MAX_PRODUCTS);
    const live = next === null ? [] : await this.store.listLiveProducts(MAX_PRODUCTS);
    const products = [...new Map([...live, ...items].map((meta) => [meta.productId, meta])).values()]
      .map((meta) => ({ ...listedProductView(meta), undelivered: undelivered(this.config, meta) }))
      .sort((a, b) => MOST_URGENT_FIRST.indexOf(a.state) - MOST_URGENT_FIRST.indexOf(b.state));
    return { products: products.slice(0, MAX_PRODUCTS), more: next !== null, partial: failure !== undefined };
  }
}
