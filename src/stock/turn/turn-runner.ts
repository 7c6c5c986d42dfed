import { AsyncResource } from 'node:async_hooks';
import { Injectable, type BeforeApplicationShutdown } from '@nestjs/common';
import { LockLostError, LockTimeoutError } from '../../lock/index.js';
import { ThrottledLogger } from '../../backends/throttled-logger.js';
import { StockSettings } from '../options.js';
import type { Command } from '../rules/commands.js';
import { refuse, type Refusal, type SuccessOf } from '../rules/results.js';
import { CommandQueue, MAX_BATCH } from './command-queue.js';
import { TURN_MS, type PendingCommand } from './pending-command.js';
import { LOCKED, Turn, UNLOCKED, type TurnMode } from './turn.js';

/** How many products can have commands waiting, and how many are remembered as selling. */
const MAX_PRODUCTS = 10_000;

const TOO_MANY_PRODUCTS = refuse('busy', 'Too many products have requests waiting.');
const LOCK_TAKEN: TurnMode = { name: 'readOnly', reason: refuse('busy', 'The product is locked.') };
const LOCK_DOWN: TurnMode = { name: 'readOnly', reason: refuse('busy', 'The lock is not available.') };

/**
 * Makes the batches. Commands gather in the product's queue while its previous turn
 * runs, and the next turn takes them as one batch. There is no timer, so a lone buyer goes at once.
 */
@Injectable()
export class TurnRunner implements BeforeApplicationShutdown {
  /** Runs one turn under the product's lock. StockService sets it. */
  lockedTurn!: (productId: string, queue: CommandQueue) => Promise<TurnMode>;
  private readonly queues = new Map<string, CommandQueue>();
  private readonly loops = new Set<Promise<void>>();
  /** The products whose last batch had something to write. Their next turn goes straight for the lock. */
  private readonly selling = new Set<string>();
  /** A loop serves everyone, so it must not inherit the locks of the request that starts it. */
  private readonly outsideRequest = new AsyncResource('TurnRunner');
  private readonly logger = new ThrottledLogger('Turn');

  constructor(
    private readonly settings: StockSettings,
    private readonly turn: Turn,
  ) {}

  get waiting(): number {
    let count = 0;
    this.queues.forEach((queue) => (count += queue.length));
    return count;
  }

  /** Runs the command in the product's next batch. It never rejects: every failure is a refusal. */
  submit<C extends Command>(
    productId: string,
    command: C,
    isGone?: () => boolean,
  ): Promise<SuccessOf<C> | Refusal> {
    return new Promise((resolve) => {
      const pending = this.pending(command, resolve, isGone);
      const queue = this.queues.get(productId);
      if (queue) queue.add(pending);
      else if (this.queues.size >= MAX_PRODUCTS) resolve(TOO_MANY_PRODUCTS);
      else this.outsideRequest.runInAsyncScope(() => this.startLoop(productId, pending));
    });
  }

  /** For a caller that holds the product's lock, and so cannot queue behind the batches that wait for it. */
  submitHoldingLock<C extends Command>(productId: string, command: C): Promise<SuccessOf<C> | Refusal> {
    return new Promise((resolve) => {
      const queue = new CommandQueue(1);
      queue.add(this.pending(command, resolve));
      void this.loop(productId, queue, () => this.turn.run(productId, queue, LOCKED));
    });
  }

  /** Answers from one read, with no lock and no place in the queue. A command that needs a write gets `reason`. */
  submitReadOnly<C extends Command>(
    productId: string,
    command: C,
    reason: Refusal,
  ): Promise<SuccessOf<C> | Refusal> {
    return new Promise((resolve) => {
      const queue = new CommandQueue(1);
      queue.add(this.pending(command, resolve));
      void this.turn.run(productId, queue, { name: 'readOnly', reason }).then(() => queue.close());
    });
  }

  async beforeApplicationShutdown(): Promise<void> {
    await Promise.all(this.loops);
  }

  /** The only retry loop. Each turn puts back what it could not answer, and says how the next one runs. */
  private async loop(
    productId: string,
    queue: CommandQueue,
    lockedTurn: () => Promise<TurnMode>,
  ): Promise<void> {
    let mode = this.selling.delete(productId) ? LOCKED : UNLOCKED;
    while (queue.length > 0) {
      if (mode === LOCKED)
        mode = await lockedTurn().catch((error) => this.modeAfterLockError(productId, error));
      else mode = await this.turn.run(productId, queue, mode);
    }
    queue.close();
    if (this.queues.get(productId) === queue) this.queues.delete(productId);
    if (mode === LOCKED) this.selling.add(productId);
    if (this.selling.size > MAX_PRODUCTS) this.selling.delete(this.selling.values().next().value!);
  }

  private modeAfterLockError(productId: string, error: unknown): TurnMode {
    // Read without the lock next time: if every request is refused, none of them needs it.
    if (error instanceof LockTimeoutError) return this.settings.lockWaitMs === 0 ? LOCK_TAKEN : UNLOCKED;
    if (error instanceof LockLostError) {
      // The version check decided the answers, whatever became of the lock.
      this.logger.warn('The lock failed during a turn', error, { productId });
      return UNLOCKED;
    }
    this.logger.warn('Cannot reach the lock', error);
    return LOCK_DOWN;
  }

  private startLoop(productId: string, first: PendingCommand): void {
    const queue = new CommandQueue(this.settings.queueLimit);
    this.queues.set(productId, queue);
    queue.add(first);
    const loop = this.loop(productId, queue, () => this.lockedTurn(productId, queue));
    this.loops.add(loop);
    void loop.then(() => this.loops.delete(loop));
  }

  private pending(
    command: Command,
    resolve: (result: never) => void,
    isGone?: () => boolean,
  ): PendingCommand {
    // Even with no wait for the lock, a command may have to follow the turn that is running.
    const waitUntil = performance.now() + (this.settings.lockWaitMs || TURN_MS);
    return { command, waitUntil, maxBatch: MAX_BATCH, isGone, resolve: resolve as PendingCommand['resolve'] };
  }
}
