import { Connection, type Failure, type Reply, type Source } from './connection.js';

export interface Request {
  /** Called when the request gets its connection. */
  bytes: () => string;
  onResult: (result: Reply | Failure) => void;
}

/** Few enough for the shortest listen queue, so that no connection is dropped and retried. */
const CONNECTING_AT_ONCE = 100;

/** An array's own `shift` moves every item once it holds tens of thousands. */
class Queue<Item> {
  private front: Item[] = [];
  private back: Item[] = [];

  push(item: Item): void {
    this.back.push(item);
  }

  shift(): Item | undefined {
    if (this.front.length === 0) [this.front, this.back] = [this.back.reverse(), this.front];
    return this.front.pop();
  }
}

/**
 * Connections to one URL. A request opens a new one while there are fewer than `limit`. After that it takes
 * the one that has been idle longest, or waits for one.
 */
export class ConnectionPool {
  private readonly all = new Set<Connection>();
  private readonly idle = new Queue<Connection>();
  private waiting = new Queue<Request>();
  private isClosed = false;

  constructor(
    private readonly url: URL,
    readonly limit: number,
    private readonly nextSource?: () => Source,
  ) {}

  /** Opens every connection and sends `request` on each, since a server soon closes one that stays silent. */
  async fill(request: string): Promise<void> {
    const openSome = async (): Promise<void> => {
      while (this.all.size < this.limit && !this.isClosed) {
        const connection = this.open();
        const result = await new Promise((resolve) => connection.send(request, resolve));
        if (typeof result === 'string' && !this.isClosed) throw this.cannotFill(connection);
        this.idle.push(connection);
      }
    };
    await Promise.all(Array.from({ length: CONNECTING_AT_ONCE }, openSome));
  }

  send(request: Request): void {
    const connection = this.all.size < this.limit ? this.open() : this.idle.shift();
    if (connection) this.sendOn(connection, request);
    else this.waiting.push(request);
  }

  /** Forgets the requests that have no connection yet. */
  dropWaiting(): void {
    this.waiting = new Queue();
  }

  close(): void {
    this.isClosed = true;
    for (const connection of this.all) connection.close();
  }

  private open(): Connection {
    const connection = new Connection(this.url, this.nextSource?.());
    this.all.add(connection);
    return connection;
  }

  private sendOn(connection: Connection, { bytes, onResult }: Request): void {
    if (!connection.isOpen) {
      this.all.delete(connection);
      connection = this.open();
    }
    connection.send(bytes(), (result) => {
      const next = this.waiting.shift();
      if (next) this.sendOn(connection, next);
      else this.idle.push(connection);
      onResult(result);
    });
  }

  private cannotFill({ error }: Connection): Error {
    return new Error(
      `Could not keep ${this.limit} connections to ${this.url.origin} open (${error?.code ?? 'one was closed'}). ` +
        'Ask for fewer buyers, or raise the limit on open files (ulimit -n) here and on the server.',
    );
  }
}
