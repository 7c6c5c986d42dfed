import { Auditor } from '../../src/stock/audit/auditor.js';
import { Dice } from '../chaos/dice.js';
import { Crowd, SALE_MS } from './crowd.js';
import { Fleet } from './fleet.js';
import { GUARANTEES, type Sale } from './guarantees.js';
import { LockServer } from './lock-server.js';
import { Faults, Network } from './network.js';
import { EPOCH, Scheduler } from './scheduler.js';
import { serveCommit, StoreServer } from './store-server.js';

const PRODUCTS = ['shoe', 'hat'];
const FAULTY_MS = 1.5 * SALE_MS;
/** Long enough for every late message to arrive. It is repeated until the last winner's hold has lapsed. */
const QUIET_MS = 15_000;
const LIMIT_MS = 300_000;

/** Plays one sale under faults, lets it come to rest, and checks it. The seed decides all that happens. */
export async function simulate(seed: number, serve = serveCommit) {
  const scheduler = new Scheduler();
  const faults = new Faults(new Dice(seed, 'faults'));
  const network = new Network(scheduler, faults);
  const server = new StoreServer(network, faults, serve);
  const fleet = new Fleet(scheduler, new Dice(seed, 'fleet'), server, new LockServer(network, faults));

  const disturb = async () => {
    faults.enabled = true;
    while (scheduler.now < FAULTY_MS) {
      await scheduler.sleep(faults.dice.between(1, 200));
      fleet.disturb(faults);
    }
    faults.enabled = false;
  };
  const cameToRest = await scheduler.run(async () => {
    void fleet.keepSweeping();
    void fleet.keepDelivering(new Dice(seed, 'receiver'));
    const crowds = PRODUCTS.map((id) => new Crowd(id, scheduler, new Dice(seed, id), fleet));
    await Promise.all([disturb(), ...crowds.map((crowd) => crowd.play())]);
    do await scheduler.sleep(QUIET_MS);
    while ((await Promise.all(server.store.getProducts(PRODUCTS))).some(({ product }) => product!.held > 0));
  }, LIMIT_MS);

  const violations = cameToRest
    ? []
    : ['liveness: some callers never learnt their outcome, or some holds never lapsed'];
  const sales = await Promise.all(PRODUCTS.map((id) => saleOf(id, server, fleet, EPOCH + scheduler.now)));
  for (const [i, sale] of sales.entries()) {
    const report = (rule: string, details: Iterable<string>) =>
      violations.push(...[...details].map((detail) => `${rule}: ${PRODUCTS[i]}: ${detail}`));
    for (const [guarantee, check] of Object.entries(GUARANTEES)) report(guarantee, check(sale));
    report('liveness', leftUndone(sale));
    const { problems } = await new Auditor(server.store).audit(PRODUCTS[i]!);
    report(
      'audit',
      problems.map(({ detail }) => detail),
    );
  }
  return { violations, faults: faults.struck, sales };
}

async function saleOf(
  productId: string,
  { store, appliedAt }: StoreServer,
  fleet: Fleet,
  endedAt: number,
): Promise<Sale> {
  const { meta, commits } = await store.readEvents(productId, 1, Infinity);
  return {
    attempts: fleet.attempts.filter((attempt) => attempt.productId === productId),
    events: commits.flatMap((commit) =>
      commit
        .events()
        .map((event) => ({ ...event, at: commit.at, appliedAt: appliedAt.get(commit.commitId)! })),
    ),
    orders: (await store.listOrders(productId, { after: 0, limit: 1000 })).orders,
    product: meta.product!,
    variants: (await store.getParts(productId)).variants,
    toldAt: fleet.settings.sendsWebhooks ? fleet.toldAt : undefined,
    endedAt,
  };
}

function* leftUndone({ attempts, product }: Sale) {
  if (product.pendingBlocks) yield `${product.pendingBlocks} blocks were never finished`;
  for (const { result } of attempts)
    if (result?.kind === 'refused' && result.code === 'internal_error')
      yield `a turn failed: ${String(result.cause)}`;
}
