import { setFlagsFromString } from 'node:v8';

/** V8 reads each of these as it runs, so they need no command line. docs/performance.md has the gain of each. */
const FLAGS = [
  // Requests that wait for a turn can make V8 put all later ones in the old generation, which is slow to collect.
  '--no-allocation-site-pretenuring',
  // When a process is idle, the memory reducer discards its optimised code, so a warm instance goes cold.
  // Node 20 cannot turn it off, but can put it off for 24 days if its timer has not started yet.
  process.version.startsWith('v20.')
    ? `--gc-memory-reducer-start-delay-ms=${2 ** 31 - 1}`
    : '--memory-reducer-gc-count=0',
  // V8 would let garbage reach three times the live heap, which thousands of waiting requests make large.
  '--heap-growing-percent=100',
];

/** Call it before the service's modules are loaded, since loading them would start the memory reducer's timer. */
export function applyV8Settings(): void {
  for (const flag of FLAGS) setFlagsFromString(flag);
}
