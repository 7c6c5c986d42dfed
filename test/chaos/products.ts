import type { Instance } from '../support/instance.js';
import { until } from '../support/until.js';

export interface Product {
  id: string;
  stock: number;
  holdSeconds?: number;
  perBuyerLimit?: number;
}

/** Stock is scarce: each sells out many times a second, so a unit sold twice is a unit too many. */
export async function openProducts(instance: Instance, suffix = ''): Promise<Product[]> {
  const products = [
    { id: `instant${suffix}`, stock: 50 },
    { id: `held${suffix}`, stock: 50, holdSeconds: 1 },
    { id: `limited${suffix}`, stock: 50, holdSeconds: 3, perBuyerLimit: 3 },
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
