import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import type { Instant } from '../rules/model.js';
import { originDeadline } from './commit.js';
import type { ProductHead } from './head.js';
import { StockRedis } from './stock-redis.js';

const RELIST_EVERY_MS = 5000;
/** A patrol reads at most 1,000 products a second, however many there are. */
const PATROL = { products: 250, everyMs: 250 };

export interface Listing {
  productId: string;
  head: ProductHead;
  /** The deadline of the hold that lapses first, or Infinity. */
  firstLapse: Instant;
}

export interface CataloguePage {
  items: Listing[];
  /** The last id on the page, or null at the end. */
  next: string | null;
  /** Why some products of the page could not be read, such as a shard that is down. */
  failure?: Error;
}

/**
 * The list of products. It lies in another Cluster slot than they do, so no commit can write it:
 * an entry is added before its product is made, names that product's origin, and is dropped by any
 * reader who finds that such a product can no longer exist.
 */
@Injectable()
export class Catalogue {
  private readonly key: string;
  private readonly relisted = new Set<string>();
  private relistedSince = 0;

  constructor(private readonly redis: StockRedis) {
    this.key = `${redis.namespace}products`;
  }

  async add(productId: string, origin: string): Promise<void> {
    await this.redis.client.zadd(this.key, 0, `${productId}\0${origin}`);
  }

  /** Mends, now and then, the entry of a product in use: a failover of the list's shard can lose it. */
  keep(productId: string, origin: string): void {
    if (performance.now() - this.relistedSince > RELIST_EVERY_MS) {
      this.relisted.clear();
      this.relistedSince = performance.now();
    }
    if (this.relisted.has(origin)) return;
    this.relisted.add(origin);
    this.add(productId, origin).catch(() => this.relisted.delete(origin));
  }

  /** An entry that stays through a failure is dropped by a later reader. */
  remove(productId: string, origin: string): void {
    this.redis.client.zrem(this.key, `${productId}\0${origin}`).catch(() => undefined);
  }

  async page(afterId: string | null, limit: number): Promise<CataloguePage> {
    const from = afterId === null ? '-' : `(${afterId}\x01`;
    const found = await this.redis.client
      .zrangebylex(this.key, from, '+', 'LIMIT', 0, limit + 1)
      .catch((error) => {
        throw this.redis.unavailable(error);
      });
    const entries = found.slice(0, limit).map((entry) => entry.split('\0') as [string, string]);
    const page: CataloguePage = { items: [], next: found.length > limit ? entries.at(-1)![0] : null };

    // An id can have several entries, of which only one is live, so each id is judged by its head.
    const origins = new Map<string, string[]>();
    for (const [id, origin] of entries) origins.set(id, [...(origins.get(id) ?? []), origin]);
    for (const read of await Promise.allSettled([...origins].map(([id, listed]) => this.read(id, listed)))) {
      if (read.status === 'rejected') page.failure = read.reason as Error;
      else if (read.value) page.items.push(read.value);
    }
    return page;
  }

  /** Shows `visit` every product, round and round, until `signal` aborts. It outlasts Redis's outages. */
  async patrol(signal: AbortSignal, visit: (listing: Listing) => void): Promise<void> {
    let afterId: string | null = null;
    while (!signal.aborted) {
      if (this.redis.client.status === 'ready') {
        const page: CataloguePage | undefined = await this.page(afterId, PATROL.products).catch(
          () => undefined,
        );
        if (page && !signal.aborted) page.items.forEach(visit);
        if (page) afterId = page.next;
      }
      await sleep(PATROL.everyMs, undefined, { signal }).catch(() => undefined);
    }
  }

  private async read(productId: string, origins: string[]): Promise<Listing | undefined> {
    const keys = this.redis.keysOf(productId);
    const [head, first] = await this.redis.look<[string[]]>(keys, ['ZRANGE', keys.holds, 0, 0, 'WITHSCORES']);
    for (const origin of origins) {
      if (origin !== head.origin && head.now > originDeadline(origin)) this.remove(productId, origin);
    }
    const { product } = head;
    return product && { productId, head: { ...head, product }, firstLapse: Number(first[1] ?? Infinity) };
  }
}
