// The four guarantees of docs/guarantees.md, checked against what the store holds once every message has arrived.
import { isDeepStrictEqual } from 'node:util';
import type { Command } from '../../src/stock/rules/commands.js';
import type { Order, Product, SaleEvent } from '../../src/stock/rules/model.js';
import { isUnsettled, type Attempt } from './fleet.js';

/** All that happened to one product. */
export interface Sale {
  attempts: Attempt[];
  events: (SaleEvent & { appliedAt: number })[];
  orders: Order[];
  product: Product;
}

type Check = (sale: Sale) => Iterable<string>;

const unitsOf = ({ status, quantity }: Order) => (status === 'held' || status === 'confirmed' ? quantity : 0);
const sum = (numbers: number[]) => numbers.reduce((a, b) => a + b, 0);

const noUnitSoldTwice: Check = function* ({ events, product }) {
  const orders = new Map<string, Order>();
  const units = (matches: (order: Order) => boolean) =>
    sum([...orders.values()].filter(matches).map(unitsOf));
  let total = 0;
  for (const event of events) {
    if (event.type === 'product.created') total = event.changes.stock;
    if (event.type === 'product.restocked') total += event.changes.delta;
    if ('order' in event) {
      const { id, buyerId } = event.order;
      orders.set(id, event.order);
      if (units((order) => order.buyerId === buyerId) > (product.perBuyerLimit ?? Infinity))
        yield `${buyerId} is over the limit`;
    }
    if (units(() => true) > total) yield `${units(() => true)} of ${total} units are taken`;
  }
  if (product.total !== total || product.available !== total - units(() => true))
    yield `the counters say ${product.available} of ${product.total}, and the events do not`;
};

const successStaysTrue: Check = function* (sale) {
  const shown = sale.attempts.flatMap(({ result }) => (result && 'order' in result && result.order) || []);
  for (const order of shown) {
    if (!sale.orders.some(({ id }) => id === order.id)) yield `${order.id} was shown, and is not stored`;
    if (!sale.events.some((event) => 'order' in event && isDeepStrictEqual(event.order, order)))
      yield `${order.id} was shown as ${order.status}, which no event says`;
  }
  for (const [change, { events, succeeded }] of tally(sale))
    if (events < succeeded) yield `"${change}" succeeded ${succeeded} times, and has ${events} events`;
};

const refusalChangesNothing: Check = function* (sale) {
  for (const [change, { events, succeeded, unknown }] of tally(sale))
    if (events > succeeded + unknown) yield `"${change}" took effect, though its caller was told otherwise`;
};

const keySettlesUnknown: Check = function* ({ attempts, events, product }) {
  const eventsOf = ({ command }: Attempt) =>
    events.filter((event) => changeOf(event) === changeAskedBy(command));
  const keyOf = ({ command }: Attempt) => ('key' in command ? command.key : undefined);
  for (const attempt of attempts) {
    const { command, result, answeredAt = Infinity } = attempt;
    const key = keyOf(attempt);
    if (key === undefined) continue;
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
  for (const event of events) {
    if (changeOf(event)?.startsWith('buy') && event.appliedAt >= (product.endsAt ?? Infinity))
      yield 'an order was made after the end, when a repeat is already told that there is none';
  }
};

export const GUARANTEES = {
  'no unit is sold twice': noUnitSoldTwice,
  'every success stays true': successStaysTrue,
  'a refusal changed nothing': refusalChangesNothing,
  'repeating the key settles an unknown outcome': keySettlesUnknown,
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
    case 'refund':
      return `${command.type} ${command.orderId}`;
    case 'restock':
      return `restock ${command.delta}`;
    case 'update':
      return `paused ${command.settings.paused}`;
    case 'create':
      return 'create';
    default:
      return undefined;
  }
}

/** The same words for an event, if a caller asked for it. */
function changeOf(event: SaleEvent): string | undefined {
  if (event.type === 'product.created') return 'create';
  if (event.type === 'product.updated') return `paused ${event.changes.paused}`;
  if (event.type === 'product.restocked') return `restock ${event.changes.delta}`;
  const { id, reference } = event.order;
  switch (event.type) {
    case 'order.held':
    case 'order.confirmed':
      return reference === null ? `buy ${id.split('-')[1]}` : `confirm ${id} ${reference}`;
    case 'order.cancelled':
      return `cancel ${id}`;
    case 'order.extended':
      return `extend ${id}`;
    case 'order.refunded':
      return `refund ${id}`;
    default:
      return undefined;
  }
}
