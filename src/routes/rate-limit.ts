import { Inject, Injectable } from '@nestjs/common';
import { Config } from '../config/config.js';
import { SeckillError } from '../contract/errors.js';
import { StockStore } from '../stock/store/store.js';
import type { Purchase } from './purchase-request.js';

/** Counts the purchases that each buyer tries, in the store, so that the limit holds across instances. */
@Injectable()
export class RateLimit {
  constructor(
    private readonly config: Config,
    @Inject(StockStore) private readonly store: StockStore,
  ) {}

  get enabled(): boolean {
    return this.config.RATE_LIMIT_PER_MINUTE > 0;
  }

  async admit(purchase: Purchase): Promise<void> {
    const key = purchase.rateKey();
    if (key === undefined) return;
    const { count, resetsInMs } = await this.store.rateCounter.add(key, 1);
    if (count <= this.config.RATE_LIMIT_PER_MINUTE) return;
    const retryAfter = Math.max(1, Math.ceil(resetsInMs / 1000));
    throw new SeckillError('rate_limited', `Too many tries. Wait ${retryAfter} s.`, { retryAfter });
  }
}
