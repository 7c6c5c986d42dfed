import { randomUUID } from 'node:crypto';
import { createHistogram } from 'node:perf_hooks';
import { parseObject } from '../../client/reply.js';

export interface Answer {
  /** `ordered`, the service's code, or `http_<status>` for an answer that is not the service's. */
  code: string;
  /** `refused` is by the sale's rules, and `not_tried` never reached them. `unknown` may have bought. */
  outcome: 'ordered' | 'refused' | 'not_tried' | 'unknown';
  orderId?: string;
  instance?: string;
}

export function readAnswer(status: number, text: string, instance?: string | null): Answer {
  const { order, code } = (parseObject(text) ?? {}) as { order?: { id?: string }; code?: string };
  if (status === 201 && order?.id)
    return { code: 'ordered', outcome: 'ordered', orderId: order.id, instance: instance ?? 'unnamed' };
  if (status === 409 && code) return { code, outcome: 'refused' };
  const didNothing = code === 'busy' || (status >= 400 && status < 500);
  return { code: code ?? `http_${status}`, outcome: didNothing ? 'not_tried' : 'unknown' };
}

function increment(counts: Map<string, number>, name: string): void {
  counts.set(name, (counts.get(name) ?? 0) + 1);
}

/** What each purchase was told, to be compared with the stored orders. They are numbered from 0. */
export class Purchases {
  readonly productIds: string[];
  /** Those that were sent and may or may not have bought. */
  readonly open = new Set<number>();
  readonly orderIds = new Set<string>();
  readonly salesByInstance = new Map<string, number>();
  /** The products of which a buyer was told `sold_out`. */
  readonly soldOut = new Set<string>();
  acknowledged = 0;
  sent = 0;
  retries = 0;

  constructor(
    products: number,
    readonly stock: number,
  ) {
    const name = `load-${randomUUID()}`;
    this.productIds = Array.from({ length: products }, (_, i) =>
      products === 1 ? name : `${name}-${i + 1}`,
    );
  }

  /** Purchases take the products by turns, so with these shares the first `stock` of them can all succeed. */
  stockOf(productIndex: number): number {
    return Math.max(0, Math.ceil((this.stock - productIndex) / this.productIds.length));
  }

  /** Notes a try. Every try after a purchase's first is a retry. */
  begin(purchase: number): void {
    if (this.open.has(purchase)) this.retries++;
    else this.sent++;
    this.open.add(purchase);
  }

  /** A buyer and a key of its own, so that sending it again cannot buy twice. */
  request(purchase: number): { headers: Record<string, string>; body: string } {
    return {
      headers: { 'idempotency-key': `purchase-${purchase}` },
      body: `{"productId":"${this.productOf(purchase)}","buyerId":"load-buyer-${purchase}"}`,
    };
  }

  close(purchase: number, { code, orderId, instance }: Answer): void {
    this.open.delete(purchase);
    if (code === 'sold_out') this.soldOut.add(this.productOf(purchase));
    if (!orderId) return;
    this.acknowledged++;
    this.orderIds.add(orderId);
    increment(this.salesByInstance, instance!);
  }

  private productOf(purchase: number): string {
    return this.productIds[purchase % this.productIds.length]!;
  }
}

export interface Measurements {
  seconds: number;
  ordersPerSecond: number;
  refusalsPerSecond: number;
  latencyMs: { p50: number; p90: number; p99: number; max: number };
  answers: Record<string, number>;
}

/** A rate over the time in which such answers came: a sale sells first and refuses afterwards. */
class Rate {
  private count = 0;
  private from = Infinity;
  private to = 0;

  add(sentAt: number, answeredAt: number): void {
    this.count++;
    this.from = Math.min(this.from, sentAt);
    this.to = answeredAt;
  }

  get perSecond(): number {
    return this.count && Math.round((this.count * 1000) / (this.to - this.from));
  }
}

/** Counts and times the answers to a run's purchases. */
export class Meter {
  lastDecisionAt: number;
  private readonly answers = new Map<string, number>();
  private readonly latencyMicros = createHistogram();
  private readonly rates = { ordered: new Rate(), refused: new Rate() };

  constructor(readonly startedAt: number) {
    this.lastDecisionAt = startedAt;
  }

  /** A try that got no reply has no `sentAt`, and so no latency. */
  record({ code, outcome }: Answer, sentAt?: number): void {
    increment(this.answers, code);
    if (sentAt === undefined) return;
    const now = performance.now();
    this.latencyMicros.record(Math.max(1, Math.round((now - sentAt) * 1000)));
    if (outcome !== 'ordered' && outcome !== 'refused') return;
    this.rates[outcome].add(sentAt, now);
    this.lastDecisionAt = now;
  }

  read(): Measurements {
    const round = (value: number): number => Math.round(value * 10) / 10;
    const at = (percent: number): number => round(this.latencyMicros.percentile(percent) / 1000);
    return {
      seconds: round((performance.now() - this.startedAt) / 1000),
      ordersPerSecond: this.rates.ordered.perSecond,
      refusalsPerSecond: this.rates.refused.perSecond,
      latencyMs: { p50: at(50), p90: at(90), p99: at(99), max: at(100) },
      answers: Object.fromEntries(this.answers),
    };
  }
}
