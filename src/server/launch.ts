import { createRequire } from 'node:module';
import { applyV8Settings } from './speed/v8-settings.js';

/** Runs one instance from the environment until SIGTERM or SIGINT. What must come before loading it is done here. */
export async function launch(): Promise<void> {
  applyV8Settings();
  // Process 1 of a container ignores a signal that has no handler. Until the port opens, there is nothing to finish.
  let stop = (): void => process.exit(0);
  for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => stop());
  // A monitoring agent that is loaded with --require instruments only the libraries that are required, not imported.
  for (const library of ['express', 'ioredis']) createRequire(import.meta.url)(library);
  const { serve } = await import('./serve.js');
  stop = await serve();
}
