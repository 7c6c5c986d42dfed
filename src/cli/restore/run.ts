import { hash } from 'node:crypto';
import { NestFactory } from '@nestjs/core';
import pMap from 'p-map';
import { SeckillError, type ErrorCode } from '../../contract/errors.js';
import type { ItemInput } from '../../contract/inputs.js';
import type { OrderView } from '../../contract/views.js';
import { LockModule } from '../../lock/index.js';
import { loadConfig, stockSettingsOf } from '../../server/config/config.js';
import { readEnvironment } from '../../server/config/environment.js';
import { lockOptionsOf, StockCoreModule } from '../../stock/stock.module.js';
import { StockService } from '../../stock/stock.service.js';
import { StockStore } from '../../stock/store/store.js';
import { Sweeper } from '../../stock/sweeper.js';

export interface Payment {
  productId: string;
  /** The id that the order had when it was paid. */
  orderId: string;
  reference: string;
  buyerId?: string;
  quantity?: number;
  items?: ItemInput[];
}

const BY = { reason: 'A backup was restored' };
const KEEP_HOLDS_MS = 3600_000;
const PAYMENTS_AT_ONCE = 100;
const SHORTAGES: ErrorCode[] = ['sold_out', 'insufficient_stock', 'order_expired'];

/** Returns how many payments are left. It opens the store itself, since an instance would at once expire the paid holds. */
export async function restore(payments: Payment[]): Promise<number> {
  const settings = stockSettingsOf(loadConfig(readEnvironment()));
  const core = StockCoreModule.of(settings);
  core.providers!.push({ provide: Sweeper, useValue: { catchUp: () => Promise.resolve() } });
  core.imports = [LockModule.forRoot(lockOptionsOf(settings))];
  const app = await NestFactory.createApplicationContext(core, { logger: false, abortOnError: false });
  try {
    const [stock, store] = [app.get(StockService), app.get<StockStore>(StockStore)];
    await store.open();
    const byProduct = new Map<string, Payment[]>();
    for (const payment of payments)
      if (!byProduct.get(payment.productId)?.push(payment)) byProduct.set(payment.productId, [payment]);
    let failed = 0;
    for (const [productId, paid] of byProduct) {
      failed += await restoreProduct(stock, productId, paid).catch((error: Error) => {
        console.error(`${JSON.stringify(productId)}: ${error.message}`);
        return paid.length;
      });
      // The shop has heard of these orders before, and would ship them again.
      await store.saveDelivery(productId, {
        to: (await store.getProducts([productId])[0]!).position,
        error: null,
      });
    }
    return failed;
  } finally {
    await app.close();
  }
}

async function restoreProduct(stock: StockService, productId: string, payments: Payment[]): Promise<number> {
  // The pause keeps the list from the units that were paid for.
  await stock.updateProduct(productId, {
    paused: true,
    holdsUntil: new Date(Date.now() + KEEP_HOLDS_MS),
    ...BY,
  });
  const refusalOf = (payment: Payment): Promise<SeckillError | void> =>
    restoreOrder(stock, payment).catch((error: unknown) =>
      error instanceof SeckillError ? error : Promise.reject(error as Error),
    );
  const refusals = await pMap(payments, refusalOf, { concurrency: PAYMENTS_AT_ONCE });

  // Every paid hold is confirmed by now. The others had ended after the backup, and their units were sold again.
  const unpaid = refusals.some(Boolean) ? await holdsOf(stock, productId) : [];
  let failed = 0;
  for (const [i, payment] of payments.entries()) {
    let refusal = refusals[i];
    while (refusal && SHORTAGES.includes(refusal.code)) {
      const wanted = refusal.variantId
        ? [refusal.variantId]
        : payment.items?.map(({ variantId }) => variantId);
      const sameVariant = unpaid.findIndex(({ items }) =>
        items?.some(({ variantId }) => wanted?.includes(variantId)),
      );
      const [hold] = refusal.variantId && sameVariant < 0 ? [] : unpaid.splice(Math.max(0, sameVariant), 1);
      if (hold) await stock.cancel(productId, hold.id, BY);
      refusal = await refusalOf(payment);
      if (!hold) break;
    }
    if (refusal) console.error(`${JSON.stringify(payment.reference)}: ${refusal.message}`);
    if (refusal) failed++;
  }
  await stock.updateProduct(productId, { holdsUntil: null, ...BY });
  return failed;
}

/** It is safe to repeat. An order that is newer than the backup is made again, under a new id. */
async function restoreOrder(
  stock: StockService,
  { orderId, reference, ...purchase }: Payment,
): Promise<void> {
  const { productId, buyerId } = purchase;
  const confirm = (id: string): Promise<OrderView> =>
    stock.confirm(productId, id, { reference, override: true, ...BY });
  try {
    await confirm(orderId);
  } catch (error) {
    // The backup may have the payment and its refund too.
    if (error instanceof SeckillError && error.code === 'order_refunded') return;
    if (!(error instanceof SeckillError) || error.code !== 'unknown_order') throw error;
    const idempotencyKey = `restore:${hash('sha256', orderId)}`;
    const { order } = await stock.purchase({ ...purchase, override: true, idempotencyKey, ...BY });
    await confirm(order.id);
    console.log(`${JSON.stringify(productId)}: order ${JSON.stringify(orderId)} is now ${order.id}`);
    // If the lost order was a win, its entry waits again, and must not win twice.
    if (buyerId !== undefined) await stock.withdraw(productId, buyerId, BY).catch(() => undefined);
  }
}

async function holdsOf(stock: StockService, productId: string): Promise<OrderView[]> {
  const holds: OrderView[] = [];
  let cursor: string | undefined;
  do {
    const { items, next } = await stock.listOrders(productId, { status: 'held', cursor, limit: 1000 });
    holds.push(...items);
    cursor = next ?? undefined;
  } while (cursor !== undefined);
  return holds;
}
