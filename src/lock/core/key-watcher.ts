import type { LockDriver } from '../driver.js';

const LOOK_EVERY_MS = 250;
const MAX_KEYS_PER_LOOK = 1000;

/** Finds out which of many taken keys have come free, with one question for all of them. */
export class KeyWatcher {
  /** The keys that were looked at longest ago come first. */
  private readonly wakes = new Map<string, () => void>();
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly areFree: NonNullable<LockDriver['areFree']>) {}

  add(key: string, wake: () => void): void {
    this.wakes.set(key, wake);
    this.schedule();
  }

  delete(key: string): void {
    this.wakes.delete(key);
  }

  private schedule(): void {
    if (this.wakes.size > 0) this.timer ??= setTimeout(() => void this.look(), LOOK_EVERY_MS).unref();
  }

  private async look(): Promise<void> {
    const keys = [...this.wakes.keys()].slice(0, MAX_KEYS_PER_LOOK);
    // After a failure each key is tried by itself, so that its waiters learn the cause.
    const answers = keys.length > 0 ? await this.areFree(keys).catch(() => keys.map(() => true)) : [];
    answers.forEach((free, index) => {
      const wake = this.wakes.get(keys[index]!);
      this.wakes.delete(keys[index]!);
      if (free) wake?.();
      else if (wake) this.wakes.set(keys[index]!, wake);
    });
    this.timer = undefined;
    this.schedule();
  }
}
