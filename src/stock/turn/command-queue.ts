import { refuse } from '../rules/commands.js';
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
    const lane = isFromShop(pending) ? this.shop : this.buyers;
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
      const first = this.shop.splice(0, Math.max(Math.ceil(size / 2), size - this.buyers.length));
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
    this.buyers.unshift(...batch.filter((pending) => !isFromShop(pending)));
    this.shop.unshift(...batch.filter(isFromShop));
    this.watchDeadlines();
  }

  close(): void {
    clearTimeout(this.timer);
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

/** Whatever a buyer can cause goes in the buyers' lane. That includes a sweep, which reading a lapsed hold asks for. */
function isFromShop({ command }: PendingCommand): boolean {
  if (command.type === 'cancel') return command.onlyFor === undefined;
  return !['buy', 'enter', 'withdraw', 'sweep'].includes(command.type);
}
