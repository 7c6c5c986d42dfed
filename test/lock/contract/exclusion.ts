import { setImmediate as tick, setTimeout as sleep } from 'node:timers/promises';
import { LockLostError, LockTimeoutError, LockUsageError } from '../../../src/lock/index.js';
import { aborted, failure, newKey, queueFor } from '../support.js';
import type { Context } from './contract.js';

export function exclusionTests({ peers, prefixed, backend, leaseMs }: Context) {
  const pair = () => [peers()[0], peers()[1], newKey()] as const;

  test.concurrent('keeps others out of one key until it is released', async () => {
    const [a, b, key] = pair();
    const lease = await a.acquire(key);
    expect(await b.tryAcquire(key)).toBeNull();
    expect(await a.tryAcquire(key)).toBeNull();
    expect(await failure(b.acquire(key, { waitMs: 1000 }))).toBeInstanceOf(LockTimeoutError);
    expect(await b.withLock(`${key}:other`, () => 'free', { waitMs: 0 })).toBe('free');
    await lease.release();
    expect((await b.acquire(key)).token).toBeGreaterThan(lease.token);
    await lease.release();
    expect(await a.tryAcquire(key)).toBeNull();
  });

  test.concurrent('is free for a single try as soon as a release has returned', async () => {
    const [a, b, key] = pair();
    for (const locks of [a, b, b, a]) expect(await locks.withLock(key, () => 'in', { waitMs: 0 })).toBe('in');
  });

  test.concurrent('renews a holder past its lease, and counts a late grant from the grant', async () => {
    const [a, b, key] = pair();
    const first = await a.acquire(key);
    const { granted } = await queueFor(b, key);
    expect(await Promise.race([granted, sleep(leaseMs * 1.25, 'still held')])).toBe('still held');
    expect(first.signal.aborted).toBe(false);
    await first.release();
    const second = await granted;
    expect(await a.tryAcquire(key)).toBeNull();
    expect(second.signal.aborted).toBe(false);
  });

  test.concurrent('ends a fixed lease by itself, and tells its holder', async () => {
    const [a, b, key] = pair();
    const askedAt = performance.now();
    const fixed = await a.acquire(key, { renew: false });
    await b.acquire(key);
    expect(performance.now() - askedAt).toBeGreaterThan(leaseMs * 0.95);
    expect(fixed.signal.reason).toBeInstanceOf(LockLostError);
    await fixed.release();
    expect(await a.tryAcquire(key)).toBeNull();
  });

  test.concurrent('takes the lock from a holder that hangs past maxHoldMs', async () => {
    const [a, b, key] = pair();
    const hung = await a.acquire(key, { maxHoldMs: 300 });
    await b.acquire(key);
    expect(await aborted(hung.signal)).toMatchObject({ reason: 'maxHold' });
  });

  test.concurrent('honours a lease for one call, or refuses it', async () => {
    const [a, b, key] = pair();
    const call = a.acquire(key, { leaseMs: leaseMs * 10 });
    if (backend.leasePerCall === false) return expect(await failure(call)).toBeInstanceOf(LockUsageError);
    await (await call).release();
    const long = await a.acquire(key, { leaseMs: leaseMs * 10, renew: false });
    expect(await failure(b.acquire(key, { waitMs: leaseMs * 1.25 }))).toBeInstanceOf(LockTimeoutError);
    expect(long.signal.aborted).toBe(false);
  });

  test.concurrent('serves processes in the order they asked, without one that gave up', async () => {
    const [a, quitter, key] = pair();
    const lease = await a.acquire(key);
    const quit = new AbortController();
    const quitting = await queueFor(quitter, key, { signal: quit.signal });
    const order: number[] = [];
    const turns = [];
    for (const [place, locks] of peers().slice(2).entries()) {
      const { granted } = await queueFor(locks, key);
      turns.push(granted.then((turn) => (order.push(place), turn.release())));
    }
    quit.abort('changed my mind');
    expect(await failure(quitting.granted)).toBe('changed my mind');
    await lease.release();
    await Promise.all(turns);
    expect(order).toEqual([0, 1, 2]);
  });

  test.concurrent('admits one of a crowd at a time, with tokens that grow', async () => {
    const [a, b, key] = pair();
    const tokens: number[] = [];
    let inside = 0;
    const visit = async ({ token }: { token: number }) => {
      tokens.push(token);
      const others = inside++;
      await tick();
      inside--;
      return others;
    };
    const met = await Promise.all(Array.from({ length: 80 }, (_, n) => (n % 2 ? a : b).withLock(key, visit)));
    expect(Math.max(...met)).toBe(0);
    expect(tokens).toEqual([...new Set(tokens)].sort((x, y) => x - y));
    expect(tokens.every(Number.isSafeInteger)).toBe(true);
  });

  test.concurrent('lets another process in while one always has callers waiting', async () => {
    const [a, b, key] = pair();
    let served = false;
    const hog = async () => {
      while (!served) await a.withLock(key, () => tick());
    };
    const hogs = [hog(), hog(), hog()];
    await a.withLock(key, () => undefined);
    const outcome = await b.withLock(key, () => 'served').finally(() => (served = true));
    await Promise.all(hogs);
    expect(outcome).toBe('served');
  });

  test.concurrent('takes any text as a key, and keeps near misses apart', async () => {
    const [a, b, stem] = pair();
    const odd = [
      '',
      '/',
      '//a',
      '/a',
      '%2Fa',
      '/..',
      '{a}',
      '{}',
      '}{',
      '{',
      'a b',
      'A B',
      "';--",
      '\n',
      '\0',
    ];
    const keys = [...odd, '秒杀🔒', 'é', 'e\u0301', 'x'.repeat(900)].map((text) => stem + text);
    const leases = await Promise.all(keys.map((key) => a.acquire(key)));
    for (const key of keys) expect(await b.tryAcquire(key)).toBeNull();
    await Promise.all(leases.map((lease) => lease.release()));
    expect(await b.withLocks(keys, (all) => all.length)).toBe(keys.length);
  });

  test.concurrent('puts its prefix before the key', async () => {
    const [a, , key] = pair();
    expect((await prefixed().acquire(key)).key).toBe(key);
    expect(await a.tryAcquire(`lock:${key}`)).toBeNull();
    expect(await a.tryAcquire(key)).not.toBeNull();
  });

  test.concurrent('says whether a key is locked, under its prefix', async () => {
    const [a, b, key] = pair();
    expect(await b.isLocked(key)).toBe(false);
    for (const mode of ['exclusive', 'shared'] as const) {
      const lease = await a.acquire(`lock:${key}`, { mode });
      const seen = [a.isLocked(lease.key), prefixed().isLocked(key), b.isLocked(key)];
      expect(await Promise.all(seen)).toEqual([true, true, false]);
      await lease.release();
      expect(await a.isLocked(lease.key)).toBe(false);
    }
  });
}
