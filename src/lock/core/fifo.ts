export interface FifoNode<Item> {
  readonly item: Item;
  before: FifoNode<Item> | undefined;
  after: FifoNode<Item> | undefined;
}

/** A queue that any item can leave in constant time. */
export class Fifo<Item> {
  size = 0;
  private head: FifoNode<Item> | undefined;
  private tail: FifoNode<Item> | undefined;

  get first(): Item | undefined {
    return this.head?.item;
  }

  *[Symbol.iterator](): Iterator<Item> {
    for (let node = this.head; node; node = node.after) yield node.item;
  }

  push(item: Item): FifoNode<Item> {
    const node: FifoNode<Item> = { item, before: this.tail, after: undefined };
    if (this.tail) this.tail.after = node;
    else this.head = node;
    this.tail = node;
    this.size++;
    return node;
  }

  /** A node must not be removed twice. */
  remove({ before, after }: FifoNode<Item>): void {
    if (before) before.after = after;
    else this.head = after;
    if (after) after.before = before;
    else this.tail = before;
    this.size--;
  }
}
