import { Coalescer } from '../../backends/coalescer.js';

/** A commit holds an advisory lock for each of its products, and the server has room for a few thousand in all. */
const PRODUCTS_PER_CALL = 100;

/**
 * Lets the items that gather during one round trip share the next. A shared call waits for no product, so none can
 * delay the others or deadlock with another call. An item for which `send` gives no reply is sent again by itself,
 * and may then wait.
 */
export function sharedCalls<Item, Reply>(
  send: (items: Item[], mayWait: boolean) => Promise<(Reply | null)[]>,
): (item: Item) => Promise<Reply> {
  const shared = new Coalescer<Item, Reply | null>((items) => send(items, false), PRODUCTS_PER_CALL);
  return async (item) => (await shared.add(item)) ?? (await send([item], true))[0]!;
}
