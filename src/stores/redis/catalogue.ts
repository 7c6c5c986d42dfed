import type { ProductList } from '../../stock/store/store.js';
import { creationDeadline } from './commit.js';
import type { StoreConnection } from './connection.js';

const RELIST_EVERY_MS = 5000;

/**
 * The list of products. It lies in another Cluster slot than they do, so no commit can write it. A member is
 * added before its product is made, and names that product's incarnation. Any reader who finds that such a
 * product can no longer exist removes it.
 */
export class Catalogue {
  private readonly key: string;
  private readonly relisted = new Set<string>();
  private relistedSince = 0;

  constructor(private readonly redis: StoreConnection) {
    this.key = `${redis.namespace}products`;
  }

  async add(productId: string, incarnation: string): Promise<void> {
    await this.redis.client.zadd(this.key, 0, `${productId}\0${incarnation}`).catch(this.redis.fail);
  }

  /** Adds a product in use again now and then, because a failover of the list's shard can lose it. */
  relist(productId: string, incarnation: string): void {
    if (performance.now() - this.relistedSince > RELIST_EVERY_MS) {
      this.relisted.clear();
      this.relistedSince = performance.now();
    }
    if (this.relisted.has(incarnation)) return;
    this.relisted.add(incarnation);
    this.add(productId, incarnation).catch(() => this.relisted.delete(incarnation));
  }

  /** If this fails, a later reader removes the member. */
  remove(productId: string, incarnation: string): void {
    this.redis.client.zrem(this.key, `${productId}\0${incarnation}`).catch(() => undefined);
  }

  async page(afterId: string | null, limit: number): Promise<ProductList> {
    const { redis } = this;
    const from = afterId === null ? '-' : `(${afterId}\x01`;
    const found = await redis.client
      .zrangebylex(this.key, from, '+', 'LIMIT', 0, limit + 1)
      .catch(redis.fail);
    const members = found.slice(0, limit).map((member) => member.split('\0') as [string, string]);
    const page: ProductList = { items: [], next: found.length > limit ? members.at(-1)![0] : null };

    // An id can be listed with several incarnations, of which at most one exists.
    const incarnations = new Map<string, string[]>();
    for (const [id, incarnation] of members)
      incarnations.set(id, [...(incarnations.get(id) ?? []), incarnation]);
    const reads = redis.together([...incarnations], async ([productId, listed]) => {
      const [meta] = await redis.readAtomic(redis.keysOf(productId));
      // A damaged product may have lost its incarnation, and must stay listed.
      for (const incarnation of meta.damaged ? [] : listed) {
        if (incarnation !== meta.incarnation && meta.now > creationDeadline(incarnation))
          this.remove(productId, incarnation);
      }
      return meta;
    });
    for (const read of await Promise.allSettled(reads)) {
      if (read.status === 'rejected') page.failure = read.reason as Error;
      else if (read.value.product || read.value.damaged) page.items.push(read.value);
    }
    return page;
  }
}
