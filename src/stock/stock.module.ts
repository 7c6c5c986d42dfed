import { Module } from '@nestjs/common';
import { OrdersController } from './api/orders.controller.js';
import { ProductsController } from './api/products.controller.js';
import { RateLimit } from './api/rate-limit.js';
import { Auditor } from './audit/auditor.js';
import { EventFeed } from './books/event-feed.js';
import { OrderBook } from './books/order-book.js';
import { OrderExport } from './books/order-export.js';
import { ProductBook } from './books/product-book.js';
import { Opening } from './opening.js';
import { StockController } from './stock.controller.js';
import { StockService } from './stock.service.js';
import { Activity } from './store/activity.js';
import { Catalogue } from './store/catalogue.js';
import { Committer } from './store/committer.js';
import { Log } from './store/log.js';
import { Replicas } from './store/replicas.js';
import { StockRedis } from './store/stock-redis.js';
import { Sweeper } from './sweeper.js';
import { Answers } from './turn/answers.js';
import { Batcher } from './turn/batcher.js';
import { Turn } from './turn/turn.js';

const shared = [Activity, Batcher, Catalogue, EventFeed, Log, Opening, ProductBook, StockRedis];

@Module({
  controllers: [StockController, ProductsController, OrdersController],
  providers: [
    ...shared,
    Answers,
    Auditor,
    Committer,
    OrderBook,
    OrderExport,
    RateLimit,
    Replicas,
    StockService,
    Sweeper,
    Turn,
  ],
  exports: shared,
})
export class StockModule {}
