import { SignJWT } from 'jose';
import { Instance, type Answer } from './instance.js';
import { redisOf, startStore, type SaleStore } from './sale-store.js';

export const JWT_SECRET = 'a-secret-that-only-the-shop-and-the-service-know';

export function buyerToken(buyerId: string, { secret = JWT_SECRET, expires = '10m' } = {}) {
  const claims = new SignJWT()
    .setProtectedHeader({ alg: 'HS256' })
    .setSubject(buyerId)
    .setExpirationTime(expires);
  return claims.sign(Buffer.from(secret));
}

/** A store and two instances on it. */
export class Shop {
  private made = 0;

  private constructor(
    readonly store: SaleStore,
    readonly a: Instance,
    readonly b: Instance,
  ) {}

  static async start(env: Record<string, string> = {}, redisArgs: string[] = []) {
    const store = await startStore(redisArgs);
    const start = () => Instance.start({ STORE_URL: store.url, ...env });
    const [a, b] = await Promise.all([start(), start()]);
    return new Shop(store, a, b);
  }

  get redis() {
    return redisOf(this.store);
  }

  /** The two instances by turns. */
  at(turn: number) {
    return turn % 2 === 0 ? this.a : this.b;
  }

  /** Makes a product with a new id. */
  async product(body: Record<string, unknown>, id = `product-${++this.made}`) {
    const { status, body: answer } = await this.a.shop('PUT', `/products/${encodeURIComponent(id)}`, body);
    if (status !== 201) throw new Error(`Could not make ${id}: ${JSON.stringify(answer)}`);
    return id;
  }

  async state(id: string) {
    return (await this.b.call('GET', `/products/${encodeURIComponent(id)}`)).body;
  }

  async stop() {
    await Promise.all([this.a.stop(), this.b.stop(), this.store.stop()]);
  }
}

/** Every item of a paged route. */
export async function allPages(instance: Instance, path: string, limit = 1000) {
  const items: any[] = [];
  for (let cursor = ''; ;) {
    const { status, body } = await instance.shop(
      'GET',
      `${path}${path.includes('?') ? '&' : '?'}limit=${limit}&cursor=${cursor}`,
    );
    if (status !== 200) throw new Error(`${path} answered ${JSON.stringify(body)}`);
    items.push(...body.items);
    if (body.next === null || body.next === cursor) return items;
    cursor = body.next;
  }
}

/** Makes `count` calls, `atOnce` at a time. */
export async function crowd<T>(count: number, atOnce: number, call: (i: number) => Promise<T>) {
  const answers: T[] = [];
  let next = 0;
  const caller = async () => {
    for (let i = next++; i < count; i = next++) answers[i] = await call(i);
  };
  await Promise.all(Array.from({ length: atOnce }, caller));
  return answers;
}

/** How many answers had each error code, or each status of success. */
export function tally(answers: Answer[]) {
  const counts: Record<string, number> = {};
  for (const { status, body } of answers) {
    const name = status < 400 ? status : body.code;
    counts[name] = (counts[name] ?? 0) + 1;
  }
  return counts;
}
