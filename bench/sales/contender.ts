import assert from 'node:assert/strict';

/** More than any run sells. */
export const STOCK = 100_000_000;

/** Running instances that answer POST /seckill. */
export interface Contender {
  name: string;
  urls: string[];
  pids: number[];
  /** `stock` defaults to more than any run sells. */
  openSale(stock?: number): Promise<Sale>;
}

/** One run's fresh product. */
export interface Sale {
  productIds: string[];
  request: (n: number) => string;
  expects: number;
  /**
   * Throws unless the books agree with the count of each status, and then removes the product.
   * `undecided` buyers had no final answer when the run ended, and may or may not have bought.
   */
  close(statuses: Map<number, number>, undecided?: number): Promise<void>;
}

let made = 0;
export const newProductId = (): string => `product${String(++made).padStart(5, '0')}`;

export function assertOrders(
  name: string,
  orders: number,
  statuses: Map<number, number>,
  undecided: number,
): void {
  const successes = statuses.get(201) ?? 0;
  assert(
    orders >= successes && orders <= successes + undecided,
    `${name}: ${orders} orders for ${successes} successes`,
  );
}
