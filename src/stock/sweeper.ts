import { setTimeout as sleep } from 'node:timers/promises';
import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { shared } from '../backends/coalescer.js';
import { ThrottledLogger } from '../backends/throttled-logger.js';
import { withTimeout } from '../backends/timeout.js';
import { BlockedBuyers } from './queries/blocked-buyers.js';
import type { BackfillOrders } from './rules/commands.js';
import { orderNumber, type Backfill } from './rules/model.js';
import { StockStore, type DueWork, type LoggedCommit, type ProductMeta } from './store/store.js';
import { TurnRunner } from './turn/turn-runner.js';
import { errorOf } from './views.js';

/** How long a read waits for what time has brought to be committed. It then shows what is stored. */
const CATCH_UP_MS = 1000;
const BACKFILL_EVENTS = 1000;
const PRODUCTS_PER_POLL = 250;
const POLL_MS = 250;

/** Does the work that no request asks for: it expires holds, serves lists, and finishes blocks and upgrades. */
@Injectable()
export class Sweeper implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly visiting = new Set<string>();
  private readonly stop = new AbortController();
  private readonly logger = new ThrottledLogger('Sweeper');
  /** All who wait for one product share a sweep, so they take one place in its queue. */
  private readonly sweep = shared((id) =>
    this.turns.submit(id, { type: 'sweep' }, () => this.stop.signal.aborted),
  );

  constructor(
    @Inject(StockStore) private readonly store: StockStore,
    private readonly turns: TurnRunner,
    private readonly blockedBuyers: BlockedBuyers,
  ) {}

  /** Every instance sweeps. The others find that nothing is left to do. */
  onApplicationBootstrap(): void {
    void pollDueWork(this.store, 'turn', this.stop.signal, (meta) => void this.visit(meta));
  }

  onModuleDestroy(): void {
    this.stop.abort();
  }

  /** For a read that has met a lapsed hold, or a list that is due. */
  async catchUp(productId: string): Promise<void> {
    await withTimeout<unknown>(CATCH_UP_MS, this.sweep(productId), () => undefined);
  }

  private async visit({ productId, product }: ProductMeta): Promise<void> {
    if (this.visiting.has(productId)) return;
    this.visiting.add(productId);
    try {
      const result = await this.sweep(productId);
      if (result.kind === 'refused' && result.code !== 'unknown_product') throw errorOf(productId, result);
      if (product?.pendingBlocks) await this.blockedBuyers.cancelHolds(productId);
      if (product?.backfill) await this.backfill(productId, product.backfill);
    } catch (error) {
      if (!this.stop.signal.aborted)
        this.logger.warn('Due work is left for the next round', error, { productId });
    } finally {
      this.visiting.delete(productId);
    }
  }

  /** Reads the log of an earlier release, a page for each turn. It stops where another instance has got further. */
  private async backfill(productId: string, { event, lastEvent }: Backfill): Promise<void> {
    for (let after = event; after < lastEvent && !this.stop.signal.aborted; after += BACKFILL_EVENTS) {
      const upTo = Math.min(after + BACKFILL_EVENTS, lastEvent);
      const { commits } = await this.store.readEvents(productId, after + 1, upTo);
      const found = commits.flatMap(ordersIn).filter(({ event }) => event > after && event <= upTo);
      const result = await this.turns.submit(productId, { type: 'backfill', after, upTo, found });
      if (result.kind === 'refused') throw errorOf(productId, result);
      if (result.repeated) return;
    }
  }
}

/** Calls `visit` for each product that has such work, again and again, until `signal` aborts. */
export async function pollDueWork(
  store: StockStore,
  kind: DueWork,
  signal: AbortSignal,
  visit: (meta: ProductMeta) => void,
): Promise<void> {
  while (!signal.aborted) {
    // The store logs its own failures, and the next poll tries again.
    const due = await store.dueWork(kind, PRODUCTS_PER_POLL).catch(() => []);
    if (!signal.aborted) due.forEach(visit);
    await sleep(POLL_MS, undefined, { signal }).catch(() => undefined);
  }
}

function ordersIn(commit: LoggedCommit): BackfillOrders['found'] {
  try {
    return commit.events().flatMap((logged, i) => {
      const event = commit.firstEvent + i;
      const refundedAt = logged.type.endsWith('refunded') ? commit.at : undefined;
      if ('order' in logged) return { orderNumber: logged.order.number, event, refundedAt };
      const added = logged.type === 'product.updated' && logged.changes.orderReference;
      return added ? { orderNumber: orderNumber(added.orderId), event } : [];
    });
  } catch {
    // The audit names a commit that cannot be read, and the others must not wait for it.
    return [];
  }
}
