import { Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { QuietLog } from '../config/quiet-log.js';
import { Catalogue } from './store/catalogue.js';
import { Batcher } from './turn/batcher.js';

/** Expires lapsed holds on products that get no requests. Every instance does; the first to look wins. */
@Injectable()
export class Sweeper implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly sweeping = new Set<string>();
  private readonly stop = new AbortController();
  private readonly log = new QuietLog('Sweeper');

  constructor(
    private readonly catalogue: Catalogue,
    private readonly batcher: Batcher,
  ) {}

  onApplicationBootstrap(): void {
    void this.catalogue.patrol(this.stop.signal, ({ productId, head, firstLapse }) => {
      if (firstLapse > head.now || head.damaged || this.sweeping.has(productId)) return;
      this.sweeping.add(productId);
      this.batcher
        .submit(productId, { type: 'sweep' }, () => this.stop.signal.aborted)
        .catch((error: unknown) =>
          this.log.warn('Lapsed holds are left for the next round', error, { productId }),
        )
        .finally(() => this.sweeping.delete(productId));
    });
  }

  onModuleDestroy(): void {
    this.stop.abort();
  }
}
