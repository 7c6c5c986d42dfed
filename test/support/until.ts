import { setTimeout as sleep } from 'node:timers/promises';

/** Polls until `probe` gives something truthy, and returns it. A probe that throws is tried again. */
export async function until<T>(what: string, probe: () => T | Promise<T>, withinMs = 30_000) {
  const deadline = performance.now() + withinMs;
  let cause: unknown;
  while (performance.now() < deadline) {
    try {
      const value = await probe();
      if (value) return value;
    } catch (error) {
      cause = error;
    }
    await sleep(15);
  }
  throw new Error(`Gave up waiting for ${what}`, { cause });
}
