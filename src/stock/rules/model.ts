import type { OrderStatus, SaleState } from '../../contract/views.js';

/** Milliseconds since 1970 on the store's clock. */
export type Instant = number;

/** The most units that a product, an order or a limit can have. */
export const MAX_UNITS = 1_000_000_000;

export interface Terms {
  perBuyerLimit: number | null;
  holdSeconds: number | null;
  startsAt: Instant | null;
  endsAt: Instant | null;
}

export interface Definition extends Terms {
  stock: number;
}

export interface Settings extends Terms {
  paused: boolean;
}

export interface Counters {
  total: number;
  available: number;
  held: number;
  sold: number;
}

export interface Product extends Settings, Counters {
  orderCount: number;
  /** What it was made with, to tell a repeated PUT from a different one. */
  definition: Definition;
}

export interface Order {
  id: string;
  /** Its place among the product's orders, from 1. */
  number: number;
  buyerId: string | null;
  quantity: number;
  status: OrderStatus;
  createdAt: Instant;
  /** Set while it is held, and kept once it has expired. */
  expiresAt: Instant | null;
  reference: string | null;
}

export type OrderEvent = { type: `order.${OrderStatus | 'extended'}`; order: Order };
export type ProductEvent =
  | { type: 'product.created'; changes: Definition }
  | { type: 'product.updated'; changes: Partial<Settings> }
  | { type: 'product.restocked'; changes: { delta: number; total: number } };
export type SaleEvent = OrderEvent | ProductEvent;

export function saleState(product: Product, now: Instant): SaleState {
  if (product.endsAt !== null && now >= product.endsAt) return 'ended';
  if (product.paused) return 'paused';
  if (product.startsAt !== null && now < product.startsAt) return 'scheduled';
  return product.available === 0 ? 'sold_out' : 'open';
}

/** Whether the product may still sell something: it has not ended, and has units that are available or on hold. */
export function isLive(product: Product, now: Instant): boolean {
  return saleState(product, now) !== 'ended' && product.available + product.held > 0;
}

/** Whether an order in this status keeps its units, and counts toward its buyer's limit. */
export function keepsUnits(status: OrderStatus): boolean {
  return status === 'held' || status === 'confirmed';
}

export function hasLapsed(order: Order, now: Instant): boolean {
  return order.status === 'held' && order.expiresAt !== null && order.expiresAt <= now;
}

/** The number finds the order without an index. The nonce keeps the id unique when a rollback reuses it. */
export function orderId(number: number, nonce: string): string {
  return `o${number}-${nonce}`;
}

/** 0, which no order has, for text that is not an order's id. */
export function orderNumber(id: string): number {
  return Number(/^o(\d{1,15})-/.exec(id)?.[1] ?? 0);
}
