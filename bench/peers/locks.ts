import { Redlock } from '@sesamecare-oss/redlock';
import { LockFactory } from '@verrou/core';
import { RedisStore } from '@verrou/core/drivers/redis';
import { Redis } from 'ioredis';
import { Mutex } from 'redis-semaphore';

export interface Lock {
  /** Acquires and releases, with nothing between. */
  cycle(key: string): Promise<unknown>;
  around<Result>(key: string, work: () => Promise<Result>): Promise<Result>;
}

const LEASE_MS = 10_000;
/** redis-semaphore's default. The other two default to 200 ms and more, which leaves the lock idle. */
const RETRY_MS = 10;

/** Each library as its documentation shows it, set to wait for as long as it takes. */
export const LOCKS = {
  'redis-semaphore'(url: string): Lock {
    const redis = new Redis(url);
    const around: Lock['around'] = async (key, work) => {
      const mutex = new Mutex(redis, key, { acquireTimeout: Infinity, retryInterval: RETRY_MS });
      await mutex.acquire();
      try {
        return await work();
      } finally {
        await mutex.release();
      }
    };
    return {
      around,
      async cycle(key) {
        const mutex = new Mutex(redis, key);
        await mutex.acquire();
        await mutex.release();
      },
    };
  },

  '@sesamecare-oss/redlock'(url: string): Lock {
    const retry = { retryCount: -1, retryDelay: RETRY_MS, retryJitter: RETRY_MS / 2 };
    const redlock = new Redlock([new Redis(url)], retry);
    return {
      around: (key, work) => redlock.using([key], LEASE_MS, work),
      cycle: async (key) => (await redlock.acquire([key], LEASE_MS)).release(),
    };
  },

  '@verrou/core'(url: string): Lock {
    const factory = new LockFactory(new RedisStore({ connection: new Redis(url) }), {
      retry: { delay: RETRY_MS },
    });
    return {
      around: async (key, work) => (await factory.createLock(key, LEASE_MS).run(work))[1]!,
      async cycle(key) {
        const lock = factory.createLock(key, LEASE_MS);
        await lock.acquire();
        await lock.release();
      },
    };
  },
};
