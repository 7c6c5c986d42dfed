import { busy } from '../../contract/errors.js';

/** Refuses a long job while too many of its kind are running. */
export class JobLimit {
  private running = 0;

  constructor(
    private readonly kind: string,
    private readonly limit: number,
  ) {}

  /** Counts a job as running, until the function that it returns is called. */
  start(): () => void {
    if (this.running >= this.limit)
      throw busy(`This instance is already running ${this.limit} ${this.kind}.`);
    this.running++;
    return () => void this.running--;
  }
}
