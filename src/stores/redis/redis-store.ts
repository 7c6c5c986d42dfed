import { afterPrefix, type ReadSet } from '../../stock/rules/read-set.js';
import type { RateCounter, StoreMonitor } from '../../stock/store/services.js';
import type * as Store from '../../stock/store/store.js';
import { auditPages } from './audit-pages.js';
import { Catalogue } from './catalogue.js';
import { incarnationOf, sendErasure, sendWrites } from './commit.js';
import { StoreConnection } from './connection.js';
import { RedisDoctor } from './doctor/examine.js';
import { getEntries } from './entries.js';
import { readEvents, saveDelivery } from './event-log.js';
import { decodeParts } from './format.js';
import { listOrders } from './orders.js';
import { ProductIndexes } from './product-indexes.js';
import { redisMonitor, redisRateCounter } from './redis-services.js';
import { Replicas } from './replicas.js';
import { readSnapshots } from './snapshot.js';

const CONNECT_MS = 1000;

/** The store on Redis, Sentinel or Cluster. docs/architecture.md describes its keys. */
export class RedisStore implements Store.StockStore {
  readonly name = 'Redis';
  readonly rateCounter: RateCounter;
  readonly monitor: StoreMonitor;
  private readonly redis: StoreConnection;
  private readonly catalogue: Catalogue;
  private readonly indexes: ProductIndexes;
  private readonly doctor: RedisDoctor;
  private readonly replicas: Replicas;

  constructor(options: Store.StoreOptions) {
    this.redis = new StoreConnection(options);
    this.catalogue = new Catalogue(this.redis);
    this.indexes = new ProductIndexes(this.redis, this.catalogue);
    this.doctor = new RedisDoctor(this.redis);
    this.replicas = new Replicas(this.redis, this.doctor);
    this.rateCounter = redisRateCounter(this.redis);
    this.monitor = redisMonitor(this.redis, this.doctor);
  }

  get waitsForReplicas(): boolean {
    return this.doctor.waitsForReplicas;
  }

  get replicaFault(): string | undefined {
    return this.replicas.fault;
  }

  async open(): Promise<void> {
    await this.redis.ready(CONNECT_MS);
    await this.doctor.open();
  }

  check(): Promise<void> {
    return this.doctor.watch.check(this.doctor.examine(0)).catch(this.redis.fail);
  }

  close(): Promise<void> {
    this.doctor.close();
    this.replicas.close();
    this.redis.client.disconnect();
    return Promise.resolve();
  }

  read(readSets: ReadSet[]): Promise<Store.Snapshot>[] {
    return readSnapshots(this.redis, readSets);
  }

  commit(commits: Store.Commit[]): Promise<Store.Verdict>[] {
    if (commits.every(({ base }) => this.doctor.allows(base.productId))) return this.send(commits);
    return commits.map(async (commit) => {
      const { refusal } = await this.doctor.stateOf(commit.base.productId);
      if (refusal) throw refusal;
      return this.send([commit])[0]!;
    });
  }

  private send(commits: Store.Commit[]): Promise<Store.Verdict>[] {
    const isUpdate = ({ base, changes }: Store.Commit): boolean => changes.kind === 'write' && !!base.product;
    const updates = sendWrites(this.redis, commits.filter(isUpdate));
    let next = 0;
    return commits.map((commit) =>
      (isUpdate(commit) ? updates[next++]! : this.createOrErase(commit)).then((verdict) =>
        this.updateLists(commit, verdict),
      ),
    );
  }

  awaitDurable(productId: string, position: Store.Position, unusedKeys: string[] = []): Promise<boolean> {
    return this.replicas.awaitDurable(productId, position, unusedKeys);
  }

  getProducts(productIds: string[]): Promise<Store.ProductMeta>[] {
    return this.redis.together(
      productIds,
      async (id) => (await this.redis.readAtomic(this.redis.keysOf(id)))[0],
    );
  }

  async getParts(productId: string): ReturnType<Store.StockStore['getParts']> {
    const keys = this.redis.keysOf(productId);
    const [meta, parts] = await this.redis.readAtomic<[string[]]>(keys, ['HGETALL', keys.parts]);
    return { meta, ...decodeParts(parts.filter((_, i) => i % 2 === 1)) };
  }

  listProducts(afterId: string | null, limit: number): Promise<Store.ProductList> {
    return this.catalogue.page(afterId, limit);
  }

  listLiveProducts(limit: number): Promise<Store.ProductMeta[]> {
    return this.indexes.live(limit);
  }

  listOrders(productId: string, range: Store.OrderRange): ReturnType<Store.StockStore['listOrders']> {
    return listOrders(this.redis, productId, range);
  }

  async listIndex(
    productId: string,
    { prefix, after, limit }: Store.IndexRange,
  ): ReturnType<Store.StockStore['listIndex']> {
    const keys = this.redis.keysOf(productId);
    const range = [`(${prefix}${after}`, `(${afterPrefix(prefix)}`, 'BYLEX', 'LIMIT', 0, limit];
    const [meta, members] = await this.redis.readAtomic<[string[]]>(keys, ['ZRANGE', keys.index, ...range]);
    return { meta, found: members.map((member) => member.slice(prefix.length)) };
  }

  getEntries(productId: string, buyerIds: string[]): ReturnType<Store.StockStore['getEntries']> {
    return getEntries(this.redis, productId, buyerIds);
  }

  readEvents(productId: string, first: number, last: number): ReturnType<Store.StockStore['readEvents']> {
    return readEvents(this.redis, productId, first, last);
  }

  auditPages(productId: string): AsyncIterable<Store.AuditPage> {
    return auditPages(this.redis, productId);
  }

  dueWork(kind: Store.DueWork, limit: number): Promise<Store.ProductMeta[]> {
    return this.indexes.due(kind, limit);
  }

  async saveDelivery(productId: string, update: Store.DeliveryUpdate): Promise<boolean> {
    const saved = await saveDelivery(this.redis, productId, update);
    // Only an update with no expectation can have moved the cursor back, and so made new work.
    if (saved && update.expected === undefined) await this.indexes.refresh([productId]);
    return saved;
  }

  private async createOrErase(commit: Store.Commit): Promise<Store.Verdict> {
    if (commit.changes.kind === 'erase') return sendErasure(this.redis, commit, commit.changes.keepsName);
    await this.catalogue.add(commit.base.productId, incarnationOf(commit));
    return sendWrites(this.redis, [commit])[0]!;
  }

  /** It never throws, since the caller would take that for a commit that was not sent. */
  private updateLists(commit: Store.Commit, verdict: Store.Verdict): Store.Verdict {
    const { productId } = commit.base;
    try {
      if (verdict === 'applied' || verdict === 'unknown') this.indexes.recordCommit(commit);
      if (verdict !== 'applied') return verdict;
      if (commit.changes.kind === 'erase') this.catalogue.remove(productId, incarnationOf(commit));
      else this.catalogue.relist(productId, incarnationOf(commit));
    } catch (error) {
      this.redis.logger.error('A commit was not indexed, and is left to the scan', error, { productId });
    }
    return verdict;
  }
}
