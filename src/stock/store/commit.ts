import { Script } from '../../redis/script.js';
import type { Changes, Writes } from '../rules/decide.js';
import type { Instant } from '../rules/model.js';
import { encodeBuyerOrder, encodeEvents, encodeKey, encodeOrder, FORMAT } from './format.js';
import { NO_PRODUCT, type Head, type Position } from './head.js';
import { randomId } from './random-id.js';

export type Verdict = 'applied' | 'conflict' | 'late';
type List = (string | number)[];

const COMMIT = new Script<Verdict>(new URL('./lua/commit.lua', import.meta.url));
const ERASE = new Script<Verdict>(new URL('./lua/erase.lua', import.meta.url));

/** A script call that can be sent any number of times, and takes effect at most once. */
export interface Commit {
  script: Script<Verdict>;
  args: List;
  origin: string;
  /** Where the log ends once it is applied. */
  position: Position;
}

export function prepareCommit(head: Head, changes: Changes, deadline: Instant): Commit {
  const { commitId: version, event: eventCount } = head.position;
  if (changes.kind === 'erase') {
    return {
      script: ERASE,
      args: [version, head.origin, deadline],
      origin: head.origin,
      position: NO_PRODUCT,
    };
  }

  const notAfter = Math.min(deadline, changes.notAfter);
  const position = { commitId: randomId(), event: eventCount + changes.events.length };
  const origin = head.origin || `${notAfter}-${position.commitId}`;
  const fields = {
    format: FORMAT,
    origin,
    version: position.commitId,
    eventCount: position.event,
    state: JSON.stringify(changes.product),
  };
  const args: List = [
    version,
    position.commitId,
    notAfter,
    eventCount + 1,
    head.now,
    encodeEvents(changes.events),
  ];
  for (const list of [Object.entries(fields).flat(), ...listsOf(changes, head.product?.orderCount ?? 0)]) {
    args.push(list.length, ...list);
  }
  return { script: COMMIT, args, origin, position };
}

/** When the commit that would make a product of this origin can no longer land. */
export function originDeadline(origin: string): Instant {
  return parseInt(origin, 10);
}

function listsOf(changes: Writes, ordersBefore: number): List[] {
  const orders: List = [];
  const buyerOrders: List = [];
  const holdsSet: List = [];
  const holdsEnded: List = [];
  for (const [number, order] of changes.orders) {
    const isNew = number > ordersBefore;
    orders.push(number, encodeOrder(order));
    if (isNew && order.buyerId !== null) buyerOrders.push(0, encodeBuyerOrder(order.buyerId, number));
    if (order.status === 'held') holdsSet.push(order.expiresAt!, number);
    else if (!isNew) holdsEnded.push(number);
  }
  const keys: List = [];
  changes.keys.forEach((value, key) => keys.push(encodeKey(key), value));
  const buyers: List = [];
  changes.buyers.forEach((units, buyerId) => buyers.push(buyerId, units));
  return [orders, keys, buyers, buyerOrders, holdsSet, holdsEnded];
}
