import type { ScriptCall } from '../../backends/redis/script-merger.js';
import { Script } from '../../backends/redis/script.js';
import type { Writes } from '../../stock/rules/decide.js';
import type { Instant, Product } from '../../stock/rules/model.js';
import { positionAfter, versionOf, type Commit, type Verdict } from '../../stock/store/store.js';
import { variantsToWrite } from '../old-products.js';
import type { StoreConnection } from './connection.js';
import {
  encodeBuyer,
  encodeBuyerOrder,
  encodeEntry,
  encodeEvents,
  encodeKey,
  encodeOrder,
} from './format.js';
import { encodePart, encodeWaiting, NEWEST_FORMAT } from './format.js';

/** What commit.lua writes. Numbers that it passes on are text, because Lua might write them with an exponent. */
interface Batch extends Partial<Record<ListName, string[]>> {
  versionRead: string;
  id: string;
  notAfter: Instant;
  firstEvent: string;
  at: string;
}

/** Each list is the arguments of one kind of command, and is left out if it is empty. */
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
  | 'listed'
  | 'parts'
  | 'indexed'
  | 'unindexed';

const COMMIT = new Script<Verdict>(new URL('./lua/commit.lua', import.meta.url));
const ERASE = new Script<Verdict>(new URL('./lua/erase.lua', import.meta.url));

/** The errors with which Redis refuses a script before its first write. */
const REFUSED = /^NOPERM\b|\b(OOM|NOREPLICAS|MISCONF|READONLY|LOADING|CLUSTERDOWN|TRYAGAIN)\b/;

/** Sends each of these writes once. One that cannot be encoded fails alone. */
export function sendWrites(redis: StoreConnection, commits: Commit[]): Promise<Verdict>[] {
  const calls: ScriptCall[] = [];
  const places = commits.map((commit) => {
    try {
      const args = argumentsOf(commit, commit.changes as Writes);
      return calls.push({ keys: redis.keysOf(commit.base.productId).all, args }) - 1;
    } catch (error) {
      return error as Error;
    }
  });
  const verdicts = send(redis, COMMIT, calls);
  return places.map((place) => (typeof place === 'number' ? verdicts[place]! : Promise.reject(place)));
}

/** Sends an erasure once. */
export function sendErasure(
  redis: StoreConnection,
  { base, notAfter }: Commit,
  keepsName: boolean,
): Promise<Verdict> {
  const args = [base.position.commitId, base.incarnation, notAfter, keepsName ? NEWEST_FORMAT : ''];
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
    versionRead: versionOf(base),
    id,
    notAfter,
    firstEvent: String(base.position.event + 1),
    at: String(base.now),
    product: productFields(commit, changes.product),
  };
  addOrders(batch, changes, base.product?.orderCount ?? 0);
  changes.keys.forEach((value, key) => (batch.keys ??= []).push(encodeKey(key), String(value)));
  changes.buyers.forEach((buyer, buyerId) => (batch.buyers ??= []).push(buyerId, encodeBuyer(buyer)));
  for (const part of [...variantsToWrite(base, changes), ...changes.groups.values()])
    (batch.parts ??= []).push(...encodePart(part));
  changes.index.forEach((isIn, member) =>
    isIn ? (batch.indexed ??= []).push('0', member) : (batch.unindexed ??= []).push(member),
  );
  addEntries(batch, changes);
  return [JSON.stringify(batch), encodeEvents(changes.events)];
}

function productFields(commit: Commit, product: Product): string[] {
  const { id, base } = commit;
  const eventCount = String(positionAfter(commit).event);
  const fields = ['version', id, 'eventCount', eventCount, 'state', JSON.stringify(product)];
  if (!base.incarnation) fields.push('origin', incarnationOf(commit));
  // A rehearsal's webhooks count as delivered from the start.
  if (product.rehearsal) fields.push('delivered', eventCount);
  return [...fields, 'format', String(NEWEST_FORMAT)];
}

function addOrders(batch: Batch, { orders }: Writes, ordersBefore: number): void {
  for (const order of orders.values()) {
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
