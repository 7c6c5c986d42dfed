import { SingleBar } from 'cli-progress';
import { headerOf, httpRequest, type Failure, type Reply } from '../../server/crowd/connection.js';
import { Crowd } from '../../server/crowd/crowd.js';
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
export class LoadCrowd {
  private readonly crowd: Crowd;
  private readonly urls: URL[];
  private meter = new Meter(performance.now());
  private endedBy: CrowdReport['endedBy'] = 'requests';

  constructor(
    private readonly instances: Instances,
    private readonly plan: Plan,
    private readonly purchases: Purchases,
  ) {
    this.urls = instances.map(({ url }) => new URL(url));
    this.crowd = new Crowd(this.urls, plan.connections);
  }

  async send(interrupted: AbortSignal): Promise<CrowdReport> {
    const { plan, purchases } = this;
    const bar = new SingleBar({
      format: '{bar} {percentage}%  {sent} sent, {orders} orders',
      clearOnComplete: true,
    });
    bar.start(1, 0, { sent: 0, orders: 0 });
    const ticker = setInterval(() => {
      const timeSpent = (performance.now() - this.meter.startedAt) / (plan.seconds * 1000);
      const progress = Math.min(1, Math.max(timeSpent, purchases.sent / plan.requests));
      bar.update(progress, { sent: purchases.sent, orders: purchases.acknowledged });
      if (interrupted.aborted) this.end('interrupted');
      else if (timeSpent >= 1) this.end('duration');
      else if (purchases.sent > 0 && performance.now() - this.meter.lastDecisionAt > STALL_MS)
        this.end('stalled');
    }, TICK_MS);
    try {
      const opening = plan.opening ? await this.arriveAtOpening() : await this.buySteadily();
      return { ...this.meter.read(), endedBy: this.endedBy, opening };
    } finally {
      clearInterval(ticker);
      bar.stop();
      this.crowd.close();
    }
  }

  private end(reason: CrowdReport['endedBy']): void {
    this.endedBy = reason;
    this.crowd.close();
  }

  private async buySteadily(): Promise<undefined> {
    await this.crowd.keepAsking(this.plan.requests, (urlIndex) => {
      const [purchase, sentAt] = [this.purchases.begin(), performance.now()];
      return {
        bytes: () => this.bytesOf(purchase, urlIndex),
        onResult: (result) => {
          const answer = this.record(result, sentAt);
          if (answer.outcome !== 'unknown') this.purchases.close(purchase, answer);
        },
      };
    });
  }

  private async arriveAtOpening(): Promise<Opening> {
    const { purchases, urls } = this;
    const { requests: buyers, stock, newConnections = false } = this.plan;
    const opening: Opening = {
      buyers,
      newConnections,
      firstSaleMs: null,
      lastAnswerMs: null,
      earliest: Math.min(stock, buyers),
      earliestWon: 0,
      retries: 0,
    };
    const page = `/products/${purchases.productIds[0]}`;
    if (!newConnections) await this.crowd.connect((i) => httpRequest(urls[i]!, 'GET', page));
    const startsAt = await scheduleOpening(this.instances[0], purchases.productIds);
    this.meter = new Meter(startsAt);
    const firstSentAt = new Float64Array(buyers);

    await this.crowd.arrive({
      buyers,
      startsAt,
      overMs: 0,
      request: (buyer) => {
        if (buyer < purchases.sent) opening.retries++;
        else firstSentAt[purchases.begin()] = performance.now();
        return this.bytesOf(buyer, buyer % urls.length);
      },
      onResult: (buyer, result, isFinal) => {
        const answer = this.record(result, firstSentAt[buyer]!);
        if (!isFinal || answer.outcome === 'unknown') return;
        purchases.close(buyer, answer);
        opening.lastAnswerMs = Math.round(performance.now() - startsAt);
        if (answer.outcome !== 'ordered') return;
        opening.firstSaleMs ??= opening.lastAnswerMs;
        if (buyer < opening.earliest) opening.earliestWon++;
      },
    });
    return opening;
  }

  private bytesOf(purchase: number, urlIndex: number): string {
    const { headers, body } = this.purchases.request(purchase);
    return httpRequest(
      this.urls[urlIndex]!,
      'POST',
      '/seckill',
      { ...this.instances[0].headers, ...headers },
      body,
    );
  }

  private record(result: Reply | Failure, sentAt: number): Answer {
    const answer =
      typeof result === 'string'
        ? this.answerOfFailure(result)
        : readAnswer(result.status, result.body, headerOf(result, 'seckill-instance'));
    this.meter.record(answer, typeof result === 'string' ? undefined : sentAt);
    return answer;
  }

  private answerOfFailure(code: Failure): Answer {
    if (code === 'no_connection') return { code, outcome: 'not_tried' };
    // These were cut off by the run, not dropped by the service.
    const wasCutOff = this.endedBy === 'duration' || this.endedBy === 'interrupted';
    return { code: wasCutOff ? 'in_flight_at_end' : code, outcome: 'unknown' };
  }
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
