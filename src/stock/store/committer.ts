import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { QuietLog } from '../../config/quiet-log.js';
import type { Changes } from '../rules/decide.js';
import { Catalogue } from './catalogue.js';
import { prepareCommit, type Commit, type Verdict } from './commit.js';
import { by } from './deadline.js';
import type { Head, Position } from './head.js';
import { StockRedis } from './stock-redis.js';

/** The end of the callers' time is kept for learning what became of a commit. */
const SETTLING_MS = 250;
const RESEND_AFTER_MS = 25;
/** Errors with which Redis turns a script away before its first write. */
const TURNED_AWAY = /\b(OOM|NOREPLICAS|MISCONF|READONLY|LOADING|CLUSTERDOWN)\b/;

export interface Outcome {
  verdict: Verdict | 'unknown';
  position: Position;
}

@Injectable()
export class Committer {
  private readonly log = new QuietLog('Commit');

  constructor(
    private readonly redis: StockRedis,
    private readonly catalogue: Catalogue,
  ) {}

  /**
   * Commits changes decided on `head`, and returns by `deadline` (on `performance.now()`), after which
   * they can no longer land. It throws only if nothing was or will be written.
   */
  async commit(productId: string, head: Head, changes: Changes, deadline: number): Promise<Outcome> {
    // Redis's clock has run on since the read, so this errs on the early side.
    const notAfter = head.now + Math.floor(deadline - SETTLING_MS - performance.now());
    const commit = prepareCommit(head, changes, notAfter);
    if (notAfter < head.now) return { verdict: 'late', position: commit.position };
    const creates = !head.product && changes.kind === 'write';
    if (creates) await by(deadline, this.catalogue.add(productId, commit.origin));

    const { verdict, resent } = await this.settle(this.redis.keysOf(productId).all, commit, deadline);
    // "No product" is the one version that can come again, by a deletion. So a copy that is still on
    // its way could make the product anew, and the turn lasts until that copy would be late.
    if (creates && resent) await sleep(Math.max(0, deadline - SETTLING_MS / 2 - performance.now()));
    if (verdict === 'applied' && changes.kind === 'erase') this.catalogue.remove(productId, commit.origin);
    else if (verdict === 'applied') this.catalogue.keep(productId, commit.origin);
    return { verdict, position: commit.position };
  }

  /** A lost reply is settled by the same commit again, never by a read: the first may still be on its way. */
  private async settle(
    keys: string[],
    { script, args }: Commit,
    deadline: number,
  ): Promise<{ verdict: Outcome['verdict']; resent: boolean }> {
    const { client } = this.redis;
    if (client.status !== 'ready') throw new Error('The connection is down');
    let inDoubt = false;
    do {
      try {
        return { verdict: await by(deadline, script.run(client, keys, args)), resent: inDoubt };
      } catch (error) {
        if (!inDoubt && error instanceof Error && TURNED_AWAY.test(error.message)) throw error;
        if (!inDoubt) this.log.warn('A commit got no reply and is being sent again', error);
        inDoubt = true;
      }
      await sleep(RESEND_AFTER_MS);
    } while (performance.now() < deadline);
    return { verdict: 'unknown', resent: true };
  }
}
