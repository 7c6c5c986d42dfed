import type { Changes } from '../rules/decide.js';
import type { Buyer, Entry, Group, Instant, Order, Product, SaleEvent, Variant } from '../rules/model.js';
import type { ReadSet, Records, State } from '../rules/read-set.js';
import type { RateCounter, StoreMonitor } from './services.js';

/** A place in a product's event log. It names its commit, so no rollback or re-created product shares it. */
export interface Position {
  commitId: string;
  event: number;
}

/** The position before the first event, which is also that of a product that does not exist. */
export const START: Position = { commitId: '', event: 0 };

/** An event's id is also the cursor that resumes after it. */
export function eventId({ event, commitId }: Position): string {
  return `e${event}-${commitId}`;
}

export function positionOf(id: string): Position | undefined {
  const [, event, commitId] = /^e(\d{1,15})-(\w+)$/.exec(id) ?? [];
  return commitId === undefined ? undefined : { event: Number(event), commitId };
}

/** What every read returns beside its own data, from the same snapshot. */
export interface ProductMeta {
  productId: string;
  /** The store's clock, which is the only one that decides anything. */
  now: Instant;
  product: Product | undefined;
  /** All the variants of a product that an earlier release stored. Its next commit writes them as records. */
  unsavedVariants?: Variant[];
  /** There is no product, but the name of a deleted one is kept. Only a turn's read must say so. */
  deleted: boolean;
  /** The last event. Its commit's id is the product's version. */
  position: Position;
  /** Tells this product from an earlier one of the same name. It is empty if there is no product. */
  incarnation: string;
  /** How many events have gone out as webhooks. */
  delivered: number;
  /** Why the next webhook has not gone out, as the deliverer wrote it down. */
  deliveryError: string | null;
  /** Some of what the last commit left is gone or unreadable. */
  damaged: boolean;
}

export interface Snapshot {
  meta: ProductMeta;
  state: State;
}

/** In no particular order. One that cannot be read is left out. */
export interface Parts {
  variants: Variant[];
  groups: Group[];
}

export function snapshotOf(meta: ProductMeta, records: Omit<Records, keyof Parts>, parts: Parts): Snapshot {
  const { product, unsavedVariants, deleted, damaged, position, delivered } = meta;
  const byId = <Part extends Group>(all: Part[]): Map<string, Part> =>
    new Map(all.map((one) => [one.id, one]));
  const state: State = {
    product,
    deleted,
    damaged,
    eventCount: position.event,
    lastEventId: eventId(position),
    delivered,
    ...records,
    variants: byId(unsavedVariants ?? parts.variants),
    groups: byId(parts.groups),
    allVariants: records.allVariants || !!unsavedVariants,
  };
  return { meta, state };
}

/** What a commit expects the product's version to be. A name that is kept has one of its own. */
export function versionOf({ deleted, position }: ProductMeta): string {
  return deleted ? 'deleted' : position.commitId;
}

/** One batch's changes. A commit can be sent any number of times, and takes effect at most once. */
export interface Commit {
  /** Random. It becomes the product's version. */
  id: string;
  /** The read on which the changes were decided. Its `now` is the time of their events. */
  base: ProductMeta;
  changes: Changes;
  notAfter: Instant;
}

/**
 * - `applied`: now or by an earlier copy, even if others have committed since.
 * - `conflict`: the product is no longer as it was read. Nothing was written.
 * - `late`: `notAfter` has passed. Nothing was written.
 * - `unknown`: it was sent and no reply came, so it may still be applied.
 */
export type Verdict = 'applied' | 'conflict' | 'late' | 'unknown';

export interface ProductList {
  /** Damaged products are among them. */
  items: ProductMeta[];
  /** The id after which the next page starts, or null at the end. */
  next: string | null;
  /** Why some products could not be read, such as a shard that is down. */
  failure?: Error;
}

export interface OrderRange {
  /** An order's number, or 0 to begin with the first. */
  after: number;
  limit: number;
  buyerId?: string;
}

export interface IndexRange {
  prefix: string;
  /** The last that the page before found, or ''. */
  after: string;
  limit: number;
}

export interface StoredEntry {
  entry: Entry;
  /** For a waiting entry: how many entries of a lower rank wait for the same variant. */
  ahead: number;
  /** The order that it won. */
  order: Order | undefined;
}

export interface LoggedCommit {
  commitId: string;
  at: Instant;
  firstEvent: number;
  /** Throws if what is stored cannot be read. */
  events(): SaleEvent[];
}

/** `turn`: a hold has lapsed, or `workDueAt` has come. `webhooks`: some events have not been delivered. */
export type DueWork = 'turn' | 'webhooks';

export interface DeliveryUpdate {
  /** The update applies only while `delivered` is still this. */
  expected?: number;
  /** The last event that counts as delivered. The update applies only if the log has it. */
  to: Position;
  error: string | null;
}

/** What the audit compares with the events. Each page is a snapshot of its own. */
export type AuditPage = { meta: ProductMeta } & (
  | {
      kind: 'counts';
      orders: number;
      holds: number;
      ordersWithBuyer: number;
      entries: number;
      waitingEntries: number;
      lastCommitAtEvent: number;
      keys: number;
      parts: Parts;
    }
  | {
      kind: 'orders';
      orders: { number: number; order: Order | 'missing' | 'unreadable'; lapsesAt: Instant | null }[];
    }
  /** Orders by buyer and then by number. `totals` covers their buyers, and the last buyer of the page before. */
  | { kind: 'buyers'; orders: { buyerId: string; number: number }[]; totals: Map<string, Buyer> }
  | { kind: 'buyersWithoutOrders'; buyers: Map<string, Buyer> }
  /** `listed` says that the entry is in the index from which the list is served. An entry may come twice. */
  | { kind: 'entries'; entries: { buyerId: string; entry: Entry | 'unreadable'; listed: boolean }[] }
);

export interface StoreOptions {
  url: string;
  /** The variable or option that gave the URL, for messages. */
  urlName: string;
  keyPrefix: string;
  /** How many Redis replicas must have a commit before it is shown. The default is all of them. */
  minReplicas?: number;
  skipDurabilityCheck?: boolean;
  onReplicaWait?: (ms: number) => void;
}

/**
 * Where stock, orders and events live. A store holds no rule of the sale. When its server cannot be asked, a
 * call rejects with a `busy` SeckillError and has written nothing. Any other error is a bug or corrupt data.
 */
export interface StockStore {
  /** What messages call it, such as "Redis". */
  readonly name: string;
  /** Whether `awaitDurable` has anything to wait for. */
  readonly waitsForReplicas: boolean;
  /** Which replica is missing and how to go on without it, if that is why `awaitDurable` failed. */
  readonly replicaFault?: string;
  readonly rateCounter: RateCounter;
  readonly monitor: StoreMonitor;

  /** One try to connect and prepare the store. A NewerFormatError means that no further try will help. */
  open(): Promise<void>;
  /** Rejects unless this instance could sell right now. */
  check(): Promise<void>;
  close(): Promise<void>;

  /** One atomic snapshot for each product. They share round trips, but each succeeds or fails alone. */
  read(readSets: ReadSet[]): Promise<Snapshot>[];
  /** Sends each commit once. They share round trips, but each is atomic and succeeds or fails alone. */
  commit(commits: Commit[]): Promise<Verdict>[];
  /** Whether no failover can undo the log up to `position`, and these idempotency keys are unused. It never rejects. */
  awaitDurable(productId: string, position: Position, unusedKeys?: string[]): Promise<boolean>;

  getProducts(productIds: string[]): Promise<ProductMeta>[];
  getParts(productId: string): Promise<Parts & { meta: ProductMeta }>;
  /** In the order of the ids' UTF-8 bytes. A page may be short before the end. */
  listProducts(afterId: string | null, limit: number): Promise<ProductList>;
  /** Products for which `isLive` holds, at a cost that does not grow with the finished ones. */
  listLiveProducts(limit: number): Promise<ProductMeta[]>;
  /** Oldest first. `anchor` is the order numbered `after`, whoever its buyer is. */
  listOrders(
    productId: string,
    range: OrderRange,
  ): Promise<{ meta: ProductMeta; anchor?: Order; orders: Order[] }>;
  /** What follows `prefix` in the members of the product's index that start with it, in the order of their bytes. */
  listIndex(productId: string, range: IndexRange): Promise<{ meta: ProductMeta; found: string[] }>;
  /** The entries of those of these buyers, at most 100, who have one. Its cost does not grow with the list. */
  getEntries(productId: string, buyerIds: string[]): Promise<{ meta: ProductMeta; entries: StoredEntry[] }>;
  /** The whole commits that hold the events from `first` to `last`. An earlier one may lead them. */
  readEvents(
    productId: string,
    first: number,
    last: number,
  ): Promise<{ meta: ProductMeta; commits: LoggedCommit[] }>;
  /** The counts come first, then all orders, all buyers and all entries. */
  auditPages(productId: string): AsyncIterable<AuditPage>;

  /** About `limit` undamaged products that have such work now. Successive calls go round all of them. */
  dueWork(kind: DueWork, limit: number): Promise<ProductMeta[]>;
  /** Sets the webhook cursor, forward or back. It works while the store is full. False if it did not apply. */
  saveDelivery(productId: string, update: DeliveryUpdate): Promise<boolean>;
}

/** The interface doubles as its own injection token. */
export const StockStore = Symbol('StockStore');

/** Where the log ends once the commit is applied. */
export function positionAfter({ id, base, changes }: Commit): Position {
  return changes.kind === 'erase'
    ? START
    : { commitId: id, event: base.position.event + changes.events.length };
}
