import { Controller, Get } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { OpenTo } from '../http/access.js';
import { Describe } from '../http/describe.js';
import { Problem } from '../http/problem.js';
import { oneOf, shape } from '../http/schema.js';
import type { ServiceAdapter } from '../http/service-adapter.js';
import { LockService } from '../lock/index.js';
import { Opening } from '../stock/opening.js';
import { by } from '../stock/store/deadline.js';
import { StockRedis } from '../stock/store/stock-redis.js';

const CHECK_MS = 1500;
const HEALTH = shape('Health', { status: oneOf(['ok']) });

@Controller('health')
export class HealthController {
  constructor(
    private readonly http: HttpAdapterHost<ServiceAdapter>,
    private readonly opening: Opening,
    private readonly redis: StockRedis,
    private readonly locks: LockService,
  ) {}

  /** Restarting the process would not bring Redis back, so this asks nothing of it. */
  @Get('live')
  @OpenTo('anyone')
  @Describe('The process is running', { 200: HEALTH })
  live(): { status: 'ok' } {
    return { status: 'ok' };
  }

  @Get('ready')
  @OpenTo('anyone')
  @Describe('It reaches Redis and the lock, and is not shutting down', { 200: HEALTH })
  async ready(): Promise<{ status: 'ok' }> {
    if (this.http.httpAdapter.leaving) throw Problem.busy('The instance is shutting down.');
    await Promise.all([check('Redis', this.redis.client.ping()), check('The lock', this.locks.ping())]);
    if (!this.opening.done) throw Problem.busy('The instance is starting.');
    return { status: 'ok' };
  }
}

async function check(what: string, ping: Promise<unknown>): Promise<void> {
  await by(performance.now() + CHECK_MS, ping).catch(() => {
    throw Problem.busy(`${what} is not available.`);
  });
}
