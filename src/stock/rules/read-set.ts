import { scopedKey, undoKeys, type Command } from './commands.js';
import { orderNumber, type Entry, type Order, type Product } from './model.js';

/** How many lapsed holds one turn expires. */
export const LAPSED_PER_TURN = 1000;

/** What a batch names, and the store must therefore read. */
export interface ReadSet {
  productId: string;
  /** Idempotency keys, each with its scope. */
  keys: string[];
  orderNumbers: number[];
  buyerIds: string[];
  /** The buyers whose entries are named. */
  entrantIds: string[];
  /** The batch is one erasure. A store may leave out the lapsed holds, so that a corrupt one cannot prevent it. */
  onlyErases?: true;
  /** Set on the second read of a turn that serves the waiting list. */
  waiting?: WaitingQuery;
}

/** Asks, for each group, for the first `limit` waiting entries whose rank is above `afterRank`. */
export interface WaitingQuery {
  afterRank: string;
  groups: { variantId: string | null; quantity: number; limit: number }[];
}

/** One atomic snapshot of the part of a product that a batch touches. */
export interface State {
  product: Product | undefined;
  /** By number: the orders that the read set or its keys name, and the holds that lapsed first. */
  orders: ReadonlyMap<number, Order>;
  /** By scoped key: a purchase's order number, a restock's delta, or a request's digest. Each is a safe integer. */
  keys: ReadonlyMap<string, number>;
  /** The units held or bought by each buyer of the read set, and by the buyer of each order and waiting entry here. */
  buyers: ReadonlyMap<string, number>;
  /** By buyer: the entries that the read set names. */
  entries: ReadonlyMap<string, Entry>;
  /** For each group of the query, its entries in order of rank. A store may leave this out if it met a commit. */
  waiting?: { query: WaitingQuery; entries: Entry[][] };
  /** More than LAPSED_PER_TURN holds have lapsed. */
  moreLapsed: boolean;
  /** Some of the product's data is gone. */
  damaged: boolean;
}

export function readSetOf(productId: string, commands: readonly Command[]): ReadSet {
  const readSet: ReadSet = { productId, keys: [], orderNumbers: [], buyerIds: [], entrantIds: [] };
  for (const command of commands) {
    const key = scopedKey(command);
    if (key !== undefined) readSet.keys.push(key);
    else readSet.keys.push(...undoKeys(command));
    if ('orderId' in command) readSet.orderNumbers.push(orderNumber(command.orderId));
    if ('buyerId' in command && command.buyerId !== null) readSet.buyerIds.push(command.buyerId);
    if (command.type === 'enter' || command.type === 'withdraw') readSet.entrantIds.push(command.buyerId);
  }
  if (commands.length === 1 && commands[0]!.type === 'erase') readSet.onlyErases = true;
  return readSet;
}
