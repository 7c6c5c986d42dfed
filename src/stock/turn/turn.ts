import { Injectable } from '@nestjs/common';
import { decide } from '../rules/decide.js';
import { Activity } from '../store/activity.js';
import { Committer } from '../store/committer.js';
import { by } from '../store/deadline.js';
import { readSnapshot } from '../store/snapshot.js';
import { StockRedis } from '../store/stock-redis.js';
import { Answers } from './answers.js';
import { TURN_MS, type Ticket } from './ticket.js';

export interface TurnEnd {
  /** The tickets that are neither answered nor done, and need another turn. */
  again: Ticket[];
  /** The batch had something to write. */
  writes: boolean;
}

/** Read, decide, commit: the one path by which a product changes. */
@Injectable()
export class Turn {
  constructor(
    private readonly redis: StockRedis,
    private readonly committer: Committer,
    private readonly answers: Answers,
    private readonly activity: Activity,
  ) {}

  /** Without the product's lock, it answers only a batch that changes nothing. It never throws. */
  async play(productId: string, batch: Ticket[], locked: boolean): Promise<TurnEnd> {
    const deadline = Math.min(...batch.map((ticket) => ticket.waitUntil)) + TURN_MS;
    const commands = batch.map((ticket) => ticket.command);
    try {
      const { head, state } = await by(deadline, readSnapshot(this.redis, productId, commands));
      const { results, changes } = decide(state, commands, head.now);
      if (!changes)
        return { again: this.answers.give(productId, batch, results, head.position), writes: false };
      if (!locked) return { again: batch, writes: true };

      const { verdict, position } = await this.committer.commit(productId, head, changes, deadline);
      if (verdict === 'conflict') this.activity.emit('conflict');
      if (verdict === 'conflict' || verdict === 'late') return { again: batch, writes: true };
      this.activity.emit('batch', batch.length);
      if (verdict === 'applied' && changes.kind === 'write')
        this.activity.emit('orders', changes.product.orderCount - (head.product?.orderCount ?? 0));
      if (verdict === 'applied')
        return { again: this.answers.give(productId, batch, results, position), writes: true };
      this.answers.doubt(batch, results, 'Redis did not answer in time.');
    } catch (error) {
      const problem = this.redis.unavailable(error);
      for (const ticket of batch) ticket.reject(problem);
    }
    return { again: [], writes: false };
  }
}
