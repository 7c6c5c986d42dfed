import { Controller, Get, Inject } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { OpenTo } from '../http/access.js';
import { Describe } from '../http/describe.js';
import { busy } from '../contract/errors.js';
import { oneOf, shape } from '../validation/schema.js';
import type { ServiceAdapter } from '../http/service-adapter.js';
import { LockService } from '../lock/index.js';
import { withTimeout } from '../async/timeout.js';
import { StartupService } from '../stock/startup.service.js';
import { StockStore } from '../stock/store/store.js';

const CHECK_MS = 1500;
const HEALTH = shape('Health', { status: oneOf(['ok']) });

@Controller('health')
export class HealthController {
  constructor(
    private readonly http: HttpAdapterHost<ServiceAdapter>,
    private readonly startup: StartupService,
    @Inject(StockStore) private readonly store: StockStore,
    private readonly locks: LockService,
  ) {}

  /** Restarting the process would not bring the store back, so this asks nothing of it. */
  @Get('live')
  @OpenTo('anyone')
  @Describe('The process is running', { 200: HEALTH })
  live(): { status: 'ok' } {
    return { status: 'ok' };
  }

  @Get('ready')
  @OpenTo('anyone')
  @Describe('It reaches the store and the lock, and is not shutting down', { 200: HEALTH })
  async ready(): Promise<{ status: 'ok' }> {
    if (this.http.httpAdapter.leaving) throw busy('The instance is shutting down.');
    await Promise.all([check(this.store.name, this.store.check()), check('The lock', this.locks.ping())]);
    if (!this.startup.done) throw busy('The instance is starting.');
    return { status: 'ok' };
  }
}

async function check(what: string, ping: Promise<unknown>): Promise<void> {
  await withTimeout(CHECK_MS, ping).catch(() => {
    throw busy(`${what} is not available.`);
  });
}
