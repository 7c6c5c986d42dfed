import { Module } from '@nestjs/common';
import { StockModule } from '../stock/stock.module.js';
import { HealthController } from './health.controller.js';

@Module({ imports: [StockModule], controllers: [HealthController] })
export class OpsModule {}
