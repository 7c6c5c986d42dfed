import { ConfigurableModuleBuilder, Module } from '@nestjs/common';
import type { DynamicModule, OnModuleInit, Provider } from '@nestjs/common';
import { LockModule, type LockModuleOptions } from '../lock/index.js';
import { StockSettings, type StockModuleOptions } from './options.js';
import { StartupService } from './startup.service.js';
import { StockService } from './stock.service.js';
import { StockStore } from './store/store.js';
import { createStore } from '../stores/stores.js';
import { Sweeper } from './sweeper.js';
import { TurnEvents } from './turn/turn-events.js';
import { TurnRunner } from './turn/turn-runner.js';
import { Turn } from './turn/turn.js';
import { QUERY_PROVIDERS } from './queries/queries.js';

/** What the sale needs of its LockModule. */
export function lockOptionsOf(settings: StockSettings): LockModuleOptions {
  return {
    url: settings.lockUrl,
    keyPrefix: settings.keyPrefix,
    leaseMs: settings.lockLeaseMs,
    waitMs: settings.lockWaitMs,
    // A grant waits for no disk and no replica: one that a crash or a failover loses costs a conflict, never a unit.
    durable: false,
  };
}

/** All of the sale but its settings and its lock. */
const CORE_PROVIDERS: Provider[] = [
  {
    provide: StockStore,
    inject: [StockSettings, TurnEvents],
    useFactory: (settings: StockSettings, events: TurnEvents) =>
      createStore({
        url: settings.storeUrl,
        urlName: settings.storeUrlName,
        keyPrefix: settings.keyPrefix,
        minReplicas: settings.minReplicas,
        skipDurabilityCheck: settings.skipDurabilityCheck,
        onReplicaWait: (ms) => events.emit('replicaWait', ms),
      }),
  },
  ...QUERY_PROVIDERS,
  StartupService,
  StockService,
  Sweeper,
  Turn,
  TurnEvents,
  TurnRunner,
];

/** The sale for our own server, which also uses its inner parts. Other applications get StockModule. */
@Module({ providers: CORE_PROVIDERS, exports: CORE_PROVIDERS })
export class StockCoreModule {
  static of(settings: StockSettings): DynamicModule {
    return {
      module: StockCoreModule,
      global: true,
      providers: [{ provide: StockSettings, useValue: settings }],
    };
  }
}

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
