import { Logger } from '@nestjs/common';
import { Auditor } from '../../src/stock/audit/auditor.js';
import { Dice } from '../chaos/dice.js';
import { buy, create, enter, inDrawOrder } from '../stock/rules/commands.js';
import { StoredProduct } from '../stock/rules/stored-product.js';
import { Fleet } from './fleet.js';
import { LockServer } from './lock-server.js';
import { Faults, Network } from './network.js';
import { EPOCH, Scheduler } from './scheduler.js';
import { serveCommit, StoreServer } from './store-server.js';

const OPENS_AT_MS = 1000;
/** More than two turns can serve. */
const STOCK = 2100;
const BUYERS = Array.from({ length: 2200 }, (_, i) => `buyer${i}`);

/** The product and its entries, as one commit. */
const COLLECTED = new StoredProduct().decide(
  [create(STOCK, { draw: true, startsAt: EPOCH + OPENS_AT_MS }), ...BUYERS.map((id) => enter(id))],
  EPOCH,
).changes!;

/** Opens the draw while a script buys. Every instance crashes as soon as the fleet has made that many calls. */
async function openDraw(crashAfterCalls: number) {
  const scheduler = new Scheduler();
  const faults = new Faults(new Dice(1, 'faults'));
  const network = new Network(scheduler, faults);
  const server = new StoreServer(network, faults, serveCommit);
  const fleet = new Fleet(scheduler, new Dice(1, 'fleet'), server, new LockServer(network, faults));
  const { store } = server;
  const meta = () => store.getProducts(['shoe'])[0]!;
  let soldAtCrash: Promise<number> | undefined;
  let calls = 0;
  network.onCall = () => {
    if (++calls !== crashAfterCalls) return;
    soldAtCrash = meta().then(({ product }) => product!.sold);
    fleet.crashAll();
  };

  await scheduler.run(async () => {
    await serveCommit(
      store,
      { id: 'entries', base: await meta(), changes: COLLECTED, notAfter: Infinity },
      false,
    );
    await scheduler.sleep(OPENS_AT_MS);
    void fleet.keepSweeping();
    await fleet.send('shoe', buy('script'));
    await scheduler.sleep(20_000);
  }, 60_000);
  const { orders } = await store.listOrders('shoe', { after: 0, limit: 2 * STOCK });
  const { problems } = await new Auditor(store).audit('shoe');
  return { soldAtCrash: await soldAtCrash, winners: orders.map(({ buyerId }) => buyerId).join(), problems };
}

test('a crash after any call of the opening leaves the same winners, each served once', async () => {
  Logger.overrideLogger(false);
  const winners = inDrawOrder(BUYERS).slice(0, STOCK).join();
  const progress = new Set<number>();
  for (let calls = 1; ; calls++) {
    const { soldAtCrash, ...outcome } = await openDraw(calls);
    expect({ calls, ...outcome }).toEqual({ calls, winners, problems: [] });
    if (soldAtCrash === undefined) break;
    progress.add(soldAtCrash);
  }
  // Crashes came before the first winner, after the last, and at several points between.
  expect([progress.has(0), progress.has(STOCK), progress.size > 3]).toEqual([true, true, true]);
});
