import { Module, type DynamicModule } from '@nestjs/common';
import { DashboardController } from '../dashboard/dashboard.controller.js';
import { DashboardService } from '../dashboard/dashboard.service.js';
import { Heartbeat } from '../dashboard/heartbeat.js';
import { LockModule } from '../lock/index.js';
import { lockOptionsOf, StockCoreModule } from '../stock/stock.module.js';
import { Config, stockSettingsOf } from './config/config.js';
import { HttpModule } from './http/http.module.js';
import { AnswerMeter } from './monitoring/answer-meter.js';
import { MetricsController } from './monitoring/metrics.controller.js';
import { ProductOverview } from './monitoring/product-overview.js';
import { StoreMetrics } from './monitoring/store-metrics.js';
import { DocsController } from './openapi/docs.controller.js';
import { RoutesModule } from './routes/routes.module.js';
import { BacklogController } from './webhooks/backlog.controller.js';
import { BacklogService } from './webhooks/backlog.service.js';
import { Deliverer } from './webhooks/deliverer.js';

@Module({})
class ConfigModule {}

/** What sells over HTTP. The purchase is in RoutesModule's StockController. */
export function saleModules(config: Config): NonNullable<DynamicModule['imports']> {
  const settings = stockSettingsOf(config);
  const providers = [{ provide: Config, useValue: config }];
  return [
    { module: ConfigModule, global: true, providers, exports: providers },
    LockModule.forRoot(lockOptionsOf(settings)),
    StockCoreModule.of(settings),
    HttpModule,
    RoutesModule,
  ];
}

/** What runs beside the sale: webhooks, metrics, /docs and the dashboard. */
@Module({
  controllers: [BacklogController, MetricsController, DocsController, DashboardController],
  providers: [
    BacklogService,
    Deliverer,
    AnswerMeter,
    ProductOverview,
    StoreMetrics,
    DashboardService,
    Heartbeat,
  ],
})
class OperationsModule {}

@Module({})
export class AppModule {
  static of(config: Config): DynamicModule {
    return { module: AppModule, imports: [...saleModules(config), OperationsModule] };
  }
}
