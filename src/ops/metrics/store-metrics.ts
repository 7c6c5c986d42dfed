import { Injectable } from '@nestjs/common';
import { Gauge, Registry } from 'prom-client';
import { by } from '../../stock/store/deadline.js';
import { StockRedis } from '../../stock/store/stock-redis.js';
import { Checkup } from '../doctor/checkup.js';
import { mastersOf, readInfo, replicasOf } from '../doctor/server-info.js';
import { Survey } from '../survey.js';

const MAX_LABELLED_PRODUCTS = 100;
const READ_MS = 1500;

type NewGauge = (name: string, help: string, ...labelNames: string[]) => Gauge;

/** What Redis holds, read at each scrape. What cannot be read is left out, rather than shown stale. */
@Injectable()
export class StoreMetrics {
  constructor(
    private readonly redis: StockRedis,
    private readonly survey: Survey,
    private readonly checkup: Checkup,
  ) {}

  async read(): Promise<Registry> {
    const registry = new Registry();
    const gauge: NewGauge = (name, help, ...labelNames) =>
      new Gauge({ name, help, labelNames, registers: [registry] });
    const deadline = performance.now() + READ_MS;
    // A service that forbids INFO is still up, so only the products decide that.
    const [stock] = await Promise.allSettled([this.stock(gauge, deadline), this.replicas(gauge, deadline)]);
    const up = stock.status === 'fulfilled' && stock.value;
    gauge('seckill_redis_up', 'Whether every product could be read for this scrape.').set(Number(up));
    const findings = gauge('seckill_doctor_findings', "Findings of the doctor's last round.", 'check');
    for (const { check } of this.checkup.findings ?? []) findings.inc({ check });
    return registry;
  }

  private async stock(gauge: NewGauge, deadline: number): Promise<boolean> {
    const { products, partial } = await by(deadline, this.survey.read());
    const help = `Units of at most ${MAX_LABELLED_PRODUCTS} products, those on sale first.`;
    const units = gauge('seckill_stock_units', help, 'product', 'state');
    for (const product of products.slice(0, MAX_LABELLED_PRODUCTS)) {
      for (const state of ['available', 'held', 'sold'] as const)
        units.set({ product: product.id, state }, product[state]);
    }
    gauge('seckill_products', 'Products that were read, labelled or not.').set(products.length);
    gauge('seckill_webhook_backlog', 'Events of those products that await delivery.').set(
      products.reduce((sum, product) => sum + product.undelivered, 0),
    );
    return !partial;
  }

  private async replicas(gauge: NewGauge, deadline: number): Promise<void> {
    const online = gauge('seckill_replicas', 'Replicas that are online.', 'master');
    const pair = ['master', 'replica'];
    const bytes = gauge('seckill_replica_lag_bytes', 'What a replica has yet to acknowledge.', ...pair);
    const seconds = gauge('seckill_replica_lag_seconds', "Since a replica's last acknowledgement.", ...pair);
    await Promise.allSettled(
      mastersOf(this.redis.client).map(async (server) => {
        const master = server.address;
        const replicas = replicasOf(await by(deadline, readInfo(server, 'replication')));
        online.set({ master }, replicas.filter((replica) => replica.online).length);
        for (const { address: replica, lagBytes, lagSeconds } of replicas) {
          bytes.set({ master, replica }, lagBytes);
          seconds.set({ master, replica }, lagSeconds);
        }
      }),
    );
  }
}
