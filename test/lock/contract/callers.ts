import { AsyncLocalStorage } from 'node:async_hooks';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { EventEmitter } from 'node:events';
import { setImmediate as tick } from 'node:timers/promises';
import { of } from 'rxjs';
import { LOCK_CHANNELS, LockTimeoutError, LockUsageError } from '../../../src/lock/index.js';
import { until } from '../../support/until.js';
import { aborted, failure, gate, newKey, queueFor } from '../support.js';
import type { Context } from './contract.js';

export function callerTests({ peers }: Context) {
  const pair = () => [peers()[0], peers()[1], newKey()] as const;

  test.concurrent.each([
    [undefined, 20],
    [false, 20],
    [true, 10],
  ])(
    'with reentrant: %p, ten holders and their listeners that all add 1 leave %i',
    async (reentrant, total) => {
      const [a, b, key] = pair();
      let count = 0;
      const add = async () => (count = 1 + (await tick(count)));
      const listeners: Promise<unknown>[] = [];
      const emitter = new EventEmitter().on('added', (locks: typeof a) => {
        listeners.push(locks.withLock(key, add, { reentrant }));
      });
      const addAndEmit = (locks: typeof a) =>
        locks.withLock(key, () => (emitter.emit('added', locks), add()));
      await Promise.all(Array.from({ length: 10 }, (_, n) => addAndEmit(n % 2 ? a : b)));
      await Promise.all(listeners);
      expect(count).toBe(total);
    },
  );

  test.concurrent(
    're-enters for a call that the holder awaits, and refuses an acquire that would wait for it',
    async () => {
      const [a, , key] = pair();
      await a.withLock(key, async (outer) => {
        expect(await a.withLock(key, (inner) => inner, { waitMs: 0 })).toBe(outer);
        for (const mode of ['shared', 'exclusive'] as const) {
          expect(await failure(a.acquire(key, { mode }))).toBeInstanceOf(LockUsageError);
        }
      });
    },
  );

  test.concurrent("runs each event, abort and lazy result in its own caller's context", async () => {
    const [a, , key] = pair();
    const caller = new AsyncLocalStorage<string>();
    const heard: string[] = [];
    const hear = (what: string) => heard.push(`${what} ${caller.getStore()}`);
    const stops = Object.entries(LOCK_CHANNELS).map(([name, channel]) => {
      const listener = (event: any) => event.key === key && hear(name);
      subscribe(channel, listener);
      return () => unsubscribe(channel, listener);
    });
    const query = {
      then: (resolve: () => void) => (hear(`query in ${a.current()?.key === key}`), resolve()),
    };
    const untilLost = ({ signal }: { signal: AbortSignal }) => {
      signal.addEventListener('abort', () => hear('abort'));
      return aborted(signal);
    };
    await Promise.allSettled([
      caller.run('first', () => a.withLock(key, () => tick())),
      caller.run('impatient', () => a.withLock(key, () => tick(), { waitMs: 0 })),
      caller.run('second', () => a.withLock(key, () => query as PromiseLike<void>)),
      caller.run('third', () => a.withLock(key, untilLost, { maxHoldMs: 200 })),
    ]);
    stops.forEach((stop) => stop());
    caller.disable();
    expect(heard.sort()).toEqual([
      'abort third',
      'acquired first',
      'acquired second',
      'acquired third',
      'lost third',
      'query in true second',
      'released first',
      'released second',
      'timedOut impatient',
    ]);
  });

  test.concurrent('refuses work that would run after the release, and a misspelt option', async () => {
    const [a, b, key] = pair();
    const calls = [
      a.withLock(key, () => of(1)),
      a.withLocks([key], () => of(1)),
      a.withAnyLock([key], function* () {}),
      a.withLock(key, () => 'ran', { waitMS: 5 } as object),
    ];
    expect(await Promise.all(calls.map(failure))).toEqual(calls.map(() => expect.any(LockUsageError)));
    expect(await b.tryAcquire(key)).not.toBeNull();
  });

  test.concurrent('times out on many taken keys, and finds any one of them that comes free', async () => {
    const [a, b, stem] = pair();
    const keys = Array.from({ length: 60 }, (_, n) => `${stem}:${n}`);
    const leases = await Promise.all(keys.map((key) => a.acquire(key)));
    for (const waitMs of [0, 1000]) {
      expect(await failure(b.withAnyLock(keys, () => 'in', { waitMs }))).toBeInstanceOf(LockTimeoutError);
    }
    const taken = b.withAnyLock(keys, ({ key }) => key);
    await failure(b.withAnyLock(keys, () => 'in', { waitMs: 0 }));
    const waiters = await Promise.all(keys.map(async (key) => (await a.inspect(key)).waiters));
    // On a backend that only watches most keys, this is one of those.
    const freed = leases[Math.max(waiters.indexOf(0), 0)]!;
    await freed.release();
    expect(await taken).toBe(freed.key);
    await Promise.all(leases.map((lease) => lease.release()));
  });

  test.concurrent('gives a caller of one key a place in line, behind a local caller of many', async () => {
    const [a, b, stem] = pair();
    const keys = Array.from({ length: 12 }, (_, n) => `${stem}:${n}`);
    const leases = await Promise.all(keys.map((key) => a.acquire(key)));
    const done = gate();
    const many = b.withAnyLock(keys, () => done.opened);
    await failure(b.withAnyLock(keys, () => 'in', { waitMs: 0 }));
    const singles = await Promise.all(keys.map((key) => queueFor(b, key)));
    await until('a place in every line', async () =>
      (await Promise.all(keys.map((key) => a.inspect(key)))).every(({ waiters }) => waiters === 1),
    );
    done.open();
    await Promise.all([many, ...leases.map((lease) => lease.release())]);
    await Promise.all(singles.map(async ({ granted }) => (await granted).release()));
  });
}
