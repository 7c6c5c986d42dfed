import { Injectable } from '@nestjs/common';
import { Config } from '../config/config.js';
import { productView, type ProductView } from '../stock/books/views.js';
import type { SaleState } from '../stock/rules/model.js';
import { Catalogue } from '../stock/store/catalogue.js';
import { Gatherer } from '../stock/store/gatherer.js';
import { undelivered } from '../webhooks/backlog.controller.js';

const MAX_SURVEYED = 1000;
const MOST_URGENT_FIRST: SaleState[] = ['open', 'scheduled', 'paused', 'sold_out', 'ended'];

export interface Surveyed {
  /** The first MAX_SURVEYED by id, with those on sale first. */
  products: (ProductView & { undelivered: number })[];
  /** There are products beyond these. */
  more: boolean;
  /** Some could not be read, as when a shard is down. */
  partial: boolean;
}

/** Reads the products for those who watch the sale. Watchers who ask together share one reading. */
@Injectable()
export class Survey {
  private readonly readings = new Gatherer<void, Surveyed>(async (_, readers) => {
    const reading = await this.readNow();
    return readers.map(() => reading);
  });

  constructor(
    private readonly config: Config,
    private readonly catalogue: Catalogue,
  ) {}

  read(): Promise<Surveyed> {
    return this.readings.join('');
  }

  private async readNow(): Promise<Surveyed> {
    const { items, next, failure } = await this.catalogue.page(null, MAX_SURVEYED);
    const products = items
      .map(({ productId, head }) => ({
        ...productView(productId, head),
        undelivered: undelivered(this.config, head),
      }))
      .sort((a, b) => MOST_URGENT_FIRST.indexOf(a.state) - MOST_URGENT_FIRST.indexOf(b.state));
    return { products, more: next !== null, partial: failure !== undefined };
  }
}
