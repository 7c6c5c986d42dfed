import { randomUUID } from 'node:crypto';
import { parseObject } from '../../client/reply.js';

export interface Answer {
  /** `ordered`, the service's code, or `http_<status>` for an answer that is not the service's. */
  code: string;
  /** `unknown` may have bought. `declined` did not, for a reason other than the sale's rules. */
  outcome: 'ordered' | 'refused' | 'declined' | 'unknown';
  orderId?: string;
  instance?: string;
}

export function readAnswer(status: number, text: string, instance: string | undefined): Answer {
  const { order, code } = (parseObject(text) ?? {}) as { order?: { id?: string }; code?: string };
  if (status === 201 && order?.id)
    return { code: 'ordered', outcome: 'ordered', orderId: order.id, instance };
  if (status === 409 && code) return { code, outcome: 'refused' };
  const didNothing = code === 'busy' || (status >= 400 && status < 500);
  return { code: code ?? `http_${status}`, outcome: didNothing ? 'declined' : 'unknown' };
}

export function increment(counts: Map<string, number>, name: string, by = 1): void {
  counts.set(name, (counts.get(name) ?? 0) + by);
}

/** What each numbered purchase was told, to be compared with the stored orders. */
export class Ledger {
  readonly productIds: string[];
  /** Purchases that were sent and may or may not have bought. */
  readonly open = new Set<number>();
  readonly orderIds = new Set<string>();
  readonly salesByInstance = new Map<string, number>();
  /** The products of which a buyer was told `sold_out`. */
  readonly soldOut = new Set<string>();
  acknowledged = 0;
  sent = 0;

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

  begin(): number {
    this.open.add(++this.sent);
    return this.sent;
  }

  /** A buyer and a key of its own, so that sending it again cannot buy twice. */
  request(purchase: number): { headers: Record<string, string>; body: string } {
    return {
      headers: { 'idempotency-key': `purchase-${purchase}` },
      body: `{"productId":"${this.productOf(purchase)}","buyerId":"load-buyer-${purchase}"}`,
    };
  }

  close(purchase: number, answer?: Answer): void {
    this.open.delete(purchase);
    if (answer?.code === 'sold_out') this.soldOut.add(this.productOf(purchase));
    if (!answer?.orderId) return;
    this.acknowledged++;
    this.orderIds.add(answer.orderId);
    increment(this.salesByInstance, answer.instance ?? 'unnamed');
  }

  private productOf(purchase: number): string {
    return this.productIds[(purchase - 1) % this.productIds.length]!;
  }
}
