import { positionAfter, type AuditPage } from '../../../src/stock/store/store.js';
import { buy, cancel, confirm, create, ERASE, restock, update } from '../../stock/rules/commands.js';
import { until } from '../../support/until.js';
import { AWKWARD_TEXT, HOUR_MS, idsOf, ordersOf, times, writesOf, type StoreRig } from './store-rig.js';

export function listTests(rig: StoreRig) {
  describe('the list of products', () => {
    test.each([1, 4, 100])("is in the order of the ids' UTF-8 bytes, in pages of %i", async (limit) => {
      // U+FFFD sorts after an emoji in UTF-16, and before it in UTF-8.
      const ids = [...AWKWARD_TEXT, 'a', 'a b', 'a!', 'ab', 'B', '\uFFFD', '10', '9'];
      for (const id of [...ids, 'gone']) await rig.run(id, [create(1)]);
      await rig.run('gone', [ERASE]);
      await rig.run('a', [ERASE]);
      await rig.run('a', [create(2)]);
      const listed: string[] = [];
      let after: string | null = null;
      do {
        const { items, next, failure } = await rig.store.listProducts(after, limit);
        expect(failure).toBeUndefined();
        expect(items.length).toBeLessThanOrEqual(limit);
        listed.push(...idsOf(items));
        after = next;
      } while (after !== null);
      expect(listed).toEqual(ids.sort((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b))));
    });

    test('has a product as soon as its commit is applied, and starts after any id', async () => {
      const commit = await rig.run('shoe', [create(3)]);
      const items = [{ product: writesOf(commit).product, position: positionAfter(commit) }];
      expect(await rig.store.listProducts('sho', 1)).toMatchObject({ items, next: null });
      expect(await rig.store.listProducts('shoe', 1)).toEqual({ items: [], next: null });
    });
  });

  describe('the list of live products', () => {
    const lists = (ids: string[], limit = 100) =>
      until(
        `the list to be ${ids.join()}`,
        async () => {
          expect(idsOf(await rig.store.listLiveProducts(limit)).sort()).toEqual(ids);
          return true;
        },
        5000,
      );

    test('has those that may still sell, and follows their changes', async () => {
      const now = Date.now();
      await rig.run('open', [create(1)]);
      await rig.run('held', [create(1, { holdSeconds: 600 }), buy()]);
      await rig.run('paused', [create(1), update({ paused: true })]);
      await rig.run('scheduled', [create(1, { startsAt: now + HOUR_MS, endsAt: now + 2 * HOUR_MS })]);
      await rig.run('sold', [create(1), buy()]);
      await rig.run('ended', [create(1, { endsAt: now - 1000 })], HOUR_MS);
      await lists(['held', 'open', 'paused', 'scheduled']);
      expect(await rig.store.listLiveProducts(2)).toHaveLength(2);

      await rig.run('open', [buy()]);
      await rig.run('paused', [ERASE]);
      await rig.run('scheduled', [update({ startsAt: null, endsAt: now - 1000 })]);
      await rig.run('sold', [restock(1)]);
      await rig.run('ended', [update({ endsAt: null })]);
      await lists(['ended', 'held', 'sold']);
    });

    test('is not crowded out by finished products', async () => {
      for (const id of times(20, (i) => `finished${i}`)) {
        await rig.run(id, [create(1)]);
        await rig.run(id, [buy()]);
      }
      await rig.run('shoe', [create(1)]);
      await lists(['shoe'], 1);
    });
  });

  describe('the list of orders', () => {
    test('is oldest first, in pages, for everyone or for one buyer', async () => {
      const buyers = times(24, (i) => ['ann', 'anna', null][i % 3] ?? null);
      const commit = await rig.run('shoe', [create(50), ...buyers.map((id) => buy(id))]);
      const page = async (after: number, limit: number, buyerId?: string) => {
        const { meta, anchor, orders } = await rig.store.listOrders('shoe', { after, limit, buyerId });
        expect(meta.position).toEqual(positionAfter(commit));
        expect(anchor).toEqual(ordersOf(commit)[after - 1]);
        return orders.map(({ number }) => number);
      };
      expect(await rig.orders('shoe')).toEqual(ordersOf(commit));
      expect(await page(8, 3)).toEqual([9, 10, 11]);
      expect(await page(22, 5)).toEqual([23, 24]);
      expect(await page(99, 5)).toEqual([]);
      expect(await page(0, 5, 'ann')).toEqual([1, 4, 7, 10, 13]);
      expect(await page(17, 5, 'ann')).toEqual([19, 22]);
      expect(await page(0, 5, 'an')).toEqual([]);
    });

    test('shows each order once, as it now stands', async () => {
      const [held] = ordersOf(await rig.run('shoe', [create(1, { holdSeconds: 600 }), buy('ann')]));
      const paid = ordersOf(await rig.run('shoe', [confirm(held!.id, 'pay-1')]));
      expect(await rig.orders('shoe')).toEqual(paid);
      expect((await rig.store.listOrders('shoe', { after: 0, limit: 5, buyerId: 'ann' })).orders).toEqual(
        paid,
      );
    });

    test('of an unknown product is empty, like its events', async () => {
      const meta = { product: undefined };
      expect(await rig.store.listOrders('shoe', { after: 0, limit: 5 })).toMatchObject({ meta, orders: [] });
      expect(await rig.store.readEvents('shoe', 1, 5)).toMatchObject({ meta, commits: [] });
    });
  });

  test('the event log gives the whole commits that hold a range of events', async () => {
    const commits = [
      await rig.run('shoe', [create(9)], HOUR_MS),
      await rig.run('shoe', [buy('ann'), buy(), restock(2)]),
      await rig.run('shoe', [update({ paused: true, perBuyerLimit: 2 })]),
      await rig.run('shoe', [update({ paused: false, perBuyerLimit: null }), buy('bob')]),
    ];
    const logged = commits.map((commit) => ({
      commitId: commit.id,
      at: commit.base.now,
      firstEvent: commit.base.position.event + 1,
      events: writesOf(commit).events,
    }));
    for (let first = 1; first <= 9; first++) {
      for (let last = first; last <= 9; last++) {
        const read = await rig.store.readEvents('shoe', first, last);
        const found = read.commits.map((commit) => ({ ...commit, events: commit.events() }));
        const wanted = logged.filter((c) => c.firstEvent <= last && c.firstEvent + c.events.length > first);
        expect(read.meta.position.event).toBe(7);
        expect(found.slice(found.length > wanted.length ? 1 : 0)).toEqual(wanted);
      }
    }
  });

  test('the pages for the audit have the counts, then every order, then every buyer', async () => {
    await rig.run('shoe', [create(5000, { holdSeconds: 600 }), buy(null, { quantity: 3 })]);
    const held = ordersOf(
      await rig.run(
        'shoe',
        times(1000, (i) => buy(`b${i % 300}`)),
      ),
    );
    await rig.run(
      'shoe',
      times(200, (i) => buy(`b${i}`)),
    );
    const last = await rig.run('shoe', [confirm(held[0]!.id), cancel(held[1]!.id)]);
    const pages: AuditPage[] = [];
    for await (const page of rig.store.auditPages('shoe')) pages.push(page);

    expect([...new Set(pages.map(({ kind }) => kind))].slice(0, 3)).toEqual(['counts', 'orders', 'buyers']);
    for (const { meta } of pages) expect(meta.position).toEqual(positionAfter(last));
    expect(pages[0]).toMatchObject({
      orders: 1201,
      holds: 1199,
      ordersWithBuyer: 1200,
      lastCommitAtEvent: 1203,
    });
    const rest = await rig.store.listOrders('shoe', { after: 1000, limit: 1000 });
    const orders = [...(await rig.orders('shoe')), ...rest.orders];
    expect(pages.flatMap((page) => (page.kind === 'orders' ? page.orders : []))).toEqual(
      orders.map((order) => ({ number: order.number, order, lapsesAt: order.expiresAt })),
    );

    const ordersBy = (id: string) => orders.filter(({ buyerId }) => buyerId === id);
    const listed: { buyerId: string; number: number }[] = [];
    for (const page of pages) {
      if (page.kind === 'buyersWithoutOrders') expect(page.buyers.size).toBe(0);
      if (page.kind !== 'buyers') continue;
      for (const { buyerId } of [...listed.slice(-1), ...page.orders]) {
        const kept = ordersBy(buyerId).filter(({ status }) => status !== 'cancelled');
        expect(page.totals.get(buyerId)?.units).toBe(kept.length);
      }
      listed.push(...page.orders);
    }
    const buyerIds = [...new Set(listed.map(({ buyerId }) => buyerId))];
    expect(buyerIds).toHaveLength(300);
    expect(listed).toEqual(
      buyerIds.flatMap((id) => ordersBy(id).map(({ number }) => ({ buyerId: id, number }))),
    );
  });
}
