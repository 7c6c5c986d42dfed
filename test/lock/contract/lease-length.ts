import { setTimeout as sleep } from 'node:timers/promises';
import { LockLostError, LockUsageError } from '../../../src/lock/index.js';
import { aborted, failure, newKey } from '../support.js';
import type { Context } from './contract.js';

const LONG_MS = 300_000;

export function leaseLengthTests({ peers, backend }: Context) {
  const pair = () => [peers()[0], peers()[1], newKey()] as const;

  if (backend.leasePerCall === false) {
    test('refuses minHoldMs and lease.extend', async () => {
      const [a, , key] = pair();
      expect(await failure(a.withLock(key, () => 'ran', { minHoldMs: 1000 }))).toBeInstanceOf(LockUsageError);
      const lease = await a.acquire(key, { renew: false });
      expect(await failure(lease.extend(1000))).toBeInstanceOf(LockUsageError);
      expect(lease.signal.aborted).toBe(false);
    });
    return;
  }

  test.concurrent.each(['exclusive', 'shared'] as const)(
    'with minHoldMs a %s call returns at once, and keeps others and its own process out',
    async (mode) => {
      const [a, b, key] = pair();
      expect(await a.withLock(key, () => 'done', { minHoldMs: LONG_MS, mode })).toBe('done');
      expect([await a.tryAcquire(key), await b.tryAcquire(key)]).toEqual([null, null]);
    },
  );

  test.concurrent.each(['exclusive', 'shared'] as const)(
    'a %s lock is free when minHoldMs has passed, though its lease is longer',
    async (mode) => {
      const [a, b, key] = pair();
      const askedAt = performance.now();
      await a.withLock(key, () => undefined, { minHoldMs: 500, leaseMs: LONG_MS, mode });
      await b.acquire(key);
      expect(performance.now() - askedAt).toBeGreaterThan(495);
    },
  );

  test.concurrent('extend makes a fixed lease outlast its first end', async () => {
    const [a, b, key] = pair();
    const lease = await a.acquire(key, { renew: false, leaseMs: 1500 });
    await lease.extend(LONG_MS);
    await sleep(1600);
    expect([lease.signal.aborted, await b.tryAcquire(key)]).toEqual([false, null]);
    await lease.release();
    expect(await b.tryAcquire(key)).not.toBeNull();
  });

  test.concurrent('extend can shorten a lease, and cannot bring one back', async () => {
    const [a, b, key] = pair();
    const lease = await a.acquire(key, { renew: false, leaseMs: LONG_MS });
    // On a slow machine the new end may pass before the answer comes.
    await lease.extend(300).catch((error) => expect(error).toBeInstanceOf(LockLostError));
    const next = await b.acquire(key);
    expect(await aborted(lease.signal)).toMatchObject({ reason: 'expired' });
    expect(await failure(lease.extend(LONG_MS))).toBeInstanceOf(LockLostError);
    await next.release();
    expect(await a.tryAcquire(key)).not.toBeNull();
  });

  test.concurrent("one reader's extend leaves the other readers' leases alone", async () => {
    const [a, b, key] = pair();
    const fixed = { mode: 'shared', renew: false, leaseMs: LONG_MS } as const;
    const [short, local] = await Promise.all([a.acquire(key, fixed), a.acquire(key, fixed)]);
    await short.extend(200).catch((error) => expect(error).toBeInstanceOf(LockLostError));
    await aborted(short.signal);
    await sleep(100);
    expect([local.signal.aborted, await b.tryAcquire(key)]).toEqual([false, null]);
  });
}
