import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { isUnknownProduct, type ShopClient } from '../shop-client.js';
import { counted, figure } from '../wording.js';
import { readAnswer, type Answer, type Purchases } from './purchases.js';

export interface Reconciliation {
  ordersAcknowledged: number;
  ordersStored: number;
  unitsGone: number;
  problems: string[];
}

const MAX_PRODUCT_PROBLEMS = 20;
const REPEATS = { atOnce: 32, everyMs: 100, timeoutMs: 10_000, giveUpAfterMs: 20_000 };

/**
 * Repeats each purchase whose outcome is unknown, under its key, until it is an order or a refusal,
 * as a storefront must. `busy` settles nothing here: it speaks of the repeat, not of the first try.
 */
export async function settle(instances: ShopClient[], purchases: Purchases): Promise<void> {
  let lastProgressAt = performance.now();
  let lastAnswering = 0;
  const settleOne = async (purchase: number): Promise<void> => {
    for (let i = lastAnswering; performance.now() - lastProgressAt < REPEATS.giveUpAfterMs; i++) {
      const answer = await repeat(instances[i % instances.length]!, purchases, purchase).catch(
        () => undefined,
      );
      if (answer && isFinal(answer)) {
        [lastAnswering, lastProgressAt] = [i, performance.now()];
        return purchases.close(purchase, answer);
      }
      await sleep(REPEATS.everyMs);
    }
  };
  await pMap([...purchases.open], settleOne, { concurrency: REPEATS.atOnce });
}

function isFinal({ outcome, code }: Answer): boolean {
  return outcome === 'ordered' || outcome === 'refused' || code === 'unknown_product';
}

async function repeat(instance: ShopClient, purchases: Purchases, purchase: number): Promise<Answer> {
  const { headers, body } = purchases.request(purchase);
  const response = await fetch(`${instance.url}/seckill`, {
    method: 'POST',
    headers: { ...instance.headers, ...headers },
    body,
    signal: AbortSignal.timeout(REPEATS.timeoutMs),
  });
  return readAnswer(response.status, await response.text(), response.headers.get('seckill-instance'));
}

export async function reconcile(shop: ShopClient, purchases: Purchases): Promise<Reconciliation> {
  try {
    return await compare(shop, purchases);
  } catch (error) {
    if (!isUnknownProduct(error)) throw error;
    const problems = ['The product vanished during the run, with all its orders'];
    return { ordersAcknowledged: purchases.acknowledged, ordersStored: 0, unitsGone: 0, problems };
  }
}

/** Compares what buyers were told with what is stored, order by order: equal counts could hide a swap. */
async function compare(shop: ShopClient, purchases: Purchases): Promise<Reconciliation> {
  const missing = new Set(purchases.orderIds);
  const productProblems: string[] = [];
  let [stored, unannounced, gone] = [0, 0, 0];
  for (const [index, productId] of purchases.productIds.entries()) {
    let orders = 0;
    for await (const { id } of shop.iterateOrders(productId)) {
      orders++;
      if (!missing.delete(id)) unannounced++;
    }
    const { available } = await shop.getProduct(productId);
    const stock = purchases.stockOf(index);
    stored += orders;
    gone += stock - available;
    const problems = failures([
      [
        stock - available !== orders,
        `${counted(stock - available, 'unit')} gone for ${counted(orders, 'stored order')}`,
      ],
      [orders > stock, `${counted(orders, 'order')} for a stock of ${figure(stock)}`],
      [
        purchases.soldOut.has(productId) && available > 0,
        `Buyers were told sold_out with ${counted(available, 'unit')} left`,
      ],
    ]);
    const suffix = purchases.productIds.length > 1 ? ` (${productId})` : '';
    productProblems.push(...problems.map((problem) => problem + suffix));
  }

  const shared = purchases.acknowledged - purchases.orderIds.size;
  const problems = failures([
    [purchases.acknowledged === 0, 'No purchase succeeded, so the run shows nothing'],
    [purchases.open.size > 0, `${counted(purchases.open.size, 'purchase')} never got a final answer`],
    [missing.size > 0, `${counted(missing.size, 'order')} acknowledged but not stored`],
    [unannounced > 0, `${counted(unannounced, 'order')} stored but never acknowledged`],
    [shared > 0, `${counted(shared, 'buyer')} got the order of another`],
  ]);
  return {
    ordersAcknowledged: purchases.acknowledged,
    ordersStored: stored,
    unitsGone: gone,
    problems: [...problems, ...productProblems.slice(0, MAX_PRODUCT_PROBLEMS)],
  };
}

function failures(checks: [failed: boolean, problem: string][]): string[] {
  return checks.filter(([failed]) => failed).map(([, problem]) => problem);
}
