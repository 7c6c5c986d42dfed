import { Inject, Injectable } from '@nestjs/common';
import pMap from 'p-map';
import { shared } from '../../backends/coalescer.js';
import type { ProductView, SaleState } from '../../contract/views.js';
import { eventId, StockStore, type ProductMeta } from '../../stock/store/store.js';
import { listedProductView } from '../../stock/views.js';
import { BacklogService } from '../webhooks/backlog.service.js';

const MAX_PRODUCTS = 1000;
const READS_AT_ONCE = 4;
const MOST_URGENT_FIRST: SaleState[] = ['damaged', 'open', 'paused', 'scheduled', 'sold_out', 'ended'];
/** How long `recent` keeps an overview for each product in it, so that it reads at most 200 products a second. */
const KEEP_MS_PER_PRODUCT = 5;

/** It has no variants, so its cost does not grow with them. */
export interface ProductSummary extends ProductView {
  incarnation: string;
  lastEvent: string;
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
  private kept?: { overview: Overview; until: number };
  readonly read = shared(async () => {
    const overview = await this.readNow();
    this.kept = { overview, until: performance.now() + overview.products.length * KEEP_MS_PER_PRODUCT };
    return overview;
  });

  constructor(
    private readonly backlogs: BacklogService,
    @Inject(StockStore) private readonly store: StockStore,
  ) {}

  /** For pages that poll. With many products it may be some seconds old. */
  async recent(): Promise<Overview> {
    return this.kept && performance.now() < this.kept.until ? this.kept.overview : await this.read();
  }

  /** Those of these products that exist and can be read, as they are now. */
  async metasOf(ids: string[]): Promise<ProductMeta[]> {
    // A shard that is down already shows as `partial`.
    const results = await Promise.allSettled(this.store.getProducts(ids));
    const metas = results.flatMap((result) => (result.status === 'fulfilled' ? [result.value] : []));
    return metas.filter(({ product, damaged }) => product || damaged);
  }

  /** The next `limit` ids that begin with this one, however many products there are. */
  async idsStartingWith(id: string, limit: number): Promise<string[]> {
    const { items } = await this.store.listProducts(id, limit);
    return items.map(({ productId }) => productId).filter((other) => other.startsWith(id));
  }

  private async readNow(): Promise<Overview> {
    const { items, next, failure } = await this.store.listProducts(null, MAX_PRODUCTS);
    const live = next === null ? [] : await this.store.listLiveProducts(MAX_PRODUCTS).catch(() => undefined);
    const metas = new Map([...(live ?? []), ...items].map((meta) => [meta.productId, meta]));
    const products = await this.summariesOf([...metas.values()]);
    products.sort((a, b) => urgencyOf(a) - urgencyOf(b));
    return {
      products: products.slice(0, MAX_PRODUCTS),
      more: next !== null,
      partial: failure !== undefined || live === undefined,
    };
  }

  summariesOf(metas: ProductMeta[]): Promise<ProductSummary[]> {
    return pMap(metas, (meta) => this.summaryOf(meta), { concurrency: READS_AT_ONCE });
  }

  private async summaryOf(meta: ProductMeta): Promise<ProductSummary> {
    const count = await this.backlogs.undelivered(meta);
    return {
      ...listedProductView(meta),
      incarnation: meta.incarnation,
      lastEvent: eventId(meta.position),
      undelivered: count,
      deliveryError: count > 0 ? meta.deliveryError : null,
    };
  }
}

/** A product that is sold out while buyers are still paying is in the middle of its sale. */
function urgencyOf({ state, held }: ProductView): number {
  return MOST_URGENT_FIRST.indexOf(state === 'sold_out' && held > 0 ? 'open' : state);
}
