import { withDeadline } from '../../backends/timeout.js';
import { SeckillError } from '../../contract/errors.js';
import { randomId } from '../random-id.js';
import type { Changes } from '../rules/decide.js';
import type { Commit, ProductMeta, Verdict } from '../store/store.js';

/** The end of the callers' time is kept for learning what became of a commit. */
const SETTLING_MS = 250;
const RESEND_AFTER_MS = 25;

const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, Math.max(0, ms)));

/** A commit that cannot be applied after `deadline`, a time on `performance.now()`. */
export function prepareCommit(base: ProductMeta, changes: Changes, deadline: number): Commit {
  // The store's clock has run on since the read, so this errs on the early side.
  const notAfter = base.now + Math.floor(deadline - SETTLING_MS - performance.now());
  return {
    id: randomId(),
    base,
    changes,
    notAfter: changes.kind === 'write' ? Math.min(notAfter, changes.notAfter) : notAfter,
  };
}

/**
 * Sends a commit, and learns by `deadline` what became of it. If the store refuses it, the result is the store's
 * error. It throws only if nothing was sent.
 */
export async function commitAndSettle(
  commit: Commit,
  deadline: number,
  send: () => Promise<Verdict>,
): Promise<Verdict | SeckillError> {
  if (commit.notAfter < commit.base.now) return 'late';
  const sendInTime = (): Promise<Verdict> => withDeadline(deadline, send(), () => 'unknown');
  let verdict: Verdict;
  try {
    verdict = await sendInTime();
  } catch (error) {
    if (error instanceof SeckillError) return error;
    throw error;
  }
  if (verdict !== 'unknown') return verdict;

  // A lost reply is settled by sending the same commit again, never by a read: the first copy may still be on its way.
  while (verdict === 'unknown' && performance.now() < deadline) {
    await sleep(RESEND_AFTER_MS);
    verdict = await sendInTime().catch(() => 'unknown');
  }
  // "No product" is the one version that can come again, by a deletion. A copy that is still on its way could
  // then make the product anew, so the turn lasts until that copy would be late.
  if (!commit.base.product && commit.changes.kind === 'write')
    await sleep(deadline - SETTLING_MS / 2 - performance.now());
  return verdict;
}
