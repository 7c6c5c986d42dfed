interface Caller<Item, Reply> {
  item: Item;
  resolve: (reply: Reply | Promise<Reply>) => void;
  reject: (error: unknown) => void;
}

/**
 * Turns many calls for one item into few calls for many. Items that arrive in the same tick share a call, and
 * so do those that arrive while a call of their group is running. No caller gets a reply that was asked for
 * before that caller came.
 */
export class Coalescer<Item, Reply> {
  private readonly waiting = new Map<string, Caller<Item, Reply>[]>();

  /**
   * `call` gives one reply for each item. If it returns a promise of the list, its group makes one call at a
   * time. If it returns a list of promises, the calls overlap, and a slow item delays no other.
   */
  constructor(
    private readonly call: (items: Item[], group: string) => Promise<Reply[]> | Promise<Reply>[],
    private readonly maxItems = Infinity,
    /** With `setImmediate`, items from different I/O callbacks of one turn of the event loop share a call too. */
    private readonly defer: (serve: () => void) => unknown = (serve) => process.nextTick(serve),
  ) {}

  add(item: Item, group = ''): Promise<Reply> {
    return new Promise((resolve, reject) => {
      const caller = { item, resolve, reject };
      if (this.waiting.get(group)?.push(caller)) return;
      this.waiting.set(group, [caller]);
      this.defer(() => void this.serve(group));
    });
  }

  private async serve(group: string): Promise<void> {
    const waiting = this.waiting.get(group)!;
    while (waiting.length > 0) {
      const callers = waiting.splice(0, this.maxItems);
      try {
        const items = callers.map(({ item }) => item);
        const replies = await this.call(items, group);
        callers.forEach(({ resolve }, i) => resolve(replies[i]!));
      } catch (error) {
        callers.forEach(({ reject }) => reject(error));
      }
    }
    this.waiting.delete(group);
  }
}

/** Callers who ask for the same at once share one `call`, which begins after they came. */
export function shared<Reply>(call: (key: string) => Promise<Reply>): (key?: string) => Promise<Reply> {
  const calls = new Coalescer<void, Reply>(async (callers, key) => {
    const reply = await call(key);
    return callers.map(() => reply);
  });
  return (key) => calls.add(undefined, key);
}
