import { hash } from 'node:crypto';
import { ORDER_STATUSES, type OrderStatus } from '../../../contract/views.js';
import { orderNumber, type Order, type Product, type SaleEvent } from '../../rules/model.js';
import { NewerFormatError } from '../errors.js';

/** The version of everything in this file and in keys.ts. Changing either needs a migration. */
export const FORMAT = 1;

export function checkFormat(found: string | null | undefined): void {
  if (found && !(Number(found) <= FORMAT)) throw new NewerFormatError('Redis', found, FORMAT);
}

export function decodeProduct(text: string): Product {
  const product = JSON.parse(text) as Product;
  if (typeof product.total !== 'number') throw new Error('A stored product has no counters');
  return product;
}

/** A row, not an object: field names would double the size of an order. */
type OrderRow = [
  id: string,
  buyerId: string | null,
  quantity: number,
  status: OrderStatus,
  createdAt: number,
  expiresAt: number | null,
  reference: string | null,
];

function toRow(order: Order): OrderRow {
  return [
    order.id,
    order.buyerId,
    order.quantity,
    order.status,
    order.createdAt,
    order.expiresAt,
    order.reference,
  ];
}

function fromRow([id, buyerId, quantity, status, createdAt, expiresAt, reference]: OrderRow): Order {
  return { id, number: orderNumber(id), buyerId, quantity, status, createdAt, expiresAt, reference };
}

export function encodeOrder(order: Order): string {
  return JSON.stringify(toRow(order));
}

export function decodeOrder(text: string): Order {
  try {
    const order = fromRow(JSON.parse(text) as OrderRow);
    if (order.number > 0 && order.quantity > 0 && ORDER_STATUSES.includes(order.status)) return order;
    throw new Error('Its id, quantity or status is not valid');
  } catch (error) {
    throw new Error(`A stored order cannot be read: ${JSON.stringify(text.slice(0, 40))}`, { cause: error });
  }
}

export function encodeEvents(events: SaleEvent[]): string {
  return JSON.stringify(
    events.map((event) => [event.type, 'order' in event ? toRow(event.order) : event.changes]),
  );
}

export function decodeEvents(text: string): SaleEvent[] {
  return (JSON.parse(text) as [string, OrderRow | object][]).map(
    ([type, body]) =>
      (Array.isArray(body)
        ? { type, order: fromRow(body as OrderRow) }
        : { type, changes: body }) as SaleEvent,
  );
}

/** 132 bits of SHA-256, so that a key of any length costs the same. */
export function encodeKey(scopedKey: string): string {
  return hash('sha256', scopedKey, 'base64url').slice(0, 22);
}

/** A member of the index by buyer. Members sort by buyer, then by order number. */
export function encodeBuyerOrder(buyerId: string, number: number): string {
  return `${buyerId}\0${String(number).padStart(10, '0')}`;
}

export function decodeBuyerOrder(member: string): { buyerId: string; number: number } {
  return { buyerId: member.slice(0, -11), number: Number(member.slice(-10)) };
}

/** The bound, for BYLEX, that follows all of a buyer's members. */
export function afterBuyer(buyerId: string): string {
  return `(${buyerId}\x01`;
}
