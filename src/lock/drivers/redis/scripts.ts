import { Script } from '../../../redis/script.js';

/** A token, or the waiter's ticket and the ms until the lock lapses. */
export type AcquireReply = number | [ticket: string, lapsesInMs: number];

export const ACQUIRE = new Script<AcquireReply>(new URL('./acquire.lua', import.meta.url));
export const RENEW = new Script<number>(new URL('./renew.lua', import.meta.url));
export const RELEASE = new Script<number>(new URL('./release.lua', import.meta.url));

/** acquire.lua reserves 16 tokens with each grant. */
export const SPARE_TOKENS = 15;

/** A waiter asks again this often. That keeps its place, and finds a lock that was freed with no message. */
export const POLL_MS = 250;
