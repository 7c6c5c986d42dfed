import type { ShopClient } from '../shop-client.js';
import type { Instances } from '../target.js';
import { headerOf, type Failure, type Reply } from '../../server/crowd/connection.js';
import { STALL_SECONDS, type Ending, type Plan } from './crowd.js';
import { readAnswer, type Ledger } from './ledger.js';
import { Meter, type Measurements } from './meter.js';
import { OpenLoopCrowd } from '../../server/crowd/open-loop.js';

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

/** The sale opens this long after every product has been given its `startsAt`. */
const LEAD_MS = 500;
const LEAD_PER_PRODUCT_MS = 10;

/** Has every buyer arrive at `startsAt`, and enters each purchase in the ledger. */
export async function sendOpening(
  instances: Instances,
  plan: Plan,
  ledger: Ledger,
  interrupted: AbortSignal,
): Promise<Measurements & { endedBy: Ending; opening: Opening }> {
  const { requests: buyers, newConnections = false } = plan;
  const crowd = new OpenLoopCrowd(
    instances.map(({ url }) => url),
    buyers,
  );
  const targets = instances.map(({ url }) => new URL(url));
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
  const stop = new AbortController();
  let ending: Ending | undefined;
  let watchdog: NodeJS.Timeout | undefined;

  try {
    const page = `/products/${ledger.productIds[0]}`;
    if (!newConnections) await crowd.connect((i) => httpRequest(targets[i]!, 'GET', page), interrupted);
    const startsAt = await scheduleOpening(instances[0], ledger.productIds);
    const meter = new Meter(startsAt);
    const firstSentAt = new Float64Array(buyers);

    const request = (buyer: number): string => {
      if (buyer < ledger.sent) opening.retries++;
      else firstSentAt[ledger.begin() - 1] = performance.now();
      const { headers, body } = ledger.request(buyer + 1);
      const target = targets[buyer % targets.length]!;
      return httpRequest(target, 'POST', '/seckill', { ...instances[0].headers, ...headers }, body);
    };
    const onResult = (buyer: number, result: Reply | Failure, isFinal: boolean): void => {
      if (typeof result === 'string') return meter.recordUnanswered(result);
      const answer = readAnswer(result.status, result.body, headerOf(result, 'seckill-instance'));
      meter.record(answer, firstSentAt[buyer]!);
      if (!isFinal || answer.outcome === 'unknown') return;
      ledger.close(buyer + 1, answer);
      opening.lastAnswerMs = Math.round(performance.now() - startsAt);
      if (answer.outcome !== 'ordered') return;
      opening.firstSaleMs ??= opening.lastAnswerMs;
      if (buyer < earliest) opening.earliestWon++;
    };
    watchdog = setInterval(() => {
      if (interrupted.aborted) ending ??= 'interrupted';
      if (performance.now() - meter.lastDecisionAt > STALL_SECONDS * 1000) ending ??= 'stalled';
      if (!ending) return;
      stop.abort();
      crowd.close();
    }, 100);

    await crowd.run({ buyers, startsAt, overMs: 0, request, onResult, signal: stop.signal });
    return { ...meter.read(ledger.sent + opening.retries), endedBy: ending ?? 'requests', opening };
  } finally {
    clearInterval(watchdog);
    crowd.close();
  }
}

/** Sets `startsAt` by the store's clock, and gives a moment on `performance.now()` that is just past it. */
async function scheduleOpening(shop: ShopClient, productIds: string[]): Promise<number> {
  const readClock = async (): Promise<number> => {
    const { serverTime } = await shop.getProduct(productIds[0]!);
    return Date.parse(serverTime);
  };
  const startsAt = (await readClock()) + LEAD_MS + LEAD_PER_PRODUCT_MS * productIds.length;
  for (const id of productIds) await shop.updateProduct(id, { startsAt: new Date(startsAt) });
  const leftMs = startsAt - (await readClock());
  return performance.now() + Math.max(0, leftMs);
}

function httpRequest(base: URL, method: string, path: string, headers = {}, body = ''): string {
  const lines = Object.entries({ host: base.host, ...headers, 'content-length': body.length }).map(
    ([name, value]) => `${name}: ${value}\r\n`,
  );
  return `${method} ${base.pathname.replace(/\/$/, '')}${path} HTTP/1.1\r\n${lines.join('')}\r\n${body}`;
}
