import { Module, type DynamicModule, type Provider } from '@nestjs/common';
import type { LockModuleOptions } from '../lock/index.js';
import { Auditor } from './audit/auditor.js';
import { StockSettings } from './options.js';
import { BlockedBuyers } from './queries/blocked-buyers.js';
import { EntryQueries } from './queries/entry-queries.js';
import { EventFeed } from './queries/event-feed.js';
import { OrderCsv } from './queries/order-csv.js';
import { OrderQueries } from './queries/order-queries.js';
import { ProductQueries } from './queries/product-queries.js';
import { StartupService } from './startup.service.js';
import { StockService } from './stock.service.js';
import { StockStore } from './store/store.js';
import { createStore } from '../stores/stores.js';
import { Sweeper } from './sweeper.js';
import { TurnEvents } from './turn/turn-events.js';
import { TurnRunner } from './turn/turn-runner.js';
import { Turn } from './turn/turn.js';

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
export const CORE_PROVIDERS: Provider[] = [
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
  Auditor,
  BlockedBuyers,
  EntryQueries,
  EventFeed,
  OrderCsv,
  OrderQueries,
  ProductQueries,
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
