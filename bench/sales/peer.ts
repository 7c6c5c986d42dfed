import assert from 'node:assert/strict';
import type { SpawnOptions } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { Child } from '../../test/support/child.js';
import { freePort } from '../../test/support/ports.js';
import type { RedisServer } from '../../test/support/redis-server.js';
import { post } from '../measure/load.js';
import type { SellerName, Stack } from '../peers/server.js';
import { assertOrders, newProductId, STOCK, type Contender, type Sale } from './contender.js';

/** Starts a compiled program of bench/peers. */
export async function startProgram(name: string, args: string[], options?: SpawnOptions): Promise<Child> {
  const file = fileURLToPath(new URL(`../../.bench/bench/peers/${name}.js`, import.meta.url));
  const child = new Child(process.execPath, [file, ...args], options);
  await child.printed(/Ready/);
  return child;
}

/** Instances of another way to sell. */
export class Peer implements Contender {
  readonly urls: string[] = [];
  private readonly children: Child[] = [];

  private constructor(
    readonly name: string,
    private readonly seller: SellerName,
    private readonly redis: RedisServer,
  ) {}

  static async start(name: string, stack: Stack, seller: SellerName, redis: RedisServer, count = 2) {
    const peer = new Peer(name, seller, redis);
    const startOne = async (port: number): Promise<void> => {
      peer.children.push(await startProgram('server', [stack, seller, `${port}`, redis.url]));
      peer.urls.push(`http://127.0.0.1:${port}`);
    };
    await Promise.all(Array.from({ length: count }, () => freePort().then(startOne)));
    return peer;
  }

  get pids(): number[] {
    return this.children.map((child) => child.process.pid!);
  }

  /** The same instances, with the crowd spread over several products. */
  over(name: string, products: number): Contender {
    return { name, urls: this.urls, pids: this.pids, openSale: (stock) => this.openSale(stock, products) };
  }

  async openSale(stock = STOCK, products = 1): Promise<Sale> {
    const { client } = this.redis;
    const productIds = Array.from({ length: products }, newProductId);
    const requests = productIds.map((productId) => post('/seckill', { productId }));
    await client.mset(productIds.flatMap((id) => [`stock:${id}`, stock]));
    return {
      productIds,
      request: (n) => requests[n % products]!,
      expects: stock === 0 ? 409 : 201,
      close: async (statuses, undecided = 0) => {
        const allowed = [201, stock < STOCK && 409, this.seller === 'tutorial' && 503];
        for (const status of statuses.keys())
          assert(allowed.includes(status), `${this.name} answered ${status}`);
        const counts = productIds.map(async (id) => {
          const keys = [`stock:${id}`, `orders:${id}`] as const;
          const [left, orders] = (await client
            .multi()
            .get(keys[0])
            .hlen(keys[1])
            .del(...keys)
            .exec())!.map(([, value]) => Number(value));
          assert.equal(left, stock - orders!, `${this.name}: the stock is wrong`);
          return orders!;
        });
        const orders = (await Promise.all(counts)).reduce((sum, count) => sum + count);
        if (this.seller !== 'empty') assertOrders(this.name, orders, statuses, undecided);
      },
    };
  }

  async stop(): Promise<void> {
    await Promise.all(this.children.map((child) => child.kill()));
  }
}
