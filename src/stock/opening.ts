import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, type OnModuleDestroy } from '@nestjs/common';
import { Config } from '../config/config.js';
import { QuietLog } from '../config/quiet-log.js';
import { whenReady } from '../redis/connection.js';
import { DEMO_PRODUCT } from './api/dtos.js';
import { definitionOf } from './api/terms.js';
import { checkFormat, FORMAT, NewerFormatError } from './store/format.js';
import { StockRedis } from './store/stock-redis.js';
import { Batcher } from './turn/batcher.js';

const RETRY_MS = 250;

/** What an instance does once, as soon as it reaches Redis, before it calls itself ready. */
@Injectable()
export class Opening implements OnModuleDestroy {
  done = false;
  private stopped = false;
  private readonly log = new QuietLog('Opening');

  constructor(
    private readonly config: Config,
    private readonly redis: StockRedis,
    private readonly batcher: Batcher,
  ) {}

  /** Keeps trying while Redis is away. Rejects only for data of a newer format. */
  async run(): Promise<void> {
    while (!this.done && !this.stopped) {
      if (!(await whenReady(this.redis.client, RETRY_MS))) continue;
      try {
        await this.claimFormat();
        if (this.config.DEMO) await this.makeDemoProduct();
        this.done = true;
      } catch (error) {
        if (error instanceof NewerFormatError) throw error;
        this.log.warn('Not ready yet', error);
        await sleep(RETRY_MS);
      }
    }
  }

  onModuleDestroy(): void {
    this.stopped = true;
  }

  private async claimFormat(): Promise<void> {
    const key = `${this.redis.namespace}format`;
    // Read first: a Redis that is full refuses even a SET that would change nothing.
    checkFormat(
      (await this.redis.client.get(key)) ?? (await this.redis.client.set(key, FORMAT, 'NX', 'GET')),
    );
  }

  /** A product that exists refuses this, or takes it as a repeat, so live stock is untouched. */
  private async makeDemoProduct(): Promise<void> {
    await this.batcher.submit(DEMO_PRODUCT, {
      type: 'create',
      definition: definitionOf({ stock: this.config.DEMO_STOCK }),
    });
  }
}
