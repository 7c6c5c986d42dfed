import { Module, type DynamicModule } from '@nestjs/common';
import type { Config } from './config/config.js';
import { ConfigModule } from './config/config.module.js';
import { DashboardModule } from './dashboard/dashboard.module.js';
import { HttpModule } from './http/http.module.js';
import { LockModule } from './lock/index.js';
import { OpsModule } from './ops/ops.module.js';
import { StockModule } from './stock/stock.module.js';
import { WebhooksModule } from './webhooks/webhooks.module.js';

@Module({})
export class AppModule {
  static of(config: Config): DynamicModule {
    // The lock gets no minReplicas: a grant that a failover loses costs a conflict, never a unit.
    const locks = LockModule.forRoot({
      url: config.LOCK_URL,
      keyPrefix: config.KEY_PREFIX,
      leaseMs: config.LOCK_LEASE_MS,
      waitMs: config.LOCK_WAIT_MS,
    });
    return {
      module: AppModule,
      imports: [
        ConfigModule.of(config),
        locks,
        HttpModule,
        StockModule,
        WebhooksModule,
        OpsModule,
        DashboardModule,
      ],
    };
  }
}
