// One record is spoilt or lost in the store. It fails alone, and the audit names it.
import { Auditor } from '../../src/stock/audit/auditor.js';
import { StockSettings } from '../../src/stock/options.js';
import { BlockedBuyers } from '../../src/stock/queries/blocked-buyers.js';
import type { Command } from '../../src/stock/rules/commands.js';
import { TurnEvents } from '../../src/stock/turn/turn-events.js';
import { TurnRunner } from '../../src/stock/turn/turn-runner.js';
import { Turn } from '../../src/stock/turn/turn.js';
import { HOUR_MS, StoreRig } from '../stores/contract/store-rig.js';
import { RedisServer } from '../support/redis-server.js';
import { startStore, type SaleStore } from '../support/sale-store.js';
import { basket, block, create, enter, restock, update } from './rules/commands.js';

/** In which hash and field, and what it becomes. Null deletes it, and with no field the first is meant. */
type RedisEdit = [hash: string, field: string | null, change: (text: string) => string | null];

let sale: SaleStore;
const rig = new StoreRig({ start: async () => (sale = await startStore()) });
beforeAll(async () => {
  await rig.start();
  rig.store = await rig.open('');
});
afterAll(() => rig.closeStores().then(() => rig.stop()));

/** Order 1 is a hold of ann's that has lapsed. Two entries wait for L. */
const SALE = [
  create(10, {
    waitingList: true,
    holdSeconds: 60,
    price: 500,
    currency: 'EUR',
    groups: [{ id: 'small', perBuyerLimit: 2 }, { id: 'large' }],
    variants: [
      { id: 'S', group: 'small', stock: 5 },
      { id: 'M', stock: 5, price: 600 },
      { id: 'L', group: 'large', stock: 0 },
    ],
  }),
  basket('ann', { S: 1 }, 'k'),
  update({ holdSeconds: 7200 }),
  basket('bo', { S: 2 }, 'k'),
  enter('first', { variantId: 'L' }),
  enter('second', { variantId: 'L' }),
];

async function spoil(productId: string, [hash, field, change]: RedisEdit, sql: string) {
  const { server } = sale;
  if (!(server instanceof RedisServer))
    return server.query(
      `SET search_path = nest_seckill; ${sql} AND ${/products/.test(sql) ? 'ref' : 'product_ref'} = (SELECT max(ref) FROM products)`,
    );
  const key = `seckill:{${productId}}:${hash}`;
  field ??= (await server.client.hkeys(key))[0]!;
  const text = change((await server.client.hget(key, field))!);
  return text === null ? server.client.hdel(key, field) : server.client.hset(key, field, text);
}

function submit(productId: string, command: Command) {
  const settings = new StockSettings({ storeUrl: sale.url });
  return new TurnRunner(settings, new Turn(rig.store, new TurnEvents(), settings)).submitHoldingLock(
    productId,
    command,
  );
}

const replacing = (from: string | RegExp, to: string) => (text: string) => text.replace(from, to);

// prettier-ignore
test.each<[what: string, RedisEdit, sql: string, finding: RegExp, winners: string[]]>([
  ['a lapsed hold is corrupt', ['orders', '1', () => '{"no'],
    'UPDATE orders SET quantity = 9 WHERE number = 1', /^Order (number 1 cannot be read|o1-\w+ has quantity 9)/, ['first']],
  ['a lapsed hold has lost its items', ['orders', '1', replacing(/"items":\[.*?\]/, '"items":[]')],
    'DELETE FROM order_items WHERE order_number = 1', /^Order o1-\w+ differs/, ['first']],
  ['the buyer of a lapsed hold has lost their totals', ['buyers', 'ann', () => '1'],
    `UPDATE buyers SET details = NULL WHERE id = 'ann'`, /^Buyer "ann" has other totals/, ['first']],
  ["the buyer of a lapsed hold has lost a group's total", ['buyers', 'ann', replacing('"groups"', '"x"')],
    `UPDATE buyers SET details = '{"variants":[["S",1]]}' WHERE id = 'ann'`, /^Buyer "ann" has other totals/, ['first']],
  ['the variant of a lapsed hold is lost', ['parts', 'vS', () => null],
    `DELETE FROM variants WHERE id = 'S'`, /^The variant "S" is missing/, ['first']],
  ['the entry at the head of the list is corrupt', ['entries', 'first', () => 'junk'],
    `UPDATE entries SET entered_at = 'infinity' WHERE number = 1`, /^The entry of buyer "first" cannot be read/, ['second']],
  ['the group of the variant that entries wait for is lost', ['parts', 'glarge', () => null],
    `DELETE FROM variant_groups WHERE id = 'large'`, /^The group "large" is missing/, []],
  ['an idempotency key is deleted', ['keys', null, () => null],
    'DELETE FROM idempotency_keys WHERE value = 2', /^3 idempotency keys were stored, but only 2/, ['first']],
  ["the product's price is changed", ['product', 'state', replacing('"price":500', '"price":1')],
    'UPDATE products SET price = 1 WHERE true', /^price is 1, but the events give 500/, ['first']],
  ["a variant's price is changed", ['parts', 'vM', replacing('"price":600', '"price":1')],
    `UPDATE variants SET price = 1 WHERE id = 'M'`, /^price of variant "M" is 1, but the events give 600/, ['first']],
  ["a group's limit is changed", ['parts', 'gsmall', replacing('Limit":2', 'Limit":9')],
    `UPDATE variant_groups SET details = replace(details::text, 'Limit":2', 'Limit":9')::json WHERE true`,
    /^perBuyerLimit of group "small" is 9, but the events give 2/, ['first']],
])('when %s, others are served and the audit names it', async (productId, edit, sql, finding, winners) => {
  await rig.run(productId, SALE, HOUR_MS);
  await spoil(productId, edit, sql);
  const results = [await submit(productId, restock(1, 'k', 'L')), await submit(productId, basket('cy', { M: 1 }))];
  expect(results).toMatchObject([{ kind: 'product' }, { kind: 'order' }]);
  const { orders } = await rig.store.listOrders(productId, { after: 2, limit: 9 });
  expect(orders.map(({ buyerId }) => buyerId)).toEqual([...winners, 'cy']);
  const { problems } = await new Auditor(rig.store).audit(productId);
  expect(problems.map(({ detail }) => detail)).toContainEqual(expect.stringMatching(finding));
});

test("one blocked buyer's corrupt order does not save the holds of the others", async () => {
  await rig.run('blocked', [...SALE, block('ann', 'bo')], HOUR_MS);
  await spoil('blocked', ['orders', '1', () => '{"no'], 'UPDATE orders SET quantity = 9 WHERE number = 1');
  await new BlockedBuyers(rig.store, { submit } as TurnRunner).cancelHolds('blocked');
  const { meta, orders } = await rig.store.listOrders('blocked', { after: 0, limit: 9, buyerId: 'bo' });
  expect([orders[0]!.status, meta.product!.pendingBlocks]).toEqual(['cancelled', undefined]);
});
