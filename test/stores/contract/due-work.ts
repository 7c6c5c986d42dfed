import { positionAfter, START, type DueWork } from '../../../src/stock/store/store.js';
import { buy, confirm, create, ERASE, extend, SWEEP } from '../../stock/rules/commands.js';
import { until } from '../../support/until.js';
import { HOUR_MS, idsOf, ordersOf, times, type StoreRig } from './store-rig.js';

export function dueWorkTests(rig: StoreRig) {
  const due = async (kind: DueWork, store = rig.store) => idsOf(await store.dueWork(kind, 100)).sort();
  /** A store may learn of new work a moment after the commit. It never reports work that is done. */
  const becomesDue = (kind: DueWork, ids: string[], store = rig.store) =>
    until(`${ids.join()} to be due`, async () => (await due(kind, store)).join() === ids.join(), 5000);
  const withHold = () => [create(5, { holdSeconds: 60 }), buy()];

  describe('due work', () => {
    test('has a product, for any instance, from the lapse of a hold until its expiry', async () => {
      await rig.run('lapsed', withHold(), HOUR_MS);
      await rig.run('lapsing', withHold(), 59_800);
      await rig.run('erased', withHold(), HOUR_MS);
      await rig.run('erased', [ERASE]);
      await rig.run('held', withHold());
      const [paid] = ordersOf(await rig.run('paid', withHold(), HOUR_MS));
      await rig.run('paid', [confirm(paid!.id)], HOUR_MS);
      const [extended] = ordersOf(await rig.run('extended', withHold(), HOUR_MS));
      await rig.run('extended', [extend(extended!.id, Date.now() + HOUR_MS)], HOUR_MS);
      await becomesDue('turn', ['lapsed', 'lapsing'], await rig.otherInstance());
      await rig.run('lapsed', [SWEEP]);
      expect(await due('turn')).toEqual(['lapsing']);
    });

    test('has a product again when its next hold lapses', async () => {
      await rig.run('shoe', withHold(), 90_000);
      await rig.run('shoe', [buy()], 59_700);
      await rig.run('shoe', [SWEEP], 1000);
      await becomesDue('turn', ['shoe']);
    });

    test('has a product while some of its events have not been delivered', async () => {
      const made = await rig.run('shoe', [create(5), buy()]);
      await becomesDue('webhooks', ['shoe']);
      await rig.store.saveDelivery('shoe', { expected: 0, to: { commitId: made.id, event: 1 }, error: null });
      expect(await rig.store.dueWork('webhooks', 10)).toMatchObject([{ productId: 'shoe', delivered: 1 }]);
      await rig.store.saveDelivery('shoe', { expected: 1, to: positionAfter(made), error: null });
      expect(await due('webhooks')).toEqual([]);
      await rig.store.saveDelivery('shoe', { to: START, error: null });
      await becomesDue('webhooks', ['shoe']);
      await rig.store.saveDelivery('shoe', { to: positionAfter(made), error: null });
      expect(await due('webhooks')).toEqual([]);
      await rig.run('shoe', [buy()]);
      await becomesDue('webhooks', ['shoe']);
    });

    test.each(['turn', 'webhooks'] as const)(
      'goes round all products whose %s work is never done',
      async (kind) => {
        const ids = times(100, (i) => `p${i}`);
        await Promise.all(ids.map((id) => rig.run(id, withHold(), HOUR_MS)));
        await becomesDue(kind, ids.sort());
        const seen = new Set<string>();
        for (let call = 0; call < 6; call++) {
          const found = idsOf(await rig.store.dueWork(kind, 25));
          expect(found.length).toBeLessThanOrEqual(50);
          expect(new Set(found).size).toBe(found.length);
          found.forEach((id) => seen.add(id));
        }
        expect(seen.size).toBe(100);
      },
    );
  });

  describe('the webhook cursor', () => {
    test('moves forward and back, keeps the last error, and outlasts commits', async () => {
      const made = await rig.run('shoe', [create(5), buy()]);
      const decidedBefore = await rig.prepare('shoe', [buy()]);
      expect(
        await rig.store.saveDelivery('shoe', { expected: 0, to: positionAfter(made), error: 'HTTP 500' }),
      ).toBe(true);
      expect(await rig.send(decidedBefore)).toBe('applied');
      expect(await rig.meta('shoe')).toMatchObject({
        delivered: 2,
        deliveryError: 'HTTP 500',
        damaged: false,
      });
      expect(await rig.store.saveDelivery('shoe', { to: START, error: null })).toBe(true);
      expect(await rig.meta('shoe')).toMatchObject({ delivered: 0, deliveryError: null });
    });

    test('stays if it is not where it was expected, or the log lacks the event', async () => {
      const first = await rig.run('shoe', [create(5)]);
      const second = await rig.run('shoe', [buy()]);
      const refused = [
        { expected: 1, to: positionAfter(second) },
        { to: { commitId: second.id, event: 3 } },
        { to: { commitId: second.id, event: 1 } },
        { to: { commitId: first.id, event: 2 } },
        { to: { commitId: 'of-another-history', event: 2 } },
      ];
      for (const update of refused)
        expect(await rig.store.saveDelivery('shoe', { ...update, error: 'x' })).toBe(false);
      expect(await rig.meta('shoe')).toMatchObject({ delivered: 0, deliveryError: null });
    });

    test('makes no product', async () => {
      expect(await rig.store.saveDelivery('shoe', { to: START, error: 'x' })).toBe(false);
      expect(await rig.meta('shoe')).toMatchObject({
        product: undefined,
        damaged: false,
        deliveryError: null,
      });
    });
  });
}
