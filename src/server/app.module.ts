import { Module, type DynamicModule } from '@nestjs/common';
import { stockSettingsOf, type Config } from './config/config.js';
import { ConfigModule } from './config/config.module.js';
import { DashboardModule } from '../dashboard/dashboard.module.js';
import { HttpModule } from './http/http.module.js';
import { LockModule } from '../lock/index.js';
import { MetricsModule } from './monitoring/metrics.module.js';
import { OpenApiModule } from './openapi/openapi.module.js';
import { RoutesModule } from './routes/routes.module.js';
import { lockOptionsOf, StockCoreModule } from '../stock/stock-core.module.js';
import { WebhooksModule } from './webhooks/webhooks.module.js';

@Module({})
export class AppModule {
  static of(config: Config): DynamicModule {
    const settings = stockSettingsOf(config);
    return {
      module: AppModule,
      imports: [
        ConfigModule.of(config),
        LockModule.forRoot(lockOptionsOf(settings)),
        StockCoreModule.of(settings),
        HttpModule,
        RoutesModule,
        WebhooksModule,
        MetricsModule,
        OpenApiModule,
        DashboardModule,
      ],
    };
  }
}
