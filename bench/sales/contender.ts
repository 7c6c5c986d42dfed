/** More than any run sells. */
export const STOCK = 100_000_000;

/** Running instances that answer POST /seckill. */
export interface Contender {
  name: string;
  urls: string[];
  pids: number[];
  openSale(): Promise<Sale>;
}

/** One run's fresh product. */
export interface Sale {
  request: (n: number) => string;
  expects: number;
  /** Throws unless the books agree with the count of each status, and then removes the product. */
  close(statuses: Map<number, number>): Promise<void>;
}

let made = 0;
export const newProductId = (): string => `product${String(++made).padStart(5, '0')}`;
