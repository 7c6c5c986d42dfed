import { Injectable } from '@nestjs/common';
import { Script } from '../../redis/script.js';
import type { Instant, SaleEvent } from '../rules/model.js';
import { decodeEvents } from './format.js';
import type { Head, Position } from './head.js';
import { StockRedis } from './stock-redis.js';

const MARK_DELIVERED = new Script<number>(new URL('./lua/mark-delivered.lua', import.meta.url));

/** A stream entry is one commit, and its id is the number of that commit's first event. */
type Entry = [id: string, fields: ['commit', string, 'at', string, 'events', string]];

export interface LoggedCommit {
  commitId: string;
  at: Instant;
  firstEvent: number;
  /** Throws if the stored text is damaged. */
  events(): SaleEvent[];
}

/** A product's event log. */
@Injectable()
export class Log {
  constructor(private readonly redis: StockRedis) {}

  /** The commits that hold the events from `first` to `last`. Their size is bound by that span and one batch. */
  async read(
    productId: string,
    first: number,
    last: number,
  ): Promise<{ head: Head; commits: LoggedCommit[] }> {
    const keys = this.redis.keysOf(productId);
    const [head, holdingFirst, later] = await this.redis.look<[Entry[], Entry[]]>(
      keys,
      ['XREVRANGE', keys.log, first, '-', 'COUNT', 1],
      ['XRANGE', keys.log, first + 1, last],
    );
    const commits = holdingFirst.concat(later).map(([id, [, commitId, , at, , events]]) => ({
      commitId,
      at: Number(at),
      firstEvent: parseInt(id, 10),
      events: () => decodeEvents(events),
    }));
    return { head, commits };
  }

  async markDelivered(productId: string, { event, commitId }: Position): Promise<void> {
    const keys = this.redis.keysOf(productId);
    await MARK_DELIVERED.run(this.redis.client, [keys.product, keys.log], [event, commitId]);
  }
}
