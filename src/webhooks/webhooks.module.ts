import { Module } from '@nestjs/common';
import { StockModule } from '../stock/stock.module.js';
import { BacklogController } from './backlog.controller.js';
import { Deliverer } from './deliverer.js';

@Module({ imports: [StockModule], controllers: [BacklogController], providers: [Deliverer] })
export class WebhooksModule {}
