import { SingleBar } from 'cli-progress';
import { headerOf, httpRequest, type Failure, type Reply } from '../../server/crowd/connection.js';
import { Crowd, type Arrivals } from '../../server/crowd/crowd.js';
import type { Instances, ShopClient } from '../shop-client.js';
import { Meter, readAnswer, type Answer, type Measurements, type Purchases } from './purchases.js';

export interface Plan {
  requests: number;
  seconds: number;
  connections: number;
  /** In all, shared evenly among the products. */
  stock: number;
  products: number;
  /** Every purchase has a connection of its own and arrives at `startsAt`. */
  opening?: boolean;
  /** At an opening, buyers connect only as they arrive. */
  newConnections?: boolean;
}

/** Times are from `startsAt`. */
export interface Opening {
  buyers: number;
  newConnections: boolean;
  firstSaleMs: number | null;
  lastAnswerMs: number | null;
  /** As many of the first buyers as there are units. In a perfectly fair sale they all win. */
  earliest: number;
  earliestWon: number;
  /** Tries after a buyer's first. */
  retries: number;
}

export interface CrowdReport extends Measurements {
  endedBy: 'requests' | 'duration' | 'stalled' | 'interrupted';
  opening?: Opening;
}

const STALL_MS = 20_000;
const TICK_MS = 100;
/** The sale opens this long after every product has been given its `startsAt`. */
const LEAD_MS = 500;
const LEAD_PER_PRODUCT_MS = 10;

/** Sends a plan's purchases, and records what each is told. One that gets no final answer stays open. */
export async function sendCrowd(
  instances: Instances,
  plan: Plan,
  purchases: Purchases,
  interrupted: AbortSignal,
): Promise<CrowdReport> {
  const { requests: buyers, newConnections = false } = plan;
  const crowd = new Crowd(
    instances.map(({ url }) => new URL(url)),
    plan.connections,
  );
  const earliest = Math.min(plan.stock, buyers);
  const opening: Opening = {
    buyers,
    newConnections,
    firstSaleMs: null,
    lastAnswerMs: null,
    earliest,
    earliestWon: 0,
    retries: 0,
  };
  const bar = new SingleBar({
    format: '{bar} {percentage}%  {sent} sent, {orders} orders',
    clearOnComplete: true,
  });
  let meter = new Meter(performance.now());
  let endedBy: CrowdReport['endedBy'] = 'requests';

  const tick = (): void => {
    const timeSpent = (performance.now() - meter.startedAt) / (plan.seconds * 1000);
    const progress = Math.min(1, Math.max(timeSpent, purchases.sent / buyers));
    bar.update(progress, { sent: purchases.sent, orders: purchases.acknowledged });
    if (interrupted.aborted) endedBy = 'interrupted';
    else if (timeSpent >= 1) endedBy = 'duration';
    else if (purchases.sent > 0 && performance.now() - meter.lastDecisionAt > STALL_MS) endedBy = 'stalled';
    if (endedBy !== 'requests') crowd.close();
  };
  const request = (buyer: number, url: URL): string => {
    purchases.begin(buyer);
    const { headers, body } = purchases.request(buyer);
    return httpRequest(url, 'POST', '/seckill', { ...instances[0].headers, ...headers }, body);
  };
  const onResult: Arrivals['onResult'] = (buyer, result, isFinal, sentAt) => {
    const answer = answerOf(result, endedBy);
    meter.record(answer, typeof result === 'string' ? undefined : sentAt);
    if (!isFinal || answer.outcome === 'unknown') return;
    purchases.close(buyer, answer);
    opening.lastAnswerMs = Math.round(performance.now() - meter.startedAt);
    if (answer.outcome !== 'ordered') return;
    opening.firstSaleMs ??= opening.lastAnswerMs;
    if (buyer < earliest) opening.earliestWon++;
  };

  bar.start(1, 0, { sent: 0, orders: 0 });
  const ticker = setInterval(tick, TICK_MS);
  try {
    if (plan.opening && !newConnections)
      await crowd.connect((url) => httpRequest(url, 'GET', `/products/${purchases.productIds[0]}`));
    if (plan.opening) meter = new Meter(await scheduleOpening(instances[0], purchases.productIds));
    await crowd.run({ buyers, startsAt: meter.startedAt, repeats: plan.opening, request, onResult });
    return {
      ...meter.read(),
      endedBy,
      ...(plan.opening && { opening: { ...opening, retries: purchases.retries } }),
    };
  } finally {
    clearInterval(ticker);
    bar.stop();
    crowd.close();
  }
}

function answerOf(result: Reply | Failure, endedBy: CrowdReport['endedBy']): Answer {
  if (typeof result !== 'string')
    return readAnswer(result.status, result.body, headerOf(result, 'seckill-instance'));
  if (result === 'no_connection') return { code: result, outcome: 'not_tried' };
  // These were cut off by the run, not dropped by the service.
  const wasCutOff = endedBy === 'duration' || endedBy === 'interrupted';
  return { code: wasCutOff ? 'in_flight_at_end' : result, outcome: 'unknown' };
}

/** Sets `startsAt` by the store's clock, and gives a moment on `performance.now()` that is just past it. */
async function scheduleOpening(shop: ShopClient, productIds: string[]): Promise<number> {
  const readClock = async (): Promise<number> =>
    Date.parse((await shop.getProduct(productIds[0]!)).serverTime);
  const startsAt = (await readClock()) + LEAD_MS + LEAD_PER_PRODUCT_MS * productIds.length;
  for (const id of productIds) await shop.updateProduct(id, { startsAt: new Date(startsAt) });
  const leftMs = startsAt - (await readClock());
  return performance.now() + Math.max(0, leftMs);
}
