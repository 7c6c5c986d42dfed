import type { Entry } from '../../../src/stock/rules/model.js';
import { readSetOf, type QueueQuery } from '../../../src/stock/rules/read-set.js';
import type { AuditPage, Commit } from '../../../src/stock/store/store.js';
import {
  buy,
  cancel,
  create,
  createWithVariants,
  enter,
  ERASE,
  inDrawOrder,
  lines,
  restock,
  SWEEP,
  update,
  withdraw,
} from '../../stock/rules/commands.js';
import { until } from '../../support/until.js';
import { AWKWARD_TEXT, HOUR_MS, idsOf, ordersOf, times, writesOf, type StoreRig } from './store-rig.js';

const entriesOf = (commit: Commit) => [...writesOf(commit).entries.values()].map(({ after }) => after!);
const buyersOf = (entries: Entry[]) => entries.map(({ buyerId }) => buyerId);

export function entryTests(rig: StoreRig) {
  const waiting = async (queues: Omit<QueueQuery, 'from'>[], from = '') => {
    const queries = queues.map((queue) => ({ ...queue, from }));
    const { state } = await rig.store.read([{ ...readSetOf('shoe', []), waiting: queries }])[0]!;
    expect(state.waiting).toMatchObject(queries);
    return { ...state, lists: state.waiting!.map(({ entries }) => entries) };
  };
  const plain = (limit: number) => [{ variantId: null, quantity: 1, limit }];
  /** By buyer: how many wait ahead, or the number of the order that was won. */
  const standing = async (...buyerIds: string[]) => {
    const { entries } = await rig.store.getEntries('shoe', buyerIds);
    return Object.fromEntries(
      entries.map(({ entry, ahead, order }) => [entry.buyerId, order ? `won #${order.number}` : ahead]),
    );
  };

  describe('entries', () => {
    test('are read as they were written, whatever the text of their buyer and variant', async () => {
      const variants = Object.fromEntries(AWKWARD_TEXT.map((id) => [id, 0]));
      const requests = AWKWARD_TEXT.map((text) => enter(text, { variantId: text, quantity: 10 }));
      const commit = await rig.run('shoe', [
        createWithVariants(variants, { waitingList: true }),
        ...requests,
      ]);
      const written = entriesOf(commit);
      const { state } = await rig.read('shoe', ...requests, withdraw('nobody'));
      expect(state.entries).toEqual(new Map(written.map((entry) => [entry.buyerId, entry])));
      expect(state.waiting).toBeUndefined();
      const { entries } = await rig.store.getEntries('shoe', [...AWKWARD_TEXT, 'nobody']);
      expect(entries).toEqual(written.map((entry) => ({ entry, ahead: 0 })));
      const { lists } = await waiting(
        AWKWARD_TEXT.map((variantId) => ({ variantId, quantity: 10, limit: 5 })),
      );
      expect(lists).toEqual(written.map((entry) => [entry]));
      expect((await rig.store.readEvents('shoe', 1, 99)).commits[0]!.events()).toEqual(
        writesOf(commit).events,
      );
    });

    test('wait by variant and quantity, in order of rank: first the draw, then by arrival', async () => {
      const early = times(12, (i) => `early${i}`);
      const terms = { draw: true, startsAt: Date.now() - 1000 } as const;
      const one = { variantId: 'S' };
      await rig.run(
        'shoe',
        [createWithVariants({ S: 0, M: 0 }, terms), ...early.map((id) => enter(id, one))],
        HOUR_MS,
      );
      await rig.run('shoe', [
        enter('pair', { ...one, quantity: 2 }),
        enter('other', { variantId: 'M' }),
        enter('late', one),
      ]);
      const inOrder = [...inDrawOrder(early), 'late'];
      const queues = [
        { variantId: 'S', quantity: 1, limit: 20 },
        { variantId: 'M', quantity: 2, limit: 20 },
        { variantId: 'S', quantity: 2, limit: 20 },
      ];
      const { lists } = await waiting(queues);
      expect(lists.map(buyersOf)).toEqual([inOrder, [], ['pair']]);
      const page = await waiting([{ ...queues[0]!, limit: 3 }], lists[0]![5]!.rank);
      expect(page.waiting![0]!.nextRank).toBe(lists[0]![8]!.rank);
      expect(page.lists.map(buyersOf)).toEqual([inOrder.slice(5, 8)]);
      expect(await standing(inOrder[0]!, inOrder[7]!, 'pair', 'late', 'other')).toEqual({
        [inOrder[0]!]: 0,
        [inOrder[7]!]: 7,
        pair: 12,
        late: 13,
        other: 0,
      });
    });

    test('that wait come with the totals of their buyers', async () => {
      await rig.run('shoe', [
        createWithVariants({ S: 2, M: 0 }, { waitingList: true }),
        buy('ann', { items: lines({ S: 2 }) }),
      ]);
      await rig.run('shoe', [enter('ann', { variantId: 'M' })]);
      expect((await waiting([{ variantId: 'M', quantity: 1, limit: 5 }])).buyers.get('ann')).toEqual({
        units: 2,
        variants: [['S', 2]],
      });
    });

    test('leave the line when they win or are withdrawn, and a new entry joins its end', async () => {
      await rig.run('shoe', [
        create(0, { waitingList: true, holdSeconds: 600 }),
        ...['a', 'b', 'c', 'd', 'e'].map((id) => enter(id)),
      ]);
      await rig.run('shoe', [withdraw('b'), withdraw('c'), enter('c'), enter('brief'), withdraw('brief')]);
      const [won] = ordersOf(await rig.run('shoe', [restock(1)]));
      expect(await standing('a', 'b', 'c', 'd', 'e', 'brief')).toEqual({ a: 'won #1', d: 0, e: 1, c: 2 });
      expect((await waiting(plain(9))).lists.map(buyersOf)).toEqual([['d', 'e', 'c']]);

      const [cancelled] = ordersOf(await rig.run('shoe', [cancel(won!.id)]));
      expect((await rig.store.getEntries('shoe', ['a'])).entries).toEqual([
        { entry: expect.objectContaining({ orderNumber: 1 }), ahead: 0, order: cancelled },
      ]);
      expect(await standing('c', 'd', 'e')).toEqual({ d: 'won #2', e: 0, c: 1 });
      expect((await rig.meta('shoe')).damaged).toBe(false);
    });

    test('can win in the commit that makes them, and leave an empty list that is no damage', async () => {
      await rig.run('shoe', [create(1, { waitingList: true })]);
      await rig.run('shoe', [enter('ann'), enter('bob')]);
      expect(await standing('ann', 'bob')).toEqual({ ann: 'won #1', bob: 0 });
      await rig.run('shoe', [withdraw('bob')]);
      expect([(await waiting(plain(9))).lists, (await rig.meta('shoe')).damaged]).toEqual([[[]], false]);
    });

    test('are not written by a commit that conflicts or is late, and once by one that is sent twice', async () => {
      await rig.run('shoe', [create(0, { waitingList: true })]);
      const stale = await rig.prepare('shoe', [enter('stale')]);
      const first = await rig.run('shoe', [enter('ann')]);
      await rig.run('shoe', [withdraw('ann'), enter('bob')]);
      const late = { ...(await rig.prepare('shoe', [enter('late'), withdraw('bob')])), notAfter: 1 };
      expect([await rig.send(stale), await rig.send(late), await rig.send(first)]).toEqual([
        'conflict',
        'late',
        'applied',
      ]);
      expect(await standing('stale', 'ann', 'bob', 'late')).toEqual({ bob: 0 });
    });

    test('are read in one snapshot with their product, also while a commit serves them', async () => {
      await rig.run('shoe', [create(0, { waitingList: true }), enter('ann'), enter('bob')]);
      await standing('ann');
      const serving = await rig.prepare('shoe', [restock(1)]);
      const [{ meta, entries }] = await Promise.all([
        rig.store.getEntries('shoe', ['ann', 'bob']),
        rig.send(serving),
      ]);
      const served = meta.position.commitId === serving.id;
      expect(entries.map(({ order, ahead }) => (order ? 'won' : ahead))).toEqual(
        served ? ['won', 0] : [0, 1],
      );
    });

    test('go with their product', async () => {
      const sale = [create(0, { waitingList: true }), enter('ann')];
      await rig.run('shoe', sale);
      await rig.run('shoe', [ERASE]);
      expect(await rig.store.getEntries('shoe', ['ann'])).toMatchObject({
        meta: { product: undefined, damaged: false },
        entries: [],
      });
      await rig.run('shoe', [sale[0]!, enter('bob')]);
      expect(await standing('ann', 'bob')).toEqual({ bob: 0 });
    });

    test('are all served in the order of the draw over several commits, and are all shown to the audit', async () => {
      const buyerIds = times(1500, (i) => `b${i}`);
      await rig.run(
        'shoe',
        [create(1200, { draw: true, startsAt: Date.now() - 1000, holdSeconds: 600 })],
        HOUR_MS,
      );
      for (const from of [0, 750])
        await rig.run(
          'shoe',
          buyerIds.slice(from, from + 750).map((id) => enter(id)),
          HOUR_MS,
        );
      const winners: string[] = [];
      while (winners.length < 1200)
        winners.push(...ordersOf(await rig.run('shoe', [SWEEP])).map(({ buyerId }) => buyerId!));
      const inOrder = inDrawOrder(buyerIds);
      expect(winners).toEqual(inOrder.slice(0, 1200));
      expect(Object.values(await standing(...inOrder.slice(1400))).sort()).toEqual(
        times(100, (i) => 200 + i),
      );

      const pages: AuditPage[] = [];
      for await (const page of rig.store.auditPages('shoe')) pages.push(page);
      expect([pages[0], pages.at(-1)]).toMatchObject([
        { entries: 1500, waitingEntries: 300 },
        { kind: 'entries' },
      ]);
      const shown = pages.flatMap((page) => (page.kind === 'entries' ? page.entries : []));
      expect(
        new Map(shown.map(({ buyerId, entry, listed }) => [buyerId, [(entry as Entry).orderNumber, listed]])),
      ).toEqual(new Map(inOrder.map((buyerId, i) => [buyerId, i < 1200 ? [i + 1, false] : [null, true]])));
    });

    test('make a product due for its draw and for its end, also when those are moved', async () => {
      const due = async () =>
        idsOf(await rig.store.dueWork('turn', 100))
          .sort()
          .join();
      const [past, future] = [Date.now() - 1000, Date.now() + HOUR_MS];
      const draw = (startsAt: number) => [create(1, { draw: true, startsAt }), enter('ann'), enter('bob')];
      for (const id of ['opened', 'postponed']) await rig.run(id, draw(past), HOUR_MS);
      for (const id of ['scheduled', 'advanced']) await rig.run(id, draw(future), HOUR_MS);
      await rig.run('postponed', [update({ startsAt: future })], HOUR_MS);
      await rig.run('advanced', [update({ startsAt: past })], HOUR_MS);
      await rig.run('ended', [create(0, { waitingList: true, endsAt: past }), enter('ann')], HOUR_MS);
      await until('the products to be due', async () => (await due()) === 'advanced,ended,opened', 5000);
      for (const id of ['advanced', 'ended', 'opened']) await rig.run(id, [SWEEP]);
      expect(await due()).toBe('');
    });
  });
}
