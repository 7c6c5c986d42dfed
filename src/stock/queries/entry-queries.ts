import { Inject, Injectable } from '@nestjs/common';
import { Coalescer } from '../../backends/coalescer.js';
import { withTimeout } from '../../backends/timeout.js';
import { busy } from '../../contract/errors.js';
import type { EntryView, Page } from '../../contract/views.js';
import { MAX_PAGE, type EntriesQuery } from '../input/inputs.js';
import { NO_WAITING_LIST, UNKNOWN_ENTRY, type EntryResult } from '../rules/results.js';
import { hasEnded, hasLapsed, type LevelTerms } from '../rules/model.js';
import { readSetOf } from '../rules/read-set.js';
import { isBeforeDraw, isListClosed, listDueAt } from '../rules/waiting-list.js';
import { Sweeper } from '../sweeper.js';
import { entryView, errorOf } from '../views.js';
import { eventId, positionOf, StockStore, type ProductMeta } from '../store/store.js';
import { cursorInvalid, cursorMalformed, requireDurable, requireProduct } from './checks.js';

const ENTRIES_PER_READ = 100;
/** A page looks at this many events at most, and then stops short. */
const MAX_EXAMINED = 10_000;
const MAX_WAITING_READS = 20_000;
const READ_WAIT_MS = 3000;
const TOO_MANY_READS = 'Too many reads of entries are waiting.';

interface Found {
  number: number;
  view: EntryView;
  /** Time has brought something that is not yet committed: the draw, the serving, or the winner's expiry. */
  isBehind: boolean;
}

/** Reads a waiting list's entries. */
@Injectable()
export class EntryQueries {
  /** After a draw everyone asks at once whether they won, so a product's readers share calls. */
  private readonly reads = new Coalescer<string, Found | undefined>(
    (buyerIds, productId) => this.read(productId, buyerIds),
    ENTRIES_PER_READ,
  );
  private waitingReads = 0;

  constructor(
    @Inject(StockStore) private readonly store: StockStore,
    private readonly sweeper: Sweeper,
  ) {}

  async find(productId: string, buyerId: string): Promise<EntryView> {
    const [found] = await this.current(productId, [buyerId]);
    if (!found) throw errorOf(productId, UNKNOWN_ENTRY);
    return found.view;
  }

  /** The answer to entering. A repeat changed nothing, so it is safe to read the entry as it now stands. */
  async viewOf(productId: string, result: EntryResult): Promise<EntryView> {
    return result.repeated ? this.find(productId, result.entry.buyerId) : entryView(productId, result, false);
  }

  /**
   * In order of arrival, which keeps a draw's order secret. The event log is the index, so that an entry needs
   * no second one. The cursor is the id of the last event that was looked at.
   */
  async page(productId: string, { cursor, limit, status }: EntriesQuery): Promise<Page<EntryView>> {
    let last = cursor === undefined ? { event: 0, commitId: '' } : positionOf(cursor);
    if (!last) throw cursorMalformed();
    const items: EntryView[] = [];
    for (const start = last.event; items.length < limit && last.event - start < MAX_EXAMINED;) {
      const after: number = last.event;
      const { meta, commits } = await this.store.readEvents(productId, after, after + MAX_PAGE);
      requireList(meta);
      if (after > 0 && (commits[0]?.commitId !== last.commitId || after > meta.position.event))
        throw cursorInvalid();
      const events = commits
        .flatMap((commit) =>
          commit.events().map((event, i) => ({
            event,
            position: { commitId: commit.commitId, event: commit.firstEvent + i },
          })),
        )
        .filter(({ position }) => position.event > after);

      const made: { buyerId: string; number: number }[] = [];
      for (const { event, position } of events) {
        if (made.length === limit - items.length) break;
        if (event.type === 'entry.created') made.push(event.entry);
        last = position;
      }
      const found = await this.current(
        productId,
        made.map(({ buyerId }) => buyerId),
      );
      // A buyer who withdrew and entered again is listed at the later place.
      const current = found.filter((one, i) => one?.number === made[i]!.number).map((one) => one!.view);
      items.push(...current.filter((view) => status === undefined || view.status === status));
      if (events.length === 0 || last.event >= meta.position.event) return { items, next: null };
    }
    return { items, next: eventId(last) };
  }

  /** Each reader waits for the sweep by itself, so that the wait is not added to that of those behind it. */
  private async current(productId: string, buyerIds: string[]): Promise<(Found | undefined)[]> {
    const found = await this.readInTime(productId, buyerIds);
    if (!found.some((one) => one?.isBehind)) return found;
    await this.sweeper.catchUp(productId);
    return await this.readInTime(productId, buyerIds);
  }

  private async readInTime(productId: string, buyerIds: string[]): Promise<(Found | undefined)[]> {
    if (this.waitingReads >= MAX_WAITING_READS) throw busy(TOO_MANY_READS);
    this.waitingReads += buyerIds.length;
    const reads = Promise.all(buyerIds.map((buyerId) => this.reads.add(buyerId, productId)));
    return await withTimeout(
      READ_WAIT_MS,
      reads.finally(() => (this.waitingReads -= buyerIds.length)),
      () => {
        throw busy(TOO_MANY_READS);
      },
    );
  }

  private async read(productId: string, buyerIds: string[]): Promise<(Found | undefined)[]> {
    const { meta, entries } = await this.store.getEntries(productId, buyerIds);
    requireList(meta);
    await requireDurable(this.store, meta);
    const hidden = isBeforeDraw(meta.product!);
    const endedIds = await this.endedVariants(
      meta,
      entries.flatMap(({ entry, order }) => (order ? [] : (entry.variantId ?? []))),
    );
    const found = new Map<string, Found>();
    for (const { entry, ahead, order } of entries) {
      const closed = isListClosed(meta.product!, meta.now) || endedIds.has(entry.variantId);
      const position = hidden || closed || entry.orderNumber !== null ? null : ahead + 1;
      found.set(entry.buyerId, {
        number: entry.number,
        view: entryView(productId, { entry, position, order }, closed),
        isBehind: order ? hasLapsed(order, meta.now) : listDueAt(meta.product!) <= meta.now,
      });
    }
    return buyerIds.map((buyerId) => found.get(buyerId));
  }

  /** Those of these variants whose own time, or whose group's, is over. */
  private async endedVariants({ productId, now }: ProductMeta, ids: string[]): Promise<Set<string | null>> {
    if (ids.length === 0) return new Set();
    const { state } = await this.store.read([{ ...readSetOf(productId), variantIds: [...new Set(ids)] }])[0]!;
    const isOver = (level: LevelTerms = {}): boolean => hasEnded(level, now);
    const ended = [...state.variants.values()].filter(
      (one) => isOver(one) || isOver(state.groups.get(one.group ?? '')),
    );
    return new Set(ended.map(({ id }) => id));
  }
}

function requireList(meta: ProductMeta): void {
  if (!requireProduct(meta).waitingList) throw errorOf(meta.productId, NO_WAITING_LIST);
}
