import { MAX_PAGE } from '../../http/page.js';
import { Problem } from '../../http/problem.js';
import type { Head } from '../store/head.js';
import type { Log, LoggedCommit } from '../store/log.js';
import type { Findings } from './findings.js';
import { Ledger } from './ledger.js';

/**
 * Keeps a ledger level with the product. Every page that the audit reads comes with the head of its
 * own snapshot, and the ledger is brought to exactly that head before the two are compared. That is
 * why orders may change during an audit.
 */
export class Replay {
  readonly ledger: Ledger;
  /** How many events the ledger has seen. */
  events = 0;

  constructor(
    private readonly log: Log,
    private readonly productId: string,
    private latest: Head,
    private readonly findings: Findings,
  ) {
    this.ledger = new Ledger(findings);
  }

  async advanceTo(head: Head): Promise<void> {
    await this.follow(head);
    const goal = head.position.event;
    while (this.events < goal) {
      const last = Math.min(goal, this.events + MAX_PAGE);
      const read = await this.log.read(this.productId, this.events + 1, last);
      await this.follow(read.head);
      for (const commit of read.commits) if (commit.firstEvent > this.events) this.apply(commit);
      this.skipTo(last);
    }
  }

  private apply(commit: LoggedCommit): void {
    this.skipTo(commit.firstEvent - 1);
    try {
      for (const event of commit.events()) this.ledger.apply(++this.events, event);
    } catch {
      this.findings.add('event', `The commit that starts at event ${commit.firstEvent} cannot be read.`);
    }
  }

  private skipTo(event: number): void {
    if (event <= this.events) return;
    this.findings.add('event', `Events ${this.events + 1} to ${event} are missing from the log.`);
    this.events = event;
  }

  /** Snapshots can be compared only while each continues the history of the one before. */
  private async follow(head: Head): Promise<void> {
    const { origin, position } = this.latest;
    if (head.origin !== origin) throw Problem.busy('The product was deleted during the audit.');
    if (head.position.commitId === position.commitId) return;
    const { commits } = await this.log.read(this.productId, position.event, position.event);
    if (commits[0]?.commitId !== position.commitId)
      throw Problem.busy('Redis lost its latest commits during the audit, as in a failover. Run it again.');
    this.latest = head;
  }
}
