import { Coalescer } from '../../backends/coalescer.js';
import { LOCK_NOT_AVAILABLE } from '../../backends/postgres/pool.js';
import type { Commit, Verdict } from '../../stock/store/store.js';
import { isBadData, PRODUCTS_PER_CALL, sqlState, wasRolledBack, type Database } from './database.js';
import { encodeCommit } from './rows.js';
import { sql } from './sql.js';

const LATE = 'SK002';

/** `repeated`: an earlier copy was applied. That copy's wait for a standby may have been cut short. */
export type Outcome = Verdict | 'repeated';

/** Null: another transaction has locked the product. `alone`: the call was rolled back, perhaps for this commit. */
type Reply = Outcome | null | 'alone';
type Encoded = [change: string, events: string];

/**
 * Lets the commits that gather during one round trip share the next. None waits on the server for its product,
 * so none can delay the others or deadlock with another call.
 */
export function commitSender(database: Database): (commit: Commit) => Promise<Outcome> {
  const send = async (group: Encoded[]): Promise<Reply[]> => {
    const [changes, events] = [0, 1].map((part) => `[${group.map((encoded) => encoded[part]).join()}]`);
    let sent = false;
    try {
      const [row] = await database.send<{ outcomes: Reply[] }>(
        sql`SELECT apply_commits(${changes!}, ${events!}) AS outcomes`,
        { pool: 'turns', onSend: () => (sent = true) },
      );
      return row!.outcomes;
    } catch (error) {
      if (sent && !wasRolledBack(error)) {
        database.logger.warn('A commit got no answer, and will be sent again', error);
        return group.map(() => 'unknown');
      }
      const state = sqlState(error);
      if (state === LOCK_NOT_AVAILABLE || (group.length > 1 && (state === LATE || isBadData(error))))
        return group.map(() => 'alone');
      return state === LATE ? ['late'] : database.fail(error);
    }
  };
  const shared = new Coalescer(send, PRODUCTS_PER_CALL);
  return async (commit) => {
    // It is encoded before it joins a shared call, so that one which cannot be fails alone.
    const events = commit.changes.kind === 'write' ? commit.changes.events : null;
    const encoded: Encoded = [JSON.stringify(encodeCommit(commit)), JSON.stringify(events)];
    let isAlone = false;
    return await database.whenUnlocked(async () => {
      const reply = isAlone ? (await send([encoded]))[0]! : await shared.add(encoded);
      isAlone ||= reply === 'alone';
      return reply === 'alone' ? null : reply;
    });
  };
}
