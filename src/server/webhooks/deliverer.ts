import { setTimeout as sleep } from 'node:timers/promises';
import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { Config } from '../config/config.js';
import { ThrottledLogger } from '../../backends/throttled-logger.js';
import { LockService, type Lease } from '../../lock/index.js';
import { EventFeed } from '../../stock/queries/event-feed.js';
import { StockService } from '../../stock/stock.service.js';
import { StockStore } from '../../stock/store/store.js';
import { Dispatcher } from './dispatcher.js';
import { ProductDelivery } from './product-delivery.js';
import { WebhookSender } from './webhook-sender.js';

/** Outside `lock:`, where a product of any name may lie. */
const LOCK_KEY = 'webhooks:deliverer';
const TRY_EVERY_MS = 500;
const MIN_REDIS_LEASE_MS = 2000;
const CHECK_KEY_EVERY_MS = 5000;

/** Makes this instance the one deliverer of webhooks whenever no other is. */
@Injectable()
export class Deliverer implements OnApplicationBootstrap, OnModuleDestroy {
  private stopped = false;
  private delivering: AbortController | undefined;
  private loop: Promise<void> | undefined;
  private readonly logger = new ThrottledLogger('Webhooks');

  constructor(
    private readonly config: Config,
    private readonly locks: LockService,
    @Inject(StockStore) private readonly store: StockStore,
    private readonly feed: EventFeed,
    private readonly stock: StockService,
  ) {}

  onApplicationBootstrap(): void {
    const { WEBHOOK_URL, WEBHOOK_SECRET, WEBHOOK_SECRET_PREVIOUS } = this.config;
    const secrets = [WEBHOOK_SECRET, WEBHOOK_SECRET_PREVIOUS].filter((secret) => secret !== undefined);
    if (WEBHOOK_URL) this.loop = this.competeForLock(new WebhookSender(WEBHOOK_URL, secrets));
  }

  async onModuleDestroy(): Promise<void> {
    this.stopped = true;
    this.delivering?.abort();
    await this.loop;
  }

  /** The products' short lease on Redis could be lost in a crowd's longest stall, and deliveries would be repeated. */
  private get leaseMs(): number | undefined {
    const { LOCK_URL, LOCK_LEASE_MS = 0 } = this.config;
    return /^redis/i.test(LOCK_URL) ? Math.max(LOCK_LEASE_MS, MIN_REDIS_LEASE_MS) : undefined;
  }

  private async competeForLock(sender: WebhookSender): Promise<void> {
    while (!this.stopped) {
      try {
        const key = await this.lockKey();
        const lease = await this.locks.tryAcquire(key, { leaseMs: this.leaseMs });
        if (lease) await this.deliver(key, lease, sender).finally(() => lease.release());
      } catch (error) {
        this.logger.warn('Cannot take the lock for delivering webhooks', error);
      }
      if (!this.stopped) await sleep(TRY_EVERY_MS);
    }
  }

  /** A lock server may be shared by deployments with other stores, and each needs a deliverer. */
  private async lockKey(): Promise<string> {
    return `${LOCK_KEY}:${await this.store.monitor.storeId()}`;
  }

  private async deliver(key: string, lease: Lease, sender: WebhookSender): Promise<void> {
    if (this.stopped || lease.signal.aborted) return;
    const delivering = (this.delivering = new AbortController());
    lease.signal.addEventListener('abort', () => delivering.abort());
    // A store that has lost its data has a new id, and another instance would take the new key.
    const checkKey = async (): Promise<void> => {
      if ((await this.lockKey().catch(() => key)) !== key) delivering.abort();
    };
    const timer = setInterval(() => void checkKey(), CHECK_KEY_EVERY_MS);
    const { stock, feed, store, config } = this;
    const delivery = new ProductDelivery(
      stock,
      feed,
      store,
      sender,
      config.WEBHOOK_BATCH_SIZE,
      delivering.signal,
    );
    await new Dispatcher(store, delivery, delivering.signal).run().finally(() => clearInterval(timer));
  }
}
