import { RATE_WINDOW_MS } from '../../../src/stock/store/services.js';
import { START } from '../../../src/stock/store/store.js';
import { readSetOf } from '../../../src/stock/rules/read-set.js';
import { buy, create } from '../../stock/rules/commands.js';
import { freePort } from '../../support/ports.js';
import { until } from '../../support/until.js';
import { AWKWARD_TEXT, times, type StoreRig } from './store-rig.js';

export function serviceTests(rig: StoreRig) {
  describe('the rate counter', () => {
    test('loses no count among instances, and takes counts back', async () => {
      const counters = [rig.store.rateCounter, (await rig.otherInstance()).rateCounter];
      const replies = await Promise.all(times(20, (i) => counters[i % 2]!.add('ann', 1)));
      expect(replies.map(({ count }) => count).sort((a, b) => a - b)).toEqual(times(20, (i) => i + 1));
      expect((await counters[0]!.add('ann', -3)).count).toBe(17);
      for (const key of AWKWARD_TEXT) expect((await counters[1]!.add(key, 2)).count).toBe(2);
    });

    test('begins a window with its first count, and later counts do not prolong it', async () => {
      const { resetsInMs } = await rig.store.rateCounter.add('ann', 1);
      expect(resetsInMs).toBeGreaterThan(RATE_WINDOW_MS - 5000);
      expect(resetsInMs).toBeLessThanOrEqual(RATE_WINDOW_MS);
      const runsDown = async () => (await rig.store.rateCounter.add('ann', 1)).resetsInMs < resetsInMs - 100;
      await until('the window to run down', runsDown, 5000);
    });
  });

  describe('the monitor', () => {
    test('examines its servers, and changes no data', async () => {
      await rig.run('shoe', [create(5)]);
      const before = await rig.meta('shoe');
      const examinations = await rig.store.monitor.examine();
      expect(examinations.length).toBeGreaterThan(0);
      expect(new Set(examinations.map(({ server }) => server)).size).toBe(examinations.length);
      const text = expect.stringMatching(/\S/);
      for (const finding of examinations.flatMap(({ findings }) => findings))
        expect(finding).toEqual({ check: text, found: text, risk: text, fix: text });
      expect(await rig.meta('shoe')).toEqual({ ...before, now: expect.any(Number) });
    });

    test('reports no replica where there is none', async () => {
      expect((await rig.store.monitor.replicas(5000)).flatMap(({ replicas }) => replicas)).toEqual([]);
    });

    test("gives every instance's heartbeats, newest first, on the store's clock", async () => {
      const monitors = [rig.store.monitor, (await rig.otherInstance()).monitor];
      expect((await monitors[0]!.readHeartbeats(5)).beats).toEqual([]);
      const before = (await rig.meta('shoe')).now;
      for (const [i, text] of AWKWARD_TEXT.entries()) await monitors[i % 2]!.addHeartbeat(text, 60_000);
      const { now, beats } = await monitors[0]!.readHeartbeats(10);
      expect(beats.map(({ text }) => text)).toEqual(AWKWARD_TEXT.slice(-10).reverse());
      const instants = [now, ...beats.map(({ at }) => at), before];
      expect(instants).toEqual([...instants].sort((a, b) => b - a));
    });

    test('drops old heartbeats', async () => {
      const { monitor } = rig.store;
      await monitor.addHeartbeat('old', 60_000);
      await until(
        'the old heartbeat to go',
        async () => {
          await monitor.addHeartbeat('new', 100);
          const { beats } = await monitor.readHeartbeats(1000);
          return beats.length > 0 && beats.every(({ text }) => text === 'new');
        },
        5000,
      );
    });
  });

  describe('the connection', () => {
    test('can be opened again, and passes its check', async () => {
      await rig.run('shoe', [create(5)]);
      await rig.store.open();
      await rig.store.check();
      expect((await rig.meta('shoe')).product).toMatchObject({ total: 5 });
    });

    if (rig.backend.inProcess) return;

    test('shares nothing with another key prefix', async () => {
      await rig.run('shoe', [create(5, { holdSeconds: 1 }), buy()], 60_000);
      await rig.store.rateCounter.add('ann', 1);
      await rig.store.monitor.addHeartbeat('beat', 60_000);
      const other = await rig.open('other:');
      expect((await other.getProducts(['shoe'])[0]!).product).toBeUndefined();
      expect((await other.listProducts(null, 5)).items).toEqual([]);
      expect([await other.listLiveProducts(5), await other.dueWork('turn', 5)]).toEqual([[], []]);
      expect((await other.rateCounter.add('ann', 1)).count).toBe(1);
      expect((await other.monitor.readHeartbeats(5)).beats).toEqual([]);
    });

    test('to a server that is down makes every call busy', async () => {
      await rig.run('shoe', [create(5)]);
      const commit = await rig.prepare('shoe', [buy()]);
      const store = await rig.create({ url: rig.url.replace(/:\d+/g, `:${await freePort()}`) });
      const examination = expect(store.monitor.examine()).rejects.toThrow(/./);
      await expect(store.open()).rejects.toThrow(/./);
      const calls = [
        () => store.check(),
        () => store.read([readSetOf('shoe', [])])[0],
        () => store.commit([commit])[0],
        () => store.getProducts(['shoe'])[0],
        () => store.listProducts(null, 5),
        () => store.listLiveProducts(5),
        () => store.listOrders('shoe', { after: 0, limit: 5 }),
        () => store.readEvents('shoe', 1, 5),
        () => store.auditPages('shoe')[Symbol.asyncIterator]().next(),
        () => store.dueWork('turn', 5),
        () => store.saveDelivery('shoe', { to: START, error: null }),
        () => store.rateCounter.add('ann', 1),
        () => store.monitor.addHeartbeat('beat', 1000),
        () => store.monitor.readHeartbeats(1),
      ];
      const busy = { code: 'busy', message: `${store.name} is not available.` };
      for (const call of calls) await expect(call()).rejects.toMatchObject(busy);
      expect(await store.monitor.replicas(100)).toEqual([]);
      await examination;
    });
  });
}
