import { Module, type INestApplication, type INestApplicationContext } from '@nestjs/common';
import { ModulesContainer, NestFactory } from '@nestjs/core';
import { Config, stockSettingsOf } from '../config/config.js';
import { BuyerTokens } from '../http/buyer-tokens.js';
import { HttpModule } from '../http/http.module.js';
import { LockModule, LockService } from '../../lock/index.js';
import { RoutesModule } from '../routes/routes.module.js';
import { randomId } from '../../stock/random-id.js';
import { StartupService } from '../../stock/startup.service.js';
import { CORE_PROVIDERS, StockCoreModule } from '../../stock/stock-core.module.js';
import { StockService } from '../../stock/stock.service.js';
import { StockStore } from '../../stock/store/store.js';
import { exerciseRealStore } from './real-store.js';
import { TokenIssuer } from './token-issuer.js';

export type ProductIds = Record<'instant' | 'held' | 'soldOut' | 'scheduled', string>;

@Module({})
class RehearsalModule {}

/** A sale with its own store, lock and token keys, all in memory, which stands in for the real one behind the routes. */
export class RehearsalSale {
  /** Random, so that no real product has one of these ids. */
  readonly productIds: ProductIds = {
    instant: `warm-up-${randomId()}`,
    held: `warm-up-${randomId()}`,
    soldOut: `warm-up-${randomId()}`,
    scheduled: `warm-up-${randomId()}`,
  };
  private readonly undo: (() => void)[] = [];

  private constructor(
    private readonly context: INestApplicationContext,
    private readonly issuer: TokenIssuer,
  ) {}

  static async open(app: INestApplication): Promise<RehearsalSale> {
    const real = app.get(Config);
    const issuer = await TokenIssuer.start(real);
    const config: Config = {
      ...real,
      ...issuer.settings,
      STORE_URL: 'memory:',
      LOCK_URL: 'memory:',
      OPEN_SALE: true,
      REDIS_MIN_REPLICAS: 0,
      // The limit is checked if it is on, but the rehearsal's few buyers never reach it.
      RATE_LIMIT_PER_MINUTE: real.RATE_LIMIT_PER_MINUTE && 1e9,
    };
    const context = await NestFactory.createApplicationContext(
      {
        module: RehearsalModule,
        imports: [LockModule.forRoot({ url: 'memory:' }), StockCoreModule.of(stockSettingsOf(config))],
        providers: [BuyerTokens, { provide: Config, useValue: config }],
      },
      { abortOnError: false },
    );
    await context.get(StartupService).start();
    const sale = new RehearsalSale(context, issuer);
    await sale.createProducts();
    if (app.get(StartupService).done) exerciseRealStore(context.get(StockStore), app.get(StockStore));
    sale.standIn(app);
    return sale;
  }

  get buyerTokens(): string[] {
    return this.issuer.tokens;
  }

  /** Gives the routes their real providers back. */
  async close(): Promise<void> {
    for (const undo of this.undo) undo();
    this.issuer.stop();
    await this.context.close();
  }

  private async createProducts(): Promise<void> {
    const [stock, ids] = [this.context.get(StockService), this.productIds];
    const window = {
      startsAt: new Date(0).toISOString(),
      endsAt: new Date(Date.now() + 3_600_000).toISOString(),
    };
    await stock.createProduct(ids.instant, { stock: 1_000_000 });
    await stock.createProduct(ids.held, {
      stock: 1_000_000,
      perBuyerLimit: 10_000,
      holdSeconds: 600,
      ...window,
    });
    await stock.createProduct(ids.soldOut, { stock: 1 });
    await stock.createProduct(ids.scheduled, { stock: 1, startsAt: window.endsAt });
  }

  /**
   * Points the controllers and guards at this sale's providers. A second application would be simpler, but V8
   * compiles code for the very closures and prototypes that it has seen, and would start again on the real ones.
   * Background work, such as expiry and webhooks, keeps the real providers.
   */
  private standIn(app: INestApplication): void {
    const tokens = [...CORE_PROVIDERS, LockService, BuyerTokens, Config].map((each) =>
      'provide' in each ? each.provide : each,
    );
    const standIns = new Map<unknown, unknown>(
      tokens.map((token) => [app.get(token), this.context.get(token)]),
    );
    const owners = [...app.get(ModulesContainer).values()]
      .filter(({ metatype }) => metatype === RoutesModule || metatype === HttpModule)
      .flatMap(({ controllers, providers }) => [...controllers.values(), ...providers.values()])
      .map(({ instance }) => (instance ?? {}) as Record<string, unknown>);
    for (const owner of owners) {
      for (const [field, provider] of Object.entries(owner)) {
        if (!standIns.has(provider)) continue;
        owner[field] = standIns.get(provider);
        this.undo.push(() => (owner[field] = provider));
      }
    }
  }
}
