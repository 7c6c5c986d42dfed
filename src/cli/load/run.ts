import { isUnknownProduct, type Instances, type ShopClient } from '../shop-client.js';
import { reconcile, settle } from './check.js';
import { sendCrowd, type Plan } from './crowd.js';
import { Purchases } from './purchases.js';
import type { Report } from './report.js';

export async function runLoad(instances: Instances, plan: Plan, interrupted: AbortSignal): Promise<Report> {
  const purchases = new Purchases(plan.products, plan.stock);
  const made: string[] = [];
  try {
    for (const [index, id] of purchases.productIds.entries()) {
      await instances[0].createProduct(id, { stock: purchases.stockOf(index), rehearsal: true });
      made.push(id);
      if (index === 0) await requireOneDeployment(instances, id);
    }
    const measurements = await sendCrowd(instances, plan, purchases, interrupted);
    if (interrupted.aborted)
      console.error(`Checking the orders of ${named(made)}. Ctrl-C again leaves it behind.`);
    const repeated = purchases.open.size;
    await settle(instances, purchases);
    const reconciled = await onAny(instances, (shop) => reconcile(shop, purchases));
    return {
      ok: reconciled.problems.length === 0,
      urls: instances.map(({ url }) => url),
      productId: purchases.productIds[0]!,
      products: plan.products,
      stock: plan.stock,
      connections: plan.connections,
      requests: purchases.sent,
      ...measurements,
      repeated,
      salesByInstance: Object.fromEntries([...purchases.salesByInstance].sort()),
      ...reconciled,
    };
  } finally {
    await erase(instances, made);
  }
}

const named = ([first, ...others]: string[]): string =>
  others.length > 0 ? `${first} and ${others.length} more like it` : first!;

/** Asks for the orders, as that tries each instance's token too. */
async function requireOneDeployment(instances: Instances, productId: string): Promise<void> {
  for (const instance of instances) {
    await instance.listOrders(productId).catch((error: unknown) => {
      if (!isUnknownProduct(error)) throw error;
      throw new Error(
        `${instance.url} does not see a product made on ${instances[0].url}. ` +
          'Give every instance the same STORE_URL and KEY_PREFIX.',
      );
    });
  }
}

async function erase(instances: Instances, productIds: string[]): Promise<void> {
  for (const [index, id] of productIds.entries()) {
    try {
      await onAny(instances, (shop) => shop.deleteProduct(id, { force: true }));
    } catch (error) {
      if (isUnknownProduct(error)) continue;
      const left = [`/products/${id}?force=true`, ...productIds.slice(index + 1)];
      return console.error(`The rehearsal product is still there. Erase it later with DELETE ${named(left)}`);
    }
  }
}

/** An instance may have been stopped during the run, on purpose. */
async function onAny<Result>(
  [first, ...others]: Instances,
  task: (shop: ShopClient) => Promise<Result>,
): Promise<Result> {
  try {
    return await task(first);
  } catch (error) {
    if (others.length === 0) throw error;
    return onAny(others as Instances, task);
  }
}
