// The entry point of the thread that launch.ts starts.
import { parentPort } from 'node:worker_threads';
import { serve } from './serve.js';

await serve((stop) => {
  parentPort!.on('message', stop).unref();
  parentPort!.postMessage('started');
});
