import { Coalescer } from '../../backends/coalescer.js';
import { Script } from '../../backends/redis/script.js';
import { isLive, type Instant } from '../../stock/rules/model.js';
import { workDueAt } from '../../stock/rules/waiting-list.js';
import { positionAfter, type Commit, type DueWork, type ProductMeta } from '../../stock/store/store.js';
import type { Catalogue } from './catalogue.js';
import type { ReadCommand, StoreConnection } from './connection.js';

const INDEX_PRODUCTS = new Script<string[]>(new URL('./lua/index-products.lua', import.meta.url));
const READ_INDEX = new Script<string[]>(new URL('./lua/read-index.lua', import.meta.url));

/** How many products of the catalogue each search for due work looks at, beside those in the index. */
const SCANNED_PER_SEARCH = 10;
const PRODUCTS_PER_UPDATE = 1000;

interface IndexedProduct {
  meta: ProductMeta;
  /** When its first hold lapses or other work is due, or Infinity. */
  turnAt: Instant;
}

/**
 * Finds the products that need a turn, have webhooks to deliver or are on sale, however many are finished.
 *
 * The indexes lie in another Cluster slot than the products, so they are written after each commit and are only
 * hints: every product in them is read before it is reported. A slow scan of the catalogue finds what they lack,
 * after a crash or an upgrade.
 */
export class ProductIndexes {
  private readonly keys: Record<DueWork | 'live', string>;
  private readonly offsets = { turn: 0, webhooks: 0 };
  private readonly scannedTo: Record<DueWork, string | null> = { turn: null, webhooks: null };
  private readonly updates = new Coalescer<IndexedProduct, void>(async (products) => {
    try {
      const changedIds = await INDEX_PRODUCTS.run(
        this.redis.client,
        Object.values(this.keys),
        products.flatMap(argumentsOf),
      );
      // Instances' updates can overtake each other, so whoever changes the live index reads those products again.
      if (changedIds.length > 0) void this.refresh(changedIds);
    } catch (error) {
      this.redis.logger.warn('Due work was not indexed, and is left to the scan', error);
    }
    return [];
  }, PRODUCTS_PER_UPDATE);

  constructor(
    private readonly redis: StoreConnection,
    private readonly catalogue: Catalogue,
  ) {
    const base = `${redis.namespace}index:{products}:`;
    this.keys = { turn: `${base}turns`, webhooks: `${base}webhooks`, live: `${base}live` };
  }

  /** For a commit that was or may have been applied. */
  recordCommit(commit: Commit): void {
    const { base, changes } = commit;
    if (changes.kind === 'erase') {
      for (const kind of ['turn', 'webhooks', 'live'] as const)
        void this.drop(kind, [base.productId]).catch(() => undefined);
      return;
    }
    let turnAt = workDueAt(changes.product);
    for (const order of changes.orders.values())
      if (order.status === 'held') turnAt = Math.min(turnAt, order.expiresAt!);
    void this.updates.add({
      meta: { ...base, product: changes.product, position: positionAfter(commit) },
      turnAt,
    });
  }

  /** Reads the products and indexes them as they are. One that cannot be read is left out. */
  async refresh(productIds: string[]): Promise<IndexedProduct[]> {
    const products = await this.read(productIds);
    await Promise.all(products.map((product) => this.updates.add(product)));
    return products;
  }

  async live(limit: number): Promise<ProductMeta[]> {
    const products = await this.read(await this.page('live', 'future', 0, limit));
    return products.map(({ meta }) => meta).filter((meta) => liveUntil(meta) !== undefined);
  }

  /** On a Cluster, the index and the catalogue can be on different shards. Either finds work without the other. */
  async due(kind: DueWork, limit: number): Promise<ProductMeta[]> {
    const [indexed, scanned] = await Promise.allSettled([this.searchIndex(kind, limit), this.scan(kind)]);
    if (indexed.status === 'rejected' && scanned.status === 'rejected') throw indexed.reason;
    const found = [indexed, scanned].flatMap((search) => (search.status === 'fulfilled' ? search.value : []));
    const due = found.filter((product) => isDue(kind, product));
    return [...new Map(due.map(({ meta }) => [meta.productId, meta])).values()];
  }

  private async searchIndex(kind: DueWork, limit: number): Promise<IndexedProduct[]> {
    const ids = await this.page(kind, 'past', this.offsets[kind], limit);
    const indexed = await this.read(ids);
    const staleIds = indexed.filter((product) => !isDue(kind, product)).map(({ meta }) => meta.productId);
    this.offsets[kind] = ids.length < limit ? 0 : this.offsets[kind] + ids.length - staleIds.length;
    if (staleIds.length > 0) await this.drop(kind, staleIds);
    return indexed;
  }

  /** The products are read after the removal, so a commit that raced with it is indexed again. */
  private async drop(kind: DueWork | 'live', productIds: string[]): Promise<void> {
    await this.redis.client.zrem(this.keys[kind], productIds).catch(this.redis.fail);
    await this.refresh(productIds);
  }

  private async scan(kind: DueWork): Promise<IndexedProduct[]> {
    const { items, next } = await this.catalogue.page(this.scannedTo[kind], SCANNED_PER_SEARCH);
    this.scannedTo[kind] = next;
    return this.refresh(items.map(({ productId }) => productId));
  }

  private page(
    kind: DueWork | 'live',
    side: 'past' | 'future',
    offset: number,
    limit: number,
  ): Promise<string[]> {
    return READ_INDEX.run(this.redis.client, [this.keys[kind]], [side, offset, limit]).catch(this.redis.fail);
  }

  private async read(productIds: string[]): Promise<IndexedProduct[]> {
    const reads = this.redis.together(productIds, async (productId) => {
      const keys = this.redis.keysOf(productId);
      const firstDeadline: ReadCommand = ['ZRANGE', keys.holds, 0, 0, 'WITHSCORES'];
      const read = await this.redis.readUnlessMoving<[string[]]>(keys, firstDeadline);
      if (!read) throw new Error('Its slot is being moved');
      const [meta, firstHold] = read;
      if (meta.damaged || !meta.product) return { meta, turnAt: Infinity };
      return { meta, turnAt: Math.min(Number(firstHold[1] ?? Infinity), workDueAt(meta.product)) };
    });
    return (await Promise.allSettled(reads)).flatMap((read) =>
      read.status === 'fulfilled' ? read.value : [],
    );
  }
}

function isDue(kind: DueWork, { meta, turnAt }: IndexedProduct): boolean {
  return kind === 'turn' ? turnAt <= meta.now : !meta.damaged && meta.delivered < meta.position.event;
}

/** A damaged product counts as live, so that the operator sees it. */
function liveUntil({ product, damaged, now }: ProductMeta): Instant | '+inf' | undefined {
  if (damaged) return '+inf';
  return product && isLive(product, now) ? (product.endsAt ?? '+inf') : undefined;
}

function argumentsOf(product: IndexedProduct): (string | number)[] {
  const { meta, turnAt } = product;
  return [
    meta.productId,
    turnAt === Infinity ? '' : turnAt,
    isDue('webhooks', product) ? 1 : '',
    liveUntil(meta) ?? '',
  ];
}
