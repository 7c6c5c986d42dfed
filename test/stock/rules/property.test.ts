import assert from 'node:assert/strict';
import fc from 'fast-check';
import { sales, type Features } from './arbitraries.js';
import { SWEEP } from './commands.js';
import { LogCheck } from './model/log-check.js';
import { SimpleSale } from './model/simple-sale.js';
import { StoredProduct, tell } from './stored-product.js';

const RUNS = {
  seed: Number(process.env.PROPERTY_SEED ?? 20261225),
  numRuns: Number(process.env.PROPERTY_RUNS ?? 200),
};

const ANSWERS =
  `done ended idempotency_key_reused insufficient_stock invalid_request limit_reached not_eligible not_started
  order order_cancelled order_confirmed order_expired order_held order_refunded paused product product_exists
  product_in_use sold_out unknown_order unknown_product`.split(/\s+/);

const PRODUCTS: [string, Features][] = [
  ['a plain product', {}],
  ['variants', { variants: true }],
  ['a waiting list', { list: true }],
  ['variants and a waiting list', { variants: true, list: true }],
];

// Jest's `expect` would take most of these tests' time.
test.each(PRODUCTS)('with %s, random commands answer and store what the simple model does', (_, features) => {
  const seen = new Set<string>();
  const property = fc.property(sales(features), (batches) => {
    const [product, model] = [new StoredProduct(), new SimpleSale()];
    for (const { now, commands } of batches) {
      // With a list, the model assumes that the sweeper is never behind.
      if (features.list) product.run([SWEEP], now);
      for (const command of commands) {
        const result = product.run([product.withRealOrderId(command)], now)[0]!;
        assert.equal(
          tell(result),
          model.answer(command, now),
          `${tell(result)} to ${JSON.stringify(command)}`,
        );
        if (features.list) product.run([SWEEP], now);
        seen.add(result.kind === 'refused' ? result.code : result.kind);
      }
      assert.deepEqual(product.view(), model.view());
    }
  });
  fc.assert(property, RUNS);

  // The run means little unless it reached every answer.
  const ofVariants = features.variants ? ['unknown_variant'] : [];
  const ofList = features.list ? ['entry', 'already_entered', 'unknown_entry'] : ['no_waiting_list'];
  expect([...seen].sort()).toEqual([...ANSWERS, ...ofVariants, ...ofList].sort());
});

test.each(PRODUCTS.slice(0, 2))(
  'with %s, a batch answers and stores what its commands do one by one',
  (_, features) => {
    const property = fc.property(sales(features), (batches) => {
      const [batched, single] = [new StoredProduct(), new StoredProduct()];
      for (const { now, commands } of batches) {
        // Every purchase has the nonce `n`, so a batch can name an order that it has just made.
        const batch = commands.map((one) =>
          'orderId' in one ? { ...one, orderId: `o${one.orderId.slice(1)}-n` } : one,
        );
        assert.deepEqual(
          batched.run(batch, now),
          batch.flatMap((command) => single.run([command], now)),
        );
      }
      const contents = ({ stored: { product, orders, keys, buyers }, events }: StoredProduct) => [
        product,
        orders,
        keys,
        buyers,
        events,
      ];
      assert.deepEqual(contents(batched), contents(single));
    });
    fc.assert(property, RUNS);
  },
);

test.each(PRODUCTS.slice(2))(
  'with %s, no batch sells a unit twice or out of turn, with no sweeper to help',
  (_, features) => {
    let wins = 0;
    const property = fc.property(sales(features), (batches) => {
      const product = new StoredProduct();
      for (const { now, commands } of batches)
        product.run(
          commands.map((command) => product.withRealOrderId(command)),
          now,
        );
      const { now } = batches.at(-1)!;
      product.run([SWEEP], now);
      if (!product.stored.product) return;
      const log = new LogCheck(product.events);
      assert.deepEqual([...log.oversold, ...log.unfair], []);
      assert.equal(log.nextInLine(now), undefined);
      wins += Object.keys(product.view()!.winners).length;
    });
    fc.assert(property, RUNS);
    expect(wins).toBeGreaterThan(RUNS.numRuns / 2);
  },
);
