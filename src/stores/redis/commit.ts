import type { ScriptCall } from '../../backends/redis/script-merger.js';
import { Script } from '../../backends/redis/script.js';
import type { Writes } from '../../stock/rules/decide.js';
import { orderNumber, type Instant, type Order, type Product } from '../../stock/rules/model.js';
import { positionAfter, type Commit, type Verdict } from '../../stock/store/store.js';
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

/** What commit.lua writes. Numbers that it passes on are text, because Lua might write them with an exponent. */
interface Batch extends Partial<Record<ListName, string[]>> {
  versionRead: string;
  id: string;
  notAfter: Instant;
  firstEvent: string;
  at: string;
}

/** Each list is the arguments of one command, and is left out if it is empty. */
type ListName =
  | 'product'
  | 'orders'
  | 'keys'
  | 'buyers'
  | 'buyerOrders'
  | 'holdsSet'
  | 'holdsEnded'
  | 'entriesSet'
  | 'entriesDeleted'
  | 'unlisted'
  | 'listed';

const COMMIT = new Script<Verdict>(new URL('./lua/commit.lua', import.meta.url));
const ERASE = new Script<Verdict>(new URL('./lua/erase.lua', import.meta.url));

/** The errors with which Redis refuses a script before its first write. */
const REFUSED = /^NOPERM\b|\b(OOM|NOREPLICAS|MISCONF|READONLY|LOADING|CLUSTERDOWN|TRYAGAIN)\b/;

/** Sends each of these writes once. */
export function sendWrites(redis: StoreConnection, commits: Commit[]): Promise<Verdict>[] {
  const calls = commits.map((commit) => ({
    keys: redis.keysOf(commit.base.productId).all,
    args: argumentsOf(commit, commit.changes as Writes),
  }));
  return send(redis, COMMIT, calls);
}

/** Sends an erasure once. */
export function sendErasure(redis: StoreConnection, { base, notAfter }: Commit): Promise<Verdict> {
  const args = [base.position.commitId, base.incarnation, notAfter];
  return send(redis, ERASE, [{ keys: redis.keysOf(base.productId).all, args }])[0]!;
}

function send(redis: StoreConnection, script: Script<Verdict>, calls: ScriptCall[]): Promise<Verdict>[] {
  if (redis.client.status !== 'ready')
    return calls.map(() => Promise.reject(new Error('The connection is down')).catch(redis.fail));
  const verdictOf = (error: unknown): Verdict => {
    if (error instanceof Error && REFUSED.test(error.message)) redis.fail(error);
    redis.logger.warn('A commit got no reply', error);
    return 'unknown';
  };
  return redis.merger.runAll(script, calls).map((reply) => reply.catch(verdictOf));
}

/** A new product's incarnation starts with the time after which its first commit cannot be applied. */
export function incarnationOf({ id, base, notAfter }: Commit): string {
  return base.incarnation || `${notAfter}-${id}`;
}

export function creationDeadline(incarnation: string): Instant {
  return parseInt(incarnation, 10);
}

function argumentsOf(commit: Commit, changes: Writes): string[] {
  const { id, base, notAfter } = commit;
  const batch: Batch = {
    versionRead: base.position.commitId,
    id,
    notAfter,
    firstEvent: String(base.position.event + 1),
    at: String(base.now),
    product: productFields(commit, changes.product),
  };
  addOrders(batch, changes, base.product?.orderCount ?? 0);
  changes.keys.forEach((value, key) => (batch.keys ??= []).push(encodeKey(key), String(value)));
  changes.buyers.forEach((units, buyerId) => (batch.buyers ??= []).push(buyerId, String(units)));
  addEntries(batch, changes);
  return [JSON.stringify(batch), encodeEvents(changes.events)];
}

function productFields(commit: Commit, product: Product): string[] {
  const { id, base } = commit;
  const eventCount = String(positionAfter(commit).event);
  const fields = ['version', id, 'eventCount', eventCount, 'state', JSON.stringify(product)];
  if (!base.incarnation) fields.push('origin', incarnationOf(commit));
  // Only a new product is marked as format 1, so a product never moves back.
  if (needsFormat2(product)) fields.push('format', '2');
  else if (!base.product) fields.push('format', String(FIRST_FORMAT));
  return fields;
}

function addOrders(batch: Batch, { events }: Writes, ordersBefore: number): void {
  // A row is written from the order's last event, which it must equal.
  const changed = new Map<number, Order>();
  for (const event of events) {
    if ('order' in event) changed.set(event.order.number, event.order);
    const added = event.type === 'product.updated' && event.changes.orderReference;
    if (added) (batch.keys ??= []).push(referenceField(orderNumber(added.orderId)), added.reference);
  }
  for (const order of changed.values()) {
    const [number, isNew] = [String(order.number), order.number > ordersBefore];
    (batch.orders ??= []).push(number, encodeOrder(order));
    if (isNew && order.buyerId !== null)
      (batch.buyerOrders ??= []).push('0', encodeBuyerOrder(order.buyerId, order.number));
    if (order.status === 'held') (batch.holdsSet ??= []).push(String(order.expiresAt), number);
    else if (!isNew) (batch.holdsEnded ??= []).push(number);
  }
}

function addEntries(batch: Batch, { entries }: Writes): void {
  for (const [buyerId, { before, after }] of entries) {
    if (after) (batch.entriesSet ??= []).push(buyerId, encodeEntry(after));
    else (batch.entriesDeleted ??= []).push(buyerId);
    if (before) (batch.unlisted ??= []).push(encodeWaiting(before));
    if (after?.orderNumber === null) (batch.listed ??= []).push('0', encodeWaiting(after));
  }
}
