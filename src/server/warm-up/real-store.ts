import { setImmediate as nextIteration } from 'node:timers/promises';
import type { StockStore } from '../../stock/store/store.js';

/**
 * Has the real store encode and send what the rehearsal's store is asked, so that its code gets warm too.
 * It writes nothing: each commit is for a version that the real store never had, and is past its deadline.
 */
export function exerciseRealStore(rehearsal: StockStore, real: StockStore): void {
  const [read, commit] = [rehearsal.read.bind(rehearsal), rehearsal.commit.bind(rehearsal)];
  const [copyRead, copyCommit] = [oneAtATime(), oneAtATime()];
  rehearsal.read = (readSets) => {
    copyRead(() => real.read(readSets));
    return read(readSets).map(afterRoundTrip);
  };
  rehearsal.commit = (commits) => {
    // A store lists a new product before it tries the commit, so only changes to existing ones are copied.
    const updates = commits.filter(({ base, changes }) => base.product && changes.kind === 'write');
    copyCommit(() => real.commit(updates.map((update) => ({ ...update, notAfter: 0 }))));
    return commit(commits).map(afterRoundTrip);
  };
}

/** A real turn holds its lock while other requests are served, and so must these. */
function afterRoundTrip<Reply>(reply: Promise<Reply>): Promise<Reply> {
  return reply.then((value) => nextIteration(value));
}

/** Skips a call while the last one is running, so that a slow store gets no backlog. */
function oneAtATime(): (call: () => Promise<unknown>[]) => void {
  let isRunning = false;
  return (call) => {
    if (isRunning) return;
    isRunning = true;
    void Promise.allSettled(call()).then(() => (isRunning = false));
  };
}
