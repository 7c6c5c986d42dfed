import { commandLine } from '../installation.js';
import { productPath, type Product, type ShopClient } from '../shop-client.js';
import { counted, figure } from '../wording.js';

export const DEMO_PRODUCT = 'product001';
const PATH = productPath(DEMO_PRODUCT);

/** The reset for a Redis that is not the demo's own, where everything else must stay. */
export async function remakeProduct(shop: ShopClient, stock: number): Promise<void> {
  await shop.call('DELETE', `${PATH}?force=true`);
  await shop.call('PUT', PATH, { body: { stock } });
}

/** Fails if an earlier run left it with another stock than the one asked for. */
export async function readProduct(shop: ShopClient, askedStock: number | undefined): Promise<Product> {
  const product = await shop.call<Product>('GET', PATH);
  if (askedStock === undefined || askedStock === product.total) return product;
  throw new Error(
    `${DEMO_PRODUCT} is here from an earlier run, with ${counted(product.total, 'unit')} ` +
      `(${figure(product.sold)} sold). Leave out --stock to carry on with it, or erase it and start afresh: ` +
      commandLine('demo', '--reset', '--stock', `${askedStock}`),
  );
}
