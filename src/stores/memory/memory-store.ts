/* eslint-disable @typescript-eslint/require-await -- The interface is asynchronous, and memory never waits. */
import { isLive } from '../../stock/rules/model.js';
import type { ReadSet } from '../../stock/rules/read-set.js';
import { workDueAt } from '../../stock/rules/waiting-list.js';
import type * as Store from '../../stock/store/store.js';
import { MemoryProduct } from './memory-product.js';
import { memoryMonitor, memoryRateCounter } from './memory-services.js';

/** A store inside one process, for tests. Its lists look at every product. */
export class MemoryStore implements Store.StockStore {
  readonly name = 'The memory store';
  readonly waitsForReplicas = false;
  readonly rateCounter = memoryRateCounter();
  readonly monitor = memoryMonitor();
  private readonly products = new Map<string, MemoryProduct>();
  private readonly deletedIds = new Set<string>();
  private readonly dueOffsets = { turn: 0, webhooks: 0 };

  async open(): Promise<void> {}
  async check(): Promise<void> {}
  async close(): Promise<void> {}

  read(readSets: ReadSet[]): Promise<Store.Snapshot>[] {
    return readSets.map(async (readSet) => this.find(readSet.productId).snapshot(readSet, Date.now()));
  }

  commit(commits: Store.Commit[]): Promise<Store.Verdict>[] {
    return commits.map(async ({ id, base, changes, notAfter }) => {
      const stored = this.find(base.productId);
      if (changes.kind === 'erase' && stored.incarnation !== base.incarnation) return 'applied';
      if (stored.hasPosition({ commitId: id, event: base.position.event + 1 })) return 'applied';
      if (stored.position.commitId !== base.position.commitId || stored.deleted !== base.deleted)
        return 'conflict';
      if (Date.now() > notAfter) return 'late';
      if (changes.kind === 'erase') {
        this.products.delete(base.productId);
        if (changes.keepsName) this.deletedIds.add(base.productId);
      } else {
        stored.write(id, base.now, changes);
        this.products.set(base.productId, stored);
        this.deletedIds.delete(base.productId);
      }
      return 'applied';
    });
  }

  async awaitDurable(): Promise<boolean> {
    return true;
  }

  getProducts(productIds: string[]): Promise<Store.ProductMeta>[] {
    return productIds.map(async (productId) => this.find(productId).meta(Date.now()));
  }

  async getParts(productId: string): ReturnType<Store.StockStore['getParts']> {
    const stored = this.find(productId);
    return { meta: stored.meta(Date.now()), ...stored.parts() };
  }

  async listProducts(afterId: string | null, limit: number): Promise<Store.ProductList> {
    const ids = [...this.products.keys()]
      .filter((id) => compareBytes(id, afterId ?? '') > 0)
      .sort(compareBytes);
    const items = await Promise.all(this.getProducts(ids.slice(0, limit)));
    return { items, next: ids.length > limit ? ids[limit - 1]! : null };
  }

  async listLiveProducts(limit: number): Promise<Store.ProductMeta[]> {
    return this.filter((stored, now) => isLive(stored.product!, now)).slice(0, limit);
  }

  async listOrders(
    productId: string,
    { after, limit, buyerId }: Store.OrderRange,
  ): ReturnType<Store.StockStore['listOrders']> {
    const stored = this.find(productId);
    const numbers =
      buyerId === undefined
        ? Array.from({ length: limit }, (_, i) => after + 1 + i)
        : (stored.orderNumbersByBuyer.get(buyerId) ?? []).filter((number) => number > after).slice(0, limit);
    const orders = numbers.flatMap((number) => stored.orders.get(number) ?? []);
    return { meta: stored.meta(Date.now()), anchor: stored.orders.get(after), orders };
  }

  async listIndex(
    productId: string,
    { prefix, after, limit }: Store.IndexRange,
  ): ReturnType<Store.StockStore['listIndex']> {
    const stored = this.find(productId);
    const all = [...stored.index].flatMap((member) =>
      member.startsWith(prefix) ? member.slice(prefix.length) : [],
    );
    const found = all.filter((rest) => compareBytes(rest, after) > 0).sort(compareBytes);
    return { meta: stored.meta(Date.now()), found: found.slice(0, limit) };
  }

  async getEntries(productId: string, buyerIds: string[]): ReturnType<Store.StockStore['getEntries']> {
    const stored = this.find(productId);
    const entries = buyerIds
      .flatMap((buyerId) => stored.entries.get(buyerId) ?? [])
      .map((entry) => ({
        entry,
        ahead: stored.ahead(entry),
        order: stored.orders.get(entry.orderNumber ?? 0),
      }));
    return { meta: stored.meta(Date.now()), entries };
  }

  async readEvents(
    productId: string,
    first: number,
    last: number,
  ): ReturnType<Store.StockStore['readEvents']> {
    const stored = this.find(productId);
    const commits = stored.log.slice(Math.max(0, stored.indexOfEvent(first)), stored.indexOfEvent(last) + 1);
    return { meta: stored.meta(Date.now()), commits };
  }

  async *auditPages(productId: string): AsyncIterable<Store.AuditPage> {
    yield* this.find(productId).auditPages(Date.now());
  }

  async dueWork(kind: Store.DueWork, limit: number): Promise<Store.ProductMeta[]> {
    const due = this.filter((stored, now) =>
      kind === 'turn'
        ? stored.lapsedHolds(now).length > 0 || workDueAt(stored.product!) <= now
        : stored.delivered < stored.position.event,
    );
    const offset = this.dueOffsets[kind] < due.length ? this.dueOffsets[kind] : 0;
    this.dueOffsets[kind] = offset + limit;
    return due.slice(offset, offset + limit);
  }

  async saveDelivery(productId: string, { expected, to, error }: Store.DeliveryUpdate): Promise<boolean> {
    const stored = this.products.get(productId);
    if (!stored?.hasPosition(to) || to.event > stored.position.event) return false;
    if (expected !== undefined && expected !== stored.delivered) return false;
    stored.delivered = to.event;
    stored.deliveryError = error;
    return true;
  }

  /** An empty product stands in for one that does not exist. */
  private find(productId: string): MemoryProduct {
    return this.products.get(productId) ?? new MemoryProduct(productId, this.deletedIds.has(productId));
  }

  private filter(matches: (stored: MemoryProduct, now: number) => boolean): Store.ProductMeta[] {
    const now = Date.now();
    return [...this.products.values()]
      .filter((stored) => matches(stored, now))
      .map((stored) => stored.meta(now));
  }
}

function compareBytes(a: string, b: string): number {
  return Buffer.compare(Buffer.from(a), Buffer.from(b));
}
