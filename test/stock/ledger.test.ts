import { jest } from '@jest/globals';
import { NestFactory } from '@nestjs/core';
import { parse } from 'csv-parse/sync';
import fc from 'fast-check';
import { SeckillError, StockModule, StockService, type OrderView } from '../../src/stock/index.js';

const STEP_MS = 1000;
const order = fc.nat(7);
const step = fc.oneof(
  fc.record({ does: fc.constant('buy' as const), a: fc.integer({ min: 1, max: 3 }), b: fc.nat(2) }),
  fc.record({ does: fc.constant('pay' as const), order }),
  fc.record({
    does: fc.constant('refund' as const),
    order,
    items: fc.option(
      fc.constantFrom('a', 'b').map((variantId) => [{ variantId, quantity: 1 }]),
      { nil: undefined },
    ),
    amount: fc.option(fc.nat(900), { nil: undefined }),
    restock: fc.boolean(),
  }),
);

test("for any period the ledger sums to what was paid less what was returned, and in all to the orders' netAmount", async () => {
  const app = await NestFactory.createApplicationContext(StockModule.forRoot({ storeUrl: 'memory:' }), {
    logger: false,
  });
  const stock = app.get(StockService);
  let now = Date.now();
  const clock = jest.spyOn(Date, 'now').mockImplementation(() => now);
  const seen = { refunds: 0, latePayments: 0, products: 0 };

  const property = fc.asyncProperty(
    fc.array(step, { maxLength: 30, size: 'max' }),
    fc.nat(30),
    fc.nat(30),
    async (steps, x, y) => {
      const productId = `p${seen.products++}`;
      const variants = [
        { id: 'a', stock: 12, price: 700 },
        { id: 'b', stock: 6, price: 199 },
      ];
      await stock.createProduct(productId, { variants, currency: 'JPY', holdSeconds: 3 });
      const start = now;
      const orders: OrderView[] = [];
      /** What each step moved, by the answers alone. */
      const moved = steps.map(() => 0);
      for (const [i, one] of steps.entries()) {
        now = start + i * STEP_MS;
        try {
          if (one.does === 'buy') {
            const items = [
              { variantId: 'a', quantity: one.a },
              { variantId: 'b', quantity: one.b },
            ];
            orders.push((await stock.purchase({ productId, items })).order);
          } else if (orders.length > 0) {
            const before = await stock.getOrder(productId, orders[one.order % orders.length]!.id);
            if (one.does === 'pay') {
              await stock.confirm(productId, before.id, { evenIfExpired: true });
              if (before.status !== 'confirmed') moved[i] = before.amount!;
              if (before.status === 'expired') seen.latePayments++;
            } else {
              const { items, amount, restock } = one;
              const after = await stock.refund(productId, before.id, {
                items,
                amount,
                restock,
                idempotencyKey: `k${i}`,
              });
              moved[i] = -(amount ?? after.refundedAmount! - before.refundedAmount!);
              seen.refunds++;
            }
          }
        } catch (error) {
          if (!(error instanceof SeckillError) || error.status >= 500) throw error;
        }
      }

      const ledgerSum = async (period: object) => {
        let text = '';
        for await (const piece of stock.exportLedger({ productId, ...period })) text += piece;
        return parse<{ amount: string }>(text, { bom: true, columns: true }).reduce(
          (sum, row) => sum + Number(row.amount),
          0,
        );
      };
      const sum = (amounts: number[]) => amounts.reduce((a, b) => a + b, 0);
      const [from, to] = [Math.min(x, y), Math.max(x, y) + 1];
      expect(
        await ledgerSum({ from: new Date(start + from * STEP_MS), to: new Date(start + to * STEP_MS) }),
      ).toBe(sum(moved.slice(from, to)));
      const nets = (await stock.listOrders(productId)).items.map(({ netAmount }) => netAmount!);
      expect([await ledgerSum({}), sum(nets)]).toEqual([sum(moved), sum(moved)]);
      expect(Math.min(0, ...nets)).toBe(0);
      expect((await stock.audit(productId)).problems).toEqual([]);
    },
  );
  try {
    await fc.assert(property, { seed: 25, numRuns: 120 });
  } finally {
    clock.mockRestore();
    await app.close();
  }
  expect(Math.min(seen.refunds, seen.latePayments)).toBeGreaterThan(20);
});
