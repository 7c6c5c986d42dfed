import { Script } from '../../../redis/script.js';
import type { Writes } from '../../rules/decide.js';
import { orderNumber, type Instant, type Order } from '../../rules/model.js';
import { positionAfter, type Commit, type Verdict } from '../store.js';
import type { StoreConnection } from './connection.js';
import {
  encodeBuyerOrder,
  encodeEntry,
  encodeEvents,
  encodeKey,
  encodeOrder,
  encodeWaiting,
} from './format.js';
import { FIRST_FORMAT, needsFormat2, referenceField } from './format.js';

type List = (string | number)[];

const COMMIT = new Script<Verdict>(new URL('./lua/commit.lua', import.meta.url));
const ERASE = new Script<Verdict>(new URL('./lua/erase.lua', import.meta.url));

/** The errors with which Redis refuses a script before its first write. */
const REFUSED = /^NOPERM\b|\b(OOM|NOREPLICAS|MISCONF|READONLY|LOADING|CLUSTERDOWN|TRYAGAIN)\b/;

/** Sends a commit once. */
export async function sendCommit(redis: StoreConnection, commit: Commit): Promise<Verdict> {
  const { base, changes, notAfter } = commit;
  const [script, args] =
    changes.kind === 'erase'
      ? [ERASE, [base.position.commitId, base.incarnation, notAfter]]
      : [COMMIT, argumentsOf(commit, changes)];
  if (redis.client.status !== 'ready') redis.fail(new Error('The connection is down'));
  try {
    return await script.run(redis.client, redis.keysOf(base.productId).all, args);
  } catch (error) {
    if (error instanceof Error && REFUSED.test(error.message)) redis.fail(error);
    redis.logger.warn('A commit got no reply', error);
    return 'unknown';
  }
}

/** A new product's incarnation starts with the time after which its first commit cannot be applied. */
export function incarnationOf({ id, base, notAfter }: Commit): string {
  return base.incarnation || `${notAfter}-${id}`;
}

export function creationDeadline(incarnation: string): Instant {
  return parseInt(incarnation, 10);
}

function argumentsOf(commit: Commit, changes: Writes): List {
  const { id, base, notAfter } = commit;
  const fields = {
    // Only a new product is marked as format 1, so a product never moves back.
    ...(needsFormat2(changes.product) ? { format: 2 } : base.product ? {} : { format: FIRST_FORMAT }),
    origin: incarnationOf(commit),
    version: id,
    eventCount: positionAfter(commit).event,
    state: JSON.stringify(changes.product),
  };
  const args: List = [
    base.position.commitId,
    id,
    notAfter,
    base.position.event + 1,
    base.now,
    encodeEvents(changes.events),
  ];
  for (const list of [Object.entries(fields).flat(), ...listsOf(changes, base.product?.orderCount ?? 0)]) {
    args.push(list.length, ...list);
  }
  return args;
}

function listsOf(changes: Writes, ordersBefore: number): List[] {
  // A row is written from the order's last event, which it must equal.
  const changed = new Map<number, Order>();
  const keys: List = [];
  for (const event of changes.events) {
    if ('order' in event) changed.set(event.order.number, event.order);
    const added = event.type === 'product.updated' && event.changes.orderReference;
    if (added) keys.push(referenceField(orderNumber(added.orderId)), added.reference);
  }
  const orders: List = [];
  const buyerOrders: List = [];
  const holdsSet: List = [];
  const holdsEnded: List = [];
  for (const [number, order] of changed) {
    const isNew = number > ordersBefore;
    orders.push(number, encodeOrder(order));
    if (isNew && order.buyerId !== null) buyerOrders.push(0, encodeBuyerOrder(order.buyerId, number));
    if (order.status === 'held') holdsSet.push(order.expiresAt!, number);
    else if (!isNew) holdsEnded.push(number);
  }
  changes.keys.forEach((value, key) => keys.push(encodeKey(key), value));
  const buyers: List = [];
  changes.buyers.forEach((units, buyerId) => buyers.push(buyerId, units));
  return [orders, keys, buyers, buyerOrders, holdsSet, holdsEnded, ...entryListsOf(changes)];
}

function entryListsOf({ entries }: Writes): List[] {
  const [stored, deleted, unlisted, listed]: [List, List, List, List] = [[], [], [], []];
  for (const [buyerId, { before, after }] of entries) {
    if (after) stored.push(buyerId, encodeEntry(after));
    else deleted.push(buyerId);
    if (before) unlisted.push(encodeWaiting(before));
    if (after?.orderNumber === null) listed.push(0, encodeWaiting(after));
  }
  return [stored, deleted, unlisted, listed];
}
