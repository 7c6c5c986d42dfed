import { ConnectionPool, type Request } from './connection-pool.js';
import { headerOf, type Failure, type Reply, type Source } from './connection.js';

/** How long a buyer waits after a failure that came with no `Retry-After`. */
const RETRY_MS = 1000;

export interface Arrivals {
  /** Buyers are numbered from 0, in the order in which they arrive. They take the URLs by turns. */
  buyers: number;
  /** When the first one arrives, on `performance.now()`. */
  startsAt: number;
  /** The others follow evenly over this long. With 0, they follow as fast as they can be sent. */
  overMs: number;
  /** The bytes of a buyer's request. Called each time that it is sent. */
  request: (buyer: number) => string;
  /** Called for every try. A buyer tries again unless `isFinal`. */
  onResult: (buyer: number, result: Reply | Failure, isFinal: boolean) => void;
}

/** The load generator of `seckill load`, the warm-up and the benchmarks. It plays one run. */
export class Crowd {
  private readonly pools: ConnectionPool[];
  private readonly timers = new Set<NodeJS.Timeout>();
  private isStopped = false;
  private onStop: (() => void) | undefined;

  /** `connections` is shared among the URLs. */
  constructor(urls: URL[], connections: number, nextSource?: () => Source) {
    const share = (i: number): number => Math.max(1, Math.ceil((connections - i) / urls.length));
    this.pools = urls.map((url, i) => new ConnectionPool(url, share(i), nextSource));
  }

  /** Opens every connection beforehand, as buyers do who wait on the product's page. */
  async connect(request: (urlIndex: number) => string): Promise<void> {
    await Promise.all(this.pools.map((pool, i) => pool.fill(request(i))));
  }

  /** Each connection asks again as soon as it is answered, so the load slows down with the server. */
  async keepAsking(requests: number, next: (urlIndex: number) => Request): Promise<void> {
    let sent = 0;
    const ask = async (pool: ConnectionPool, urlIndex: number): Promise<void> => {
      while (sent++ < requests && !this.isStopped) {
        const { bytes, onResult } = next(urlIndex);
        onResult(await new Promise((resolve) => pool.send({ bytes, onResult: resolve })));
      }
    };
    await Promise.all(
      this.pools.flatMap((pool, i) => Array.from({ length: pool.limit }, () => ask(pool, i))),
    );
  }

  /**
   * Buyers arrive on schedule, whatever the answers, so this shows an overload. They repeat a request as
   * docs/api.md tells them to. It resolves when every buyer has a final answer, or the crowd has stopped.
   */
  arrive({ buyers, startsAt, overMs, request, onResult }: Arrivals): Promise<void> {
    return new Promise((resolve) => {
      let [arrived, answered, underWay] = [0, 0, 0];
      const endIfDone = (): void => {
        if (answered === buyers || (this.isStopped && underWay === 0)) resolve();
      };
      const attempt = (buyer: number): void =>
        this.pools[buyer % this.pools.length]!.send({
          bytes: () => {
            underWay++;
            return request(buyer);
          },
          onResult: (result) => {
            const waitMs = retryAfterMs(result);
            underWay--;
            onResult(buyer, result, waitMs === undefined);
            if (waitMs === undefined) answered++;
            else this.later(waitMs, () => attempt(buyer));
            endIfDone();
          },
        });
      const admitDue = (): void => {
        const dueAt = (): number => startsAt + (arrived * overMs) / buyers;
        // Pausing now and then lets the first answers be read, and timed, while later buyers are still being sent.
        const pauseAt = performance.now() + 10;
        while (arrived < buyers && dueAt() <= performance.now() && performance.now() < pauseAt)
          attempt(arrived++);
        if (arrived < buyers) this.later(dueAt() - performance.now(), admitDue);
      };
      this.onStop = endIfDone;
      this.later(0, admitDue);
      endIfDone();
    });
  }

  /** Sends nothing more. The run ends once the requests that are under way have their results. */
  stop(): void {
    this.isStopped = true;
    this.timers.forEach(clearTimeout);
    for (const pool of this.pools) pool.dropWaiting();
    this.onStop?.();
  }

  /** Stops, and ends the requests that are under way as `no_answer`. */
  close(): void {
    this.stop();
    for (const pool of this.pools) pool.close();
  }

  private later(ms: number, action: () => void): void {
    if (this.isStopped) return;
    const timer = setTimeout(() => this.timers.delete(timer) && action(), Math.max(1, ms));
    this.timers.add(timer);
  }
}

/** Undefined for an answer that is final. */
function retryAfterMs(result: Reply | Failure): number | undefined {
  if (typeof result === 'string') return RETRY_MS;
  if (result.status < 500 && result.status !== 429) return undefined;
  return Number(headerOf(result, 'retry-after')) * 1000 || RETRY_MS;
}
