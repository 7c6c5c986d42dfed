/** A commit holds an advisory lock for each of its products, and the server has room for a few thousand in all. */
const PRODUCTS_PER_CALL = 100;

/**
 * Serves many products in few calls. A shared call waits for no product, so none can delay the others or deadlock
 * with another call. Each item for which `send` gives null is sent again by itself, and may then wait.
 */
export function together<Item, Reply>(
  items: Item[],
  send: (items: Item[], mayWait: boolean) => Promise<(Reply | null)[]>,
): Promise<Reply>[] {
  const alone = async (item: Item): Promise<Reply> => (await send([item], true))[0]!;
  const replies: Promise<Reply>[] = [];
  for (let first = 0; first < items.length; first += PRODUCTS_PER_CALL) {
    const group = items.slice(first, first + PRODUCTS_PER_CALL);
    const shared = group.length > 1 ? send(group, false) : undefined;
    replies.push(...group.map(async (item, i) => (shared && (await shared)[i]) ?? alone(item)));
  }
  return replies;
}
