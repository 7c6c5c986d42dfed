import { hash } from 'node:crypto';
import { ORDER_STATUSES, type OrderStatus } from '../../contract/views.js';
import { MAX_ENTRY_QUANTITY, orderNumber } from '../../stock/rules/model.js';
import type { Buyer, Entry, Group, Order, SaleEvent, Variant } from '../../stock/rules/model.js';
import { NewerFormatError } from '../../stock/store/errors.js';
import { START, type Parts, type ProductMeta } from '../../stock/store/store.js';
import { readProduct, type OldProduct } from '../old-products.js';

/** The version of everything in this file and in keys.ts. Only this one is written, and each earlier one is read. */
export const NEWEST_FORMAT = 3;

export function checkFormat(found: string | null | undefined): void {
  if (found && !(Number(found) <= NEWEST_FORMAT)) throw new NewerFormatError('Redis', found, NEWEST_FORMAT);
}

/** Redis's time, how many of the product's keys exist, and the fields of its hash. */
export type MetaReply = [now: number, keyCount: number, fields: string[]];

export function decodeMeta(productId: string, [now, keyCount, fields]: MetaReply): ProductMeta {
  const stored: Record<string, string | undefined> = {};
  for (let i = 0; i < fields.length; i += 2) stored[fields[i]!] = fields[i + 1];
  checkFormat(stored.format);
  const deleted = stored.version === 'deleted' && keyCount === 1;
  const event = Number(stored.eventCount ?? 0);
  const read =
    stored.state && orUnreadable(() => readProduct(JSON.parse(stored.state!) as OldProduct, event));
  const { product, unsavedVariants } = typeof read === 'object' ? read : {};
  return {
    productId,
    now,
    product,
    unsavedVariants,
    deleted,
    position: deleted ? START : { commitId: stored.version ?? '', event },
    incarnation: stored.origin ?? '',
    delivered: Number(stored.delivered ?? 0),
    deliveryError: stored.deliveryError ?? null,
    damaged: keyCount !== Number(stored.keyCount ?? 0) || (keyCount > 0 && !product && !deleted),
  };
}

export function orUnreadable<Value>(decode: () => Value): Value | 'unreadable' {
  try {
    return decode();
  } catch {
    return 'unreadable';
  }
}

/** A field and a value of the hash of variants and groups. The first line lets read.lua find a variant's group. */
export function encodePart(part: Variant | Group): [field: string, value: string] {
  const [kind, group = ''] = 'total' in part ? ['v', part.group] : ['g'];
  return [kind + part.id, `${group}\n${JSON.stringify(part)}`];
}

export function decodeParts(texts: string[] = []): Parts {
  const parts: Parts = { variants: [], groups: [] };
  for (const text of texts) {
    const part = orUnreadable(() => JSON.parse(text.slice(text.indexOf('\n'))) as Variant | Group | null);
    if (typeof part !== 'object' || typeof part?.id !== 'string') continue;
    if ('total' in part) parts.variants.push(part);
    else parts.groups.push(part);
  }
  return parts;
}

/** Most buyers have nothing but a number of units. */
export function encodeBuyer(buyer: Buyer): string {
  return Object.keys(buyer).length === 1 ? String(buyer.units) : JSON.stringify(buyer);
}

/** `texts` has a buyer's record for each id, or no text where there is none. */
export function decodeBuyers(
  buyerIds: string[],
  texts: unknown[],
  into = new Map<string, Buyer>(),
): Map<string, Buyer> {
  texts.forEach((text, i) => {
    if (typeof text !== 'string') return;
    const buyer = text[0] === '{' ? orUnreadable(() => JSON.parse(text) as Buyer) : 'unreadable';
    into.set(buyerIds[i]!, buyer === 'unreadable' ? { units: Number(text) } : buyer);
  });
  return into;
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
  details?: Partial<Order> | null,
  events?: number[],
];

type EntryEventRow = [
  number: number,
  buyerId: string,
  variantId: string | null,
  quantity: number,
  maxAmount?: number,
];

function toRow(order: Order): OrderRow {
  // The details are all other fields, so that a new one cannot be dropped. The number is in the id.
  const {
    id,
    number: _number,
    buyerId,
    quantity,
    status,
    createdAt,
    expiresAt,
    reference,
    events,
    ...details
  } = order;
  const row: OrderRow = [id, buyerId, quantity, status, createdAt, expiresAt, reference];
  const hasDetails = Object.values(details).some((value) => value !== undefined);
  if (hasDetails || events) row.push(hasDetails ? details : null);
  if (events) row.push(events);
  return row;
}

function fromRow([
  id,
  buyerId,
  quantity,
  status,
  createdAt,
  expiresAt,
  reference,
  details,
  events,
]: OrderRow): Order {
  const number = orderNumber(id);
  return { id, number, buyerId, quantity, status, createdAt, expiresAt, reference, ...details, events };
}

export function encodeOrder(order: Order): string {
  return JSON.stringify(toRow(order));
}

/** The field, among the idempotency keys, in which format 2 kept a reference that was added to a confirmed order. */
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
export function encodeEntry(entry: Entry): string {
  const { number, quantity, rank, enteredAt, maxAmount, orderNumber, variantId } = entry;
  const most = maxAmount === undefined ? '' : `/${maxAmount.toString(36)}`;
  return `${number} ${quantity} ${rank} ${enteredAt.toString(36)}${most} ${orderNumber ?? 0} ${variantId ?? ''}`;
}

export function decodeEntry(buyerId: string, text: string): Entry {
  const [, number, quantity, rank, enteredAt, maxAmount, orderNumber, variantId] =
    /^(\d+) (\d+) (\w{16}) (\w+)(?:\/(\w+))? (\d+) (.*)$/.exec(text) ?? [];
  if (rank === undefined || Number(quantity) > MAX_ENTRY_QUANTITY)
    throw new Error(`The stored entry of ${JSON.stringify(buyerId)} cannot be read`);
  return {
    number: Number(number),
    buyerId,
    variantId: variantId || null,
    quantity: Number(quantity),
    maxAmount: maxAmount === undefined ? undefined : parseInt(maxAmount, 36),
    rank,
    enteredAt: parseInt(enteredAt!, 36),
    orderNumber: Number(orderNumber) || null,
  };
}

/** What the members of one queue start with in the index of waiting entries. */
export function queuePrefix({ variantId, quantity }: Pick<Entry, 'variantId' | 'quantity'>): string {
  return `${variantId ?? ''}\0${quantity.toString(36)}`;
}

/** A member of the index of waiting entries. Members sort by queue, then by rank. */
export function encodeWaiting(entry: Entry): string {
  return queuePrefix(entry) + entry.rank + entry.buyerId;
}

/** Its other fields, or its actor if that is the only one. */
type Extras = Partial<SaleEvent> | string;
type StoredEvent = [type: string, body: object, Extras?] | EntryEventRow;

/** Each is its type, its body and its extras. A draw can have a million new entries, so a buyer's is the body alone. */
export function encodeEvents(events: SaleEvent[]): string {
  return JSON.stringify(
    events.map((event): StoredEvent => {
      const { type, actor, reason } = event;
      const refund = 'order' in event ? event.refund : undefined;
      const extras = (reason ?? refund) === undefined ? actor : { actor, reason, refund };
      const body = bodyOf(event);
      // Format 2 has this short form too, with no fifth value, for an entry of any actor.
      if (type === 'entry.created' && extras === 'buyer') return body as EntryEventRow;
      return extras === undefined ? [type, body] : [type, body, extras];
    }),
  );
}

function bodyOf(event: SaleEvent): OrderRow | EntryEventRow | object {
  if ('order' in event) return toRow(event.order);
  if ('changes' in event) return event.changes;
  const { number, buyerId, variantId, quantity, maxAmount } = event.entry;
  return [number, buyerId, variantId, quantity, maxAmount];
}

export function decodeEvents(text: string): SaleEvent[] {
  return (JSON.parse(text) as StoredEvent[]).map((stored) => {
    const [type, body, extras] =
      stored.length > 3 ? ['entry.created', stored, stored.length > 4 ? 'buyer' : undefined] : stored;
    const event = { type, ...(typeof extras === 'string' ? { actor: extras } : (extras as object)) };
    if (!Array.isArray(body)) return { ...event, changes: body };
    if ((type as string).startsWith('order.')) return { ...event, order: fromRow(body as OrderRow) };
    const [number, buyerId, variantId, quantity, maxAmount] = body as EntryEventRow;
    return { ...event, entry: { number, buyerId, variantId, quantity, maxAmount: maxAmount ?? undefined } };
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
