import { randomUUID } from 'node:crypto';
import { ConflictException, ServiceUnavailableException } from '@nestjs/common';
import { Redis } from 'ioredis';
import { LOCKS } from './locks.js';
import { POSTGRES_SELLERS } from './postgres-sellers.js';

/** Sells one unit and stores its order, or throws. */
export type Seller = (productId: string) => Promise<object>;

const SELL = `
if tonumber(redis.call('GET', KEYS[1])) < 1 then return -1 end
redis.call('HSET', KEYS[2], ARGV[1], ARGV[2])
return redis.call('DECR', KEYS[1])`;

const UNLOCK = `if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('DEL', KEYS[1]) end`;

function newOrder(productId: string) {
  return { id: randomUUID(), productId, quantity: 1, status: 'confirmed', createdAt: new Date() };
}

async function sellUnderLock(redis: Redis, productId: string): Promise<object> {
  const remaining = Number(await redis.get(`stock:${productId}`)) - 1;
  if (remaining < 0) throw new ConflictException('sold out');
  const order = newOrder(productId);
  await redis
    .multi()
    .set(`stock:${productId}`, remaining)
    .hset(`orders:${productId}`, order.id, JSON.stringify(order))
    .exec();
  return { order, remaining };
}

function lockPerRequest(library: keyof typeof LOCKS, url: string): Seller {
  const [lock, redis] = [LOCKS[library](url), new Redis(url)];
  return (productId) => lock.around(`lock:${productId}`, () => sellUnderLock(redis, productId));
}

/** The usual ways to sell, each given the URL of its server. */
export const SELLERS = {
  ...POSTGRES_SELLERS,

  empty: (): Seller => () => Promise.resolve({}),

  semaphore: (url: string) => lockPerRequest('redis-semaphore', url),

  redlock: (url: string) => lockPerRequest('@sesamecare-oss/redlock', url),

  lua(url: string): Seller {
    const redis = new Redis(url, { scripts: { sell: { lua: SELL, numberOfKeys: 2 } } }) as Redis & {
      sell(...args: string[]): Promise<number>;
    };
    return async (productId) => {
      const order = newOrder(productId);
      const keys = [`stock:${productId}`, `orders:${productId}`];
      const remaining = await redis.sell(...keys, order.id, JSON.stringify(order));
      if (remaining < 0) throw new ConflictException('sold out');
      return { order, remaining };
    };
  },

  tutorial(url: string): Seller {
    const redis = new Redis(url);
    return async (productId) => {
      const [key, owner] = [`lock:${productId}`, randomUUID()];
      if (!(await redis.set(key, owner, 'PX', 10_000, 'NX'))) throw new ServiceUnavailableException('busy');
      try {
        return await sellUnderLock(redis, productId);
      } finally {
        await redis.eval(UNLOCK, 1, key, owner);
      }
    };
  },
};
