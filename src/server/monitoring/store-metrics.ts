import { Inject, Injectable } from '@nestjs/common';
import { Gauge, Registry } from 'prom-client';
import { withTimeout } from '../../backends/timeout.js';
import type { ProductView } from '../../contract/views.js';
import { ProductQueries } from '../../stock/queries/product-queries.js';
import { StockStore } from '../../stock/store/store.js';
import { ProductOverview } from './product-overview.js';

const MAX_LABELLED_PRODUCTS = 100;
const MAX_LABELLED_VARIANTS = 500;
const UNIT_STATES = ['available', 'held', 'sold'] as const;
const READ_MS = 1500;

type NewGauge = (name: string, help: string, ...labelNames: string[]) => Gauge;

/** What the store holds, read at each scrape. What cannot be read is left out, rather than shown stale. */
@Injectable()
export class StoreMetrics {
  constructor(
    @Inject(StockStore) private readonly store: StockStore,
    private readonly overview: ProductOverview,
    private readonly products: ProductQueries,
  ) {}

  async read(): Promise<Registry> {
    const registry = new Registry();
    const gauge: NewGauge = (name, help, ...labelNames) =>
      new Gauge({ name, help, labelNames, registers: [registry] });
    // A service that forbids INFO is still up, so only the products decide that.
    const [stock] = await Promise.allSettled([this.stock(gauge), this.replicas(gauge)]);
    const up = stock.status === 'fulfilled' && stock.value;
    gauge('seckill_store_up', 'Whether every product could be read for this scrape.').set(Number(up));
    const findings = gauge(
      'seckill_doctor_findings',
      "The doctor's findings that no setting accepts.",
      'check',
    );
    for (const { check, status } of this.store.monitor.findings() ?? [])
      if (status !== 'accepted') findings.inc({ check });
    return registry;
  }

  private async stock(gauge: NewGauge): Promise<boolean> {
    const { products, partial } = await withTimeout(READ_MS, this.overview.read());
    const whole = products.filter(({ state }) => state !== 'damaged');
    gauge('seckill_damaged_products', 'Products that have lost data, and cannot be sold.').set(
      products.length - whole.length,
    );
    const labelled = whole.slice(0, MAX_LABELLED_PRODUCTS);
    setProductGauges(gauge, await withTimeout(READ_MS, this.withVariants(labelled)));
    gauge('seckill_products', 'Products that were read, labelled or not.').set(products.length);
    gauge('seckill_webhook_backlog', 'Events of those products that await delivery.').set(
      products.reduce((sum, product) => sum + product.undelivered, 0),
    );
    return !partial;
  }

  /** Reads only the variants that are labelled. A product has all or none, so that a sum over them is never short. */
  private withVariants(products: ProductView[]): Promise<ProductView[]> {
    let room = MAX_LABELLED_VARIANTS;
    return Promise.all(
      products.map(async (product) => {
        if (!product.variantCount || product.variantCount > room) return product;
        room -= product.variantCount;
        // It may have been deleted meanwhile.
        return await this.products.find(product.id).catch(() => product);
      }),
    );
  }

  private async replicas(gauge: NewGauge): Promise<void> {
    const online = gauge('seckill_replicas', 'Replicas that are online.', 'master');
    const pair = ['master', 'replica'];
    const bytes = gauge('seckill_replica_lag_bytes', 'What a replica has yet to acknowledge.', ...pair);
    const seconds = gauge('seckill_replica_lag_seconds', "Since a replica's last acknowledgement.", ...pair);
    for (const { master, replicas } of await this.store.monitor.replicas(READ_MS)) {
      online.set({ master }, replicas.filter((replica) => replica.online).length);
      for (const { address: replica, lagBytes, lagSeconds } of replicas) {
        bytes.set({ master, replica }, lagBytes);
        seconds.set({ master, replica }, lagSeconds);
      }
    }
  }
}

function setProductGauges(gauge: NewGauge, products: ProductView[]): void {
  const ofProducts = `of at most ${MAX_LABELLED_PRODUCTS} products, those on sale first.`;
  const units = gauge('seckill_stock_units', `Units ${ofProducts}`, 'product', 'state');
  const entries = gauge('seckill_waiting_entries', `Waiting entries ${ofProducts}`, 'product');
  const ofVariants = `Units of at most ${MAX_LABELLED_VARIANTS} variants of those products.`;
  const variantUnits = gauge('seckill_variant_units', ofVariants, 'product', 'variant', 'state');

  for (const { id: product, variants = [], waiting, ...counters } of products) {
    for (const state of UNIT_STATES) units.set({ product, state }, counters[state]);
    if (waiting !== undefined) entries.set({ product }, waiting);
    for (const variant of variants)
      for (const state of UNIT_STATES)
        variantUnits.set({ product, variant: variant.id, state }, variant[state]);
  }
}
