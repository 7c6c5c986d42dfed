import { scopedKey } from '../../../src/stock/rules/commands.js';
import { LAPSED_PER_TURN, readSetOf } from '../../../src/stock/rules/read-set.js';
import { START } from '../../../src/stock/store/store.js';
import { MAX_BATCH } from '../../../src/stock/turn/command-queue.js';
import {
  buy,
  cancel,
  confirm,
  create,
  createWithVariants,
  extend,
  lines,
  refund,
  restock,
  SWEEP,
} from '../../stock/rules/commands.js';
import { AWKWARD_TEXT, HOUR_MS, idsOf, ordersOf, times, writesOf, type StoreRig } from './store-rig.js';

export function snapshotTests(rig: StoreRig) {
  describe('a snapshot', () => {
    test('of an unknown product is empty, and has the time in whole milliseconds', async () => {
      const before = Date.now();
      const { meta, state } = await rig.read('shoe', buy('ann', { key: 'k' }), cancel('o1-a'));
      expect(meta).toMatchObject({ productId: 'shoe', product: undefined, position: START, incarnation: '' });
      expect(state).toMatchObject({ product: undefined, moreLapsed: false, damaged: false });
      expect([state.orders.size, state.keys.size, state.buyers.size]).toEqual([0, 0, 0]);
      expect(Number.isInteger(meta.now)).toBe(true);
      expect(meta.now).toBeGreaterThanOrEqual(before - 1);
      expect(meta.now).toBeLessThanOrEqual(Date.now() + 1);
    });

    test('has the orders that the batch names by key or by id, and the totals of their buyers', async () => {
      const replay = buy('ann', { key: 'k', quantity: 2 });
      const sale = [create(20, { holdSeconds: 600 }), replay, buy('bob'), buy('bob'), buy('cy'), buy('di')];
      const [ann, bob] = ordersOf(await rig.run('shoe', sale));
      const batch = [replay, cancel(bob!.id), buy('cy', { key: 'new' }), cancel('o99-a'), cancel('no id')];
      const { meta, state } = await rig.read('shoe', ...batch);
      expect(state.product).toEqual(meta.product);
      expect(Object.fromEntries(state.orders)).toEqual({ 1: ann, 2: bob });
      expect([...state.keys]).toEqual([[scopedKey(replay), 1]]);
      expect(Object.fromEntries(state.buyers)).toEqual({
        ann: { units: 2 },
        bob: { units: 2 },
        cy: { units: 1 },
      });
    });

    test("has a restock's key, whose value may be negative or large", async () => {
      const restocks = [restock(999_999_990, 'up'), restock(-3, 'down')];
      await rig.run('shoe', [create(5), ...restocks]);
      const { state } = await rig.read('shoe', ...restocks);
      expect(restocks.map((command) => state.keys.get(scopedKey(command)!))).toEqual([999_999_990, -3]);
    });

    test('has variants, baskets, prices, refunds and their keys exactly as they were written', async () => {
      const terms = { stock: 9, price: 2 ** 50 + 1, currency: 'EUR', metadata: { z: '鞋', a: '"' } };
      const requires = { claim: 'tier', value: true, until: 1 };
      const purchase = buy('ann', { key: 'k', items: lines({ '{M}': 2, '👟': 1 }), metadata: { '': '\\' } });
      const made = await rig.run('shoe', [
        createWithVariants({ '👟': 5, '{M}': 5 }, { ...terms, requires }),
        purchase,
      ]);
      const { id } = ordersOf(made)[0]!;
      const partial = refund(id, { items: lines({ '{M}': 1 }), restock: false, key: 'r' });
      const refunded = await rig.run('shoe', [partial, restock(1, 'k', '👟')]);
      // A first reference changes the order with no event of the order's own.
      const last = await rig.run('shoe', [confirm(id, 'pay-1')]);
      const { state } = await rig.read('shoe', purchase, partial, restock(1, 'k', '👟'));
      expect([state.product, state.orders]).toEqual([writesOf(last).product, writesOf(last).orders]);
      expect(state.keys).toEqual(new Map([...writesOf(made).keys, ...writesOf(refunded).keys]));
      expect([...state.buyers]).toEqual([['ann', writesOf(refunded).buyers.get('ann')]]);
      const { commits } = await rig.store.readEvents('shoe', 1, 10);
      expect(commits.map((commit) => commit.events())).toEqual(
        [made, refunded, last].map((commit) => writesOf(commit).events),
      );
    });

    test('has a lapsed hold unasked, until the hold is expired, confirmed, cancelled or extended', async () => {
      const sale = [create(9, { holdSeconds: 60 }), ...times(4, (i) => buy(`b${i}`))];
      const [lapsed, paid, cancelled, extended] = ordersOf(await rig.run('shoe', sale, HOUR_MS));
      const changes = [confirm(paid!.id), cancel(cancelled!.id), extend(extended!.id, Date.now() + HOUR_MS)];
      await rig.run('shoe', changes, HOUR_MS);
      const { state } = await rig.read('shoe');
      expect([[...state.orders.values()], [...state.buyers]]).toEqual([[lapsed], [['b0', { units: 1 }]]]);

      await rig.run('shoe', [SWEEP]);
      const after = await rig.read('shoe', buy('b0'));
      expect([after.state.orders.size, after.state.buyers.get('b0')?.units ?? 0]).toEqual([0, 0]);
    });

    test('has the holds that lapsed first, and says whether there are more', async () => {
      await rig.run('shoe', [create(5000, { holdSeconds: 60 }), buy('latest')], HOUR_MS);
      await rig.run(
        'shoe',
        times(LAPSED_PER_TURN - 1, (i) => buy(`b${i}`)),
        2 * HOUR_MS,
      );
      const full = (await rig.read('shoe')).state;
      expect([full.orders.size, full.moreLapsed]).toEqual([LAPSED_PER_TURN, false]);

      await rig.run('shoe', [buy('earliest')], 3 * HOUR_MS);
      const { state } = await rig.read('shoe');
      expect([state.orders.size, state.moreLapsed, state.orders.has(1)]).toEqual([
        LAPSED_PER_TURN,
        true,
        false,
      ]);
    });

    test('and its commit hold the largest batch on top of the most lapsed holds', async () => {
      const batch = (name: string) => times(MAX_BATCH, (i) => buy(`${name}${i}`, { key: 'k' }));
      await rig.run('shoe', [create(5000, { holdSeconds: 60 }), ...batch('a')], HOUR_MS);
      const commit = await rig.run('shoe', batch('b'));
      expect(writesOf(commit).events).toHaveLength(MAX_BATCH + LAPSED_PER_TURN);
      const { state } = await rig.read('shoe', ...batch('a'), ...batch('b'));
      expect(state.orders).toEqual(writesOf(commit).orders);
    });

    test('is atomic while another instance commits', async () => {
      await rig.run('shoe', [create(100)]);
      const other = await rig.otherInstance();
      const purchases = times(30, (i) => buy('ann', { key: `k${i}` }));
      const sell = async () => {
        for (const purchase of purchases) await rig.run('shoe', [purchase]);
      };
      const watch = async () => {
        for (let sold = 0; sold < purchases.length;) {
          const { meta, state } = await other.read([readSetOf('shoe', purchases)])[0]!;
          sold = state.product!.sold;
          const counts = [
            meta.position.event - 1,
            state.orders.size,
            state.keys.size,
            state.buyers.get('ann')?.units ?? 0,
          ];
          expect(counts).toEqual([sold, sold, sold, sold]);
        }
      };
      await Promise.all([sell(), watch()]);
    });

    test('is taken of each product in one call, in the order asked', async () => {
      const ids = times(200, (i) => `p${(i * 7) % 200}`);
      const commits = await Promise.all(
        ids.map((id, i) => rig.prepare(id, [create(500), buy('ann', { quantity: i + 1 })])),
      );
      expect(new Set(await Promise.all(rig.store.commit(commits)))).toEqual(new Set(['applied']));
      const asked = ['unknown', ...ids, ids[0]!];
      const snapshots = await Promise.all(rig.store.read(asked.map((id) => readSetOf(id, [buy('ann')]))));
      expect(idsOf(snapshots.map(({ meta }) => meta))).toEqual(asked);
      expect(snapshots.map(({ state }) => state.buyers.get('ann')?.units)).toEqual([
        undefined,
        ...times(200, (i) => i + 1),
        1,
      ]);
      expect(idsOf(await Promise.all(rig.store.getProducts(asked)))).toEqual(asked);
      expect([rig.store.read([]), rig.store.commit([]), rig.store.getProducts([])]).toEqual([[], [], []]);
    });

    test("keeps users' text as text, in ids, keys and references", async () => {
      for (const text of AWKWARD_TEXT) {
        const purchase = buy(text, { key: text });
        const [held] = ordersOf(await rig.run(text, [create(2, { holdSeconds: 600 }), purchase]));
        await rig.run(text, [confirm(held!.id, text)]);
        const { state } = await rig.read(text, purchase);
        expect(state.orders.get(1)).toMatchObject({ buyerId: text, reference: text });
        expect([...state.buyers]).toEqual([[text, { units: 1 }]]);
        const { orders } = await rig.store.listOrders(text, { after: 0, limit: 5, buyerId: text });
        expect(orders).toEqual([state.orders.get(1)]);
      }
    });
  });
}
