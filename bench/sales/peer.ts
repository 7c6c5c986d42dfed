import assert from 'node:assert/strict';
import type { SpawnOptions } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { Child } from '../../test/support/child.js';
import { freePort } from '../../test/support/ports.js';
import type { RedisServer } from '../../test/support/redis-server.js';
import { post } from '../measure/load.js';
import type { SellerName, Stack } from '../peers/server.js';
import { newProductId, STOCK, type Contender, type Sale } from './contender.js';

/** Starts a compiled program of bench/peers. */
export async function startProgram(name: string, args: string[], options?: SpawnOptions): Promise<Child> {
  const file = fileURLToPath(new URL(`../../.bench/bench/peers/${name}.js`, import.meta.url));
  const child = new Child(process.execPath, [file, ...args], options);
  await child.printed(/Ready/);
  return child;
}

/** Two instances of another way to sell. */
export class Peer implements Contender {
  readonly urls: string[] = [];
  private readonly children: Child[] = [];

  private constructor(
    readonly name: string,
    private readonly seller: SellerName,
    private readonly redis: RedisServer,
  ) {}

  static async start(name: string, stack: Stack, seller: SellerName, redis: RedisServer, url = redis.url) {
    const peer = new Peer(name, seller, redis);
    const startOne = async (port: number): Promise<void> => {
      peer.children.push(await startProgram('server', [stack, seller, `${port}`, url]));
      peer.urls.push(`http://127.0.0.1:${port}`);
    };
    await Promise.all([freePort().then(startOne), freePort().then(startOne)]);
    return peer;
  }

  get pids(): number[] {
    return this.children.map((child) => child.process.pid!);
  }

  async openSale(): Promise<Sale> {
    const { client } = this.redis;
    const productId = newProductId();
    const [stock, orders] = [`stock:${productId}`, `orders:${productId}`];
    const request = post('/seckill', { productId });
    await client.set(stock, STOCK);
    return {
      request: () => request,
      expects: 201,
      close: async (statuses) => {
        const allowed = this.seller === 'tutorial' ? [201, 503] : [201];
        for (const status of statuses.keys())
          assert(allowed.includes(status), `${this.name} answered ${status}`);
        const sold = this.seller === 'empty' ? 0 : (statuses.get(201) ?? 0);
        assert.equal(await client.hlen(orders), sold, `${this.name}: orders differ from successes`);
        assert.equal(Number(await client.get(stock)), STOCK - sold, `${this.name}: the stock is wrong`);
        await client.del(stock, orders);
      },
    };
  }

  async stop(): Promise<void> {
    await Promise.all(this.children.map((child) => child.kill()));
  }
}
