import { busy } from '../../contract/errors.js';
import type { LoggedCommit, ProductMeta, StockStore } from '../store/store.js';
import type { Findings } from './findings.js';
import type { RebuiltSale } from './rebuilt-sale.js';

const EVENTS_PER_READ = 1000;

/**
 * Feeds a product's events to a RebuiltSale. Every page that the audit reads is a snapshot of its own, and the rebuilt sale
 * is brought to exactly that snapshot before the two are compared. That is why orders may change during an audit.
 */
export class Replay {
  /** How many events the rebuilt sale has seen. */
  events = 0;
  private latest: ProductMeta | undefined;

  constructor(
    private readonly store: StockStore,
    private readonly rebuilt: RebuiltSale,
    private readonly findings: Findings,
  ) {}

  async advanceTo(meta: ProductMeta): Promise<void> {
    await this.checkSameHistory(meta);
    const goal = meta.position.event;
    while (this.events < goal) {
      const last = Math.min(goal, this.events + EVENTS_PER_READ);
      const read = await this.store.readEvents(meta.productId, this.events + 1, last);
      await this.checkSameHistory(read.meta);
      for (const commit of read.commits) if (commit.firstEvent > this.events) this.apply(commit);
      this.skipTo(last);
    }
  }

  private apply(commit: LoggedCommit): void {
    this.skipTo(commit.firstEvent - 1);
    try {
      for (const event of commit.events()) this.rebuilt.apply(++this.events, commit.at, event);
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
  private async checkSameHistory(meta: ProductMeta): Promise<void> {
    const { incarnation, position } = (this.latest ??= meta);
    if (meta.incarnation !== incarnation) throw busy('The product was deleted during the audit.');
    if (meta.position.commitId === position.commitId) return;
    const { commits } = await this.store.readEvents(meta.productId, position.event, position.event);
    if (commits[0]?.commitId !== position.commitId) {
      throw busy(
        `${this.store.name} lost its latest commits during the audit, as in a failover. Run it again.`,
      );
    }
    this.latest = meta;
  }
}
