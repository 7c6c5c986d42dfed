import { SeckillError } from '../contract/errors.js';
import type { EventView, OrderView, ProductView } from '../contract/views.js';
import type { Refusal } from './rules/commands.js';
import { saleState, type Instant, type Order, type Product, type SaleEvent } from './rules/model.js';
import type { Position, ProductMeta } from './store/store.js';

const iso = (instant: Instant): string => new Date(instant).toISOString();
const isoOrNull = (instant: Instant | null): string | null => (instant === null ? null : iso(instant));

export function orderView(productId: string, order: Order): OrderView {
  return {
    id: order.id,
    productId,
    buyerId: order.buyerId,
    quantity: order.quantity,
    status: order.status,
    createdAt: iso(order.createdAt),
    expiresAt: isoOrNull(order.expiresAt),
    reference: order.reference ?? undefined,
  };
}

export function productView(id: string, { product, now }: { product: Product; now: Instant }): ProductView {
  const { total, available, held, sold, perBuyerLimit, holdSeconds } = product;
  return {
    id,
    state: saleState(product, now),
    total,
    available,
    held,
    sold,
    perBuyerLimit,
    holdSeconds,
    startsAt: isoOrNull(product.startsAt),
    endsAt: isoOrNull(product.endsAt),
    serverTime: iso(now),
  };
}

/** What stands in for a damaged product whose counters are lost. */
const LOST = {
  total: 0,
  available: 0,
  held: 0,
  sold: 0,
  perBuyerLimit: null,
  holdSeconds: null,
  startsAt: null,
  endsAt: null,
} as Product;

/** A product in a list, where a damaged one is shown as such. */
export function listedProductView({ productId, product = LOST, now, damaged }: ProductMeta): ProductView {
  const view = productView(productId, { product, now });
  return damaged ? { ...view, state: 'damaged' } : view;
}

/** An event's id is also the cursor that resumes after it. */
export function eventId({ event, commitId }: Position): string {
  return `e${event}-${commitId}`;
}

export function positionOf(id: string): Position | undefined {
  const [, event, commitId] = /^e(\d{1,15})-(\w+)$/.exec(id) ?? [];
  return commitId === undefined ? undefined : { event: Number(event), commitId };
}

export function eventView(productId: string, position: Position, at: Instant, event: SaleEvent): EventView {
  const view = { id: eventId(position), type: event.type, at: iso(at), productId };
  if ('order' in event) return { ...view, order: orderView(productId, event.order) };
  const changes: Record<string, unknown> = { ...event.changes };
  for (const name of ['startsAt', 'endsAt']) {
    if (typeof changes[name] === 'number') changes[name] = iso(changes[name]);
  }
  return { ...view, changes };
}

export function errorOf(productId: string, { code, detail, facts, order, cause }: Refusal): SeckillError {
  const allFacts = order ? { order: orderView(productId, order) } : facts;
  return new SeckillError(code, detail, allFacts, cause === undefined ? undefined : { cause });
}
