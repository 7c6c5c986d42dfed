import { setImmediate as tick, setTimeout as sleep } from 'node:timers/promises';
import { LockTimeoutError } from '../../../src/lock/index.js';
import { until } from '../../support/until.js';
import { failure, gate, newKey, queueFor } from '../support.js';
import type { Context } from './contract.js';

const SHARED = { mode: 'shared' } as const;

export function kindTests({ peers, leaseMs }: Context) {
  const trio = () => [peers()[0], peers()[1], peers()[2], newKey()] as const;

  test.concurrent('lets readers in together, renews each, and admits a writer after the last', async () => {
    const [a, b, c, key] = trio();
    const readers = [
      await a.acquire(key, SHARED),
      await a.acquire(key, SHARED),
      await b.acquire(key, SHARED),
    ];
    const { granted } = await queueFor(c, key);
    await readers.shift()!.release();
    expect(await Promise.race([granted, sleep(leaseMs * 1.25, 'still read')])).toBe('still read');
    expect(readers.map(({ signal }) => signal.aborted)).toEqual([false, false]);
    await readers.pop()!.release();
    expect(await Promise.race([granted, sleep(300, 'still read')])).toBe('still read');
    await readers.pop()!.release();
    await granted;
    expect(await a.tryAcquire(key, SHARED)).toBeNull();
  });

  test.concurrent('puts later readers behind a waiting writer, then admits them together', async () => {
    const [a, b, c, key] = trio();
    const reader = await a.acquire(key, SHARED);
    const writer = await queueFor(b, key);
    const later = [await queueFor(a, key, SHARED), await queueFor(c, key, SHARED)];
    await reader.release();
    await (await writer.granted).release();
    const leases = await Promise.all(later.map(({ granted }) => granted));
    expect(leases.map(({ mode }) => mode)).toEqual(['shared', 'shared']);
  });

  test.concurrent('admits a writer, alone, though readers never stop coming', async () => {
    const [a, b, c, key] = trio();
    let [reading, reads, written] = [0, 0, false];
    const read = async () => {
      reading++;
      await sleep(10 + (reads++ % 7));
      reading--;
    };
    const readers = [a, a, b, b].map(async (locks) => {
      while (!written) await locks.withLock(key, read, SHARED);
    });
    await until('readers to overlap', () => reading > 1);
    const met = await c
      .withLock(key, async () => reading + (await sleep(30, 0)) + reading)
      .finally(() => (written = true));
    await Promise.all(readers);
    expect(met).toBe(0);
  });

  test.concurrent('gives several keys to callers who name them in opposite orders', async () => {
    const [a, b, , key] = trio();
    const [x, y] = [`${key}:x`, `${key}:y`];
    const names = async (leases: { key: string }[]) => tick(leases.map((lease) => lease.key));
    for (let round = 0; round < 10; round++) {
      expect(await Promise.all([a.withLocks([x, y], names), b.withLocks([y, x], names)])).toEqual([
        [x, y],
        [y, x],
      ]);
    }
  });

  test.concurrent('holds none of several keys once one of them cannot be had', async () => {
    const [a, b, c, key] = trio();
    await a.acquire(`${key}:z`);
    const error = await failure(b.withLocks([`${key}:z`, `${key}:a`], () => 'in', { waitMs: 1500 }));
    expect(error).toBeInstanceOf(LockTimeoutError);
    expect(await c.tryAcquire(`${key}:a`)).not.toBeNull();
  });

  test.concurrent('works as a semaphore, handing out whichever key comes free', async () => {
    const [a, b, c, key] = trio();
    const keys = [1, 2, 3].map((n) => `${key}:${n}`);
    const inside = new Map<string, () => void>();
    const stay = ({ key }: { key: string }) => {
      const { open, opened } = gate();
      inside.set(key, open);
      return opened;
    };
    const stays = [a, a, b].map((locks) => locks.withAnyLock(keys, stay));
    await until('three to be inside', () => inside.size === 3);
    const fourth = c.withAnyLock(keys, (lease) => lease.key);
    expect(await failure(c.withAnyLock(keys, stay, { waitMs: 0 }))).toBeInstanceOf(LockTimeoutError);
    inside.get(keys[1]!)!();
    expect(await fourth).toBe(keys[1]);
    inside.forEach((leave) => leave());
    await Promise.all(stays);
    expect(await a.withLocks(keys, () => 'all free')).toBe('all free');
  });
}
