// The model as the SQL functions take it and give it.
import type { Metadata, OrderStatus } from '../../contract/views.js';
import type { Writes } from '../../stock/rules/decide.js';
import {
  isLive,
  type Entry,
  type Instant,
  type Order,
  type OrderItem,
  type Product,
  type Variant,
} from '../../stock/rules/model.js';
import { listDueAt } from '../../stock/rules/waiting-list.js';
import { positionAfter, START, type Commit, type ProductMeta } from '../../stock/store/store.js';

export interface MetaRow {
  now: Instant;
  stored?: Pick<ProductMeta, 'incarnation' | 'delivered' | 'deliveryError' | 'damaged'> & {
    id: string;
    version: string;
    eventCount: number;
    columns: Product;
    price: number | null;
    currency: string | null;
    details: Partial<Product>;
    variants: Variant[] | null;
  };
}

type ItemRow = [
  variantId: string,
  quantity: number,
  price: number | null,
  refunded: number | null,
  writtenOff: number | null,
];

export type OrderRow = [
  id: string,
  number: number,
  buyerId: string | null,
  quantity: number,
  status: OrderStatus,
  createdAt: Instant,
  expiresAt: Instant | null,
  reference: string | null,
  items: ItemRow[] | null,
  amount: number | null,
  currency: string | null,
  confirmedAt: Instant | null,
  refundedQuantity: number | null,
  writtenOffQuantity: number | null,
  metadata: Metadata | null,
  entryNumber: number | null,
];

export type EntryRow = [
  number: number,
  buyerId: string,
  variantId: string | null,
  quantity: number,
  rank: string,
  enteredAt: Instant,
  orderNumber: number | null,
];

export function decodeMeta({ now, stored }: MetaRow, productId = stored!.id): ProductMeta {
  if (!stored) {
    return {
      productId,
      now,
      product: undefined,
      position: START,
      incarnation: '',
      delivered: 0,
      deliveryError: null,
      damaged: false,
    };
  }
  const { incarnation, delivered, deliveryError, damaged, price, currency, variants } = stored;
  const product = { ...stored.columns, ...stored.details, ...withoutNulls({ price, currency, variants }) };
  const position = { commitId: stored.version, event: stored.eventCount };
  return { productId, now, product, position, incarnation, delivered, deliveryError, damaged };
}

export function decodeOrder(row: OrderRow): Order {
  const [id, number, buyerId, quantity, status, createdAt, expiresAt, reference, itemRows, ...optional] = row;
  const order = { id, number, buyerId, quantity, status, createdAt, expiresAt, reference };
  if (itemRows === null && optional.every((value) => value === null)) return order;
  const [amount, currency, confirmedAt, refundedQuantity, writtenOffQuantity, metadata, entryNumber] =
    optional;
  const items = itemRows && itemRows.map(decodeItem);
  return {
    ...order,
    ...withoutNulls({
      items,
      amount,
      currency,
      confirmedAt,
      refundedQuantity,
      writtenOffQuantity,
      metadata,
      entryNumber,
    }),
  };
}

function decodeItem([variantId, quantity, price, refundedQuantity, writtenOffQuantity]: ItemRow): OrderItem {
  return { variantId, quantity, ...withoutNulls({ price, refundedQuantity, writtenOffQuantity }) };
}

export function decodeEntry([
  number,
  buyerId,
  variantId,
  quantity,
  rank,
  enteredAt,
  orderNumber,
]: EntryRow): Entry {
  return { number, buyerId, variantId, quantity, rank, enteredAt, orderNumber };
}

/** The first argument of `apply_commit`. Free text goes in as JSON within JSON, because jsonb refuses some of it. */
export function encodeCommit(commit: Commit): object {
  const { id, base, changes, notAfter } = commit;
  const { productId, position, incarnation } = base;
  const head = {
    productId,
    id,
    notAfter,
    incarnation,
    versionRead: position.commitId,
    firstEvent: position.event + 1,
  };
  if (changes.kind === 'erase') return head;
  const orders = [...changes.orders.values()].map((order) =>
    order.metadata ? { ...order, metadata: JSON.stringify(order.metadata) } : order,
  );
  return {
    ...head,
    at: base.now,
    eventCount: positionAfter(commit).event,
    definition: base.product ? undefined : JSON.stringify(changes.product.definition),
    product: encodeProduct(changes.product),
    variants: unlessEmpty(changedVariants(base.product, changes.product)),
    orders: unlessEmpty(orders),
    keys: unlessEmpty([...changes.keys]),
    buyers: unlessEmpty([...changes.buyers]),
    entries: changes.entries.size > 0 ? encodeEntries(changes) : undefined,
  };
}

function encodeProduct(product: Product): object {
  const {
    total,
    available,
    held,
    sold,
    orderCount,
    paused,
    perBuyerLimit,
    holdSeconds,
    startsAt,
    endsAt,
    ...others
  } = product;
  const { price, currency } = product;
  // A column cannot tell a price that was cleared from one that was never set, so `details` keeps the null.
  const details = {
    ...others,
    definition: undefined,
    variants: undefined,
    price: onlyNull(price),
    currency: onlyNull(currency),
  };
  return {
    ...{
      total,
      available,
      held,
      sold,
      orderCount,
      paused,
      perBuyerLimit,
      holdSeconds,
      startsAt,
      endsAt,
      price,
      currency,
    },
    details: JSON.stringify(details),
    // Infinity becomes null.
    listDueAt: listDueAt(product),
    // The end time is left out here, because the SQL keeps it apart.
    hasUnitsLeft: isLive(product, -Infinity),
  };
}

/** Variants are only ever added at the end, so a position always means the same one. */
function changedVariants(before: Product | undefined, after: Product): object[] {
  return (after.variants ?? []).flatMap((variant, position) => {
    const old = before?.variants?.[position];
    const same = (['total', 'available', 'held', 'sold', 'price'] as const).every(
      (name) => old?.[name] === variant[name],
    );
    return same ? [] : { ...variant, position };
  });
}

function encodeEntries({ entries }: Writes): { removed: Entry[]; added: Entry[] } {
  const changes = [...entries.values()];
  return {
    removed: changes.flatMap(({ before }) => before ?? []),
    added: changes.flatMap(({ after }) => after ?? []),
  };
}

function withoutNulls<Fields extends object>(
  fields: Fields,
): { [Name in keyof Fields]?: NonNullable<Fields[Name]> } {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== null)) as never;
}

function onlyNull(value: unknown): null | undefined {
  return value === null ? null : undefined;
}

function unlessEmpty<Item>(items: Item[]): Item[] | undefined {
  return items.length > 0 ? items : undefined;
}
