import { Problem } from '../../http/problem.js';

/** Refuses a long job while too many of its kind are running. */
export class JobLimit {
  private running = 0;

  constructor(
    private readonly kind: string,
    private readonly limit: number,
  ) {}

  async run<T>(job: () => Promise<T>): Promise<T> {
    if (this.running >= this.limit)
      throw Problem.busy(`This instance is already running ${this.limit} ${this.kind}.`);
    this.running++;
    try {
      return await job();
    } finally {
      this.running--;
    }
  }
}
