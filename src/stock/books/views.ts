import { Problem } from '../../http/problem.js';
import type { Refusal } from '../rules/commands.js';
import { saleState } from '../rules/model.js';
import type { Counters, Instant, Order, OrderStatus, Product, SaleEvent, SaleState } from '../rules/model.js';
import type { Position } from '../store/head.js';

export interface OrderView {
  id: string;
  productId: string;
  buyerId: string | null;
  quantity: number;
  status: OrderStatus;
  createdAt: string;
  expiresAt: string | null;
  reference?: string;
}

export interface ProductView extends Counters {
  id: string;
  state: SaleState;
  perBuyerLimit: number | null;
  holdSeconds: number | null;
  startsAt: string | null;
  endsAt: string | null;
  serverTime: string;
}

export interface EventView {
  id: string;
  type: SaleEvent['type'];
  at: string;
  productId: string;
  order?: OrderView;
  changes?: object;
}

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

/** An event's id is also the cursor that resumes after it. */
function eventId({ event, commitId }: Position): string {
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

export function problemOf(productId: string, { code, detail, facts, order }: Refusal): Problem {
  return new Problem(code, detail, order ? { order: orderView(productId, order) } : facts);
}
