import { LockTimeoutError } from '../errors.js';
import type { CallSettings } from '../options.js';
import { onAbort } from './abort.js';
import { Fifo } from './fifo.js';

export type WaitLimit = Pick<CallSettings, 'waitMs' | 'signal'>;

/** Orders the parallel calls that re-enter one lease: one at a time, or all at once if the lease is shared. */
export class ReentryMutex {
  private inside = 0;
  private waiting: Fifo<() => void> | undefined;
  private onEmpty: (() => void)[] | undefined;

  constructor(
    private readonly key: string,
    private readonly oneAtATime: boolean,
  ) {}

  /** Returns a promise only if the caller has to wait. */
  enter({ waitMs, signal }: WaitLimit): Promise<void> | undefined {
    if (this.inside === 0 || !this.oneAtATime) {
      this.inside++;
      return undefined;
    }
    if (waitMs === 0) throw new LockTimeoutError(this.key, 0);
    const waiting = (this.waiting ??= new Fifo());
    return new Promise((resolve, reject) => {
      const finish = (settle: () => void): void => {
        waiting.remove(node);
        clearTimeout(timer);
        stopListening?.();
        settle();
      };
      const timeOut = (): void => finish(() => reject(new LockTimeoutError(this.key, waitMs)));
      const node = waiting.push(() => finish(resolve));
      const timer = waitMs === Infinity ? undefined : setTimeout(timeOut, waitMs);
      const stopListening = signal && onAbort(signal, () => finish(() => reject(signal.reason as Error)));
    });
  }

  leave(): void {
    const admitNext = this.waiting?.first;
    if (admitNext) admitNext();
    else if (--this.inside === 0) this.onEmpty?.splice(0).forEach((resolve) => resolve());
  }

  /** Returns a promise only if a call is still running. */
  whenEmpty(): Promise<void> | undefined {
    if (this.inside === 0) return undefined;
    return new Promise((resolve) => (this.onEmpty ??= []).push(resolve));
  }
}
