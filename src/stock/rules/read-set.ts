// What a batch needs from the store, and what the store gives it.
import { hash } from 'node:crypto';
import { scopedKey, traitsOf, type Command } from './commands.js';
import type { Buyer, Entry, Group, Order, Product, Variant } from './model.js';

/** How many lapsed holds one turn expires. */
export const LAPSED_PER_TURN = 1000;

/** What a batch names, and the store must therefore read. */
export interface ReadSet extends Wants {
  productId: string;
  /** Idempotency keys, each with its scope. */
  keys: string[];
  orderNumbers: number[];
  buyerIds: string[];
  /** The buyers whose entries are named. */
  entrantIds: string[];
  variantIds: string[];
}

/** What serving the waiting list can need, which is known only once the batch is decided. */
export interface Wants {
  /** With all groups. */
  allVariants?: true;
  waiting?: QueueQuery[];
}

/** Asks for the first `limit` waiting entries of a queue whose rank is `from` or above. */
export interface QueueQuery {
  variantId: string | null;
  quantity: number;
  from: string;
  limit: number;
}

export interface QueueHead extends QueueQuery {
  /** In order of rank. One that cannot be read is left out. */
  entries: Entry[];
  /** The rank of the first entry behind them, if there is one. */
  nextRank?: string;
}

/** The records that a batch touches. Each of these maps also has what follows from those before it. */
export interface Records {
  /** By scoped key: a purchase's order number, a restock's delta, or a request's digest. Each is a safe integer. */
  keys: ReadonlyMap<string, number>;
  /** By number: the orders that the read set or its keys name, and the holds that lapsed first. */
  orders: ReadonlyMap<number, Order | 'unreadable'>;
  /** By buyer: the entries that the read set names, and those of the orders' buyers. */
  entries: ReadonlyMap<string, Entry | 'unreadable'>;
  /** One for each query of the read set. A store may leave this out if it met a commit. */
  waiting?: QueueHead[];
  /** The buyers of the read set, of the orders and of the waiting entries. An unreadable one has NaN units. */
  buyers: ReadonlyMap<string, Buyer>;
  /** The variants of the read set, of the orders and of the entries, and then their groups. */
  variants: ReadonlyMap<string, Variant>;
  groups: ReadonlyMap<string, Group>;
  allVariants: boolean;
  /** More than LAPSED_PER_TURN holds have lapsed. */
  moreLapsed: boolean;
}

/** One atomic snapshot of the part of a product that a batch touches. */
export interface State extends Records {
  product: Product | undefined;
  /** There is no product, but one of this name was deleted after it had sold. */
  deleted: boolean;
  /** Some of the product's data is gone. */
  damaged: boolean;
  eventCount: number;
  lastEventId: string;
  /** How many events have gone out as webhooks. It is undefined where none are sent. */
  delivered: number | undefined;
}

const LISTS = ['orderNumbers', 'buyerIds', 'entrantIds', 'variantIds'] as const;

export function readSetOf(productId: string, commands: readonly Command[] = []): ReadSet {
  const readSet: ReadSet = {
    productId,
    keys: [],
    orderNumbers: [],
    buyerIds: [],
    entrantIds: [],
    variantIds: [],
  };
  for (const command of commands) {
    const key = scopedKey(command);
    if (key !== undefined) readSet.keys.push(key);
    const reads = traitsOf(command).reads(command);
    for (const name of LISTS) if (reads[name]) readSet[name].push(...(reads[name] as never[]));
    if (reads.allVariants) readSet.allVariants = true;
  }
  if (readSet.variantIds.length > 1) readSet.variantIds = [...new Set(readSet.variantIds)];
  return readSet;
}

/** A product's index is a sorted set of texts, which finds its records by something other than their keys. */
export const INDEX = {
  /** The order's number follows, from `indexedNumber`. The digest keeps it short, so compare the order's reference. */
  reference: (reference: string): string => `r${hash('sha256', reference, 'base64url').slice(0, 11)}`,
  /** The buyer's id follows each of these two. */
  blocked: 'b',
  pendingBlock: 'p',
};

export function indexedNumber(orderNumber: number): string {
  return orderNumber.toString(36).padStart(7, '0');
}

/** The lowest text that sorts behind all that start with this prefix of the index. */
export function afterPrefix(prefix: string): string {
  return prefix.slice(0, -1) + String.fromCharCode(prefix.charCodeAt(prefix.length - 1) + 1);
}
