import { Inject, Injectable } from '@nestjs/common';
import { Coalescer } from '../../backends/coalescer.js';
import { Config } from '../config/config.js';
import type { ProductView, SaleState } from '../../contract/views.js';
import { StockStore, type ProductMeta } from '../../stock/store/store.js';
import { listedProductView } from '../../stock/views.js';
import { undelivered } from '../webhooks/backlog.service.js';

const MAX_PRODUCTS = 1000;
const MOST_URGENT_FIRST: SaleState[] = ['damaged', 'open', 'scheduled', 'paused', 'sold_out', 'ended'];

export interface ProductSummary extends ProductView {
  undelivered: number;
  /** Why the next webhook could not be delivered. */
  deliveryError: string | null;
}

export interface Overview {
  /** At most MAX_PRODUCTS: the live ones, and then the first by id. The most urgent come first. */
  products: ProductSummary[];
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

  /** The product with this id and the next `limit` whose ids begin with it, however many products there are. */
  async startingWith(id: string, limit: number): Promise<ProductSummary[]> {
    const [exact, { items }] = await Promise.all([
      // A shard that is down already shows as `partial`.
      this.store.getProducts([id])[0]!.then(
        (meta) => [meta],
        () => [],
      ),
      this.store.listProducts(id, limit),
    ]);
    return [...exact, ...items]
      .filter(({ productId, product, damaged }) => productId.startsWith(id) && (product || damaged))
      .map((meta) => this.summaryOf(meta));
  }

  private async readNow(): Promise<Overview> {
    const { items, next, failure } = await this.store.listProducts(null, MAX_PRODUCTS);
    const live = next === null ? [] : await this.store.listLiveProducts(MAX_PRODUCTS).catch(() => undefined);
    const metas = new Map([...(live ?? []), ...items].map((meta) => [meta.productId, meta]));
    const products = [...metas.values()].map((meta) => this.summaryOf(meta));
    products.sort((a, b) => urgencyOf(a) - urgencyOf(b));
    return {
      products: products.slice(0, MAX_PRODUCTS),
      more: next !== null,
      partial: failure !== undefined || live === undefined,
    };
  }

  private summaryOf(meta: ProductMeta): ProductSummary {
    const count = Math.max(0, undelivered(this.config, meta));
    return {
      ...listedProductView(meta),
      undelivered: count,
      deliveryError: count > 0 ? meta.deliveryError : null,
    };
  }
}

/** A product that is sold out while buyers are still paying is in the middle of its sale. */
function urgencyOf({ state, held }: ProductView): number {
  return MOST_URGENT_FIRST.indexOf(state === 'sold_out' && held > 0 ? 'open' : state);
}
