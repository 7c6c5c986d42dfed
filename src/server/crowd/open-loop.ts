import { ConnectionPool } from './connection-pool.js';
import { headerOf, type Failure, type Reply, type Source } from './connection.js';

/** How long a buyer waits after a failure that came with no `Retry-After`. */
const RETRY_MS = 1000;

export interface Arrivals {
  /** Buyers are numbered from 0, in the order in which they arrive. */
  buyers: number;
  /** When the first one arrives, on `performance.now()`. */
  startsAt: number;
  /** The others follow evenly over this long. With 0, they follow as fast as they can be sent. */
  overMs: number;
  /** The bytes of a buyer's request. Called each time that it is sent. */
  request: (buyer: number) => string;
  /** Called for every try. A buyer tries again unless `isFinal`. */
  onResult: (buyer: number, result: Reply | Failure, isFinal: boolean) => void;
  /** Ends the run once the requests that are under way have their results. */
  signal: AbortSignal;
}

/**
 * A crowd whose buyers arrive on schedule, whatever the answers. A load tool such as autocannon waits for each
 * answer before it asks again, so it slows down with the server and never shows an overload.
 * Buyers take the URLs by turns, and repeat a request as docs/api.md tells them to.
 */
export class OpenLoopCrowd {
  private readonly pools: ConnectionPool[];

  /** `connections` is shared among the URLs. */
  constructor(urls: string[], connections: number, nextSource?: () => Source) {
    const share = (i: number): number => Math.max(1, Math.ceil((connections - i) / urls.length));
    this.pools = urls.map((url, i) => new ConnectionPool(new URL(url), share(i), nextSource));
  }

  /** Opens every connection beforehand, as buyers do who wait on the product's page. */
  async connect(request: (urlIndex: number) => string, signal?: AbortSignal): Promise<void> {
    await Promise.all(this.pools.map((pool, i) => pool.fill(request(i), signal)));
  }

  /** Resolves when every buyer has a final answer, or the signal has ended the run. */
  run({ buyers, startsAt, overMs, request, onResult, signal }: Arrivals): Promise<void> {
    return new Promise((resolve) => {
      const timers = new Set<NodeJS.Timeout>();
      let [arrived, answered, underWay] = [0, 0, 0];

      const later = (ms: number, action: () => void): void => {
        const timer = setTimeout(() => {
          timers.delete(timer);
          action();
        }, ms);
        timers.add(timer);
      };
      const endIfDone = (): void => {
        if (answered === buyers || (signal.aborted && underWay === 0)) resolve();
      };
      const attempt = (buyer: number): void => {
        const bytes = (): string => {
          underWay++;
          return request(buyer);
        };
        this.pools[buyer % this.pools.length]!.send(bytes, (result) => {
          const waitMs = retryAfterMs(result);
          underWay--;
          onResult(buyer, result, waitMs === undefined);
          if (waitMs === undefined) answered++;
          else if (!signal.aborted) later(waitMs, () => attempt(buyer));
          endIfDone();
        });
      };
      const admitDue = (): void => {
        const dueAt = (): number => startsAt + (arrived * overMs) / buyers;
        // Pausing now and then lets the first answers be read, and timed, while later buyers are still being sent.
        const pauseAt = performance.now() + 10;
        while (arrived < buyers && dueAt() <= performance.now() && performance.now() < pauseAt)
          attempt(arrived++);
        if (arrived < buyers) later(Math.max(1, dueAt() - performance.now()), admitDue);
      };
      const stop = (): void => {
        timers.forEach(clearTimeout);
        for (const pool of this.pools) pool.dropWaiting();
        endIfDone();
      };

      if (signal.aborted) return resolve();
      signal.addEventListener('abort', stop, { once: true });
      admitDue();
    });
  }

  /** Requests that are under way end as `no_answer`. */
  close(): void {
    for (const pool of this.pools) pool.close();
  }
}

/** Undefined for an answer that is final. */
function retryAfterMs(result: Reply | Failure): number | undefined {
  if (typeof result === 'string') return RETRY_MS;
  if (result.status < 500 && result.status !== 429) return undefined;
  return Number(headerOf(result, 'retry-after')) * 1000 || RETRY_MS;
}
