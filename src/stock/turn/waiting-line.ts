import { refuseBusy, type Ticket } from './ticket.js';

/** Keeps one commit to a few milliseconds of Redis's time. */
const MAX_BATCH = 1000;

/** The commands that wait for a turn at one product. The shop's go ahead of the crowd's, however many wait. */
export class WaitingLine {
  private crowd: Ticket[] = [];
  private shop: Ticket[] = [];
  private timer: NodeJS.Timeout | undefined;

  /** `limit` applies to each lane apart. */
  constructor(private readonly limit: number) {}

  get length(): number {
    return this.crowd.length + this.shop.length;
  }

  add(ticket: Ticket): void {
    const lane = isShops(ticket) ? this.shop : this.crowd;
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
      // Half a batch stays open to the crowd, so that neither lane starves the other.
      const first = this.shop.splice(0, Math.max(MAX_BATCH / 2, MAX_BATCH - this.crowd.length));
      for (const ticket of first.concat(this.crowd.splice(0, MAX_BATCH - first.length))) {
        if (ticket.isGone?.()) refuseBusy([ticket], 'The connection closed before its turn.');
        else batch.push(ticket);
      }
    }
    return batch;
  }

  /** Returns taken tickets to the places that they had. */
  putBack(tickets: Ticket[]): void {
    if (tickets.length === 0) return;
    this.crowd.unshift(...tickets.filter((ticket) => !isShops(ticket)));
    this.shop.unshift(...tickets.filter(isShops));
    this.watchDeadlines();
  }

  refuseAll(detail: string): void {
    refuseBusy(this.shop.splice(0).concat(this.crowd.splice(0)), detail);
  }

  close(): void {
    clearTimeout(this.timer);
  }

  private dropOverdue(): void {
    const now = performance.now();
    for (const lane of [this.shop, this.crowd]) {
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
    const first = Math.min(this.crowd[0]?.waitUntil ?? Infinity, this.shop[0]?.waitUntil ?? Infinity);
    this.timer = setTimeout(
      () => {
        this.dropOverdue();
        this.watchDeadlines();
      },
      Math.max(1, first - performance.now()),
    );
  }
}

/** Whatever a buyer can cause is the crowd's. That includes a sweep, which reading a lapsed hold asks for. */
function isShops({ command }: Ticket): boolean {
  if (command.type === 'cancel') return command.onlyFor === undefined;
  return command.type !== 'buy' && command.type !== 'sweep';
}
