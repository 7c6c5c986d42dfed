import { setImmediate as tick, setTimeout as sleep } from 'node:timers/promises';
import { LockLostError, LockTimeoutError, LockUsageError, type LockService } from '../../src/lock/index.js';
import { aborted, failure, gate, Services } from './support.js';

const services = new Services();
let locks: LockService;
beforeEach(async () => {
  locks = await services.open({ url: 'memory:' });
});
afterEach(() => services.close());

const token = ({ token }: { token: number }) => token;
const isFree = (key: string) =>
  locks.tryAcquire(key).then(async (lease) => (await lease?.release(), !!lease));

test('every callback form re-enters with the same token, and acquire never does', async () => {
  await locks.withLock('a', async (lease) => {
    expect(await locks.withLock('a', token)).toBe(lease.token);
    expect(await locks.withLocks(['b', 'a'], ([, a]) => a!.token)).toBe(lease.token);
    expect(await locks.withAnyLock(['b', 'a', 'c'], token)).toBe(lease.token);
    expect(await lease.run(token)).toBe(lease.token);
    expect(await locks.tryAcquire('a')).toBeNull();
    await expect(locks.acquire('a', { waitMs: 5, reentrant: false })).rejects.toThrow(LockTimeoutError);
  });
  expect(await isFree('a')).toBe(true);
});

test('a call re-enters the first of a thousand keys that are held together', async () => {
  const keys = Array.from({ length: 1000 }, (_, n) => `key:${n}`);
  expect(await locks.withLocks(keys, () => locks.withLock('key:0', () => 'in', { waitMs: 0 }))).toBe('in');
});

test('current names the leases of this call chain and of no other', async () => {
  const inside = gate();
  const checked = gate();
  const holder = locks.withLock('a', (a) =>
    locks.withLock('b', async (b) => {
      inside.open();
      await checked.opened;
      return [locks.current() === b, locks.current('a') === a, locks.current('c')];
    }),
  );
  await inside.opened;
  expect(locks.current()).toBeUndefined();
  expect(await failure(locks.withLock('a', token, { waitMs: 0 }))).toBeInstanceOf(LockTimeoutError);
  checked.open();
  expect(await holder).toEqual([true, true, undefined]);
});

test('holding a key in one service gives no entry to another service', async () => {
  const other = await services.open({ url: 'memory:' });
  expect(await locks.withLock('a', () => other.current('a'))).toBeUndefined();
});

test('parallel children take turns, at every depth', async () => {
  let count = 0;
  const add = async () => {
    const seen = count;
    await tick();
    count = seen + 1;
  };
  const thrice = (work: () => Promise<unknown>) => () =>
    Promise.all([1, 2, 3].map(() => locks.withLock('a', work)));
  await locks.withLock('a', thrice(thrice(add)));
  expect(count).toBe(9);
});

test('when one child rejects, its siblings finish inside the lock', async () => {
  const story: string[] = [];
  const child = (name: string) =>
    locks.withLock('a', async () => {
      await tick();
      story.push(name);
      if (name === 'first') throw new Error('first failed');
    });
  const holder = failure(locks.withLock('a', () => Promise.all(['first', 'second', 'third'].map(child))));
  await locks.withLock('a', () => story.push('next holder'));
  expect((await holder).message).toBe('first failed');
  expect(story).toEqual(['first', 'second', 'third', 'next holder']);
});

test('what a holder left running acquires anew, even while a later holder is inside', async () => {
  const fired = gate();
  let late!: Promise<number>;
  const first = await locks.withLock('a', (lease) => {
    late = fired.opened.then(() => locks.withLock('a', token));
    return lease.token;
  });
  const second = await locks.withLock('a', async (lease) => {
    fired.open();
    expect(await Promise.race([late, tick('waiting')])).toBe('waiting');
    return lease.token;
  });
  expect([first < second, second < (await late)]).toEqual([true, true]);
});

test('a child that waits for a sibling keeps to its own wait and signal', async () => {
  await locks.withLock('a', async () => {
    const done = gate();
    const sibling = locks.withLock('a', () => done.opened, { reentrant: true });
    const quit = new AbortController();
    const cancelled = failure(locks.withLock('a', token, { signal: quit.signal }));
    quit.abort('enough');
    expect(await cancelled).toBe('enough');
    for (const waitMs of [0, 5]) {
      expect(await failure(locks.withLock('a', token, { waitMs }))).toBeInstanceOf(LockTimeoutError);
    }
    done.open();
    await sibling;
  });
});

test('lease.run makes a holder, and release waits for it', async () => {
  const lease = await locks.acquire('a');
  expect(locks.current('a')).toBeUndefined();
  const done = gate();
  const running = lease.run(() => done.opened.then(() => locks.withLock('a', token)));
  const released = lease.release();
  expect(await isFree('a')).toBe(false);
  done.open();
  expect(await running).toBe(lease.token);
  await released;
  expect(await isFree('a')).toBe(true);
  expect(await failure(lease.run(token))).toBeInstanceOf(LockUsageError);
});

test('parallel runs inside a lease that was only tried for take turns', async () => {
  const lease = (await locks.tryAcquire('a'))!;
  const runs = () => Promise.all([1, 2].map((n) => lease.run(() => tick(n))));
  expect(await lease.run(runs)).toEqual([1, 2]);
});

test('a callback that releases its own lease holds it no longer', async () => {
  await locks.withLock('a', async (lease) => {
    await lease.release();
    expect(locks.current('a')).toBeUndefined();
    expect(await locks.withLock('a', token)).toBeGreaterThan(lease.token);
  });
});

test('a callback may release its lease while a release from outside waits for it', async () => {
  const lease = await locks.acquire('a');
  const running = lease.run(() => tick().then(() => lease.release()));
  const both = Promise.all([running, lease.release()]);
  expect(await locks.withLock('a', token, { waitMs: 2000 })).toBeGreaterThan(lease.token);
  await both;
});

test('a callback that releases its own lease waits for the children that entered', async () => {
  await locks.withLock('a', async (lease) => {
    const child = locks.withLock('a', () => tick().then(() => locks.current('a')), { reentrant: true });
    await lease.release();
    expect(await child).toBe(lease);
  });
});

test('a reader cannot upgrade, a writer may read, and nested readers run together', async () => {
  const shared = { mode: 'shared' } as const;
  await locks.withLock('a', async (lease) =>
    expect(await locks.withLock('a', token, shared)).toBe(lease.token),
  );
  const read = async () => {
    expect(await failure(locks.withLock('a', token))).toBeInstanceOf(LockUsageError);
    expect(await failure(locks.acquire('a'))).toBeInstanceOf(LockUsageError);
    const met = gate();
    await Promise.all([() => met.opened, () => met.open()].map((work) => locks.withLock('a', work, shared)));
  };
  await locks.withLock('a', read, shared);
});

test("a reader's listener that writes waits for the reader", async () => {
  let listener!: Promise<number>;
  const emitAndRead = async (lease: { token: number }) => {
    listener = locks.withLock('a', token);
    await sleep(10);
    return lease.token;
  };
  const read = await locks.withLock('a', emitAndRead, { mode: 'shared' });
  expect(await listener).toBeGreaterThan(read);
});

test('a listener of a nested call does not run beside the outer holder either', async () => {
  const story: string[] = [];
  let listeners!: Promise<unknown>[];
  const listen = () => story.push('listener');
  await locks.withLock('a', async () => {
    await locks.withLock('a', () => {
      listeners = [
        locks.withLock('b', () => locks.withLock('a', listen)),
        locks.withLocks(['a', 'c'], listen),
        locks.withAnyLock(['a'], listen),
        locks.acquire('a').then((lease) => (listen(), lease.release())),
      ];
    });
    await sleep(20);
    story.push('holder');
  });
  await Promise.all(listeners);
  expect(story).toEqual(['holder', 'listener', 'listener', 'listener', 'listener']);
});

test("it leaves the process's own settings for stack traces as they were", async () => {
  const settings = () => [Reflect.get(Error, 'prepareStackTrace'), Error.stackTraceLimit];
  const before = settings();
  await locks.withLock('a', () => locks.withLock('a', token, { waitMs: 0 }));
  expect(settings()).toEqual(before);
});

test('nothing enters a lease that has been lost', async () => {
  let entered = false;
  const work = async ({ signal }: { signal: AbortSignal }) => {
    await aborted(signal);
    await locks.withLock('a', () => (entered = true));
  };
  expect(await failure(locks.withLock('a', work, { maxHoldMs: 20 }))).toBeInstanceOf(LockLostError);
  expect(entered).toBe(false);
});

test('nesting two keys in opposite orders ends in a timeout', async () => {
  const nest = (outer: string, inner: string) =>
    locks.withLock(outer, () => tick().then(() => locks.withLock(inner, token, { waitMs: 20 })));
  expect(await failure(Promise.all([nest('a', 'b'), nest('b', 'a')]))).toBeInstanceOf(LockTimeoutError);
});

describe('with reentrant: false', () => {
  const STRANGER = { reentrant: false, waitMs: 20 };

  test('every callback form waits for the holder that it is inside', async () => {
    await locks.withLock('a', async () => {
      const calls = [
        locks.withLock('a', token, STRANGER),
        locks.withLocks(['0', 'a'], () => 'in', STRANGER),
        locks.withAnyLock(['a'], token, STRANGER),
      ];
      expect(await Promise.all(calls.map(failure))).toEqual(calls.map(() => expect.any(LockTimeoutError)));
    });
  });

  test("calls inside it re-enter its own keys, and not its caller's", async () => {
    const inside = async () => {
      expect(await locks.withLock('b', () => locks.withLock('c', () => 'in', { waitMs: 0 }))).toBe('in');
      expect(await failure(locks.withLock('a', token, { waitMs: 0 }))).toBeInstanceOf(LockTimeoutError);
      return 'checked';
    };
    expect(await locks.withLock('a', () => locks.withLocks(['b', 'c'], inside, STRANGER))).toBe('checked');
  });
});
