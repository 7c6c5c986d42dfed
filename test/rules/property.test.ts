import fc from 'fast-check';
import type { Command } from '../../src/stock/rules/commands.js';
import { StoredProduct, tell } from './stored-product.js';
import { SimpleSale } from './simple-sale.js';

const TICK_MS = 500;
const oneOf = fc.constantFrom;
const tick = (max: number) => fc.integer({ min: 0, max }).map((n) => n * TICK_MS);
const orNull = <T>(value: fc.Arbitrary<T>) => fc.option(value, { freq: 2 });

const terms = {
  perBuyerLimit: orNull(oneOf(2, 4)),
  holdSeconds: oneOf(null, 1, 2),
  startsAt: orNull(tick(2)),
  endsAt: orNull(tick(30)),
};
const key = oneOf(undefined, 'k1', 'k2', 'k3');
const orderId = fc.integer({ min: 1, max: 5 }).map((n) => `o${n}-n`);
const kind = (weight: number, type: Command['type'], fields: Record<string, fc.Arbitrary<unknown>> = {}) => ({
  weight,
  arbitrary: fc.record(fields).map((values) => ({ type, ...values }) as Command),
});
const create = kind(3, 'create', {
  definition: fc.record({ stock: fc.integer({ min: 0, max: 10 }), ...terms }),
});
const command = fc.oneof(
  create,
  kind(20, 'buy', {
    buyerId: oneOf('ann', 'bo', 'cy', null),
    quantity: oneOf(1, 1, 2, 3),
    key,
    nonce: oneOf('n'),
  }),
  kind(5, 'confirm', { orderId, reference: oneOf(null, 'pay-1', 'pay-2') }),
  kind(4, 'cancel', { orderId, onlyFor: oneOf(undefined, 'ann') }),
  kind(3, 'extend', { orderId, expiresAt: tick(12) }),
  kind(3, 'refund', { orderId }),
  kind(3, 'restock', { delta: fc.integer({ min: -3, max: 4 }), key }),
  kind(2, 'update', {
    settings: fc.record({ ...terms, paused: oneOf(false, false, true) }, { requiredKeys: [] }),
  }),
  kind(1, 'erase', { force: oneOf(false, false, true) }),
  kind(1, 'sweep'),
);
const moment = fc.record({
  after: tick(2),
  steps: fc.array(fc.record({ command, endsBatch: oneOf(false, false, true) }), {
    minLength: 1,
    maxLength: 15,
  }),
});

test('random commands in random batches answer as the simple model does, and as they do one by one', () => {
  const seen = new Set<string>();
  const property = fc.property(
    create.arbitrary,
    fc.array(moment, { maxLength: 12, size: 'max' }),
    (first, moments) => {
      const [batched, single, model] = [new StoredProduct(), new StoredProduct(), new SimpleSale()];
      let now = 0;
      for (const { after, steps } of [
        { after: 0, steps: [{ command: first, endsBatch: true }] },
        ...moments,
      ]) {
        now += after;
        const batches: Command[][] = [[]];
        for (const step of steps) {
          batches.at(-1)!.push(step.command);
          if (step.endsBatch) batches.push([]);
        }
        for (const batch of batches.filter(({ length }) => length > 0)) {
          const results = batched.run(batch, now);
          expect(results).toEqual(batch.flatMap((one) => single.run([one], now)));
          expect(results.map(tell)).toEqual(batch.map((one) => model.answer(one, now)));
          results.forEach((result) => seen.add(result.kind === 'refused' ? result.code : result.kind));

          const { total = 0, available = 0, held = 0, sold = 0 } = batched.product ?? {};
          expect({ total, available, held, sold }).toEqual(model.figures());
          expect(available >= 0 && total === available + held + sold).toBe(true);
        }
      }
      expect(batched).toEqual(single);
    },
  );
  fc.assert(property, { seed: 20261225, numRuns: 400 });

  // The run means little unless it reached every answer.
  expect([...seen].sort().join(' ')).toBe(
    'done ended idempotency_key_reused insufficient_stock invalid_request limit_reached not_started order ' +
      'order_cancelled order_confirmed order_expired order_held order_refunded paused product product_exists ' +
      'product_in_use sold_out unknown_order unknown_product',
  );
});
