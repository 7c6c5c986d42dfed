import { hashTag, slotOf, SLOTS } from '../../../backends/redis/cluster.js';
import type { LockMode } from '../../driver.js';
import { RESERVED_PREFIX } from '../../options.js';

export type LockKeys = [lock: string, line: string, lapses: string, readers: string, lastToken: string];

/**
 * The lock's key and its companions, all in one Cluster slot. `key` starts with `keyPrefix`, and ioredis
 * will put `clientPrefix` before each name. With no `keyPrefix`, a name that could be a data key's is not used as it is.
 */
export function lockKeys(key: string, keyPrefix: string | undefined, clientPrefix: string): LockKeys {
  const stem = `${keyPrefix ?? ''}${RESERVED_PREFIX}{${tagInSlotOf(clientPrefix + key)}}${key.slice(keyPrefix?.length)}`;
  const lock = keyPrefix !== undefined || key.startsWith('lock:') ? key : `${stem}:held`;
  return [lock, `${stem}:line`, `${stem}:lapses`, `${stem}:readers`, `${stem}:token`];
}

/** The keys that renew.lua takes. */
export function renewalKeys([lock, , , readers]: LockKeys, mode: LockMode): string[] {
  return mode === 'shared' ? [lock, readers] : [lock];
}

function tagInSlotOf(key: string): string {
  if (!key.includes('}')) return key;
  // A tag cannot contain a closing brace, so such a key borrows a number that falls in the same slot.
  return hashTag(key) ?? String((numberInSlot ??= findNumbers())[slotOf(key)]);
}

let numberInSlot: Uint32Array | undefined;

function findNumbers(): Uint32Array {
  const numbers = new Uint32Array(SLOTS);
  for (let number = 1, found = 0; found < SLOTS; number++) {
    const slot = slotOf(String(number));
    if (numbers[slot] !== 0) continue;
    numbers[slot] = number;
    found++;
  }
  return numbers;
}
