import { Module } from '@nestjs/common';
import { MetricsModule } from '../server/monitoring/metrics.module.js';
import { WebhooksModule } from '../server/webhooks/webhooks.module.js';
import { DashboardController } from './dashboard.controller.js';
import { DashboardService } from './dashboard.service.js';
import { Heartbeat } from './heartbeat.js';

@Module({
  imports: [MetricsModule, WebhooksModule],
  controllers: [DashboardController],
  providers: [DashboardService, Heartbeat],
})
export class DashboardModule {}
