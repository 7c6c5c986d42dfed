import type { ProductView } from '../../client/index.js';
import { DEMO_PRODUCT } from '../../contract/demo.js';
import { commandLine } from '../installation.js';
import type { ShopClient } from '../shop-client.js';
import { counted, figure } from '../wording.js';

/** The reset for a store that is not the demo's own, where everything else must stay. */
export async function remakeProduct(shop: ShopClient, stock: number): Promise<void> {
  await shop.deleteProduct(DEMO_PRODUCT, { force: true });
  await shop.createProduct(DEMO_PRODUCT, { stock });
}

/** Fails if an earlier run left it with another stock than the one asked for. */
export async function readProduct(
  shop: ShopClient,
  askedStock: number | undefined,
  demoArgs: string[],
): Promise<ProductView> {
  const product = await shop.getProduct(DEMO_PRODUCT);
  if (askedStock === undefined || askedStock === product.total) return product;
  throw new Error(
    `${DEMO_PRODUCT} is here from an earlier run, with ${counted(product.total, 'unit')} ` +
      `(${figure(product.sold)} sold). Leave out --stock to carry on with it, or erase it and start afresh: ` +
      commandLine('demo', ...demoArgs, '--reset', '--stock', `${askedStock}`),
  );
}
