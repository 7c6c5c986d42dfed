import { isUnknownProduct, type ShopClient } from '../shop-client.js';
import { counted, figure } from '../wording.js';
import type { Ledger } from './ledger.js';

export interface Reconciliation {
  ordersAcknowledged: number;
  ordersStored: number;
  unitsGone: number;
  problems: string[];
}

const MAX_PRODUCT_PROBLEMS = 20;

export async function reconcile(shop: ShopClient, ledger: Ledger): Promise<Reconciliation> {
  try {
    return await compare(shop, ledger);
  } catch (error) {
    if (!isUnknownProduct(error)) throw error;
    const problems = ['The product vanished during the run, with all its orders'];
    return { ordersAcknowledged: ledger.acknowledged, ordersStored: 0, unitsGone: 0, problems };
  }
}

/** Compares what buyers were told with what is stored, order by order: equal counts could hide a swap. */
async function compare(shop: ShopClient, ledger: Ledger): Promise<Reconciliation> {
  const missing = new Set(ledger.orderIds);
  const productProblems: string[] = [];
  let [stored, unannounced, gone] = [0, 0, 0];
  for (const [index, productId] of ledger.productIds.entries()) {
    let orders = 0;
    for await (const { id } of shop.iterateOrders(productId)) {
      orders++;
      if (!missing.delete(id)) unannounced++;
    }
    const { available } = await shop.getProduct(productId);
    const stock = ledger.stockOf(index);
    stored += orders;
    gone += stock - available;
    const problems = failures([
      [
        stock - available !== orders,
        `${counted(stock - available, 'unit')} gone for ${counted(orders, 'stored order')}`,
      ],
      [orders > stock, `${counted(orders, 'order')} for a stock of ${figure(stock)}`],
      [
        ledger.soldOut.has(productId) && available > 0,
        `Buyers were told sold_out with ${counted(available, 'unit')} left`,
      ],
    ]);
    const suffix = ledger.productIds.length > 1 ? ` (${productId})` : '';
    productProblems.push(...problems.map((problem) => problem + suffix));
  }

  const shared = ledger.acknowledged - ledger.orderIds.size;
  const problems = failures([
    [ledger.acknowledged === 0, 'No purchase succeeded, so the run shows nothing'],
    [ledger.open.size > 0, `${counted(ledger.open.size, 'purchase')} never got a final answer`],
    [missing.size > 0, `${counted(missing.size, 'order')} acknowledged but not stored`],
    [unannounced > 0, `${counted(unannounced, 'order')} stored but never acknowledged`],
    [shared > 0, `${counted(shared, 'buyer')} got the order of another`],
  ]);
  return {
    ordersAcknowledged: ledger.acknowledged,
    ordersStored: stored,
    unitsGone: gone,
    problems: [...problems, ...productProblems.slice(0, MAX_PRODUCT_PROBLEMS)],
  };
}

function failures(checks: [failed: boolean, problem: string][]): string[] {
  return checks.filter(([failed]) => failed).map(([, problem]) => problem);
}
