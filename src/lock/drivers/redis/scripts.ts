import { readFileSync } from 'node:fs';
import { Script } from '../../../backends/redis/script.js';

/** A token, or the waiter's ticket, the ms until what blocks it lapses, and the type of a value that is not a lock. */
export type AcquireReply = number | [ticket: string, lapsesInMs: number, foreignType?: string];

// The build replaces each readFileSync in src/lock by the file's text, so that the lock survives a bundler.
export const ACQUIRE = new Script<AcquireReply>(
  readFileSync(new URL('./acquire.lua', import.meta.url), 'utf8'),
);
export const INSPECT = new Script<
  [type: string, waiters: number, holders: [value: string, leftMs: number][]]
>(readFileSync(new URL('./inspect.lua', import.meta.url), 'utf8'));
export const RELEASE = new Script<number>(readFileSync(new URL('./release.lua', import.meta.url), 'utf8'));
export const RENEW = new Script<number>(readFileSync(new URL('./renew.lua', import.meta.url), 'utf8'));
export const RENEW_READER_KEY = new Script<number>(
  readFileSync(new URL('./renew-reader-key.lua', import.meta.url), 'utf8'),
);

/** acquire.lua reserves 16 tokens with each grant. */
export const SPARE_TOKENS = 15;

/** A waiter asks again this often. That keeps its place, and finds a lock that was freed with no message. */
export const POLL_MS = 250;
