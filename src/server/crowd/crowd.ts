import pMap from 'p-map';
import { Connection, headerOf, type Failure, type Reply, type Source } from './connection.js';

/** How long a buyer waits after a failure that came with no `Retry-After`. */
const RETRY_MS = 1000;
/** Few enough for the shortest listen queue, so that no connection is dropped and retried. */
const CONNECTING_AT_ONCE = 100;
/** Pausing this often lets the first answers be read, and timed, while later buyers are still being sent. */
const PAUSE_EVERY_MS = 10;

export interface Arrivals {
  /** Buyers are numbered from 0, in the order in which they arrive. */
  buyers: number;
  /** When the first one arrives, on `performance.now()`. The default is now. */
  startsAt?: number;
  /** The others follow evenly over this long. By default they follow as fast as they can be sent. */
  overMs?: number;
  /** Whether a buyer repeats a request that failed, as docs/api.md tells them to. */
  repeats?: boolean;
  /** The bytes of a buyer's request. Called for every try. */
  request: (buyer: number, url: URL) => string;
  /** Called for every try. `sentAt` is the time of the buyer's first. */
  onResult: (buyer: number, result: Reply | Failure, isFinal: boolean, sentAt: number) => void;
}

/**
 * The load generator of `seckill load`, the warm-up and the benchmarks. With a connection for each buyer, they arrive
 * on schedule whatever the answers, which shows an overload. With fewer, a buyer waits for one that is free.
 */
export class Crowd {
  private readonly connections: Connection[];
  private readonly sleepers = new Set<() => void>();
  private isStopped = false;

  /** The connections take the URLs by turns. */
  constructor(urls: URL[], connections: number, nextSource?: () => Source) {
    this.connections = Array.from(
      { length: connections },
      (_, i) => new Connection(urls[i % urls.length]!, nextSource),
    );
  }

  /** Opens every connection beforehand, and sends a request on each, since a server soon closes a silent one. */
  async connect(request: (url: URL) => string): Promise<void> {
    const open = async (connection: Connection): Promise<void> => {
      if (this.isStopped) return;
      const result = await connection.send(request(connection.url));
      if (typeof result !== 'string' || this.isStopped) return;
      throw new Error(
        `Could not keep so many connections to ${connection.url.origin} open (${connection.error?.code ?? 'one was closed'}). ` +
          'Ask for fewer buyers, or raise the limit on open files (ulimit -n) here and on the server.',
      );
    };
    await pMap(this.connections, open, { concurrency: CONNECTING_AT_ONCE });
  }

  /** Resolves when every buyer has a final answer, or the crowd has stopped. */
  async run(arrivals: Arrivals): Promise<void> {
    const { buyers, startsAt = performance.now(), overMs = 0 } = arrivals;
    let next = this.connections.length;
    const serve = async (connection: Connection, first: number): Promise<void> => {
      for (let buyer = first; buyer < buyers && !this.isStopped; buyer = next++) {
        const dueAt = startsAt + (buyer * overMs) / buyers;
        if (dueAt > performance.now()) await this.sleepUntil(dueAt);
        await this.buy(connection, buyer, arrivals);
      }
    };
    await this.sleepUntil(startsAt);
    const served: Promise<void>[] = [];
    let pauseAt = performance.now() + PAUSE_EVERY_MS;
    for (const [first, connection] of this.connections.entries()) {
      served.push(serve(connection, first));
      if (performance.now() < pauseAt) continue;
      await this.sleepUntil(performance.now() + 1);
      pauseAt = performance.now() + PAUSE_EVERY_MS;
    }
    await Promise.all(served);
  }

  /** Sends nothing more. The run ends once the requests that are under way have their results. */
  stop(): void {
    this.isStopped = true;
    for (const wake of this.sleepers) wake();
  }

  /** Stops, and ends the requests that are under way as `no_answer`. */
  close(): void {
    this.stop();
    for (const connection of this.connections) connection.close();
  }

  private async buy(
    connection: Connection,
    buyer: number,
    { repeats, request, onResult }: Arrivals,
  ): Promise<void> {
    const sentAt = performance.now();
    while (!this.isStopped) {
      const result = await connection.send(request(buyer, connection.url));
      const waitMs = repeats ? retryAfterMs(result) : undefined;
      onResult(buyer, result, waitMs === undefined, sentAt);
      if (waitMs === undefined) return;
      await this.sleepUntil(performance.now() + waitMs);
    }
  }

  /** A timer can fire a little early, and a buyer who came before the start would be refused. */
  private async sleepUntil(time: number): Promise<void> {
    while (performance.now() < time && !this.isStopped) {
      await new Promise<void>((resolve) => {
        const wake = (): void => {
          clearTimeout(timer);
          this.sleepers.delete(wake);
          resolve();
        };
        const timer = setTimeout(wake, Math.max(1, time - performance.now()));
        this.sleepers.add(wake);
      });
    }
  }
}

/** Undefined for an answer that is final. */
function retryAfterMs(result: Reply | Failure): number | undefined {
  if (typeof result === 'string') return RETRY_MS;
  if (result.status < 500 && result.status !== 429) return undefined;
  return Number(headerOf(result, 'retry-after')) * 1000 || RETRY_MS;
}
