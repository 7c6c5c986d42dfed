import assert from 'node:assert/strict';
import { Instance } from '../../test/support/instance.js';
import { crowd, JWT_SECRET } from '../../test/support/shop.js';
import { post } from '../measure/load.js';
import { headersOfBuyer, prepareBuyers } from './buyers.js';
import { assertOrders, newProductId, STOCK, type Contender, type Sale } from './contender.js';

/** `full` is a JWT, a buyer limit, a hold and an idempotency key on every request. */
export type Kind = 'plain' | 'full' | 'sold out';

export const WITH_TOKENS = { BUYER_JWT_SECRET: JWT_SECRET };
export const FULL_TERMS = { perBuyerLimit: 1, holdSeconds: 3600 };

interface Counters {
  available: number;
  held: number;
  sold: number;
}

/** Instances of the built service, with its default settings. */
export class Service {
  private constructor(readonly instances: Instance[]) {}

  static async start(
    storeUrl: string,
    count = 2,
    env: Record<string, string> = {},
    main?: string,
  ): Promise<Service> {
    const start = () => Instance.start({ STORE_URL: storeUrl, WARM_UP: 'true', ...env }, main);
    return new Service(await Promise.all(Array.from({ length: count }, start)));
  }

  get urls(): string[] {
    return this.instances.map((instance) => instance.url);
  }

  get pids(): number[] {
    return this.instances.map((instance) => instance.child.process.pid!);
  }

  /** A call by the shop that must succeed. */
  async shop<Body>(method: string, path: string, body?: object): Promise<Body> {
    const answer = await this.instances[0]!.shop(method, path, body);
    assert(answer.status < 300, `${method} ${path} answered ${JSON.stringify(answer.body)}`);
    return answer.body as Body;
  }

  async create(definition: object): Promise<string> {
    const id = newProductId();
    await this.shop('PUT', `/products/${id}`, definition);
    return id;
  }

  counters(id: string): Promise<Counters> {
    return this.shop('GET', `/products/${id}`);
  }

  /** Throws unless the audit passes. Gives the number of orders. */
  async audit(id: string): Promise<number> {
    const report = await this.shop<{ ok: boolean; checked: { orders: number } }>(
      'GET',
      `/products/${id}/audit`,
    );
    assert(report.ok, `The audit failed: ${JSON.stringify(report)}`);
    return report.checked.orders;
  }

  /** One sample of each instance's metrics. */
  async metric(name: string): Promise<number[]> {
    const pages = await Promise.all(this.instances.map((instance) => instance.shop('GET', '/metrics')));
    return pages.map(({ body }) => Number(new RegExp(`^${name} (\\S+)`, 'm').exec(body as string)?.[1]));
  }

  async erase(id: string): Promise<void> {
    await this.shop('DELETE', `/products/${id}?force=true`);
  }

  selling(name: string, kind: Kind = 'plain', products = 1): Contender {
    return {
      name,
      urls: this.urls,
      pids: this.pids,
      openSale: (stock = kind === 'sold out' ? 0 : STOCK) => this.openSale(kind, products, stock),
    };
  }

  async stop(): Promise<void> {
    await Promise.all(this.instances.map((instance) => instance.stop()));
  }

  private async openSale(kind: Kind, products: number, stock: number): Promise<Sale> {
    const ids = await crowd(products, 20, () => this.create({ stock, ...(kind === 'full' && FULL_TERMS) }));
    const plain = ids.map((productId) => post('/seckill', { productId }));
    const expects = stock === 0 ? 409 : 201;
    if (kind === 'full') prepareBuyers(100_000);
    return {
      productIds: ids,
      expects,
      request: (n) =>
        kind === 'full'
          ? post('/seckill', { productId: ids[n % products] }, headersOfBuyer(n))
          : plain[n % products]!,
      close: async (statuses, undecided = 0) => {
        const isExpected = (status: number) => status === expects || (status === 409 && stock < STOCK);
        assert([...statuses.keys()].every(isExpected), `Unexpected answers: ${[...statuses].join(' ')}`);
        const counts = await crowd(products, 2, async (i) => {
          const [orders, { available }] = [await this.audit(ids[i]!), await this.counters(ids[i]!)];
          assert.equal(available, stock - orders, 'The stock differs from the orders');
          await this.erase(ids[i]!);
          return orders;
        });
        const orders = counts.reduce((sum, count) => sum + count);
        assertOrders('nest-seckill', orders, statuses, undecided);
      },
    };
  }
}
