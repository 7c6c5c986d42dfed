import { Inject, Injectable } from '@nestjs/common';
import type { ServerFinding } from '../../stock/store/services.js';
import { StockStore } from '../../stock/store/store.js';

export type { ServerFinding };

@Injectable()
export class DoctorService {
  constructor(@Inject(StockStore) private readonly store: StockStore) {}

  /** Null until the store has been examined. */
  get findings(): ServerFinding[] | null {
    return this.store.monitor.findings();
  }
}
