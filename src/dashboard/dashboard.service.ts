import { Inject, Injectable } from '@nestjs/common';
import type { BacklogView } from '../contract/webhooks.js';
import { Config } from '../server/config/config.js';
import { ProductOverview, type ProductSummary } from '../server/monitoring/product-overview.js';
import { BacklogService } from '../server/webhooks/backlog.service.js';
import { asId } from '../stock/input/fields.js';
import type { ServerFinding } from '../stock/store/services.js';
import { StockStore } from '../stock/store/store.js';
import { Heartbeat } from './heartbeat.js';
import { instancesOf, trafficOf, type InstanceView, type Traffic } from './heartbeat-stats.js';

const MAX_LISTED = 100;

/** One product, or those whose ids have the filter in them. */
export type DashboardQuery = { productId?: string; filter?: string };

/** What every page of the dashboard shows. It serves them alone, and is no part of the API. */
export interface DashboardState {
  /** The store's clock. */
  now: number;
  /** Those that were asked for, with live sales first. */
  products: ProductSummary[];
  productBacklog?: BacklogView;
  /** There may be matching products beyond these. */
  more: boolean;
  /** Some products could not be read, as when a shard is down. */
  partial: boolean;
  /** Ids of products, whatever was asked for. */
  damaged: string[];
  stuckWebhooks: string[];
  failedAudits: { productId: string; at: number; problems: number }[];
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
    @Inject(StockStore) private readonly store: StockStore,
    private readonly backlogs: BacklogService,
  ) {}

  async state({ productId, filter = '' }: DashboardQuery): Promise<DashboardState> {
    const [{ products, more, partial }, { now, beats, audits }] = await Promise.all([
      this.overview.recent(),
      this.heartbeat.read(),
    ]);
    const idsOf = (fits: (product: ProductSummary) => boolean): string[] =>
      products.filter(fits).map(({ id }) => id);
    const matches = productId ? [] : idsOf(({ id }) => id.toLowerCase().includes(filter.toLowerCase()));
    const beyond = more && asId(filter) ? await this.overview.idsStartingWith(filter, MAX_LISTED) : [];
    const ids = [...new Set([productId ?? filter, ...matches, ...beyond])].filter(asId);
    const metas = await this.overview.metasOf(ids.slice(0, MAX_LISTED));
    const listed = await this.overview.summariesOf(metas);
    const backlog = products.reduce((sum, { undelivered }) => sum + undelivered, 0);
    return {
      now,
      products: listed,
      productBacklog: productId && metas[0] ? await this.backlogs.viewOf(metas[0]) : undefined,
      more: more || ids.length > MAX_LISTED,
      partial,
      damaged: idsOf(({ state }) => state === 'damaged'),
      stuckWebhooks: idsOf(({ deliveryError }) => deliveryError !== null),
      failedAudits: audits.flatMap(({ incarnation, at, problems }) => {
        const product = [...listed, ...products].find((each) => each.incarnation === incarnation);
        return product && problems > 0 ? [{ productId: product.id, at, problems }] : [];
      }),
      backlog: this.config.WEBHOOK_URL === undefined ? null : backlog,
      traffic: trafficOf(beats, now),
      instances: instancesOf(beats, now),
      findings: this.store.monitor.findings(),
    };
  }
}
