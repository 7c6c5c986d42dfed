import type { Commit, Verdict } from '../../stock/store/store.js';
import { isBadData, sqlState, wasRolledBack, type Database } from './database.js';
import { encodeCommit } from './rows.js';
import { commaList, sql, type Sql } from './sql.js';
import { sharedCalls } from './shared-calls.js';

const LATE = 'SK002';

/** `repeated`: an earlier copy was applied. That copy's wait for a standby may have been cut short. */
export type Outcome = Verdict | 'repeated';

export function commitSender(database: Database): (commit: Commit) => Promise<Outcome> {
  const send = sharedCalls<Sql, Outcome>(async (group, mayWait) => {
    const apply = sql`
      SELECT apply_commit(change, events, ${mayWait}) AS outcome FROM (VALUES ${commaList(group)}) AS sent (change, events)`;
    let sent = false;
    try {
      const replies = await database.send<{ outcome: Outcome | null }>(apply, {
        pool: 'turns',
        onSend: () => (sent = true),
      });
      return replies.map(({ outcome }) => outcome);
    } catch (error) {
      if (sent && !wasRolledBack(error)) {
        database.logger.warn('A commit got no answer, and will be sent again', error);
        return group.map(() => 'unknown');
      }
      // One commit has rolled back the whole group, so each is sent again by itself.
      if (!mayWait && (sqlState(error) === LATE || isBadData(error))) return [];
      return sqlState(error) === LATE ? ['late'] : database.fail(error);
    }
  });
  // It is encoded before it joins a shared call, so that one which cannot be fails alone.
  return async (commit) => {
    const events = commit.changes.kind === 'write' ? commit.changes.events : null;
    return await send(sql`(${encodeCommit(commit)}::jsonb, ${events}::json)`);
  };
}
