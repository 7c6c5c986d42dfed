import { Module } from '@nestjs/common';
import { MetricsModule } from '../metrics/metrics.module.js';
import { DashboardController } from './dashboard.controller.js';
import { Heartbeat } from './heartbeat.js';

@Module({ imports: [MetricsModule], controllers: [DashboardController], providers: [Heartbeat] })
export class DashboardModule {}
