import { hash } from 'node:crypto';
import { ORDER_STATUSES, type OrderStatus } from '../../contract/views.js';
import { detailsOf, orderNumber } from '../../stock/rules/model.js';
import type { Entry, EntryGroup, Order, OrderDetails, Product, SaleEvent } from '../../stock/rules/model.js';
import { NewerFormatError } from '../../stock/store/errors.js';

/** The newest version of everything in this file and in keys.ts. */
export const NEWEST_FORMAT = 2;
/** Release 1.0 refuses to start on any other, so the deployment's own mark stays at this. */
export const FIRST_FORMAT = 1;

/** A product moves to format 2, for good, when it first uses something that release 1.0 would not honour. */
export function needsFormat2({
  variants,
  waitingList,
  hasOrderDetails,
  currency,
  metadata,
  requires,
}: Product): boolean {
  return Boolean(variants ?? waitingList ?? hasOrderDetails ?? currency ?? metadata ?? requires);
}

export function checkFormat(found: string | null | undefined): void {
  if (found && !(Number(found) <= NEWEST_FORMAT)) throw new NewerFormatError('Redis', found, NEWEST_FORMAT);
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
  details?: OrderDetails,
];

type EntryEventRow = [number: number, buyerId: string, variantId: string | null, quantity: number];

function toRow(order: Order): OrderRow {
  const { id, buyerId, quantity, status, createdAt, expiresAt, reference } = order;
  const row: OrderRow = [id, buyerId, quantity, status, createdAt, expiresAt, reference];
  const details = detailsOf(order);
  if (details) row.push(details);
  return row;
}

function fromRow([id, buyerId, quantity, status, createdAt, expiresAt, reference, details]: OrderRow): Order {
  return {
    id,
    number: orderNumber(id),
    buyerId,
    quantity,
    status,
    createdAt,
    expiresAt,
    reference,
    ...details,
  };
}

export function encodeOrder(order: Order): string {
  return JSON.stringify(toRow(order));
}

/**
 * The field, among the idempotency keys, of a reference that was added to a confirmed order. Release 1.0's
 * audit demands that a row equals the order's last event, and adding a reference is no event of the order.
 */
export function referenceField(number: number): string {
  return `ref:${number}`;
}

export function decodeOrder(text: string, addedReference?: string | null): Order {
  try {
    const order = fromRow(JSON.parse(text) as OrderRow);
    order.reference ??= addedReference ?? null;
    if (order.number > 0 && order.quantity > 0 && ORDER_STATUSES.includes(order.status)) return order;
    throw new Error('Its id, quantity or status is not valid');
  } catch (error) {
    throw new Error(`A stored order cannot be read: ${JSON.stringify(text.slice(0, 40))}`, { cause: error });
  }
}

/** Words, not JSON: this keeps a usual entry within 44 bytes, where Redis's allocator has a step. 0 is no order. */
export function encodeEntry({ number, quantity, rank, enteredAt, orderNumber, variantId }: Entry): string {
  return `${number} ${quantity} ${rank} ${enteredAt.toString(36)} ${orderNumber ?? 0} ${variantId ?? ''}`;
}

export function decodeEntry(buyerId: string, text: string): Entry {
  const [, number, quantity, rank, enteredAt, orderNumber, variantId] =
    /^(\d+) (\d+) (\w{16}) (\w+) (\d+) (.*)$/.exec(text) ?? [];
  if (rank === undefined) throw new Error(`The stored entry of ${JSON.stringify(buyerId)} cannot be read`);
  return {
    number: Number(number),
    buyerId,
    variantId: variantId || null,
    quantity: Number(quantity),
    rank,
    enteredAt: parseInt(enteredAt!, 36),
    orderNumber: Number(orderNumber) || null,
  };
}

/** What the members of one group start with in the index of waiting entries. */
export function groupPrefix({ variantId, quantity }: Omit<EntryGroup, 'count'>): string {
  return `${variantId ?? ''}\0${quantity.toString(36)}`;
}

/** A member of the index of waiting entries. Members sort by group, then by rank. */
export function encodeWaiting(entry: Entry): string {
  return groupPrefix(entry) + entry.rank + entry.buyerId;
}

/** Each is its type and its body. A draw can have a million new entries, so theirs is the body alone. */
export function encodeEvents(events: SaleEvent[]): string {
  return JSON.stringify(
    events.map((event) => (event.type === 'entry.created' ? bodyOf(event) : [event.type, bodyOf(event)])),
  );
}

function bodyOf(event: SaleEvent): OrderRow | EntryEventRow | object {
  if ('order' in event) return toRow(event.order);
  if ('changes' in event) return event.changes;
  const { number, buyerId, variantId, quantity } = event.entry;
  return [number, buyerId, variantId, quantity];
}

export function decodeEvents(text: string): SaleEvent[] {
  return (JSON.parse(text) as ([string, object] | EntryEventRow)[]).map((stored) => {
    const [type, body] = stored.length === 2 ? stored : ['entry.created', stored];
    if (!Array.isArray(body)) return { type, changes: body };
    if (type.startsWith('order.')) return { type, order: fromRow(body as OrderRow) };
    const [number, buyerId, variantId, quantity] = body as EntryEventRow;
    return { type, entry: { number, buyerId, variantId, quantity } };
  }) as SaleEvent[];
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
