import { Controller, Get, Res } from '@nestjs/common';
import type { Response } from 'express';
import { collectDefaultMetrics, Registry } from 'prom-client';
import { OpenTo } from '../http/access.js';
import { Describe } from '../http/describe.js';
import { TurnEvents } from '../../stock/turn/turn-events.js';
import { TurnRunner } from '../../stock/turn/turn-runner.js';
import { AnswerMeter } from './answer-meter.js';
import { registerSale } from './sale-metrics.js';
import { StoreMetrics } from './store-metrics.js';

@Controller()
export class MetricsController {
  private readonly own = new Registry();

  constructor(
    private readonly meter: AnswerMeter,
    turnEvents: TurnEvents,
    turns: TurnRunner,
    private readonly store: StoreMetrics,
  ) {
    registerSale(this.own, turnEvents, turns);
    // The default, 10 ms, would keep an idle instance awake.
    collectDefaultMetrics({ register: this.own, eventLoopMonitoringPrecision: 50 });
  }

  @Get('metrics')
  @OpenTo('shop')
  @Describe("This instance's metrics, for Prometheus", { 200: 'text/plain' })
  async metrics(@Res({ passthrough: true }) response: Response): Promise<string> {
    const registry = Registry.merge([this.meter.registry, this.own, await this.store.read()]);
    response.type(registry.contentType);
    return registry.metrics();
  }
}
