import { isUnknownProduct, productPath, type Product, type ShopClient } from '../shop-client.js';
import { counted, figure } from '../wording.js';
import type { Ledger } from './ledger.js';

export interface Books {
  ordersAcknowledged: number;
  ordersStored: number;
  unitsGone: number;
  problems: string[];
}

export async function checkBooks(shop: ShopClient, ledger: Ledger, stock: number): Promise<Books> {
  try {
    return await compare(shop, ledger, stock);
  } catch (error) {
    if (!isUnknownProduct(error)) throw error;
    const problems = ['The product vanished during the run, with all its orders'];
    return { ordersAcknowledged: ledger.acknowledged, ordersStored: 0, unitsGone: 0, problems };
  }
}

/** Compares what buyers were told with what is stored, order by order: equal counts could hide a swap. */
async function compare(shop: ShopClient, ledger: Ledger, stock: number): Promise<Books> {
  const path = productPath(ledger.productId);
  const missing = new Set(ledger.orderIds);
  let stored = 0;
  let unannounced = 0;
  for await (const { id } of shop.list<{ id: string }>(`${path}/orders`)) {
    stored++;
    if (!missing.delete(id)) unannounced++;
  }
  const { available } = await shop.call<Product>('GET', path);
  const gone = stock - available;
  const shared = ledger.acknowledged - ledger.orderIds.size;

  const checks: [failed: boolean, problem: string][] = [
    [ledger.acknowledged === 0, 'No purchase succeeded, so the run shows nothing'],
    [ledger.open.size > 0, `${counted(ledger.open.size, 'purchase')} never got a final answer`],
    [missing.size > 0, `${counted(missing.size, 'order')} acknowledged but not stored`],
    [unannounced > 0, `${counted(unannounced, 'order')} stored but never acknowledged`],
    [shared > 0, `${counted(shared, 'buyer')} got the order of another`],
    [gone !== stored, `${counted(gone, 'unit')} gone for ${counted(stored, 'stored order')}`],
    [stored > stock, `${counted(stored, 'order')} for a stock of ${figure(stock)}`],
    [
      ledger.toldSoldOut && available > 0,
      `Buyers were told sold_out with ${counted(available, 'unit')} left`,
    ],
  ];
  return {
    ordersAcknowledged: ledger.acknowledged,
    ordersStored: stored,
    unitsGone: gone,
    problems: checks.filter(([failed]) => failed).map(([, problem]) => problem),
  };
}
