import { ConfigurableModuleBuilder, Module, type DynamicModule, type OnModuleInit } from '@nestjs/common';
import { LockModule } from '../lock/index.js';
import { StockSettings, type StockModuleOptions } from './options.js';
import { StartupService } from './startup.service.js';
import { CORE_PROVIDERS, lockOptionsOf } from './stock-core.module.js';
import { StockService } from './stock.service.js';

const { ConfigurableModuleClass, MODULE_OPTIONS_TOKEN } = new ConfigurableModuleBuilder<StockModuleOptions>()
  .setClassMethodName('forRoot')
  .setFactoryMethodName('createStockOptions')
  .setExtras({ global: true }, (definition, { global }) => ({ ...withOwnLock(definition), global }))
  .build();

@Module({
  providers: [
    {
      provide: StockSettings,
      inject: [MODULE_OPTIONS_TOKEN],
      useFactory: (options?: StockModuleOptions) => new StockSettings({ ...options! }),
    },
  ],
  exports: [StockSettings],
})
class StockSettingsModule {}

/** The sale's LockModule is not global, so the sale and its host each keep their own, in any order of imports. */
function withOwnLock({ module, imports, providers }: DynamicModule): DynamicModule {
  const settings = { module: StockSettingsModule, imports, providers };
  const lock = LockModule.forRootAsync({
    global: false,
    imports: [settings],
    inject: [StockSettings],
    useFactory: lockOptionsOf,
  });
  return { module, imports: [settings, lock] };
}

/**
 * Provides StockService to the whole application, unless `global` is false. It adds no route, guard, pipe or filter.
 *
 * @example StockModule.forRoot({ storeUrl: 'redis://127.0.0.1:6379' })
 * @example StockModule.forRootAsync({ inject: [Config], useFactory: (config: Config) => ({ storeUrl: config.url }) })
 */
@Module({ providers: CORE_PROVIDERS, exports: [StockService] })
export class StockModule extends ConfigurableModuleClass implements OnModuleInit {
  constructor(private readonly startup: StartupService) {
    super();
  }

  onModuleInit(): Promise<void> {
    return this.startup.start();
  }
}
