import type { Command } from '../../../src/stock/rules/commands.js';
import { MAX_VARIANTS, type Entry, type OrderItem } from '../../../src/stock/rules/model.js';
import { INDEX, indexedNumber, LAPSED_PER_TURN, type State } from '../../../src/stock/rules/read-set.js';
import {
  basket,
  block,
  buy,
  cancel,
  confirm,
  create,
  createWithVariants,
  enter,
} from '../../stock/rules/commands.js';
import { ERASE, reopen, unblock, update, withdraw } from '../../stock/rules/commands.js';
import { AWKWARD_TEXT, HOUR_MS, ordersOf, times, writesOf, type StoreRig } from './store-rig.js';

export function recordTests(rig: StoreRig) {
  const index = async (prefix: string, after = '', limit = 100) =>
    (await rig.store.listIndex('shoe', { prefix, after, limit })).found;

  describe('variants and groups', () => {
    const namesIn = ({ variants, groups }: State) => [...variants.keys(), ...groups.keys()].sort();

    test("are read only if the batch names them, or its orders or its buyers' entries do", async () => {
      const ids = ['asked', 'ordered', 'replayed', 'lapsed', 'entered', 'awaited', 'other'];
      const replay = basket('bo', { replayed: 1 }, 'k');
      const made = await rig.run(
        'shoe',
        [
          create(5, {
            waitingList: true,
            holdSeconds: 60,
            groups: ids.map((id) => ({ id: `${id}!` })),
            variants: ids.map((id) => ({
              id,
              group: `${id}!`,
              stock: ['entered', 'awaited'].includes(id) ? 0 : 1,
            })),
          }),
          basket('cy', { lapsed: 1 }),
          update({ holdSeconds: 7200 }),
          basket('ann', { ordered: 1 }),
          replay,
          enter('ann', { variantId: 'awaited' }),
          enter('di', { variantId: 'entered' }),
        ],
        HOUR_MS,
      );
      const batch = [
        basket('ed', { asked: 1, unknown: 1 }),
        cancel(ordersOf(made)[1]!.id),
        replay,
        withdraw('di'),
      ];
      const { state } = await rig.read('shoe', ...batch);
      expect(namesIn(state)).toEqual(
        ids
          .slice(0, -1)
          .flatMap((id) => [id, `${id}!`])
          .sort(),
      );
      expect([state.allVariants, ...[...state.entries.keys()].sort()]).toEqual([false, 'ann', 'di']);

      const all = (await rig.read('shoe', update({}))).state;
      expect([all.allVariants, all.variants, all.groups]).toEqual([
        true,
        writesOf(made).variants,
        writesOf(made).groups,
      ]);
      const { variants, groups } = await rig.store.getParts('shoe');
      expect([new Set(variants), new Set(groups)]).toEqual([
        new Set(all.variants.values()),
        new Set(all.groups.values()),
      ]);
    });

    test('may share an id, which can be any text', async () => {
      const made = await rig.run('shoe', [
        create(AWKWARD_TEXT.length, {
          groups: AWKWARD_TEXT.map((id) => ({ id, metadata: { note: `${id}\n` } })),
          variants: AWKWARD_TEXT.map((id) => ({ id, group: id, stock: 1 })),
        }),
      ]);
      const items = AWKWARD_TEXT.map((variantId) => ({ variantId, quantity: 1 }));
      const { state } = await rig.read('shoe', buy('ann', { items }));
      expect([state.variants, state.groups]).toEqual([writesOf(made).variants, writesOf(made).groups]);
    });
  });

  describe('a record', () => {
    const purchase = basket('ann', { S: 1 }, 'k');
    const sale = () =>
      rig.prepare('shoe', [
        create(1, {
          waitingList: true,
          groups: [{ id: 'tee' }],
          variants: [{ id: 'S', group: 'tee', stock: 1 }],
        }),
        purchase,
        enter('ann', { variantId: 'S' }),
      ]);

    test('comes back whole with a field that no store has heard of', async () => {
      const commit = await sale();
      const { product, orders, variants, groups, buyers } = writesOf(commit);
      for (const record of [
        product,
        ...[orders, variants, groups, buyers].flatMap((all) => [...all.values()]),
      ])
        Object.assign(record, { novelty: ['鞋', 2 ** 50, { deep: true }] });
      expect(await rig.send(commit)).toBe('applied');
      const { state } = await rig.read('shoe', purchase);
      expect([state.product, state.orders, state.variants, state.groups, state.buyers]).toEqual([
        product,
        orders,
        variants,
        groups,
        buyers,
      ]);
    });

    // Stores list the fields of these two. A new one does not compile here until it is added, and then must come back.
    test('comes back with every field that an item and an entry can have', async () => {
      const item: Required<OrderItem> = {
        variantId: 'S',
        quantity: 3,
        price: 2 ** 50,
        refundedQuantity: 2,
        writtenOffQuantity: 1,
      };
      const entry: Required<Entry> = {
        ...{ number: 1, buyerId: 'ann', variantId: 'S', quantity: 10, maxAmount: Number.MAX_SAFE_INTEGER },
        ...{ rank: '0123456789abcdef', enteredAt: 1_900_000_000_123, orderNumber: 1 },
      };
      const commit = await sale();
      ordersOf(commit)[0]!.items = [item];
      writesOf(commit).entries.get('ann')!.after = entry;
      expect(await rig.send(commit)).toBe('applied');
      expect((await rig.store.getEntries('shoe', ['ann'])).entries).toMatchObject([
        { entry, order: { items: [item] } },
      ]);
    });

    if (!rig.backend.inProcess)
      test('that cannot be encoded fails its own commit, and no other of its call', async () => {
        const ids = ['before', 'bad', 'after'];
        for (const id of ids) await rig.run(id, [create(1)]);
        const commits = await Promise.all(ids.map((id) => rig.prepare(id, [buy('ann')])));
        Object.assign(ordersOf(commits[1]!)[0]!, { novelty: 1n });
        expect(await Promise.allSettled(rig.store.commit(commits))).toMatchObject([
          { value: 'applied' },
          { reason: { message: expect.stringMatching(/BigInt/) } },
          { value: 'applied' },
        ]);
        expect((await rig.meta('bad')).position.event).toBe(1);
      });
  });

  test('the largest commits that the rules can make are stored whole', async () => {
    const ids = times(MAX_VARIANTS, (i) => `v${i}`);
    const blocked = times(2000, (i) => `bot${i}`);
    const made = await rig.run(
      'shoe',
      [
        create(3000, {
          waitingList: true,
          holdSeconds: 60,
          groups: ids.map((id) => ({ id })),
          variants: ids.map((id, i) => ({ id, group: id, stock: i === 0 ? 3000 : 0 })),
        }),
        ...times(LAPSED_PER_TURN, (i) => basket(`slow${i}`, { v0: 1 })),
        update({ holdSeconds: 7200 }),
        ...blocked.map((id) => basket(id, { v0: 1 })),
        ...times(1000, (i) => enter(`fan${i}`, { variantId: 'v0' })),
        block(...blocked),
      ],
      HOUR_MS,
    );
    // A batch has room for two of these, beside the most expiries and the most winners.
    const batch = [0, 1000].map((from): Command => ({
      type: 'cancelBlocked',
      orderNumbers: times(1000, (i) => LAPSED_PER_TURN + from + i + 1),
      finished: blocked.slice(from, from + 1000).map((id) => [id, made.base.now]),
    }));
    const { orders, buyers } = writesOf(await rig.run('shoe', batch));
    expect(orders.size).toBe(4000);
    const { state } = await rig.read(
      'shoe',
      { type: 'announce', orderNumbers: [...orders.keys()] },
      update({}),
    );
    // Jest would compare two maps in quadratic time.
    const plain = (...maps: ReadonlyMap<string | number, unknown>[]) =>
      maps.map((map) => Object.fromEntries(map));
    expect(plain(state.orders, state.buyers, state.groups)).toEqual(
      plain(orders, buyers, writesOf(made).groups),
    );
    expect([state.variants.size, state.damaged, await index(INDEX.pendingBlock)]).toEqual([
      MAX_VARIANTS,
      false,
      [],
    ]);
  });

  describe('the index', () => {
    test('lists the members with a prefix in the order of their bytes, in pages, as they come and go', async () => {
      const ids = [...AWKWARD_TEXT, 'a', 'a b', 'B', '\uFFFD'].sort((a, b) =>
        Buffer.compare(Buffer.from(a), Buffer.from(b)),
      );
      await rig.run('shoe', [
        create(1, { holdSeconds: 600 }),
        buy('a'),
        block(...ids, 'lifted', 'brief'),
        unblock('brief'),
      ]);
      await rig.run('shoe', [unblock('lifted')]);
      expect([await index(INDEX.blocked), await index(INDEX.pendingBlock)]).toEqual([ids, ['a']]);
      expect(await index(INDEX.blocked, ids[3], 5)).toEqual(ids.slice(4, 9));
      await rig.run('shoe', ids.map(unblock));
      expect([await index(INDEX.blocked), (await rig.meta('shoe')).damaged]).toEqual([[], false]);
    });

    test('finds each order of a reference, and goes with its product', async () => {
      const orders = ordersOf(await rig.run('shoe', [create(3), buy(), buy(), buy()]));
      await rig.run(
        'shoe',
        orders.map(({ id }, i) => confirm(id, i === 1 ? 'other' : 'pay')),
      );
      expect(await index(INDEX.reference('pay'))).toEqual([1, 3].map(indexedNumber));
      await rig.run('shoe', [ERASE]);
      await rig.run('shoe', [reopen(createWithVariants({ S: 1 }))]);
      expect(await index(INDEX.reference('pay'))).toEqual([]);
    });
  });

  describe('the name of a deleted product', () => {
    const standing = async (id: string) => {
      const { product, deleted, damaged } = (await rig.read(id)).state;
      return { exists: !!product, deleted, damaged };
    };

    test('is kept if it had orders, is in no list, and is free again once it is reopened', async () => {
      await rig.run('sold', [create(1, { holdSeconds: 1 }), buy()], HOUR_MS);
      await rig.run('unsold', [create(1)]);
      const erasure = await rig.run('sold', [ERASE]);
      await rig.run('unsold', [ERASE]);
      expect(await rig.send(erasure)).toBe('applied');
      expect([await standing('sold'), await standing('unsold')]).toEqual([
        { exists: false, deleted: true, damaged: false },
        { exists: false, deleted: false, damaged: false },
      ]);
      const { store } = rig;
      const lists = [store.listLiveProducts(9), store.dueWork('turn', 9), store.dueWork('webhooks', 9)];
      expect([(await store.listProducts(null, 9)).items, ...(await Promise.all(lists))]).toEqual([
        [],
        [],
        [],
        [],
      ]);
      await rig.run('sold', [reopen(create(1))]);
      expect(await standing('sold')).toEqual({ exists: true, deleted: false, damaged: false });
    });

    test('refuses a creation that was decided before the product was first made', async () => {
      const stale = await rig.prepare('shoe', [create(50)]);
      await rig.run('shoe', [create(50), buy()]);
      await rig.run('shoe', [ERASE]);
      expect(await rig.send(stale)).toBe('conflict');
      expect(await standing('shoe')).toEqual({ exists: false, deleted: true, damaged: false });
    });
  });
}
