import { Module } from '@nestjs/common';
import { StockModule } from '../stock/stock.module.js';
import { Checkup } from './doctor/checkup.js';
import { HealthController } from './health.controller.js';
import { AnswerMeter } from './metrics/answer-meter.js';
import { MetricsController } from './metrics/metrics.controller.js';
import { StoreMetrics } from './metrics/store-metrics.js';
import { DocsController } from './openapi/docs.controller.js';
import { Survey } from './survey.js';

@Module({
  imports: [StockModule],
  controllers: [HealthController, MetricsController, DocsController],
  providers: [AnswerMeter, Checkup, StoreMetrics, Survey],
  exports: [AnswerMeter, Checkup, Survey],
})
export class OpsModule {}
