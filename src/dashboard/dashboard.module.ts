import { Module } from '@nestjs/common';
import { OpsModule } from '../ops/ops.module.js';
import { StockModule } from '../stock/stock.module.js';
import { DashboardController } from './dashboard.controller.js';
import { Heartbeat } from './heartbeat.js';

@Module({ imports: [OpsModule, StockModule], controllers: [DashboardController], providers: [Heartbeat] })
export class DashboardModule {}
