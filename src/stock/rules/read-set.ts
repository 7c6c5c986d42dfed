import { scopedKey, type Command } from './commands.js';
import { orderNumber, type Order, type Product } from './model.js';

/** How many lapsed holds one turn expires. */
export const LAPSED_PER_TURN = 1000;

/** What a batch names, and the store must therefore read. */
export interface ReadSet {
  productId: string;
  /** Idempotency keys, each with its scope. */
  keys: string[];
  orderNumbers: number[];
  buyerIds: string[];
}

/** One atomic snapshot of the part of a product that a batch touches. */
export interface State {
  product: Product | undefined;
  /** By number: the orders that the read set or its keys name, and the holds that lapsed first. */
  orders: ReadonlyMap<number, Order>;
  /** By scoped key: a purchase's order number, or a restock's delta. */
  keys: ReadonlyMap<string, number>;
  /** The units held or bought by each buyer of the read set, and by the buyer of each order above. */
  buyers: ReadonlyMap<string, number>;
  /** More than LAPSED_PER_TURN holds have lapsed. */
  moreLapsed: boolean;
  /** Some of the product's data is gone. */
  damaged: boolean;
}

export function readSetOf(productId: string, commands: readonly Command[]): ReadSet {
  const readSet: ReadSet = { productId, keys: [], orderNumbers: [], buyerIds: [] };
  for (const command of commands) {
    const key = scopedKey(command);
    if (key !== undefined) readSet.keys.push(key);
    if ('orderId' in command) readSet.orderNumbers.push(orderNumber(command.orderId));
    if (command.type === 'buy' && command.buyerId !== null) readSet.buyerIds.push(command.buyerId);
  }
  return readSet;
}
