import { Inject, Injectable } from '@nestjs/common';
import { Coalescer } from '../../backends/coalescer.js';
import { withDeadline } from '../../backends/timeout.js';
import { SeckillError } from '../../contract/errors.js';
import { ThrottledLogger } from '../../backends/throttled-logger.js';
import type { Command } from '../rules/commands.js';
import { refuse, type Refusal, type Result } from '../rules/results.js';
import { decide, decideReadOnly, type Decision } from '../rules/decide.js';
import { assertInvariants } from '../rules/invariants.js';
import { readSetOf, type ReadSet, type Wants } from '../rules/read-set.js';
import { StockSettings } from '../options.js';
import { StoreUnavailableError } from '../store/errors.js';
import {
  positionAfter,
  StockStore,
  type Commit,
  type Position,
  type Snapshot,
  type Verdict,
} from '../store/store.js';
import { answer, answerAsUnknown } from './answers.js';
import type { CommandQueue } from './command-queue.js';
import { commitAndSettle, prepareCommit } from './commit.js';
import { TURN_MS, type PendingCommand } from './pending-command.js';
import { TurnEvents } from './turn-events.js';

/**
 * How a turn runs, and what leads from one mode to the next:
 *
 *              the batch needs a write            the lock or the store refuses writes
 *   unlocked ───────────────────────────▶ locked ──────────────────────────────────────▶ readOnly
 *      ▲ ▲                                 │  ▲ │                                            │
 *      │ └────── nothing was written ──────┘  └─┘ applied, conflict or late                  │
 *      └─────────────────────────────────────────────────────────────────────────────────────┘
 *
 * An unlocked turn answers its batch only if none of it needs a write. A read-only turn answers the commands
 * that need none, and refuses the others with its `reason`.
 */
export type TurnMode = { name: 'unlocked' | 'locked' } | { name: 'readOnly'; reason: Refusal };

export const UNLOCKED: TurnMode = { name: 'unlocked' };
export const LOCKED: TurnMode = { name: 'locked' };

const PRODUCTS_PER_CALL = 200;

/** What became of a batch before anybody is answered. Without a commit, `next` says how to go on. */
type Outcome =
  | { commit: Commit; verdict: Verdict; results: Result[] }
  | { commit?: undefined; next: TurnMode; answers?: { results: Result[]; position: Position } };

/** Read, decide, commit: the one path by which a product changes. */
@Injectable()
export class Turn {
  /** Products whose turns reach the same step in the same tick share a call to the store. */
  private readonly reads = new Coalescer<ReadSet, Snapshot>(
    (sets) => this.store.read(sets),
    PRODUCTS_PER_CALL,
  );
  private readonly commits = new Coalescer<Commit, Verdict>(
    (all) => this.store.commit(all),
    PRODUCTS_PER_CALL,
  );
  private readonly logger = new ThrottledLogger('Turn');

  constructor(
    @Inject(StockStore) private readonly store: StockStore,
    private readonly events: TurnEvents,
    private readonly settings: StockSettings,
  ) {}

  /** Takes a batch from the queue, and answers each command or puts it back. It never rejects. */
  async run(productId: string, queue: CommandQueue, mode: TurnMode): Promise<TurnMode> {
    const batch = queue.take();
    if (batch.length === 0) return mode;
    let outcome: Outcome;
    try {
      outcome = await this.tryBatch(productId, batch, mode);
    } catch (error) {
      queue.putBack(this.fail(productId, batch, error));
      return UNLOCKED;
    }

    // This is outside the `try`, so that nothing which follows a commit can have its batch decided again.
    const { store } = this;
    if (!outcome.commit) {
      const { answers, next } = outcome;
      queue.putBack(answers ? answer(store, productId, batch, answers.results, answers.position) : batch);
      return next;
    }
    const { commit, verdict, results } = outcome;
    if (verdict === 'unknown') answerAsUnknown(batch, results, `${store.name} did not answer in time.`);
    else
      queue.putBack(
        verdict === 'applied' ? answer(store, productId, batch, results, positionAfter(commit)) : batch,
      );
    this.report(commit, verdict, batch.length);
    return verdict === 'unknown' ? UNLOCKED : LOCKED;
  }

  /** It throws only if nothing was sent. */
  private async tryBatch(productId: string, batch: PendingCommand[], mode: TurnMode): Promise<Outcome> {
    const commands = batch.map((pending) => pending.command);
    const deadline = Math.min(...batch.map((pending) => pending.waitUntil)) + TURN_MS;
    const { meta, state, results, changes, wants } = await this.readAndDecide(
      productId,
      commands,
      mode,
      deadline,
    );
    if (!changes && (!wants || mode === LOCKED))
      return { next: UNLOCKED, answers: { results, position: meta.position } };
    if (!changes || mode !== LOCKED) return { next: LOCKED };

    if (changes.kind === 'write') assertInvariants(state, changes);
    const commit = prepareCommit(meta, changes, deadline);
    const verdict = await commitAndSettle(commit, deadline, () => this.commits.add(commit));
    if (!(verdict instanceof SeckillError)) return { commit, verdict, results };
    return { next: { name: 'readOnly', reason: refuse(verdict.code, verdict.message) } };
  }

  private async readAndDecide(
    productId: string,
    commands: Command[],
    mode: TurnMode,
    deadline: number,
    more?: Wants,
  ): Promise<Snapshot & Decision> {
    const read = this.reads.add(Object.assign(readSetOf(productId, commands), more));
    const { meta, state } = await withDeadline(deadline, read, this.noReply);
    // An embedded module sends no webhooks itself, but can see that some instance of the service does.
    const { sendsWebhooks = meta.delivered > 0 || meta.deliveryError !== null } = this.settings;
    if (!sendsWebhooks || meta.product?.rehearsal) state.delivered = undefined;
    const decision =
      mode.name === 'readOnly'
        ? decideReadOnly(state, commands, meta.now, mode.reason)
        : decide(state, commands, meta.now);
    // What serving the list needs is known only once the batch is decided, so it takes up to two more reads.
    const { wants } = decision;
    if (wants && mode === LOCKED && !more?.waiting)
      return await this.readAndDecide(productId, commands, mode, deadline, { ...more, ...wants });
    return { meta, state, ...decision };
  }

  private report({ base, changes }: Commit, verdict: Verdict, batchSize: number): void {
    if (verdict === 'conflict') this.events.emit('conflict', 1);
    if (verdict === 'applied' || verdict === 'unknown') this.events.emit('batch', batchSize);
    if (verdict === 'applied' && changes.kind === 'write') {
      this.events.emit('orders', changes.product.orderCount - (base.product?.orderCount ?? 0));
    }
  }

  /** Handles an error from before the commit was sent, and returns the commands that get another turn. */
  private fail(productId: string, batch: PendingCommand[], error: unknown): PendingCommand[] {
    if (error instanceof SeckillError) {
      const refusal = refuse(error.code, error.message);
      for (const pending of batch) pending.resolve(refusal);
      return [];
    }
    this.logger.error('A turn failed on a bug or on corrupt data', error, { productId });
    if (batch.length === 1) {
      batch[0]!.resolve({
        ...refuse('internal_error', 'The service failed. Its log has the cause.'),
        cause: error,
      });
      return [];
    }
    // One command may be the cause. Smaller and smaller batches find it, and the others are served.
    for (const pending of batch) pending.maxBatch = Math.ceil(batch.length / 2);
    return batch;
  }

  private readonly noReply = (): never => {
    this.logger.warn('A read of the store failed', 'No reply in time');
    throw new StoreUnavailableError(this.store.name, 'No reply in time');
  };
}
