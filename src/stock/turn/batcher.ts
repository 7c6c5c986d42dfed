import { AsyncResource } from 'node:async_hooks';
import { Injectable, type BeforeApplicationShutdown } from '@nestjs/common';
import { Config } from '../../config/config.js';
import { QuietLog } from '../../config/quiet-log.js';
import { Locked, LockTimeoutError } from '../../lock/index.js';
import type { Command } from '../rules/commands.js';
import { refuseBusy, TURN_MS, type Answer, type Ticket } from './ticket.js';
import { Turn } from './turn.js';
import { WaitingLine } from './waiting-line.js';

/** How many products can have commands waiting, and how many are remembered as selling. */
const MAX_PRODUCTS = 10_000;

/** Gathers each product's commands while its previous turn runs. There is no timer: a lone buyer goes at once. */
@Injectable()
export class Batcher implements BeforeApplicationShutdown {
  private readonly lines = new Map<string, WaitingLine>();
  private readonly loops = new Set<Promise<void>>();
  /** Products whose last batch had something to write. Any other is read first, with no lock. */
  private readonly selling = new Set<string>();
  /** A loop serves everyone, so it must not inherit the locks of the request that starts it. */
  private readonly noRequest = new AsyncResource('Batcher');
  private readonly log = new QuietLog('Batcher');

  constructor(
    private readonly config: Config,
    private readonly turn: Turn,
  ) {}

  get waiting(): number {
    let count = 0;
    this.lines.forEach((line) => (count += line.length));
    return count;
  }

  submit(productId: string, command: Command, isGone?: () => boolean): Promise<Answer> {
    return new Promise((resolve, reject) => {
      // With no wait, one try may still have to follow the turn that is running.
      const waitUntil = performance.now() + (this.config.LOCK_WAIT_MS || TURN_MS);
      const ticket = { command, waitUntil, isGone, resolve, reject };
      const line = this.lines.get(productId);
      if (line) line.add(ticket);
      else if (this.lines.size >= MAX_PRODUCTS)
        refuseBusy([ticket], 'Too many products have requests waiting.');
      else this.noRequest.runInAsyncScope(() => this.open(productId, ticket));
    });
  }

  async beforeApplicationShutdown(): Promise<void> {
    await Promise.all(this.loops);
  }

  private open(productId: string, first: Ticket): void {
    const line = new WaitingLine(this.config.QUEUE_LIMIT);
    this.lines.set(productId, line);
    line.add(first);
    const loop = this.serve(productId, line).then(() => void this.loops.delete(loop));
    this.loops.add(loop);
  }

  private async serve(productId: string, line: WaitingLine): Promise<void> {
    while (line.length > 0) {
      if (this.selling.has(productId)) await this.tryLockedTurn(productId, line);
      else await this.nextTurn(productId, line, false);
    }
    line.close();
    this.lines.delete(productId);
  }

  private async tryLockedTurn(productId: string, line: WaitingLine): Promise<void> {
    const progress = { began: false };
    try {
      await this.lockedTurn(productId, line, progress);
    } catch (error) {
      // The answers came from the commit, whatever became of the lock.
      if (progress.began) return this.log.warn('The lock failed during a turn', error, { productId });
      // Perhaps those who wait need no lock.
      this.selling.delete(productId);
      if (!(error instanceof LockTimeoutError)) {
        this.log.warn('Cannot reach the lock', error);
        line.refuseAll('The lock is not available.');
      } else if (this.config.LOCK_WAIT_MS === 0) {
        line.refuseAll('The product is locked.');
      }
    }
  }

  /** The batch is taken once the lock is held, so it has everyone who came during the wait. */
  @Locked('lock:<productId>')
  private async lockedTurn(
    productId: string,
    line: WaitingLine,
    progress: { began: boolean },
  ): Promise<void> {
    progress.began = true;
    await this.nextTurn(productId, line, true);
  }

  private async nextTurn(productId: string, line: WaitingLine, locked: boolean): Promise<void> {
    const batch = line.take();
    if (batch.length === 0) return;
    const { again, writes } = await this.turn.play(productId, batch, locked);
    line.putBack(again);
    this.selling.delete(productId);
    if (!writes) return;
    this.selling.add(productId);
    if (this.selling.size > MAX_PRODUCTS) this.selling.delete(this.selling.values().next().value!);
  }
}
