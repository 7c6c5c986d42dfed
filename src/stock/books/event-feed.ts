import { Injectable } from '@nestjs/common';
import { cursorInvalid, type Page, type PageQuery } from '../../http/page.js';
import { Problem } from '../../http/problem.js';
import type { ProductHead } from '../store/head.js';
import { Log } from '../store/log.js';
import { Replicas } from '../store/replicas.js';
import { existing } from './existing.js';
import { eventView, positionOf, type EventView } from './views.js';

/** Reads a product's events in commit order. */
@Injectable()
export class EventFeed {
  constructor(
    private readonly log: Log,
    private readonly replicas: Replicas,
  ) {}

  /** `next` is never null: it is the place to resume from. */
  async page(productId: string, { cursor, limit }: PageQuery): Promise<Page<EventView>> {
    const last = cursor === undefined ? 0 : positionOf(cursor)?.event;
    if (last === undefined) throw Problem.invalid('cursor must be the `next` of an earlier page.');
    const { items } = await this.span(productId, last, last + limit);
    if (cursor !== undefined && items.shift()?.id !== cursor) throw cursorInvalid();
    return { items, next: items.at(-1)?.id ?? cursor ?? null };
  }

  /** The events numbered `first` to `last`, as far as they exist. */
  async span(
    productId: string,
    first: number,
    last: number,
  ): Promise<{ head: ProductHead; items: EventView[] }> {
    const { head, commits } = await this.log.read(productId, first, last);
    const productHead = existing(productId, head);
    const items: EventView[] = [];
    for (const commit of commits) {
      commit.events().forEach((logged, i) => {
        const position = { commitId: commit.commitId, event: commit.firstEvent + i };
        if (position.event >= first && position.event <= last)
          items.push(eventView(productId, position, commit.at, logged));
      });
    }
    await this.replicas.require(productId, head.position);
    return { head: productHead, items };
  }
}
