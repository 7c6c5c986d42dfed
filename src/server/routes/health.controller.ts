import { Controller, Get, Inject } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { OpenTo } from '../http/access.js';
import { Describe } from '../http/describe.js';
import { busy, SeckillError } from '../../contract/errors.js';
import { oneOf, shape } from '../../stock/input/schema.js';
import type { ServiceAdapter } from '../http/service-adapter.js';
import { StartupService } from '../../stock/startup.service.js';
import { shared } from '../../backends/coalescer.js';
import { withTimeout } from '../../backends/timeout.js';
import { describeCause, ThrottledLogger } from '../../backends/throttled-logger.js';
import { LockService } from '../../lock/index.js';
import { LockProbe } from '../../stock/lock-probe.js';
import { StoreRefusedError } from '../../stock/store/errors.js';
import { StockStore } from '../../stock/store/store.js';
import { Config } from '../config/config.js';

const CHECK_MS = 1500;
const HEALTH = shape('Health', { status: oneOf(['ok']) });

@Controller('health')
export class HealthController {
  private readonly lock: LockProbe;
  private readonly logger = new ThrottledLogger('Readiness');
  /** Tries what a purchase needs of the store and the lock. Anyone may ask, so callers share one check at a time. */
  private readonly check = shared(async () => {
    const failures = await Promise.all([
      this.failureOf(this.store.name, this.store.check()),
      this.failureOf('The lock', this.lock.check()),
    ]);
    if (failures.some(Boolean)) throw busy(failures.join(' ').trim());
  });

  constructor(
    private readonly http: HttpAdapterHost<ServiceAdapter>,
    private readonly startup: StartupService,
    @Inject(StockStore) private readonly store: StockStore,
    locks: LockService,
    config: Config,
  ) {
    this.lock = new LockProbe(locks, config.KEY_PREFIX);
  }

  /** Restarting the process would not bring the store back, so this asks nothing of it. */
  @Get('live')
  @OpenTo('anyone')
  @Describe('The process is running', { 200: HEALTH })
  live(): { status: 'ok' } {
    return { status: 'ok' };
  }

  @Get('ready')
  @OpenTo('anyone')
  @Describe('The store and the lock would accept a purchase, and it is not shutting down', { 200: HEALTH })
  async ready(): Promise<{ status: 'ok' }> {
    if (this.http.httpAdapter.leaving) throw busy('The instance is shutting down.');
    await this.check();
    if (!this.startup.done) throw busy('The instance is starting.');
    return { status: 'ok' };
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
