import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { Config } from '../config/config.js';
import { QuietLog } from '../config/quiet-log.js';
import { LockService, type Lease } from '../lock/index.js';
import { EventFeed } from '../stock/books/event-feed.js';
import { Catalogue } from '../stock/store/catalogue.js';
import { Log } from '../stock/store/log.js';
import { Dispatcher } from './dispatcher.js';
import { Receiver } from './receiver.js';

/** Outside `lock:`, where a product of any name may lie. */
const LOCK_KEY = 'webhooks:deliverer';
const TRY_EVERY_MS = 500;

/** Makes this instance the one deliverer of webhooks whenever no other is. */
@Injectable()
export class Deliverer implements OnApplicationBootstrap, OnModuleDestroy {
  private stopped = false;
  private term: AbortController | undefined;
  private loop: Promise<void> | undefined;
  private readonly warnings = new QuietLog('Webhooks');

  constructor(
    private readonly config: Config,
    private readonly locks: LockService,
    private readonly catalogue: Catalogue,
    private readonly feed: EventFeed,
    private readonly log: Log,
  ) {}

  onApplicationBootstrap(): void {
    const { WEBHOOK_URL, WEBHOOK_SECRET } = this.config;
    if (WEBHOOK_URL && WEBHOOK_SECRET) this.loop = this.stand(new Receiver(WEBHOOK_URL, WEBHOOK_SECRET));
  }

  async onModuleDestroy(): Promise<void> {
    this.stopped = true;
    this.term?.abort();
    await this.loop;
  }

  private async stand(receiver: Receiver): Promise<void> {
    while (!this.stopped) {
      try {
        const lease = await this.locks.tryAcquire(LOCK_KEY);
        if (lease) await this.deliver(lease, receiver).finally(() => lease.release());
      } catch (error) {
        this.warnings.warn('Cannot take the lock for delivering webhooks', error);
      }
      if (!this.stopped) await sleep(TRY_EVERY_MS);
    }
  }

  private async deliver(lease: Lease, receiver: Receiver): Promise<void> {
    if (this.stopped || lease.signal.aborted) return;
    const term = (this.term = new AbortController());
    lease.signal.addEventListener('abort', () => term.abort());
    await new Dispatcher(this.feed, this.log, receiver, term.signal).run(this.catalogue);
  }
}
