import { Controller, Get } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { OpenTo } from '../http/access.js';
import { Describe } from '../http/describe.js';
import { busy } from '../../contract/errors.js';
import { oneOf, shape } from '../../stock/input/schema.js';
import type { ServiceAdapter } from '../http/service-adapter.js';
import { StartupService } from '../../stock/startup.service.js';
import { ReadinessService } from './readiness.service.js';

const HEALTH = shape('Health', { status: oneOf(['ok']) });

@Controller('health')
export class HealthController {
  constructor(
    private readonly http: HttpAdapterHost<ServiceAdapter>,
    private readonly startup: StartupService,
    private readonly readiness: ReadinessService,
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
  @Describe('The store and the lock would accept a purchase, and it is not shutting down', { 200: HEALTH })
  async ready(): Promise<{ status: 'ok' }> {
    if (this.http.httpAdapter.leaving) throw busy('The instance is shutting down.');
    await this.readiness.check();
    if (!this.startup.done) throw busy('The instance is starting.');
    return { status: 'ok' };
  }
}
