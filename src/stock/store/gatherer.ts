interface Waiter<Item, Reply> {
  item: Item;
  resolve: (reply: Reply) => void;
  reject: (error: unknown) => void;
}

/**
 * Keeps one call in flight per lane. Whoever arrives meanwhile shares the next call, so a crowd costs
 * few calls, and nobody gets a reply that was asked for before they came.
 */
export class Gatherer<Item, Reply> {
  private readonly lanes = new Map<string, Waiter<Item, Reply>[]>();

  /** `call` gives one reply for each item. */
  constructor(private readonly call: (lane: string, items: Item[]) => Promise<Reply[]>) {}

  join(lane: string, item: Item): Promise<Reply> {
    return new Promise((resolve, reject) => {
      const waiting = this.lanes.get(lane);
      if (waiting) waiting.push({ item, resolve, reject });
      else void this.serve(lane, [{ item, resolve, reject }]);
    });
  }

  private async serve(lane: string, waiting: Waiter<Item, Reply>[]): Promise<void> {
    this.lanes.set(lane, waiting);
    while (waiting.length > 0) {
      const group = waiting.splice(0);
      try {
        const replies = await this.call(
          lane,
          group.map(({ item }) => item),
        );
        group.forEach(({ resolve }, i) => resolve(replies[i]!));
      } catch (error) {
        group.forEach(({ reject }) => reject(error));
      }
    }
    this.lanes.delete(lane);
  }
}
