import type { Server } from 'node:net';

/** A product's turn takes four trips round the event loop and up to 1,000 orders, so this keeps pace with it. */
const PER_ITERATION = 250;
const URGENT_PER_ITERATION = 4;
/** Requests are held back for no more iterations than this, however many connections keep coming. */
const MAX_HELD_ITERATIONS = 1000;

/**
 * Starts requests in order of arrival, a few in each iteration of the event loop.
 *
 * Node reads every socket that has data before it runs a timer or reads the store's reply. If it also
 * served them all, a crowd would starve the turns of the buyers who came first.
 *
 * Node also accepts only one connection in each iteration. So while connections are arriving, requests
 * wait and iterations stay short. Otherwise the last of a few thousand would wait for minutes.
 *
 * The queue is bounded by the server's limits on connections and on pipelined requests.
 */
export class AdmissionQueue {
  private readonly waiting: (() => void)[] = [];
  private isScheduled = false;
  private hasNewConnection = false;
  private heldIterations = 0;
  /** After a long hold, this many requests start before new connections can hold the queue again. */
  private owed = 0;

  private urgentStarts = 0;

  constructor(
    server: Server,
    private readonly perIteration = PER_ITERATION,
  ) {
    server.on('connection', () => {
      this.hasNewConnection = true;
      this.schedule();
    });
  }

  admit(start: () => void): void {
    this.waiting.push(start);
    this.schedule();
  }

  /** Starts it at once. A crowd of these waits after all, or it would make every iteration long. */
  admitUrgent(start: () => void): void {
    if (++this.urgentStarts > URGENT_PER_ITERATION) return this.admit(start);
    this.schedule();
    start();
  }

  private schedule(): void {
    if (this.isScheduled) return;
    this.isScheduled = true;
    setImmediate(this.endIteration);
  }

  private readonly endIteration = (): void => {
    const shouldHold = this.hasNewConnection && this.owed === 0;
    this.isScheduled = this.hasNewConnection = false;
    this.urgentStarts = 0;
    if (shouldHold && ++this.heldIterations < MAX_HELD_ITERATIONS) return this.schedule();
    if (shouldHold) this.owed = Math.min(this.waiting.length, MAX_HELD_ITERATIONS);
    this.heldIterations = 0;

    const starting = this.waiting.splice(0, this.perIteration);
    this.owed = Math.max(0, this.owed - starting.length);
    if (this.waiting.length > 0) this.schedule();
    for (const start of starting) start();
  };
}
