import cluster from 'node:cluster';
import { setFlagsFromString } from 'node:v8';
import { Worker } from 'node:worker_threads';

/** The V8 settings of an instance. docs/performance.md has the gain of each. */
function v8Flags(): string[] {
  const flags = [
    // When a process is idle, the memory reducer discards its optimised code, so a warm instance goes cold.
    '--no-memory-reducer',
    // V8 would let garbage reach three times the live heap, which thousands of waiting requests make large.
    '--heap-growing-percent=100',
  ];
  // V8 would shrink the room for new objects. With all of it, most requests end before a collection has to copy them.
  const hasRoom = (process.constrainedMemory() || Infinity) > 300 * 2 ** 20;
  const isChosen = /semi[-_]space/.test([process.env.NODE_OPTIONS, ...process.execArgv].join());
  return hasRoom && !isChosen ? [...flags, '--min-semi-space-size=16', '--max-semi-space-size=16'] : flags;
}

/**
 * Runs one instance with the V8 settings that it needs. V8 reads them only as it creates a heap, and
 * NODE_OPTIONS does not accept them all, so the instance runs in a thread, which has a new heap.
 * It stays one process, with one id and the same signals.
 */
export async function launch(): Promise<void> {
  for (const flag of v8Flags()) setFlagsFromString(flag);
  // This leaves a way to stay on the main thread, for debuggers and monitoring agents.
  // A worker of node:cluster, as PM2 starts one, must stay there, because only that thread can share a port.
  if (cluster.isWorker || process.execArgv.includes('--no-memory-reducer')) {
    const { serve } = await import('./serve.js');
    return serve((stop) => process.on('SIGTERM', stop).on('SIGINT', stop));
  }

  const thread = new Worker(new URL('./serve-in-thread.js', import.meta.url));
  thread.once('exit', (code) => (process.exitCode = code));
  // Signals reach only the main thread. Until the instance can drain, they end the process as usual.
  thread.once('message', () => {
    const stop = (): void => thread.postMessage('stop');
    process.on('SIGTERM', stop).on('SIGINT', stop);
  });
}
