import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { ThrottledLogger } from '../backends/throttled-logger.js';
import { pollDueWork } from './due-work.js';
import { StockStore } from './store/store.js';
import { TurnRunner } from './turn/turn-runner.js';

/** Gives a turn to the products that need one and get no requests, so that their lapsed holds expire. */
@Injectable()
export class Sweeper implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly sweeping = new Set<string>();
  private readonly stop = new AbortController();
  private readonly logger = new ThrottledLogger('Sweeper');

  constructor(
    @Inject(StockStore) private readonly store: StockStore,
    private readonly turns: TurnRunner,
  ) {}

  /** Every instance sweeps. The others find that nothing is left to do. */
  onApplicationBootstrap(): void {
    void pollDueWork(this.store, 'turn', this.stop.signal, ({ productId }) => void this.sweep(productId));
  }

  onModuleDestroy(): void {
    this.stop.abort();
  }

  private async sweep(productId: string): Promise<void> {
    if (this.sweeping.has(productId)) return;
    this.sweeping.add(productId);
    const result = await this.turns.submit(productId, { type: 'sweep' }, () => this.stop.signal.aborted);
    this.sweeping.delete(productId);
    if (result.kind === 'refused' && result.code !== 'unknown_product' && !this.stop.signal.aborted) {
      this.logger.warn('Lapsed holds are left for the next round', result.detail, { productId });
    }
  }
}
