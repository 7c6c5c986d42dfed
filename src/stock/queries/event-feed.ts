import { Inject, Injectable } from '@nestjs/common';
import type { EventPage, EventView } from '../../contract/events.js';
import type { PageQuery } from '../input/inputs.js';
import { eventView } from '../views.js';
import { positionOf, StockStore, type ProductMeta } from '../store/store.js';
import { cursorInvalid, cursorMalformed, requireDurable, requireProduct } from './checks.js';

/** Reads a product's events in commit order. */
@Injectable()
export class EventFeed {
  constructor(@Inject(StockStore) private readonly store: StockStore) {}

  /** `next` is never null: it is the place to resume from. */
  async page(productId: string, { cursor, limit }: PageQuery): Promise<EventPage> {
    const last = cursor === undefined ? 0 : positionOf(cursor)?.event;
    if (last === undefined) throw cursorMalformed();
    const { items } = await this.range(productId, last, last + limit);
    if (cursor !== undefined && items.shift()?.id !== cursor) throw cursorInvalid();
    return { items, next: items.at(-1)?.id ?? cursor ?? '' };
  }

  /** The events numbered `first` to `last`, as far as they exist. */
  async range(
    productId: string,
    first: number,
    last: number,
  ): Promise<{ meta: ProductMeta; items: EventView[] }> {
    const { meta, commits } = await this.store.readEvents(productId, first, last);
    requireProduct(meta);
    const items: EventView[] = [];
    for (const commit of commits) {
      commit.events().forEach((logged, i) => {
        const position = { commitId: commit.commitId, event: commit.firstEvent + i };
        if (position.event >= first && position.event <= last)
          items.push(eventView(productId, position, commit.at, logged));
      });
    }
    await requireDurable(this.store, meta);
    return { meta, items };
  }
}
