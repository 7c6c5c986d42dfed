import { Inject, Injectable } from '@nestjs/common';
import { Config } from '../config/config.js';
import { invalidRequest, SeckillError } from '../../contract/errors.js';
import type { Page } from '../../contract/views.js';
import type { BacklogView } from '../../contract/webhooks.js';
import type { PageQuery } from '../../stock/input/inputs.js';
import { requireDurable, requireProduct } from '../../stock/queries/checks.js';
import { ProductQueries } from '../../stock/queries/product-queries.js';
import { eventId, positionOf, START, StockStore, type ProductMeta } from '../../stock/store/store.js';
import { readId } from '../../stock/input/read-dto.js';

/** Finding an event's id reads its whole commit, so only this many are read at once. */
const READS_AT_ONCE = 20;

/** With no receiver, nothing is owed. */
export function undelivered(config: Config, meta: ProductMeta): number {
  return config.WEBHOOK_URL ? meta.position.event - meta.delivered : 0;
}

/** Shows the operator how far delivery has got, and moves a product's cursor. */
@Injectable()
export class BacklogService {
  constructor(
    private readonly config: Config,
    private readonly products: ProductQueries,
    @Inject(StockStore) private readonly store: StockStore,
  ) {}

  async page(query: PageQuery): Promise<Page<BacklogView>> {
    const { items: products, next } = await this.products.metaPage(query);
    const items: BacklogView[] = [];
    while (products.length > 0)
      items.push(...(await Promise.all(products.splice(0, READS_AT_ONCE).map((meta) => this.viewOf(meta)))));
    return { items, next };
  }

  async setCursor(id: string, after: string | null): Promise<BacklogView> {
    const productId = readId('id', id);
    const to = after === null ? START : positionOf(after);
    if (!to) throw invalidRequest("after must be an event's id, or null for the product's start.");
    const meta = await this.store.getProducts([productId])[0]!;
    requireProduct(meta);
    // The answer is read first, so that no failure after the change can be reported as `busy`.
    const view = await this.viewOf({ ...meta, delivered: to.event, deliveryError: null });

    const inDoubt = (cause: unknown): never => {
      const detail = 'The cursor may have been moved. Repeat the call to be sure.';
      throw new SeckillError('outcome_unknown', detail, undefined, { cause });
    };
    const saved = await this.store.saveDelivery(productId, { to, error: null }).catch(inDoubt);
    if (!saved) throw new SeckillError('cursor_invalid', "This product's log has no event with that id.");
    // The replicas are awaited for a write that follows the cursor's, so they then have the cursor too.
    await requireDurable(this.store, meta).catch(inDoubt);
    return view;
  }

  async viewOf(meta: ProductMeta): Promise<BacklogView> {
    const { productId } = meta;
    const count = Math.max(0, undelivered(this.config, meta));
    if (count === 0) return { productId, undelivered: 0, nextEventId: null, lastError: null };
    if (meta.damaged)
      return { productId, undelivered: count, nextEventId: null, lastError: 'The product is damaged' };

    const event = meta.delivered + 1;
    const commit = (await this.store.readEvents(productId, event, event)).commits.at(-1);
    const nextEventId = commit ? eventId({ commitId: commit.commitId, event }) : null;
    return { productId, undelivered: count, nextEventId, lastError: meta.deliveryError };
  }
}
