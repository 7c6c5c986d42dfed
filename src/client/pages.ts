import { invalidRequest, SeckillError } from '../contract/errors.js';
import type { PageInput } from '../contract/inputs.js';
import type { EventView } from '../contract/events.js';
import type { Page } from '../contract/views.js';
import { sleep } from './timers.js';

const LARGEST_PAGE = 1000;

type ReadPage<Item> = (page: PageInput) => Promise<Page<Item>>;

export interface FollowInput extends PageInput {
  /** How long to wait before asking again, once there are no new events. The default is 1 s. */
  pollMs?: number;
}

/** Yields the items of every page, and reads a page only when it is needed. */
export async function* eachItem<Item>(start: PageInput, read: ReadPage<Item>): AsyncGenerator<Item> {
  const { limit = LARGEST_PAGE } = start;
  for (let { cursor } = start; ;) {
    const { items, next } = await read({ ...start, cursor, limit });
    yield* items;
    // The feed has no last page: at its end, it gives the same cursor back.
    if (next === null || next === cursor) return;
    cursor = next;
  }
}

/** Yields events as they are committed, through outages, until the signal aborts. */
export async function* followFeed(
  { pollMs = 1000, ...page }: FollowInput,
  signal: AbortSignal | undefined,
  read: ReadPage<EventView>,
): AsyncGenerator<EventView> {
  if (!(pollMs > 0)) throw invalidRequest('pollMs must be a number above 0.');
  while (!signal?.aborted) {
    let waitMs = pollMs;
    try {
      for await (const event of eachItem(page, read)) {
        if (signal?.aborted) return;
        yield event;
        page.cursor = event.id;
      }
    } catch (error) {
      if (!(error instanceof SeckillError) || (error.status < 500 && error.status !== 429)) throw error;
      waitMs = Math.max(pollMs, (error.retryAfter ?? 0) * 1000);
    }
    await sleep(waitMs, signal);
  }
}
