import assert from 'node:assert/strict';
import fc from 'fast-check';
import type { Command } from '../../../src/stock/rules/commands.js';
import type { Writes } from '../../../src/stock/rules/decide.js';
import { listDueAt } from '../../../src/stock/rules/waiting-list.js';
import { crowdedLists, sales, type Features, type Step } from './arbitraries.js';
import { SWEEP } from './commands.js';
import { LogCheck } from './model/log-check.js';
import { SimpleSale } from './model/simple-sale.js';
import { StoredProduct, tell } from './stored-product.js';

const RUNS = {
  seed: Number(process.env.PROPERTY_SEED ?? 20261225),
  numRuns: Number(process.env.PROPERTY_RUNS ?? 200),
};

const ANSWERS =
  `amount_mismatch block changed_meanwhile done ended idempotency_key_reused insufficient_stock invalid_request
  limit_reached not_eligible not_started order order_cancelled order_confirmed order_expired order_held order_refunded
  paused price_changed product product_deleted product_exists product_in_use sold_out unknown_order unknown_product
  webhooks_pending`.split(/\s+/);

const PRODUCTS: [string, Features][] = [
  ['a plain product', {}],
  ['variants', { variants: true }],
  ['a waiting list', { list: true }],
  ['variants and a waiting list', { variants: true, list: true }],
];

/** An update of `holdsUntil` also saves the holds for the commands ahead of it in its batch. */
const isAloneInEffect = (command: Command) => command.type !== 'update' || !command.terms.holdsUntil;
const isCommand = (step: Step): step is Command => step.type !== 'deliver';

/** Takes one step on both, with what the deliverer or the sweeper does for it, and returns the kind of its answer. */
function compare(product: StoredProduct, model: SimpleSale, step: Step, now: number) {
  const { delivered, position } = product.stored;
  const { changes } = product.decide([step.type === 'update' ? step : SWEEP], now);
  const result = isCommand(step) ? product.run([product.withRealOrderId(step)], now)[0]! : undefined;
  if (!result) product.deliver(now);
  product.cancelBlocked(now);
  const answer = result ? tell(result) : 'done';
  const expected = model.answer(step, now, {
    nextLook: (number) => (changes as Writes).orders.get(number)!.expiresAt!,
    accepted: result?.kind === 'order',
    hasUndeliveredEvents: delivered < position.event,
  });
  if (answer !== expected)
    assert.fail(`${answer}, and not ${expected}, to ${JSON.stringify(step)} at ${now}`);
  return result?.kind === 'refused' ? result.code : (result?.kind ?? 'done');
}

// Jest's `expect` would take most of these tests' time.
test.each(PRODUCTS)(
  'with %s, random commands answer and store what the simple model does',
  async (_, features) => {
    const seen = new Set<string>();
    const property = fc.asyncProperty(sales(features), fc.boolean(), async (batches, sendsWebhooks) => {
      const [product, model] = [
        Object.assign(new StoredProduct(), { sendsWebhooks }),
        new SimpleSale(sendsWebhooks),
      ];
      for (const { now, commands } of batches) {
        // With a list, the model assumes that the sweeper is never behind.
        for (const step of features.list ? [SWEEP, ...commands] : commands)
          seen.add(compare(product, model, step, now));
        assert.deepEqual(product.view(), model.view());
      }
      if (product.stored.product) assert.deepEqual(await product.problems(), []);
    });
    await fc.assert(property, RUNS);

    // The run means little unless it reached every answer.
    const ofVariants = features.variants ? ['unknown_variant'] : [];
    const ofList = features.list ? ['entry', 'already_entered', 'unknown_entry'] : ['no_waiting_list'];
    expect([...seen].sort()).toEqual([...ANSWERS, ...ofVariants, ...ofList].sort());
  },
);

test.each(PRODUCTS.slice(0, 2))(
  'with %s, a batch answers and stores what its commands do one by one',
  (_, features) => {
    const property = fc.property(sales(features), (batches) => {
      const [batched, single] = [new StoredProduct(), new StoredProduct()];
      for (const { now, commands } of batches) {
        // Every purchase has the nonce `n`, so a batch can name an order that it has just made.
        const batch = commands
          .filter(isCommand)
          .filter(isAloneInEffect)
          .map((one) => ('orderId' in one ? { ...one, orderId: `o${one.orderId.slice(1)}-n` } : one));
        if (batch.length === 0) continue;
        assert.deepEqual(
          batched.run(batch, now),
          batch.flatMap((command) => single.run([command], now)),
        );
      }
      const contents = ({
        stored: { product, orders, keys, buyers, variants, groups, index },
        events,
      }: StoredProduct) => ({ product, orders, keys, buyers, variants, groups, index, events });
      assert.deepEqual(contents(batched), contents(single));
    });
    fc.assert(property, RUNS);
  },
);

test.each(PRODUCTS.slice(2))(
  'with %s, no batch sells a unit twice, against the terms or out of turn, with no sweeper to help',
  async (_, features) => {
    let wins = 0;
    const property = fc.asyncProperty(sales(features), fc.boolean(), async (batches, sendsWebhooks) => {
      const product = Object.assign(new StoredProduct(), { sendsWebhooks, mostReadOfQueue: 1 });
      for (const { now, commands } of batches) {
        product.run(
          commands.filter(isCommand).map((command) => product.withRealOrderId(command)),
          now,
        );
        if (commands.every(isCommand)) continue;
        product.deliver(now);
        product.cancelBlocked(now);
      }
      if (!product.stored.product) return;
      // The sweeper comes only if the product says that it is due.
      const { now } = batches.at(-1)!;
      while (listDueAt(product.stored.product) <= now) product.turn([SWEEP], now);
      const log = new LogCheck(product.events);
      assert.deepEqual(
        [...log.oversold, ...log.againstTerms, ...log.unfair, ...(await product.problems())],
        [],
      );
      assert.equal(log.nextInLine(now), undefined);
      wins += Object.keys(product.view()!.winners).length;
    });
    await fc.assert(property, RUNS);
    expect(wins).toBeGreaterThan(RUNS.numRuns / 2);
  },
);

test('a crowded list, read an entry at a time, is served in order whatever comes between its turns', async () => {
  let wins = 0;
  const property = fc.asyncProperty(crowdedLists(), async ({ opening, batches }) => {
    const product = Object.assign(new StoredProduct(), { mostReadOfQueue: 1 });
    product.run(opening, 0);
    // Each batch gets one turn, so that the next one meets a list that is half served.
    for (const [i, batch] of batches.entries())
      product.turn(
        batch.map((one) => product.withRealOrderId(one)),
        500 + 100 * i,
      );
    const now = 500 + 100 * batches.length;
    while (listDueAt(product.stored.product!) <= now) product.turn([SWEEP], now);
    const log = new LogCheck(product.events);
    assert.deepEqual(
      [...log.oversold, ...log.againstTerms, ...log.unfair, ...(await product.problems())],
      [],
    );
    assert.equal(log.nextInLine(now), undefined);
    wins += Object.keys(product.view()!.winners).length;
  });
  await fc.assert(property, RUNS);
  expect(wins).toBeGreaterThan(4 * RUNS.numRuns);
});
