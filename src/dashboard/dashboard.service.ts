import { Injectable } from '@nestjs/common';
import { Config } from '../server/config/config.js';
import type { SaleState } from '../contract/views.js';
import { DoctorService, type ServerFinding } from '../server/monitoring/doctor.service.js';
import { ProductOverview, type ProductSummary } from '../server/monitoring/product-overview.js';
import { asId } from '../stock/input/fields.js';
import { Heartbeat } from './heartbeat.js';
import { instancesOf, trafficOf, type InstanceView, type Traffic } from './heartbeat-stats.js';

const MAX_CARDS = 100;

/** Pausing a product leaves its rank alone, so that its card stays where it is. */
const RANK: Record<SaleState, number> = {
  damaged: 0,
  open: 1,
  paused: 1,
  scheduled: 2,
  sold_out: 3,
  ended: 4,
};

/** All that the page shows. It serves that page alone, and is no part of the API. */
export interface DashboardState {
  /** The store's clock. */
  now: number;
  readOnly: boolean;
  /** Those that match the filter, with live sales first. */
  products: ProductSummary[];
  /** There may be matching products beyond these. */
  more: boolean;
  /** Some products could not be read, as when a shard is down. */
  partial: boolean;
  /** Ids of products, whatever the filter. */
  damaged: string[];
  stuckWebhooks: string[];
  /** Null if there is no receiver. */
  backlog: number | null;
  traffic: Traffic;
  instances: InstanceView[];
  findings: ServerFinding[] | null;
}

@Injectable()
export class DashboardService {
  constructor(
    private readonly config: Config,
    private readonly overview: ProductOverview,
    private readonly heartbeat: Heartbeat,
    private readonly doctor: DoctorService,
  ) {}

  async state(filter: string, readOnly: boolean): Promise<DashboardState> {
    const [{ products, more, partial }, { now, beats }] = await Promise.all([
      this.overview.read(),
      this.heartbeat.read(),
    ]);
    const beyond = more && asId(filter) ? await this.overview.startingWith(filter, MAX_CARDS) : [];
    const matches = matching(filter, [...products, ...beyond]);
    const backlog = products.reduce((sum, { undelivered }) => sum + undelivered, 0);
    return {
      now,
      readOnly,
      products: matches.slice(0, MAX_CARDS),
      more: more || matches.length > MAX_CARDS,
      partial,
      damaged: products.filter(({ state }) => state === 'damaged').map(({ id }) => id),
      stuckWebhooks: products.filter(({ deliveryError }) => deliveryError !== null).map(({ id }) => id),
      backlog: this.config.WEBHOOK_URL === undefined ? null : backlog,
      traffic: trafficOf(beats, now),
      instances: instancesOf(beats, now),
      findings: this.doctor.findings,
    };
  }
}

/** The product whose whole id was typed comes first. */
function matching(filter: string, products: ProductSummary[]): ProductSummary[] {
  const rankOf = ({ id, state, held }: ProductSummary): number =>
    id === filter ? -1 : RANK[state === 'sold_out' && held > 0 ? 'open' : state];
  return [...new Map(products.map((product) => [product.id, product])).values()]
    .filter(({ id }) => id.toLowerCase().includes(filter.toLowerCase()))
    .sort((a, b) => rankOf(a) - rankOf(b) || (a.id < b.id ? -1 : 1));
}
