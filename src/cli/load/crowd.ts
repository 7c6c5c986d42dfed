import type { EventEmitter } from 'node:events';
import autocannon from 'autocannon';
import { SingleBar } from 'cli-progress';
import type { Instances } from '../target.js';
import { readAnswer, type Ledger } from './ledger.js';
import { Meter, type Measurements } from './meter.js';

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

export type Ending = 'requests' | 'duration' | 'stalled' | 'interrupted';

export const STALL_SECONDS = 20;
const TICK_MS = 100;

/** Drives autocannon until the plan is done, and enters every purchase in the ledger. */
export async function sendCrowd(
  instances: Instances,
  plan: Plan,
  ledger: Ledger,
  interrupted: AbortSignal,
): Promise<Measurements & { endedBy: Ending }> {
  const meter = new Meter();
  const bar = new SingleBar({
    format: '{bar} {percentage}%  {sent} sent, {orders} orders',
    clearOnComplete: true,
  });
  const underWay = new Set<autocannon.Client>();
  let ending: Ending | undefined;
  let ticker: NodeJS.Timeout | undefined;

  const options: autocannon.Options = {
    // autocannon deals its connections out among a list of URLs, though its types do not say so.
    url: instances.map(({ url }) => `${url}/seckill`) as unknown as string,
    method: 'POST',
    headers: instances[0].headers,
    connections: plan.connections,
    amount: plan.requests,
    timeout: STALL_SECONDS,
    sampleInt: TICK_MS,
    setupClient: (connection) => buyOn(connection, ledger, meter, underWay),
  };
  bar.start(1, 0, { sent: 0, orders: 0 });
  try {
    await new Promise<void>((resolve, reject) => {
      const cannon = autocannon(options, (error?: Error) => (error ? reject(error) : resolve()));
      ticker = setInterval(() => {
        const now = performance.now();
        const timeSpent = (now - meter.startedAt) / (plan.seconds * 1000);
        const progress = Math.min(1, Math.max(timeSpent, ledger.sent / plan.requests));
        bar.update(progress, { sent: ledger.sent, orders: ledger.acknowledged });

        if (interrupted.aborted) ending ??= 'interrupted';
        if (timeSpent >= 1) ending ??= 'duration';
        if (now - meter.lastDecisionAt > STALL_SECONDS * 1000) ending ??= 'stalled';
        if (ending) cannon.stop();
      }, TICK_MS);
    });
  } finally {
    clearInterval(ticker);
    bar.stop();
  }
  // These were cut off by the run, not dropped by the service.
  if (ending && ending !== 'stalled') underWay.forEach(() => meter.recordUnanswered('in_flight_at_end'));
  return { ...meter.read(ledger.sent), endedBy: ending ?? 'requests' };
}

/** A connection has one purchase under way at a time. One that gets no answer stays open in the ledger. */
function buyOn(
  connection: autocannon.Client,
  ledger: Ledger,
  meter: Meter,
  underWay: Set<autocannon.Client>,
): void {
  let purchase = 0;
  let sentAt = 0;
  connection.setRequests([
    {
      setupRequest: (request) => {
        underWay.add(connection);
        purchase = ledger.begin();
        sentAt = performance.now();
        const { headers, body } = ledger.request(purchase);
        return { ...request, headers: { ...request.headers, ...headers }, body };
      },
      onResponse: (status, body, _context, headers = {}) => {
        const name = Object.keys(headers).find((header) => header.toLowerCase() === 'seckill-instance');
        const answer = readAnswer(status, body, name && String(headers[name]));
        underWay.delete(connection);
        meter.record(answer, sentAt);
        if (answer.outcome !== 'unknown') ledger.close(purchase, answer);
      },
    },
  ]);
  (connection as EventEmitter).on('connError', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'ECONNREFUSED' && error.syscall !== 'connect') return;
    underWay.delete(connection);
    meter.recordUnanswered('no_connection');
    ledger.close(purchase);
  });
}
