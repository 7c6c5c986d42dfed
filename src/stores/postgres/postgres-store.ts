import { afterPrefix, type ReadSet } from '../../stock/rules/read-set.js';
import type { RateCounter, StoreMonitor } from '../../stock/store/services.js';
import type {
  AuditPage,
  Commit,
  DeliveryUpdate,
  DueWork,
  IndexRange,
  OrderRange,
  Position,
  ProductList,
  ProductMeta,
  Snapshot,
  StockStore,
  StoreOptions,
  Verdict,
} from '../../stock/store/store.js';
import { auditPages } from './audit-pages.js';
import { commitSender, type Outcome } from './commit.js';
import { Database } from './database.js';
import { PostgresDoctor } from './doctor/examine.js';
import { getEntries } from './entries.js';
import { readEvents, saveDelivery } from './event-log.js';
import { listOrders } from './orders.js';
import { postgresMonitor, postgresRateCounter } from './postgres-services.js';
import { Products, readWithMeta } from './products.js';
import { Purger } from './purger.js';
import { decodeParts, type PartsRow } from './rows.js';
import { snapshotReader } from './snapshot.js';
import { sql } from './sql.js';
import { Standbys } from './standbys.js';

/** The store on PostgreSQL. docs/stores.md describes its tables. */
export class PostgresStore implements StockStore {
  readonly name = 'PostgreSQL';
  readonly rateCounter: RateCounter;
  readonly monitor: StoreMonitor;
  private readonly readSnapshot: (readSet: ReadSet) => Promise<Snapshot>;
  private readonly sendCommit: (commit: Commit) => Promise<Outcome>;
  private readonly products: Products;
  private readonly standbys: Standbys;
  private readonly purger: Purger;
  private readonly doctor: PostgresDoctor;

  private constructor(private readonly database: Database) {
    this.readSnapshot = snapshotReader(database);
    this.sendCommit = commitSender(database);
    this.products = new Products(database);
    this.standbys = new Standbys(database);
    this.purger = new Purger(database);
    this.rateCounter = postgresRateCounter(database);
    this.doctor = new PostgresDoctor(database);
    this.monitor = postgresMonitor(database, this.doctor);
  }

  static async create(options: StoreOptions): Promise<PostgresStore> {
    return new PostgresStore(await Database.create(options));
  }

  get waitsForReplicas(): boolean {
    return this.database.hasSynchronousStandbys;
  }

  get replicaFault(): string | undefined {
    return this.doctor.refusal?.message;
  }

  async open(): Promise<void> {
    await this.database.migrate();
    await this.doctor.open();
  }

  check(): Promise<void> {
    return this.doctor.watch.check(this.doctor.examine()).catch(this.database.fail);
  }

  close(): Promise<void> {
    this.doctor.watch.stop();
    return this.database.close();
  }

  read(readSets: ReadSet[]): Promise<Snapshot>[] {
    return readSets.map(this.readSnapshot);
  }

  commit(commits: Commit[]): Promise<Verdict>[] {
    const sentAt = performance.now();
    return commits.map(async (commit) => {
      const { id, changes } = commit;
      if (!this.doctor.allows) await this.doctor.admit();
      const outcome = await this.sendCommit(commit);
      // The commit may have been the first call to reach another server.
      const isInDoubt = !this.doctor.allows && outcome !== 'conflict' && outcome !== 'late';
      if (
        isInDoubt &&
        (await this.doctor.admit().then(
          () => false,
          () => true,
        ))
      )
        return 'unknown';
      if (changes.kind === 'erase') this.purger.runSoon();
      else if (outcome === 'applied' && this.waitsForReplicas)
        this.standbys.confirm(id, performance.now() - sentAt);
      return outcome === 'repeated' ? 'applied' : outcome;
    });
  }

  async awaitDurable(productId: string, position: Position, unusedKeys: string[] = []): Promise<boolean> {
    return !this.waitsForReplicas || this.standbys.awaitDurable(productId, position, unusedKeys);
  }

  getProducts(productIds: string[]): Promise<ProductMeta>[] {
    return this.products.get(productIds);
  }

  async getParts(productId: string): ReturnType<StockStore['getParts']> {
    const { meta, parts } = await readWithMeta<{ parts: PartsRow }>(
      this.database,
      productId,
      sql`parts_json(p.ref) AS parts`,
    );
    return { meta, ...decodeParts(parts) };
  }

  listProducts(afterId: string | null, limit: number): Promise<ProductList> {
    return this.products.page(afterId, limit);
  }

  listLiveProducts(limit: number): Promise<ProductMeta[]> {
    return this.products.live(limit);
  }

  listOrders(productId: string, range: OrderRange): ReturnType<StockStore['listOrders']> {
    return listOrders(this.database, productId, range);
  }

  async listIndex(
    productId: string,
    { prefix, after, limit }: IndexRange,
  ): ReturnType<StockStore['listIndex']> {
    const { meta, members } = await readWithMeta<{ members: string[] }>(
      this.database,
      productId,
      sql`ARRAY(
        SELECT member FROM index_members
        WHERE product_ref = p.ref AND member > ${prefix + after} AND member < ${afterPrefix(prefix)}
        ORDER BY member LIMIT ${limit}) AS members`,
    );
    return { meta, found: members.map((member) => member.slice(prefix.length)) };
  }

  getEntries(productId: string, buyerIds: string[]): ReturnType<StockStore['getEntries']> {
    return getEntries(this.database, productId, buyerIds);
  }

  readEvents(productId: string, first: number, last: number): ReturnType<StockStore['readEvents']> {
    return readEvents(this.database, productId, first, last);
  }

  auditPages(productId: string): AsyncIterable<AuditPage> {
    return auditPages(this.database, productId);
  }

  dueWork(kind: DueWork, limit: number): Promise<ProductMeta[]> {
    // Every running instance polls this, and a command that only looks at the store never does.
    this.purger.runIfDue();
    return this.products.due(kind, limit);
  }

  saveDelivery(productId: string, update: DeliveryUpdate): Promise<boolean> {
    return saveDelivery(this.database, productId, update);
  }
}
