import { setTimeout as sleep } from 'node:timers/promises';
import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { Config } from '../config/config.js';
import { ThrottledLogger } from '../logging/throttled-logger.js';
import { LockService, type Lease } from '../lock/index.js';
import { EventFeed } from '../stock/queries/event-feed.js';
import { StockStore } from '../stock/store/store.js';
import { Dispatcher } from './dispatcher.js';
import { WebhookSender } from './webhook-sender.js';

/** Outside `lock:`, where a product of any name may lie. */
const LOCK_KEY = 'webhooks:deliverer';
const TRY_EVERY_MS = 500;

/** Makes this instance the one deliverer of webhooks whenever no other is. */
@Injectable()
export class Deliverer implements OnApplicationBootstrap, OnModuleDestroy {
  private stopped = false;
  private term: AbortController | undefined;
  private loop: Promise<void> | undefined;
  private readonly logger = new ThrottledLogger('Webhooks');

  constructor(
    private readonly config: Config,
    private readonly locks: LockService,
    @Inject(StockStore) private readonly store: StockStore,
    private readonly feed: EventFeed,
  ) {}

  onApplicationBootstrap(): void {
    const { WEBHOOK_URL, WEBHOOK_SECRET } = this.config;
    if (WEBHOOK_URL && WEBHOOK_SECRET)
      this.loop = this.competeForLock(new WebhookSender(WEBHOOK_URL, WEBHOOK_SECRET));
  }

  async onModuleDestroy(): Promise<void> {
    this.stopped = true;
    this.term?.abort();
    await this.loop;
  }

  private async competeForLock(sender: WebhookSender): Promise<void> {
    while (!this.stopped) {
      try {
        const lease = await this.locks.tryAcquire(LOCK_KEY);
        if (lease) await this.deliver(lease, sender).finally(() => lease.release());
      } catch (error) {
        this.logger.warn('Cannot take the lock for delivering webhooks', error);
      }
      if (!this.stopped) await sleep(TRY_EVERY_MS);
    }
  }

  private async deliver(lease: Lease, sender: WebhookSender): Promise<void> {
    if (this.stopped || lease.signal.aborted) return;
    const term = (this.term = new AbortController());
    lease.signal.addEventListener('abort', () => term.abort());
    await new Dispatcher(this.feed, this.store, sender, term.signal).run();
  }
}
