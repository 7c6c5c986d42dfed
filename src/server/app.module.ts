import { Module, type DynamicModule } from '@nestjs/common';
import { stockSettingsOf, type Config } from './config/config.js';
import { ConfigModule } from './config/config.module.js';
import { DashboardModule } from '../dashboard/dashboard.module.js';
import { HttpModule } from './http/http.module.js';
import { LockModule } from '../lock/index.js';
import { MetricsModule } from './monitoring/metrics.module.js';
import { OpenApiModule } from './openapi/openapi.module.js';
import { RoutesModule } from './routes/routes.module.js';
import { lockOptionsOf, StockCoreModule } from '../stock/stock.module.js';
import { WebhooksModule } from './webhooks/webhooks.module.js';

/** What sells over HTTP. The purchase is in RoutesModule's StockController. */
export function saleModules(config: Config): NonNullable<DynamicModule['imports']> {
  const settings = stockSettingsOf(config);
  return [
    ConfigModule.of(config),
    LockModule.forRoot(lockOptionsOf(settings)),
    StockCoreModule.of(settings),
    HttpModule,
    RoutesModule,
  ];
}

@Module({})
export class AppModule {
  static of(config: Config): DynamicModule {
    return {
      module: AppModule,
      imports: [...saleModules(config), WebhooksModule, MetricsModule, OpenApiModule, DashboardModule],
    };
  }
}
