import { Inject, Injectable } from '@nestjs/common';
import { Coalescer } from '../../backends/coalescer.js';
import { withTimeout } from '../../backends/timeout.js';
import { Config } from '../config/config.js';
import { busy, SeckillError } from '../../contract/errors.js';
import { LockService } from '../../lock/index.js';
import { describeCause, ThrottledLogger } from '../../backends/throttled-logger.js';
import { LockProbe } from '../../stock/lock-probe.js';
import { StoreRefusedError } from '../../stock/store/errors.js';
import { StockStore } from '../../stock/store/store.js';

const CHECK_MS = 1500;

/** Tries what a purchase needs of the store and the lock. */
@Injectable()
export class ReadinessService {
  private readonly lock: LockProbe;
  private readonly logger = new ThrottledLogger('Readiness');
  /** Anyone may ask, so callers share one check at a time. */
  private readonly checks = new Coalescer<void, void>(async () => {
    const failures = await Promise.all([
      this.failureOf(this.store.name, this.store.check()),
      this.failureOf('The lock', this.lock.check()),
    ]);
    if (failures.some(Boolean)) throw busy(failures.join(' ').trim());
    return [];
  });

  constructor(
    @Inject(StockStore) private readonly store: StockStore,
    locks: LockService,
    config: Config,
  ) {
    this.lock = new LockProbe(locks, config.KEY_PREFIX);
  }

  /** Rejects with a `busy` error that names each cause. */
  check(): Promise<void> {
    return this.checks.add();
  }

  private async failureOf(part: string, check: Promise<void>): Promise<string> {
    try {
      await withTimeout(CHECK_MS, check);
      return '';
    } catch (error) {
      // The store has logged this once.
      if (error instanceof StoreRefusedError) return `${withoutAddresses(error.message)}.`;
      const cause = describeCause(
        error instanceof SeckillError ? (error.cause ?? error) : (error as Error).message,
      );
      this.logger.warn(`Not ready: ${part} is not available`, cause);
      return `${part} is not available: ${withoutAddresses(cause)}.`;
    }
  }
}

/** The route is public, so only the log says which host a socket error was about. */
function withoutAddresses(cause: string): string {
  return cause.replace(/\b((?:connect|getaddrinfo) E[A-Z_]+) [^\s)]+/g, '$1').replace(/\.$/, '');
}
