import { hostname } from 'node:os';
import { aborted, newKey, queueFor } from '../support.js';
import type { Context } from './contract.js';

const SHARED = { mode: 'shared' } as const;

export function operatorTests({ peers, prefixed, backend, leaseMs }: Context) {
  const trio = () => [peers()[0], peers()[1], peers()[2], newKey()] as const;

  test.concurrent('shows which process holds a key, with its token, and how many wait', async () => {
    const [a, b, operator, key] = trio();
    expect(await operator.inspect(key)).toEqual({ holders: [], waiters: 0 });
    const { token } = await a.acquire(key);
    await queueFor(b, key);
    const { holders, waiters } = await operator.inspect(key);
    expect([holders, waiters]).toMatchObject([
      [{ owner: `${hostname()}:${process.pid}`, mode: 'exclusive', token }],
      1,
    ]);
    const { expiresInMs } = holders[0]!;
    if (backend.leasePerCall === false) expect(expiresInMs).toBeNull();
    else expect(expiresInMs! > 0 && expiresInMs! <= leaseMs).toBe(true);
  });

  // Services that share one driver in memory share its name.
  if (backend.processes !== false) {
    test.concurrent("shows a module's own name", async () => {
      const [operator, , , key] = trio();
      await prefixed().acquire(key);
      expect((await operator.inspect(`lock:${key}`)).holders).toMatchObject([{ owner: 'the prefixed one' }]);
    });
  }

  test.concurrent(
    'frees a key by force, tells its holder, and keeps that holder from harming the next',
    async () => {
      const [a, b, operator, key] = trio();
      const [renewing, releasing] = [await a.acquire(key), await a.acquire(`${key}:2`)];
      const waits = [await queueFor(b, renewing.key), await queueFor(b, releasing.key)];
      expect(await operator.forceRelease(key, { token: renewing.token - 1 })).toBe(false);
      expect(await operator.forceRelease(key, { token: renewing.token })).toBe(true);
      expect(await operator.forceRelease(releasing.key)).toBe(true);
      const next = await Promise.all(waits.map(({ granted }) => granted));
      await releasing.release();
      expect(await aborted(renewing.signal)).toMatchObject({ reason: 'revoked' });
      expect(await operator.forceRelease(key, { token: renewing.token })).toBe(false);

      expect(next[0]!.token).toBeGreaterThan(renewing.token);
      for (const { key, token } of next)
        expect((await operator.inspect(key)).holders).toMatchObject([{ token }]);
      expect(await operator.forceRelease(newKey())).toBe(false);
    },
  );

  test.concurrent('frees a key of its own process at once', async () => {
    const [a, , , key] = trio();
    const stuck = await a.acquire(key, { renew: false });
    expect(await a.forceRelease(key)).toBe(true);
    expect(stuck.signal.aborted).toBe(true);
    expect(await a.tryAcquire(key)).not.toBeNull();
  });

  test.concurrent('shows each reader, and frees one or all', async () => {
    const [a, b, operator, key] = trio();
    const readers = [
      await a.acquire(key, SHARED),
      await b.acquire(key, SHARED),
      await b.acquire(key, SHARED),
    ];
    const tokens = async () =>
      new Set((await operator.inspect(key)).holders.map(({ mode, token }) => `${mode} ${token}`));
    expect(await tokens()).toEqual(new Set(readers.map(({ token }) => `shared ${token}`)));
    expect(await operator.forceRelease(key, { token: readers.shift()!.token })).toBe(true);
    expect(await tokens()).toEqual(new Set(readers.map(({ token }) => `shared ${token}`)));
    expect(await operator.forceRelease(key)).toBe(true);
    expect(await operator.withLock(key, () => 'in', { waitMs: 0 })).toBe('in');
  });
}
