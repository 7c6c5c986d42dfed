import type { Instance } from '../support/instance.js';
import { until } from '../support/until.js';

export interface Product {
  id: string;
  stock: number;
  holdSeconds?: number;
  perBuyerLimit?: number;
  /** With these, `stock` is the cap that they share. Such a product also has late payments and partial refunds. */
  variants?: { id: string; stock: number; price: number }[];
  currency?: string;
}

const SIZES = ['S', 'M', 'L'].map((id, i) => ({ id, stock: 25, price: 1000 + i }));

/** The basket of a purchase follows from its buyer and its units, so the checker knows what each order must hold. */
export function basketOf({ variants }: Product, who: number, units: number) {
  return (
    variants &&
    Array.from({ length: units }, (_, i) => ({
      variantId: variants[(who + i) % variants.length]!.id,
      quantity: 1,
    }))
  );
}

/** Stock is scarce: each sells out many times a second, so a unit sold twice is a unit too many. */
export async function openProducts(instance: Instance, suffix = ''): Promise<Product[]> {
  const products = [
    { id: `instant${suffix}`, stock: 50 },
    { id: `held${suffix}`, stock: 50, holdSeconds: 1 },
    { id: `limited${suffix}`, stock: 50, holdSeconds: 3, perBuyerLimit: 3 },
    { id: `sized${suffix}`, stock: 50, holdSeconds: 1, variants: SIZES, currency: 'EUR' },
  ];
  for (const { id, ...terms } of products) {
    await until(
      `${id} to be made`,
      async () => (await instance.shop('PUT', `/products/${id}`, terms)).status < 300,
    );
  }
  return products;
}

export const ordersKey = (productId: string) => `seckill:{${productId}}:orders`;
export const lockKey = (productId: string) => `lock:${productId}`;
