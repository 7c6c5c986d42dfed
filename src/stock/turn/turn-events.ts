import { Injectable } from '@nestjs/common';
import { ThrottledLogger } from '../../backends/throttled-logger.js';

/**
 * - `batch`: how many commands one commit served.
 * - `orders`: how many orders one commit made.
 * - `conflict`: the version check refused a commit. The value is 1.
 * - `replicaWait`: how many milliseconds one wait for the replicas took.
 */
export type TurnEvent = 'batch' | 'orders' | 'conflict' | 'replicaWait';

/** What turns report of themselves, for metrics. A listener that throws cannot change an answer. */
@Injectable()
export class TurnEvents {
  private readonly listeners: Record<TurnEvent, ((value: number) => void)[]> = {
    batch: [],
    orders: [],
    conflict: [],
    replicaWait: [],
  };
  private readonly logger = new ThrottledLogger('Turn');

  on(event: TurnEvent, listener: (value: number) => void): this {
    this.listeners[event].push(listener);
    return this;
  }

  emit(event: TurnEvent, value: number): void {
    for (const listener of this.listeners[event]) {
      try {
        listener(value);
      } catch (error) {
        this.logger.error('A listener failed', error, { event });
      }
    }
  }
}
