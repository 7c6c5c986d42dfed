export interface Place<Item> {
  readonly item: Item;
  before: Place<Item> | undefined;
  after: Place<Item> | undefined;
}

/** A queue that any item can leave in constant time. */
export class Fifo<Item> {
  size = 0;
  private head: Place<Item> | undefined;
  private tail: Place<Item> | undefined;

  get first(): Item | undefined {
    return this.head?.item;
  }

  *[Symbol.iterator](): Iterator<Item> {
    for (let place = this.head; place; place = place.after) yield place.item;
  }

  push(item: Item): Place<Item> {
    const place: Place<Item> = { item, before: this.tail, after: undefined };
    if (this.tail) this.tail.after = place;
    else this.head = place;
    this.tail = place;
    this.size++;
    return place;
  }

  /** A place must be removed only once. */
  remove({ before, after }: Place<Item>): void {
    if (before) before.after = after;
    else this.head = after;
    if (after) after.before = before;
    else this.tail = before;
    this.size--;
  }
}
