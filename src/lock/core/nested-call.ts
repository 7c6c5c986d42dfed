/*
 * A call that is made inside a holder of its key re-enters only while that holder awaits it. Otherwise the two would
 * run side by side, as an emitter and its listener do. V8's async stack trace tells which is the case: it lists the
 * async functions that are waiting, one for another, for the function that is running.
 */
import { randomUUID } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { withTimeout } from '../../backends/timeout.js';
import { LockTimeoutError } from '../errors.js';
import type { CallSettings } from '../options.js';
import type { Frame } from './call-chain.js';
import type { HeldLease } from './held-lease.js';
import type { LockTable } from './lock-table.js';

/** Each of the 1,000 keys that `withLocks` may take adds about six frames. */
const MAX_STACK_DEPTH = 20_000;
const MAX_PAUSE_MS = 250;
const NAME_PREFIX = 'lock holder ';
const WARN_AFTER_MS = 10_000;
const ADVICE =
  'The call was made inside the holder of this lock, which was not seen to await it. ' +
  'If the holder does wait for it, as through RxJS or a shared promise, give the call reentrant: true';

/** Calls `reenter` as soon as a holder awaits this call, or `granted` once the lock has been won as by any caller. */
export async function callInsideHolder<Result>(
  table: LockTable,
  keys: readonly string[],
  settings: CallSettings,
  insideLock: boolean,
  reenter: (holder: Frame<HeldLease>) => Promise<Result>,
  granted: (lease: HeldLease) => Result | Promise<Result>,
): Promise<Result> {
  const awaitingHolder = (): Frame<HeldLease> | undefined => {
    settings.signal?.throwIfAborted();
    return findAwaiting(table.chain.holdersOf(keys));
  };
  // A caller that returns this promise from an async function is linked to it only in the second microtask.
  await Promise.resolve().then();
  let holder = awaitingHolder();
  if (holder) return await reenter(holder);
  await nextTurn();
  if ((holder = awaitingHolder())) return await reenter(holder);

  const waiter = table.wait(keys, settings, insideLock);
  const isInsideHolder = (): boolean => table.chain.holdersOf(keys).length > 0;
  const outcome = waiter.outcome.catch((error: unknown) => {
    if (!(error instanceof LockTimeoutError && isInsideHolder())) throw error;
    throw new LockTimeoutError(error.key, error.waitMs, `${error.message}. ${ADVICE}`);
  });
  // The holder may await the call later, after other work.
  while (isInsideHolder()) {
    const waitedMs = performance.now() - waiter.askedAt;
    if (waitedMs > WARN_AFTER_MS && settings.waitMs === Infinity)
      table.warn(`"${keys[0]}" is not free. ${ADVICE}`);
    await withTimeout<unknown>(Math.min(waitedMs / 4, MAX_PAUSE_MS), outcome, () => undefined);
    if (waiter.settled) break;
    if (!(holder = findAwaiting(table.chain.holdersOf(keys)))) continue;
    waiter.withdraw();
    return await reenter(holder);
  }
  return await granted(await outcome);
}

/** The first of `holders` that awaits the running async function, which must have been resumed after an `await`. */
function findAwaiting(holders: Frame<HeldLease>[]): Frame<HeldLease> | undefined {
  if (holders.length === 0) return undefined;
  // A name is given only now, so that a call that does not nest pays nothing for it. No minifier can remove it.
  for (const { hold } of holders) {
    if (!hold.name.startsWith(NAME_PREFIX)) {
      Object.defineProperty(hold, 'name', { value: NAME_PREFIX + randomUUID() });
    }
  }
  // eslint-disable-next-line @typescript-eslint/unbound-method -- It is only put back.
  const { prepareStackTrace, stackTraceLimit } = Error;
  try {
    Error.stackTraceLimit = MAX_STACK_DEPTH;
    Error.prepareStackTrace = (_error, sites) => sites;
    const sites = new Error().stack as unknown as NodeJS.CallSite[];
    const names = sites.filter((site) => site.isAsync()).map((site) => site.getFunctionName());
    return holders.find(({ hold }) => names.includes(hold.name));
  } finally {
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  }
}
