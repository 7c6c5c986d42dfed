import { LockUsageError } from '../../errors.js';

/** Once a majority has answered without agreeing, the other nodes get only this much longer. */
const STRAGGLER_MS = 50;
const SILENCE_MS = 2000;

export type Outcome = 'yes' | 'no' | 'split';

/**
 * Counts one ballot for each node, and settles as soon as the outcome is known, so a hung minority
 * costs nothing. Rejects if no majority answers.
 */
export function vote(ballots: Promise<boolean>[]): Promise<Outcome> {
  const majority = Math.floor(ballots.length / 2) + 1;
  const count = { yes: 0, no: 0, failed: 0 };
  let reason = new Error('the others are silent');
  let decided = false;

  return new Promise((resolve, reject) => {
    const decide = (): void => {
      decided = true;
      clearTimeout(timer);
      const answered = count.yes + count.no;
      if (answered < majority) {
        const summary = `only ${answered} of ${ballots.length} Redlock nodes answered: ${reason.message}`;
        reject(reason instanceof LockUsageError ? reason : new Error(summary));
      } else resolve(count.yes >= majority ? 'yes' : count.no >= majority ? 'no' : 'split');
    };
    // After a stall, timers run before sockets are read. setImmediate lets the answers that have arrived count.
    const decideIn = (ms: number): NodeJS.Timeout => setTimeout(() => setImmediate(decide), ms);
    let timer = decideIn(SILENCE_MS);

    const tally = (ballot: keyof typeof count): void => {
      if (decided) return;
      count[ballot]++;
      const { yes, no, failed } = count;
      if (count[ballot] >= majority || yes + no + failed === ballots.length) decide();
      else if (ballot !== 'failed' && yes + no === majority) {
        clearTimeout(timer);
        timer = decideIn(STRAGGLER_MS);
      }
    };
    for (const ballot of ballots) {
      ballot.then(
        (agreed) => tally(agreed ? 'yes' : 'no'),
        (error: Error) => {
          reason = error;
          tally('failed');
        },
      );
    }
  });
}
