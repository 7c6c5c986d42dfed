import type { ProductMeta } from '../../stock/store/store.js';

const FIRST_DELAY_MS = 500;
const LONGEST_DELAY_MS = 60_000;
const LONGEST_RETRY_AFTER_MS = 3_600_000;
const MAX_PRODUCTS = 10_000;
const FAILURES_WHEN_DOWN = 20;
const PROBE_EVERY_MS = 200;

export interface Failure {
  /** The cursor at which it happened. */
  delivered: number;
  /** How many events of the log the failed request covered, skipped ones included. */
  span: number;
  retryAfterMs?: number;
  /** Whether the store has the error. If it then loses it, the operator has set the cursor. */
  saved: boolean;
}

interface Retry extends Failure {
  delayMs: number;
  /** On `performance.now()`. */
  at: number;
}

/** Remembers the products whose last request failed, and decides when and with what they try again. */
export class Retries {
  /** By incarnation, so that a product made anew starts afresh. The oldest failure comes first. */
  private readonly retries = new Map<string, Retry>();

  /** Of all products together. The delivery sets it back when the receiver accepts a request. */
  failuresInARow = 0;
  private nextProbeAt = 0;

  /** Whether another product may start. While the receiver seems down, only a few a second do, however many wait. */
  mayStart(): boolean {
    if (this.failuresInARow < FAILURES_WHEN_DOWN) return true;
    if (performance.now() < this.nextProbeAt) return false;
    this.nextProbeAt = performance.now() + PROBE_EVERY_MS;
    return true;
  }

  /** Whether the product's cursor is still where a request failed. */
  isStuck(meta: ProductMeta): boolean {
    const retry = this.retries.get(meta.incarnation);
    return retry?.delivered === meta.delivered && (meta.deliveryError !== null || !retry.saved);
  }

  mustWait(meta: ProductMeta): boolean {
    return this.isStuck(meta) && performance.now() < this.retries.get(meta.incarnation)!.at;
  }

  /** A failed batch is sent in halves, which finds the one event that the receiver rejects, or a size that it takes. */
  maxSpan({ incarnation }: ProductMeta, delivered: number): number {
    const retry = this.retries.get(incarnation);
    if (!retry || retry.retryAfterMs !== undefined) return Infinity;
    const left = retry.delivered + retry.span - delivered;
    return left > 0 && left <= retry.span ? Math.ceil(left / 2) : Infinity;
  }

  recordProgress({ incarnation }: ProductMeta, delivered: number): void {
    const retry = this.retries.get(incarnation);
    if (retry && delivered >= retry.delivered + retry.span) this.retries.delete(incarnation);
  }

  /** Returns the wait before the next try. It grows only once a single event fails again and again. */
  recordFailure({ incarnation }: ProductMeta, failure: Failure): number {
    this.failuresInARow++;
    const { retryAfterMs = 0 } = failure;
    const last = this.retries.get(incarnation);
    const isRepeat = last?.delivered === failure.delivered && failure.span >= last.span;
    const delayMs = isRepeat ? Math.min(last.delayMs * 2, LONGEST_DELAY_MS) : FIRST_DELAY_MS;
    const waitMs = Math.max(
      Math.round(delayMs * (0.75 + Math.random() / 4)),
      retryAfterMs === Infinity ? Infinity : Math.min(retryAfterMs, LONGEST_RETRY_AFTER_MS),
    );
    this.retries.delete(incarnation);
    if (this.retries.size >= MAX_PRODUCTS) this.retries.delete(this.retries.keys().next().value!);
    this.retries.set(incarnation, { ...failure, delayMs, at: performance.now() + waitMs });
    return waitMs;
  }
}
