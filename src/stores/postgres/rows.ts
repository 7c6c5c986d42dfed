// The model as the SQL functions take it and give it.
import type { Metadata, OrderStatus } from '../../contract/views.js';
import type { Writes } from '../../stock/rules/decide.js';
import { isLive, MAX_ENTRY_QUANTITY } from '../../stock/rules/model.js';
import type {
  Buyer,
  Entry,
  Group,
  Instant,
  Order,
  OrderItem,
  Product,
  Variant,
} from '../../stock/rules/model.js';
import { RANK_LENGTH, workDueAt } from '../../stock/rules/waiting-list.js';
import {
  positionAfter,
  START,
  versionOf,
  type Commit,
  type Parts,
  type ProductMeta,
} from '../../stock/store/store.js';
import { readProduct, variantsToWrite } from '../old-products.js';

export interface MetaRow {
  now: Instant;
  stored?: Pick<ProductMeta, 'incarnation' | 'delivered' | 'deliveryError' | 'damaged'> & {
    id: string;
    version: string;
    eventCount: number;
    columns: Product;
    details: Partial<Product>;
  };
}

type VariantRow = [
  id: string,
  position: number,
  group: string | null,
  total: number,
  available: number,
  held: number,
  sold: number,
  price: number | null,
  details: Pick<Variant, 'firstStock'>,
];

export type PartsRow = [variants: VariantRow[] | null, groups: Group[] | null];
export type BuyerRow = [id: string, units: number, details: Partial<Buyer> | null];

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
  refundedAmount: number | null,
  refundedAt: Instant | null,
  events: number[] | null,
  details: Partial<Order> | null,
];

export type EntryRow = [
  number: number,
  buyerId: string,
  variantId: string | null,
  quantity: number,
  rank: string,
  enteredAt: Instant,
  orderNumber: number | null,
  maxAmount: number | null,
];

/** These fields have columns, by the same names in the SQL. All others go into `details`, so none can be dropped. */
const COLUMNS = {
  product:
    'total available held sold orderCount paused perBuyerLimit holdSeconds startsAt endsAt price currency definition',
  variant: 'id position group total available held sold price',
  order:
    'id number buyerId quantity status createdAt expiresAt reference items amount currency confirmedAt ' +
    'refundedQuantity writtenOffQuantity metadata entryNumber refundedAmount refundedAt events',
};
const [PRODUCT_COLUMNS, VARIANT_COLUMNS, ORDER_COLUMNS] = Object.values(COLUMNS).map(
  (names) => new Set(names.split(' ')),
) as [Set<string>, Set<string>, Set<string>];

const NO_PRODUCT = {
  product: undefined,
  position: START,
  incarnation: '',
  delivered: 0,
  deliveryError: null,
};

export function decodeMeta({ now, stored }: MetaRow, productId = stored!.id): ProductMeta {
  if (!stored) return { productId, now, ...NO_PRODUCT, deleted: false, damaged: false };
  const { incarnation, delivered, deliveryError, damaged, eventCount } = stored;
  const { product, unsavedVariants } = readProduct(
    Object.assign(withoutNulls(stored.columns), stored.details) as Product,
    eventCount,
  );
  const position = { commitId: stored.version, event: eventCount };
  return {
    productId,
    now,
    product,
    unsavedVariants,
    deleted: false,
    position,
    incarnation,
    delivered,
    deliveryError,
    damaged,
  };
}

export function decodeParts([variantRows, groups]: PartsRow): Parts {
  const variants = variantRows?.map(([id, position, group, total, available, held, sold, price, details]) => {
    return {
      id,
      position,
      group: group ?? undefined,
      total,
      available,
      held,
      sold,
      price: price ?? undefined,
      ...details,
    };
  });
  return { variants: variants ?? [], groups: groups ?? [] };
}

export function decodeBuyers(rows: BuyerRow[]): Map<string, Buyer> {
  return new Map(rows.map(([id, units, details]) => [id, { units, ...details }]));
}

export function decodeOrder(row: OrderRow): Order {
  const [id, number, buyerId, quantity, status, createdAt, expiresAt, reference, itemRows, ...optional] = row;
  const [
    amount,
    currency,
    confirmedAt,
    refundedQuantity,
    writtenOffQuantity,
    metadata,
    entryNumber,
    ...newer
  ] = optional;
  const [refundedAmount, refundedAt, events, details] = newer;
  const items = itemRows && itemRows.map(decodeItem);
  return {
    ...{ id, number, buyerId, quantity, status, createdAt, expiresAt, reference },
    ...withoutNulls({ items, amount, currency, confirmedAt, metadata, entryNumber, events }),
    ...withoutNulls({ refundedQuantity, writtenOffQuantity, refundedAmount, refundedAt }),
    ...details,
  };
}

function decodeItem([variantId, quantity, price, refundedQuantity, writtenOffQuantity]: ItemRow): OrderItem {
  return { variantId, quantity, ...withoutNulls({ price, refundedQuantity, writtenOffQuantity }) };
}

export function decodeEntry(row: EntryRow): Entry {
  const [number, buyerId, variantId, quantity, rank, enteredAt, orderNumber, maxAmount] = row;
  return {
    number,
    buyerId,
    variantId,
    quantity,
    maxAmount: maxAmount ?? undefined,
    rank,
    enteredAt,
    orderNumber,
  };
}

/** The columns' types let through values that no commit writes. */
export function isReadable({ quantity, rank, enteredAt }: Entry): boolean {
  return quantity <= MAX_ENTRY_QUANTITY && rank.length === RANK_LENGTH && enteredAt !== null;
}

/** A change for `apply_commits`. Free text goes in as JSON within JSON, because jsonb refuses some of it. */
export function encodeCommit(commit: Commit): object {
  const { id, base, changes, notAfter } = commit;
  const { productId, position, incarnation } = base;
  const head = {
    productId,
    id,
    notAfter,
    incarnation,
    versionRead: versionOf(base),
    firstEvent: position.event + 1,
  };
  if (changes.kind === 'erase') return { ...head, keepsName: changes.keepsName };
  const { product } = changes;
  const eventCount = positionAfter(commit).event;
  let firstHoldAt = Infinity;
  for (const { status, expiresAt } of changes.orders.values())
    if (status === 'held') firstHoldAt = Math.min(firstHoldAt, expiresAt!);
  // Node 20 takes microseconds for each field that follows a spread.
  return Object.assign(head, {
    at: base.now,
    eventCount,
    // A rehearsal's webhooks count as delivered from the start.
    delivered: product.rehearsal && eventCount,
    // Infinity becomes null. The end time is left out of `hasUnitsLeft`, because the SQL keeps it apart.
    product: Object.assign(toRow(product, PRODUCT_COLUMNS), {
      firstHoldAt,
      workDueAt: workDueAt(product),
      hasUnitsLeft: isLive(product, -Infinity),
    }),
    variants: listOf(variantsToWrite(base, changes), (variant) => toRow(variant, VARIANT_COLUMNS)),
    groups: listOf(changes.groups, ([id, group]) => [id, JSON.stringify(group)]),
    orders: listOf(changes.orders.values(), (order) => {
      const row = toRow(order, ORDER_COLUMNS);
      return order.metadata ? { ...row, metadata: JSON.stringify(order.metadata) } : row;
    }),
    keys: listOf(changes.keys, (pair) => pair),
    index: listOf(changes.index, (pair) => pair),
    buyers: listOf(changes.buyers, ([id, { units, ...details }]) =>
      Object.keys(details).length > 0 ? [id, units, JSON.stringify(details)] : [id, units],
    ),
    entries: changes.entries.size > 0 ? encodeEntries(changes) : undefined,
  });
}

function toRow(record: object, columns: Set<string>): object {
  const row: Record<string, unknown> = {};
  let details: Record<string, unknown> | undefined;
  for (const name in record) {
    const value = record[name as keyof object];
    if (value !== undefined) (columns.has(name) ? row : (details ??= {}))[name] = value;
  }
  row.details = details && JSON.stringify(details);
  return row;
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
  const kept: Partial<Fields> = {};
  for (const name in fields) if (fields[name] !== null) kept[name] = fields[name];
  return kept as never;
}

/** Undefined in place of an empty list. */
function listOf<Item>(items: Iterable<Item>, encode: (item: Item) => object): object[] | undefined {
  const list = Array.from(items, encode);
  return list.length > 0 ? list : undefined;
}
