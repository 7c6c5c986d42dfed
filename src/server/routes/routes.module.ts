import { Module } from '@nestjs/common';
import { AvailabilityController } from './availability.controller.js';
import { BlocksController } from './blocks.controller.js';
import { ClientController } from './client.controller.js';
import { EntriesController } from './entries.controller.js';
import { HealthController } from './health.controller.js';
import { OrdersController } from './orders.controller.js';
import { ProductsController } from './products.controller.js';
import { RateLimit } from './rate-limit.js';
import { StockController } from './stock.controller.js';
import { SupportController } from './support.controller.js';

/** Express tries routes in order, so the purchase comes first. */
@Module({
  controllers: [
    StockController,
    BlocksController,
    SupportController,
    EntriesController,
    AvailabilityController,
    ProductsController,
    OrdersController,
    HealthController,
    ClientController,
  ],
  providers: [RateLimit],
})
export class RoutesModule {}
