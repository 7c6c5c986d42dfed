import { Module } from '@nestjs/common';
import { WebhooksModule } from '../webhooks/webhooks.module.js';
import { DoctorService } from './doctor.service.js';
import { AnswerMeter } from './answer-meter.js';
import { MetricsController } from './metrics.controller.js';
import { ProductOverview } from './product-overview.js';
import { StoreMetrics } from './store-metrics.js';

@Module({
  imports: [WebhooksModule],
  controllers: [MetricsController],
  providers: [AnswerMeter, DoctorService, ProductOverview, StoreMetrics],
  exports: [AnswerMeter, DoctorService, ProductOverview],
})
export class MetricsModule {}
