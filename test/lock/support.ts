import { randomUUID } from 'node:crypto';
import { LockService, type LockModuleOptions, type LockOptions } from '../../src/lock/index.js';
import { until } from '../support/until.js';

/** Long enough for any wait that is meant to succeed, on the slowest machine. */
export const PATIENT = { waitMs: 30_000 };

export const newKey = () => `key:${randomUUID()}`;

export function gate<Value = void>() {
  let open!: (value: Value) => void;
  const opened = new Promise<Value>((resolve) => (open = resolve));
  return { open, opened };
}

export const aborted = (signal: AbortSignal) =>
  new Promise<any>((resolve) => {
    if (signal.aborted) resolve(signal.reason);
    signal.addEventListener('abort', () => resolve(signal.reason));
  });

/** What a call rejects with. */
export const failure = (call: Promise<unknown>) =>
  call.then(
    () => Promise.reject(new Error('The call succeeded')),
    (error) => error,
  );

/** Asks for `key`, and returns once the server has refused, and so queued, this service. */
export async function queueFor(locks: LockService, key: string, options?: LockOptions) {
  const granted = locks.acquire(key, { ...PATIENT, ...options });
  const askedAt = Date.now();
  granted.catch(() => undefined);
  // A try stands behind its own process's contender, and fails when that one is refused.
  if (await locks.tryAcquire(key, options)) throw new Error(`${key} was free`);
  // Redlock orders waiters by the millisecond in which they asked, so the next one must not share it.
  await until('the next millisecond', () => Date.now() > askedAt + 1);
  return { granted };
}

/** Opens services, each as separate as a process, and closes them all at once. */
export class Services {
  private readonly opened: LockService[] = [];

  async open(options: LockModuleOptions) {
    const locks = await LockService.create({ ...PATIENT, shutdownWaitMs: 0, ...options });
    this.opened.push(locks);
    return locks;
  }

  async close() {
    await Promise.all(this.opened.splice(0).map((locks) => locks.close()));
  }
}
