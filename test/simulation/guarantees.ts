// The four guarantees of docs/guarantees.md, checked against what the store holds once every message has arrived.
import { isDeepStrictEqual } from 'node:util';
import type { Command } from '../../src/stock/rules/commands.js';
import type { Order, OrderEvent, Product, SaleEvent, Variant } from '../../src/stock/rules/model.js';
import { LogCheck, type LoggedEvent } from '../stock/rules/model/log-check.js';
import { isUnsettled, type Attempt } from './fleet.js';

/** All that happened to one product. */
export interface Sale {
  attempts: Attempt[];
  events: (LoggedEvent & { appliedAt: number })[];
  orders: Order[];
  product: Product;
  variants: Variant[];
  /** Where webhooks are sent: when the shop was told of each winner, by order id. */
  toldAt: Map<string, number> | undefined;
  endedAt: number;
}

type Check = (sale: Sale) => Iterable<string>;

const noUnitSoldTwice: Check = function* ({ events, product, variants }) {
  const log = new LogCheck(events);
  yield* log.oversold;
  for (const { id, available } of [{ ...product, id: null }, ...variants])
    if (available !== log.available(id))
      yield `${available} of ${id ?? 'all'} are available, and the events say ${log.available(id)}`;
};

const listServedInOrder: Check = function* ({ events, endedAt }) {
  const log = new LogCheck(events);
  yield* log.unfair;
  const next = log.nextInLine(endedAt);
  if (next) yield `the entry of ${next.buyerId} fits, and was never served`;
};

const termsAreKept: Check = function* ({ attempts, events, orders, product, toldAt }) {
  yield* new LogCheck(events).againstTerms;
  for (const { command } of attempts) {
    const order = command.type === 'buy' && orders.find(({ id }) => id.endsWith(`-${command.nonce}`));
    if (order && order.amount! > (command.maxAmount ?? Infinity))
      yield `${order.id} costs more than its maxAmount`;
  }
  for (const event of events) {
    if (!toldAt || event.type !== 'order.expired' || !event.order.entryNumber) continue;
    if (event.at < (toldAt.get(event.order.id) ?? Infinity) + product.holdSeconds! * 1000)
      yield `${event.order.id} expired before its winner had had all of holdSeconds`;
  }
};

/** The warehouse sends each count twice, and out of order. */
const latestCountStands: Check = function* ({ events }) {
  const sequences = events.flatMap((event) =>
    event.type === 'product.stock_set' ? event.changes.sequence! : [],
  );
  if (sequences.some((sequence, i) => sequence <= sequences[i - 1]!))
    yield `counts were applied as ${sequences.join()}`;
};

/** A reference can come later, by an event of another kind, and a postponement has no event of the order's own. */
const stateOf = (order: Order) => ({
  ...order,
  reference: null,
  expiresAt: order.postponedFrom ?? order.expiresAt,
  postponedFrom: null,
  events: null,
});

const successStaysTrue: Check = function* (sale) {
  const shown = sale.attempts.flatMap(({ result }) => (result && 'order' in result && result.order) || []);
  for (const order of shown) {
    if (!sale.orders.some(({ id }) => id === order.id)) yield `${order.id} was shown, and is not stored`;
    if (
      !sale.events.some(
        (event) => 'order' in event && isDeepStrictEqual(stateOf(event.order), stateOf(order)),
      )
    )
      yield `${order.id} was shown as ${order.status}, which no event says`;
  }
  for (const [change, { events, succeeded }] of tally(sale))
    if (events < succeeded) yield `"${change}" succeeded ${succeeded} times, and has ${events} events`;
};

const refusalChangesNothing: Check = function* (sale) {
  for (const [change, { events, succeeded, unknown }] of tally(sale))
    if (events > succeeded + unknown) yield `"${change}" took effect, though its caller was told otherwise`;
};

const keySettlesUnknown: Check = function* ({ attempts, events, orders, product }) {
  const eventsOf = ({ command }: Attempt) =>
    events.filter((event) => changeOf(event) === changeAskedBy(command));
  const keyOf = ({ command }: Attempt) => ('key' in command ? command.key : undefined);
  for (const attempt of attempts) {
    const { command, result, answeredAt = Infinity } = attempt;
    const key = keyOf(attempt);
    if (key === undefined || command.type === 'refund') continue;
    const effects = new Set(attempts.filter((other) => keyOf(other) === key).flatMap(eventsOf));
    if (effects.size > 1) yield `${key} took effect ${effects.size} times`;
    if (command.type !== 'buy' || result?.kind !== 'refused') continue;

    const [own] = eventsOf(attempt);
    if (own && own.appliedAt > answeredAt)
      yield `an order for ${key} was made after the answer ${result.code}`;
    if (own && 'order' in own && own.order.id !== result.facts?.orderId)
      yield `${result.code} did not name the order of ${key}`;
    if (isUnsettled(attempt) || result.order) continue;
    // A second click may buy after the first was refused, but nothing that was answered before it may.
    const settled = attempts.filter(
      (other) => keyOf(other) === key && (other.answeredAt ?? Infinity) <= attempt.sentAt,
    );
    if (settled.flatMap(eventsOf).length > 0)
      yield `${key} was refused with ${result.code}, and has an order`;
  }
  for (const { id, refundedQuantity = 0 } of orders) {
    const refunds = attempts.flatMap(({ command }) =>
      command.type === 'refund' && command.orderId === id ? command : [],
    );
    if (refunds.every(({ key }) => key) && refundedQuantity > new Set(refunds.map(({ key }) => key)).size)
      yield `a refund of ${id} took effect twice`;
  }
  for (const event of events) {
    if (
      changeOf(event)?.startsWith('buy') &&
      !(event as OrderEvent).order.override &&
      event.appliedAt >= (product.endsAt ?? Infinity)
    )
      yield 'an order was made after the end, when a repeat is already told that there is none';
  }
};

export const GUARANTEES = {
  'no unit is sold twice': noUnitSoldTwice,
  'every success stays true': successStaysTrue,
  'a refusal changed nothing': refusalChangesNothing,
  'repeating the key settles an unknown outcome': keySettlesUnknown,
  'the waiting list is served in order': listServedInOrder,
  'the terms are kept': termsAreKept,
  'the latest count stands': latestCountStands,
};

/** For each change: its events, and the attempts that were told that they made it, or that they may have. */
function tally({ attempts, events }: Sale) {
  const counts = new Map<string, { events: number; succeeded: number; unknown: number }>();
  const count = (change: string | undefined, field: 'events' | 'succeeded' | 'unknown') => {
    if (change === undefined) return;
    if (!counts.has(change)) counts.set(change, { events: 0, succeeded: 0, unknown: 0 });
    counts.get(change)![field]++;
  };
  for (const event of events) count(changeOf(event), 'events');
  for (const { command, result } of attempts) {
    if (!result || (result.kind === 'refused' && result.code === 'outcome_unknown'))
      count(changeAskedBy(command), 'unknown');
    else if ('repeated' in result && !result.repeated) count(changeAskedBy(command), 'succeeded');
  }
  return counts;
}

function changeAskedBy(command: Command): string | undefined {
  switch (command.type) {
    case 'buy':
      return `buy ${command.nonce}`;
    case 'confirm':
      return `confirm ${command.orderId} ${command.reference}`;
    case 'cancel':
    case 'extend':
      return `${command.type} ${command.orderId}`;
    case 'refund':
      return `refund ${command.orderId} ${command.reference}`;
    case 'setStock':
      return `count ${command.sequence}`;
    case 'block':
      return `block ${command.buyerIds[0]}`;
    case 'restock':
      return `restock ${command.delta}`;
    case 'update':
      return `update ${command.reason}`;
    case 'enter':
    case 'withdraw':
      return `${command.type} ${command.buyerId}`;
    case 'create':
      return 'create';
    default:
      return undefined;
  }
}

/** The same words for an event, if a caller asked for it. */
function changeOf(event: SaleEvent): string | undefined {
  // The crowd sends as `shop`. What follows from a block has the block's actor, and all else is the service's.
  if (event.type === 'product.buyers_blocked') return `block ${event.changes.buyerIds[0]}`;
  if (event.actor !== 'shop') return undefined;
  if (event.type === 'product.stock_set') return `count ${event.changes.sequence}`;
  if (event.type === 'product.created') return 'create';
  if (event.type === 'product.updated') {
    const { orderReference: paid } = event.changes;
    return paid ? `confirm ${paid.orderId} ${paid.reference}` : `update ${event.reason}`;
  }
  if (event.type === 'product.restocked') return `restock ${event.changes.delta}`;
  if ('entry' in event)
    return `${event.type === 'entry.created' ? 'enter' : 'withdraw'} ${event.entry.buyerId}`;
  if (!('order' in event)) return undefined;
  const { id, reference, entryNumber } = event.order;
  switch (event.type) {
    case 'order.held':
    case 'order.confirmed':
      if (reference !== null) return `confirm ${id} ${reference}`;
      return entryNumber === undefined ? `buy ${id.split('-')[1]}` : undefined;
    case 'order.cancelled':
      return `cancel ${id}`;
    case 'order.extended':
      return `extend ${id}`;
    case 'order.refunded':
    case 'order.partially_refunded':
      return `refund ${id} ${event.refund!.reference}`;
    default:
      return undefined;
  }
}
