import { LockUsageError } from '../../errors.js';

const ADVICE = 'give the lock a name of its own, such as one that starts with "lock:"';

/** A string could be another client's lock, which is worth waiting for. Any other type is data. */
export function refuseDataKey(key: string, type: string | undefined): void {
  if (type === undefined || type === 'string' || type === 'none') return;
  throw new LockUsageError(`The Redis key "${key}" holds a ${type}, so it cannot be a lock: ${ADVICE}`);
}

/** Explains a timeout on a key whose string this library did not write. */
export function describeForeignString(key: string, lapsesInMs: number): string {
  const what = lapsesInMs < 0 ? 'a value with no expiry, probably data' : "data or another client's lock";
  return `The Redis key "${key}" holds something else: ${what}. If it is data, ${ADVICE}`;
}
