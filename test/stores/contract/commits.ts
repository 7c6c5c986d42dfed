import { positionAfter, START } from '../../../src/stock/store/store.js';
import { buy, create, ERASE, reopen, restock } from '../../stock/rules/commands.js';
import { ordersOf, times, writesOf, type StoreRig } from './store-rig.js';

export function commitTests(rig: StoreRig) {
  describe('a commit', () => {
    test('becomes the version, and is what another instance reads', async () => {
      const commit = await rig.run('shoe', [create(5), buy('ann')]);
      const [meta] = await Promise.all((await rig.otherInstance()).getProducts(['shoe']));
      expect(meta).toEqual({
        productId: 'shoe',
        now: expect.any(Number),
        product: writesOf(commit).product,
        position: { commitId: commit.id, event: 2 },
        incarnation: expect.stringMatching(/./),
        delivered: 0,
        deliveryError: null,
        damaged: false,
        deleted: false,
      });
    });

    test('takes effect once when it is sent again, also after other commits and after its time', async () => {
      const first = await rig.run('shoe', [create(5)]);
      const second = await rig.run('shoe', [buy('ann')]);
      expect(await rig.send(second)).toBe('applied');
      const third = await rig.run('shoe', [buy('bob'), buy('cy')]);
      for (const commit of [first, second, third]) expect(await rig.send(commit)).toBe('applied');
      expect(await rig.send({ ...second, notAfter: 1 })).toBe('applied');
      expect(await rig.meta('shoe')).toMatchObject({ product: { sold: 3 }, position: positionAfter(third) });
      expect(await rig.orders('shoe')).toHaveLength(3);
    });

    test('is applied for every copy when the copies race', async () => {
      const other = await rig.otherInstance();
      for (const commands of [[create(50)], ...times(10, () => [buy('ann')])]) {
        const commit = await rig.prepare('shoe', commands);
        const verdicts = await Promise.all(times(4, (i) => rig.send(commit, i % 2 ? other : rig.store)));
        expect(verdicts).toEqual(times(4, () => 'applied'));
      }
      expect(await rig.meta('shoe')).toMatchObject({ product: { sold: 10 }, position: { event: 11 } });
    });

    test('conflicts, and writes nothing, if the product has changed since the read', async () => {
      await rig.run('shoe', [create(5)]);
      const loser = [buy('ann', { key: 'k' }), buy('cy')];
      const stale = await rig.prepare('shoe', loser);
      const winner = await rig.run('shoe', [buy('bob')]);
      expect(await rig.send(stale)).toBe('conflict');
      const { meta, state } = await rig.read('shoe', ...loser);
      expect(meta.position).toEqual(positionAfter(winner));
      expect([state.keys.size, state.buyers.size]).toEqual([0, 0]);
      expect(await rig.orders('shoe')).toEqual(ordersOf(winner));
    });

    test.each([
      ['make the product', [], () => [create(1), buy()]],
      ['buy the last unit', [create(1)], () => [buy()]],
    ])('has one winner when many race to %s', async (_, before, commands) => {
      if (before.length > 0) await rig.run('shoe', before);
      const stores = [rig.store, await rig.otherInstance()];
      const commits = await Promise.all(times(12, () => rig.prepare('shoe', commands())));
      const verdicts = await Promise.all(commits.map((commit, i) => rig.send(commit, stores[i % 2])));
      expect([...verdicts].sort()).toEqual(['applied', ...times(11, () => 'conflict')]);
      expect(await rig.orders('shoe')).toEqual(ordersOf(commits[verdicts.indexOf('applied')]!));
    });

    test('is late, and writes nothing, once its time has passed', async () => {
      const late = async (...commands: Parameters<typeof rig.prepare>[1]) => {
        const commit = await rig.prepare('shoe', commands);
        return rig.send({ ...commit, notAfter: commit.base.now - 1 });
      };
      expect(await late(create(5))).toBe('late');
      expect((await rig.store.listProducts(null, 10)).items).toEqual([]);
      const made = await rig.run('shoe', [create(5)]);
      expect([await late(buy('ann')), await late(ERASE)]).toEqual(['late', 'late']);
      expect((await rig.meta('shoe')).position).toEqual(positionAfter(made));
      expect(await rig.orders('shoe')).toEqual([]);
    });

    test('has a verdict of its own among others in one call', async () => {
      const ids = ['fresh', 'stale', 'slow', 'resent', 'erased'];
      for (const id of ids) await rig.run(id, [create(5)]);
      const [fresh, stale, slow, resent, erased] = await Promise.all(
        ids.map((id) => rig.prepare(id, [id === 'erased' ? ERASE : buy(id)])),
      );
      const made = await rig.prepare('new', [create(5)]);
      await rig.run('stale', [restock(1)]);
      await rig.send(resent!);
      const verdicts = rig.store.commit([stale!, fresh!, { ...slow!, notAfter: 1 }, resent!, erased!, made]);
      expect(await Promise.all(verdicts)).toEqual([
        'conflict',
        'applied',
        'late',
        'applied',
        'applied',
        'applied',
      ]);
      const metas = await Promise.all(rig.store.getProducts([...ids, 'new']));
      expect(metas.map(({ product }) => product?.sold)).toEqual([1, 0, 0, 1, undefined, 0]);
    });

    test('has one winner among commits of the same product in one call', async () => {
      await rig.run('shoe', [create(1)]);
      const commits = await Promise.all(times(2, () => rig.prepare('shoe', [buy()])));
      const verdicts = await Promise.all(rig.store.commit(commits));
      expect([...verdicts].sort()).toEqual(['applied', 'conflict']);
      expect(await rig.orders('shoe')).toEqual(ordersOf(commits[verdicts.indexOf('applied')]!));
    });

    test('is durable at once where no replicas are asked for', async () => {
      const commit = await rig.run('shoe', [create(1)]);
      expect(rig.store.waitsForReplicas).toBe(false);
      expect(await rig.store.awaitDurable('shoe', positionAfter(commit), ['unused'])).toBe(true);
    });
  });

  describe('an erasure', () => {
    const sale = () => [create(5, { holdSeconds: 1 }), buy('ann', { key: 'k' })];

    test('leaves nothing for a later product of the same name', async () => {
      const old = await rig.run('shoe', sale(), 60_000);
      await rig.store.saveDelivery('shoe', { to: positionAfter(old), error: 'refused' });
      const { incarnation } = await rig.meta('shoe');
      await rig.run('shoe', [ERASE]);
      expect(await rig.meta('shoe')).toMatchObject({ product: undefined, position: START, incarnation: '' });

      const made = await rig.run('shoe', [reopen(create(5))]);
      const { meta, state } = await rig.read('shoe', ...sale());
      expect(meta).toMatchObject({
        position: { event: 1 },
        delivered: 0,
        deliveryError: null,
        damaged: false,
      });
      expect(meta.incarnation).not.toBe(incarnation);
      expect([state.orders.size, state.keys.size, state.buyers.size]).toEqual([0, 0, 0]);
      expect(await rig.orders('shoe')).toEqual([]);
      expect((await rig.store.readEvents('shoe', 1, 10)).commits).toMatchObject([{ commitId: made.id }]);
    });

    test('conflicts with an order that was made since the read', async () => {
      await rig.run('shoe', [create(5)]);
      const erasure = await rig.prepare('shoe', [ERASE]);
      await rig.run('shoe', [buy()]);
      expect(await rig.send(erasure)).toBe('conflict');
      expect(await rig.orders('shoe')).toHaveLength(1);
    });

    test('counts as applied when it is sent again, and spares a product that was made since', async () => {
      await rig.run('shoe', [create(5)]);
      const erasure = await rig.run('shoe', [ERASE]);
      expect(await rig.send(erasure)).toBe('applied');
      await rig.run('shoe', [create(7)]);
      expect(await rig.send(erasure)).toBe('applied');
      expect((await rig.store.listProducts(null, 10)).items).toMatchObject([{ product: { total: 7 } }]);
    });

    test('makes the commits that were decided before it conflict', async () => {
      await rig.run('shoe', [create(5)]);
      const stale = await rig.prepare('shoe', [buy()]);
      await rig.run('shoe', [ERASE]);
      expect(await rig.send(stale)).toBe('conflict');
      await rig.run('shoe', [create(5)]);
      expect(await rig.send(stale)).toBe('conflict');
      expect(await rig.orders('shoe')).toEqual([]);
    });
  });
}
