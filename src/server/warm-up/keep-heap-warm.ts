const EVERY_MS = 250;
/** Each array takes 80 kB, so these make 1.3 MB a second. */
const ARRAYS = 4;
const LENGTH = 10_000;

/**
 * In a process that allocates under 1 MB a second, V8 returns half of the young generation to the system after each
 * collection. It goes on doing so for the first second of a crowd, which then pays for the page faults again and
 * again. No flag turns that off, so an idle instance makes a little garbage.
 */
export function keepHeapWarm(): void {
  const garbage: unknown[] = [];
  setInterval(() => {
    for (let i = 0; i < ARRAYS; i++) garbage[i] = new Array(LENGTH);
  }, EVERY_MS).unref();
}
