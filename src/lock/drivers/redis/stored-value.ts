import type { KeyReport } from '../../driver.js';
import { LockUsageError } from '../../errors.js';
import { ownerName } from '../owner-id.js';
import { SPARE_TOKENS } from './scripts.js';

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

/** Reads one holder of inspect.lua's reply. `release` sends release.lua for an owner. */
export function describeHolder(
  key: string,
  [value, leftMs]: [string, number],
  release: (owner: string) => Promise<boolean>,
): KeyReport['holders'][number] {
  // Data is neither shown nor deleted.
  if (leftMs < 0) throw new LockUsageError(describeForeignString(key, leftMs));
  const [, owner, token] = /^([rw][\w-]+:\d+:\d*:.*) (\d+)$/s.exec(value) ?? [];
  const shared = /^r[\w-]{16}:\d/.test(value);
  return {
    owner: owner ? ownerName(owner) : value.slice(0, 100),
    mode: shared ? 'shared' : 'exclusive',
    token: token ? Number(token) : null,
    spareTokens: shared ? 0 : SPARE_TOKENS,
    expiresInMs: Number(leftMs),
    revoke: () => release(owner && !shared ? owner : value),
  };
}
