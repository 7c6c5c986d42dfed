import { Injectable } from '@nestjs/common';
import { RateLimiterRedis, RateLimiterRes } from 'rate-limiter-flexible';
import { Config } from '../../config/config.js';
import { Problem } from '../../http/problem.js';
import { StockRedis } from '../store/stock-redis.js';
import type { Purchase } from './purchase.js';

/** Counts the purchases that each buyer tries, in Redis, so that the limit holds across instances. */
@Injectable()
export class RateLimit {
  private readonly limiter: RateLimiterRedis | undefined;

  constructor(
    { RATE_LIMIT_PER_MINUTE: points }: Config,
    private readonly redis: StockRedis,
  ) {
    if (points === 0) return;
    this.limiter = new RateLimiterRedis({
      storeClient: redis.client,
      keyPrefix: `${redis.namespace}rate`,
      points,
      duration: 60,
    });
  }

  get enabled(): boolean {
    return this.limiter !== undefined;
  }

  async admit(purchase: Purchase): Promise<void> {
    const payer = purchase.payer();
    if (payer === undefined) return;
    // Encoded, because braces would let a buyer choose the key's Cluster slot.
    await this.limiter?.consume(encodeURIComponent(payer)).catch((refusal: unknown) => {
      if (!(refusal instanceof RateLimiterRes)) throw this.redis.unavailable(refusal);
      const seconds = Math.max(1, Math.ceil(refusal.msBeforeNext / 1000));
      throw new Problem('rate_limited', `Too many tries. Wait ${seconds} s.`, undefined, {
        'Retry-After': seconds,
      });
    });
  }
}
