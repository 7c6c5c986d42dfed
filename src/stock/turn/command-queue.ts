import { laneOf, traitsOf } from '../rules/commands.js';
import { refuse } from '../rules/results.js';
import type { PendingCommand } from './pending-command.js';

/** This keeps one commit to a few milliseconds of the store's time. */
export const MAX_BATCH = 1000;

const QUEUE_FULL = refuse('busy', 'Too many requests are waiting for this product.');
const DISCONNECTED = refuse('busy', 'The connection closed before its turn.');
const WAITED_TOO_LONG = refuse('busy', 'No turn came within the wait limit.');

/** The commands that wait for a turn at one product. The shop's have a lane of their own, ahead of the buyers'. */
export class CommandQueue {
  private readonly buyers: PendingCommand[] = [];
  private readonly shop: PendingCommand[] = [];
  private timer: NodeJS.Timeout | undefined;

  /** Each lane may hold `limit` commands. */
  constructor(private readonly limit: number) {}

  get length(): number {
    return this.buyers.length + this.shop.length;
  }

  add(pending: PendingCommand): void {
    const lane = this[laneOf(pending.command)];
    if (lane.length >= this.limit) return pending.resolve(QUEUE_FULL);
    lane.push(pending);
    if (!this.timer) this.watchDeadlines();
  }

  /** The next batch, without the callers who have waited too long or have disconnected. */
  take(): PendingCommand[] {
    this.dropOverdue();
    const batch: PendingCommand[] = [];
    while (batch.length === 0 && this.length > 0) {
      const size = Math.min(this.shop[0]?.maxBatch ?? MAX_BATCH, this.buyers[0]?.maxBatch ?? MAX_BATCH);
      // Half of a batch stays open to buyers, so that neither lane starves the other.
      const first = this.takeFromShop(Math.max(Math.ceil(size / 2), size - this.buyers.length));
      for (const pending of first.concat(this.buyers.splice(0, size - first.length))) {
        if (pending.isGone?.()) pending.resolve(DISCONNECTED);
        else batch.push(pending);
      }
    }
    return batch;
  }

  /** Returns commands that were taken to the places that they had. */
  putBack(batch: PendingCommand[]): void {
    if (batch.length === 0) return;
    for (const lane of ['buyers', 'shop'] as const)
      this[lane].unshift(...batch.filter(({ command }) => laneOf(command) === lane));
    this.watchDeadlines();
  }

  close(): void {
    clearTimeout(this.timer);
  }

  /** As many as fit by their weight, and at least one. */
  private takeFromShop(room: number): PendingCommand[] {
    const tooMany = this.shop.findIndex(({ command }, i) => (room -= traitsOf(command).weight) < 0 && i > 0);
    return this.shop.splice(0, tooMany < 0 ? this.shop.length : tooMany);
  }

  private dropOverdue(): void {
    const now = performance.now();
    for (const lane of [this.shop, this.buyers]) {
      const firstInTime = lane.findIndex((pending) => pending.waitUntil > now);
      for (const pending of lane.splice(0, firstInTime < 0 ? lane.length : firstInTime))
        pending.resolve(WAITED_TOO_LONG);
    }
  }

  /** Each lane is in order of deadline, so one timer serves the whole queue. */
  private watchDeadlines(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    if (this.length === 0) return;
    const first = Math.min(this.buyers[0]?.waitUntil ?? Infinity, this.shop[0]?.waitUntil ?? Infinity);
    this.timer = setTimeout(
      () => {
        this.dropOverdue();
        this.watchDeadlines();
      },
      Math.max(1, first - performance.now()),
    );
  }
}
