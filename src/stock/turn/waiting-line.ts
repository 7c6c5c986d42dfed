import { refuseBusy, type Ticket } from './ticket.js';

/** Keeps one commit to a few milliseconds of Redis's time. */
const MAX_BATCH = 1000;

/** The commands that wait for a turn at one product. The shop's go ahead of purchases, however many wait. */
export class WaitingLine {
  private purchases: Ticket[] = [];
  private others: Ticket[] = [];
  private timer: NodeJS.Timeout | undefined;

  /** `limit` applies to purchases and to the rest apart. */
  constructor(private readonly limit: number) {}

  get length(): number {
    return this.purchases.length + this.others.length;
  }

  add(ticket: Ticket): void {
    const lane = ticket.command.type === 'buy' ? this.purchases : this.others;
    if (lane.length >= this.limit)
      return refuseBusy([ticket], 'Too many requests are waiting for this product.');
    lane.push(ticket);
    if (!this.timer) this.watchDeadlines();
  }

  /** The next batch, without those whose wait has ended or who have hung up. */
  take(): Ticket[] {
    this.dropOverdue();
    const batch: Ticket[] = [];
    while (batch.length === 0 && this.length > 0) {
      // Half a batch stays open to purchases, so that neither lane starves the other.
      const others = this.others.splice(0, Math.max(MAX_BATCH / 2, MAX_BATCH - this.purchases.length));
      for (const ticket of others.concat(this.purchases.splice(0, MAX_BATCH - others.length))) {
        if (ticket.isGone?.()) refuseBusy([ticket], 'The connection closed before its turn.');
        else batch.push(ticket);
      }
    }
    return batch;
  }

  /** Returns taken tickets to the places that they had. */
  putBack(tickets: Ticket[]): void {
    if (tickets.length === 0) return;
    this.purchases.unshift(...tickets.filter((ticket) => ticket.command.type === 'buy'));
    this.others.unshift(...tickets.filter((ticket) => ticket.command.type !== 'buy'));
    this.watchDeadlines();
  }

  refuseAll(detail: string): void {
    refuseBusy(this.others.splice(0).concat(this.purchases.splice(0)), detail);
  }

  close(): void {
    clearTimeout(this.timer);
  }

  private dropOverdue(): void {
    const now = performance.now();
    for (const lane of [this.others, this.purchases]) {
      const firstInTime = lane.findIndex((ticket) => ticket.waitUntil > now);
      refuseBusy(
        lane.splice(0, firstInTime < 0 ? lane.length : firstInTime),
        'No turn came within the wait limit.',
      );
    }
  }

  /** Each lane is in order of deadline, so one timer serves the whole line. */
  private watchDeadlines(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    if (this.length === 0) return;
    const first = Math.min(this.purchases[0]?.waitUntil ?? Infinity, this.others[0]?.waitUntil ?? Infinity);
    this.timer = setTimeout(
      () => {
        this.dropOverdue();
        this.watchDeadlines();
      },
      Math.max(1, first - performance.now()),
    );
  }
}
