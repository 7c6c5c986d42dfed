import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { getEventListeners } from 'node:events';
import { readFileSync } from 'node:fs';
import { setImmediate as tick, setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import fc from 'fast-check';
import {
  checkLockUrl,
  LOCK_CHANNELS,
  LockLostError,
  LockService,
  LockTimeoutError,
  LockUsageError,
  MemoryLockDriver,
  type Lease,
  type LockDriver,
} from '../../src/lock/index.js';
import { freePort } from '../support/ports.js';
import { lockProgram } from './program.js';
import { aborted, failure, Services } from './support.js';

const services = new Services();
let locks: LockService;
beforeEach(async () => {
  locks = await services.open({ url: 'memory:' });
});
afterEach(() => services.close());

test("a callback's error passes through untouched, and the lock is released", async () => {
  const mine = new Error('mine');
  const work = () => {
    throw mine;
  };
  expect(await failure(locks.withLock('a', work))).toBe(mine);
  expect(await locks.tryAcquire('a')).not.toBeNull();
});

test('a token that was handed on within a process frees its grant', async () => {
  const freeOwn = ({ token }: Lease) => locks.forceRelease('a', { token });
  const [, error] = await Promise.all([
    locks.withLock('a', () => undefined),
    failure(locks.withLock('a', freeOwn)),
  ]);
  expect(error).toMatchObject({ reason: 'revoked', result: true });
});

test('no file of the core imports another in a circle', () => {
  const visit = (file: URL, path: string[]): string[][] => {
    if (path.includes(file.pathname)) return [[...path, file.pathname]];
    const imports = [...readFileSync(file, 'utf8').matchAll(/from '(\.\/[^']*)\.js'/g)];
    return imports.flatMap(([, name]) => visit(new URL(`${name}.ts`, file), [...path, file.pathname]));
  };
  expect(visit(new URL('../../src/lock/core/nested-call.ts', import.meta.url), [])).toEqual([]);
});

test('await using releases at the end of the block', async () => {
  {
    await using lease = await locks.acquire('a');
    expect(await locks.tryAcquire(lease.key)).toBeNull();
  }
  expect(await locks.tryAcquire('a')).not.toBeNull();
});

test('a signal cancels only the wait, and is let go of afterwards', async () => {
  const quit = new AbortController();
  const { signal } = quit;
  await Promise.all(Array.from({ length: 30 }, () => locks.withLock('a', () => tick(), { signal })));
  const lease = await locks.acquire('a', { signal });
  expect(getEventListeners(signal, 'abort')).toEqual([]);
  quit.abort('enough');
  expect(lease.signal.aborted).toBe(false);
  expect(await failure(locks.acquire('free', { signal }))).toBe('enough');
});

test('withLocks takes a repeated key once, and runs with none', async () => {
  expect(await locks.withLocks(['b', 'a', 'b'], (leases) => leases.map(({ key }) => key))).toEqual([
    'b',
    'a',
    'b',
  ]);
  expect(await locks.withLocks([], (leases) => leases)).toEqual([]);
});

test('minHoldMs gives callers of one process no shortcut, and holds after an error too', async () => {
  const job = () =>
    locks.withLock('a', () => Promise.reject(new Error('ran')), { minHoldMs: 60_000, waitMs: 50 });
  const errors = await Promise.all([job(), job(), job()].map(failure));
  expect(errors.map(({ name }) => name)).toEqual(['Error', 'LockTimeoutError', 'LockTimeoutError']);
});

test('withLocks keeps its keys for minHoldMs only if its work ran', async () => {
  const options = { minHoldMs: 60_000, waitMs: 0 };
  await locks.withLocks(['y', 'z'], () => undefined, options);
  expect(await failure(locks.withLocks(['a', 'z'], () => undefined, options))).toBeInstanceOf(
    LockTimeoutError,
  );
  expect(await Promise.all(['a', 'y', 'z'].map((key) => locks.isLocked(key)))).toEqual([false, true, true]);
});

test('a held lease keeps the process alive, and minHoldMs alone does not', async () => {
  const worker = lockProgram(
    { url: 'memory:' },
    `await locks.withLock('job', () => undefined, { minHoldMs: 300_000 });
    const { signal } = await locks.acquire('leader', { maxHoldMs: 100 });
    signal.onabort = () => console.log(signal.reason.reason);`,
  );
  expect([await worker.exited, worker.output]).toEqual([0, 'maxHold\n']);
});

test('withAnyLock spreads its callers over the keys', async () => {
  const uses: Record<string, number> = { a: 0, b: 0, c: 0, d: 0 };
  for (let n = 0; n < 2000; n++) await locks.withAnyLock(Object.keys(uses), ({ key }) => uses[key]!++);
  // 500 each is expected, with a standard deviation of 19.
  expect(Math.min(...Object.values(uses))).toBeGreaterThan(350);
});

test('a key refuses more than 100,000 waiters at once', async () => {
  await locks.acquire('a');
  for (let n = 0; n < 100_000; n++) locks.acquire('a', { waitMs: Infinity }).catch(() => undefined);
  expect(await failure(locks.acquire('a'))).toMatchObject({
    message: expect.stringContaining('100000 waiters'),
  });
});

test('events tell of each grant, release, timeout and loss', async () => {
  const heard: [string, any][] = [];
  const listeners = Object.entries(LOCK_CHANNELS).map(([name, channel]) => {
    const listener = (event: unknown) => heard.push([name, event]);
    subscribe(channel, listener);
    return () => unsubscribe(channel, listener);
  });
  await locks.withLock('a', async () => {
    await locks.withLock('a', () => sleep(20));
    await failure(locks.acquire('a', { waitMs: 20, reentrant: false }));
  });
  const hung = await locks.acquire('b', { maxHoldMs: 20, mode: 'shared' });
  await aborted(hung.signal);
  await hung.release();
  listeners.forEach((stop) => stop());

  expect(heard).toMatchObject([
    ['acquired', { key: 'a', mode: 'exclusive', token: expect.any(Number), waitedMs: expect.any(Number) }],
    ['timedOut', { key: 'a' }],
    ['released', { key: 'a' }],
    ['acquired', { key: 'b', mode: 'shared' }],
    ['lost', { key: 'b', reason: 'maxHold' }],
  ]);
  expect(heard[2]![1].heldMs).toBeGreaterThan(heard[1]![1].waitedMs);
  expect(heard[1]![1].waitedMs).toBeGreaterThan(0);
});

test('no mix of calls breaks exclusion or leaves a key held', async () => {
  const call = fc.record({
    form: fc.constantFrom('withLocks', 'withAnyLock'),
    keys: fc.shuffledSubarray(['a', 'b', 'c'], { minLength: 1 }),
    mode: fc.constantFrom('shared', 'exclusive'),
    service: fc.nat(1),
    startAfter: fc.nat(6),
    holdFor: fc.nat(3),
    waitMs: fc.constantFrom(0, Infinity),
    cancelAfter: fc.option(fc.nat(8)),
  });
  const ticks = async (count: number) => {
    while (count-- > 0) await tick();
  };
  const property = fc.asyncProperty(fc.array(call, { maxLength: 25, size: 'max' }), async (calls) => {
    const driver = new MemoryLockDriver();
    const pair = [await services.open({ driver }), await services.open({ driver })];
    const inside = new Set<Lease>();
    const lastToken = new Map<string, number>();
    const hold = async (leases: Lease[], holdFor: number) => {
      for (const lease of leases) {
        const others = [...inside].filter(({ key }) => key === lease.key);
        expect(others.filter(({ mode }) => mode === 'exclusive' || lease.mode === 'exclusive')).toEqual([]);
        inside.add(lease);
        if (lease.mode === 'shared') continue;
        expect(lease.token).toBeGreaterThan(lastToken.get(lease.key) ?? 0);
        lastToken.set(lease.key, lease.token);
      }
      await ticks(holdFor);
      leases.forEach((lease) => inside.delete(lease));
    };
    const run = async ({
      form,
      keys,
      mode,
      service,
      startAfter,
      holdFor,
      waitMs,
      cancelAfter,
    }: (typeof calls)[0]) => {
      await ticks(startAfter);
      const quit = new AbortController();
      if (cancelAfter !== null) void ticks(cancelAfter).then(() => quit.abort('cancelled'));
      const work = (got: Lease | Lease[]) => hold([got].flat(), holdFor);
      await pair[service]![form](keys, work, { mode, waitMs, signal: quit.signal }).catch((error) => {
        if (error !== 'cancelled' && !(waitMs === 0 && error instanceof LockTimeoutError)) throw error;
      });
    };
    await Promise.all(calls.map(run));
    await tick();
    await pair[0]!.withLocks(['a', 'b', 'c'], () => undefined, { waitMs: 0 });
  });
  await fc.assert(property, { seed: 20_261_225, numRuns: 300 });
});

describe('bad input', () => {
  test.each([
    [undefined, {}, /key must be a string.*undefined/],
    ['', {}, /not empty/],
    ['x'.repeat(1025), {}, /at most 1024/],
    ['__lock:a', {}, /reserved/],
    ['a', { waitMs: -1 }, /waitMs/],
    ['a', { waitMs: '500' }, /waitMs must be a number.*'500'/],
    ['a', { leaseMs: NaN }, /leaseMs/],
    ['a', { leaseMs: 5 }, /leaseMs/],
    ['a', { leaseMs: Infinity }, /leaseMs/],
    ['a', { maxHoldMs: 0 }, /maxHoldMs/],
    ['a', { minHoldMs: -1 }, /minHoldMs/],
    ['a', { minHoldMs: Infinity }, /minHoldMs/],
    ['a', { minHoldMs: 20, maxHoldMs: 10 }, /at most maxHoldMs/],
    ['a', { reentrant: 'no' }, /reentrant/],
    ['a', { ttl: 5 }, /no option "ttl".*leaseMs/],
    ['a', 500, /options must be an object/],
    ['a', { mode: 'read' }, /'exclusive' or 'shared'/],
    ['a', { renew: 'false' }, /renew/],
    ['a', { signal: new AbortController() }, /AbortSignal/],
  ])('a bad key or option is refused by name (%#)', async (key: any, options: any, message) => {
    const error = await failure(locks.withLock(key, () => 'ran', options));
    expect(error).toBeInstanceOf(LockUsageError);
    expect(error.message).toMatch(message);
  });

  test('extend needs a fixed lease that is still held, and a length', async () => {
    await expect((await locks.acquire('renewed')).extend(1000)).rejects.toThrow(/renew: false/);
    const fixed = await locks.acquire('fixed', { renew: false });
    await expect(fixed.extend('1000' as any)).rejects.toThrow(LockUsageError);
    await fixed.release();
    await expect(fixed.extend(1000)).rejects.toThrow(LockLostError);
  });

  test('a driver with only the required methods works, and refuses what it lacks', async () => {
    const memory = new MemoryLockDriver();
    const driver: LockDriver = {
      claim: (request) => ({ ...memory.claim(request), extend: undefined }),
      close: () => memory.close(),
    };
    const basic = await services.open({ driver });
    const lease = await basic.acquire('a', { renew: false });
    const calls = [
      lease.extend(1000),
      basic.isLocked('a'),
      basic.inspect('a'),
      basic.forceRelease('a'),
      basic.acquire('b', { minHoldMs: 1000 }),
    ];
    expect(await Promise.all(calls.map(failure))).toEqual(calls.map(() => expect.any(LockUsageError)));
  });

  test('forceRelease refuses a token that it cannot read, and frees nothing', async () => {
    const { token } = await locks.acquire('a');
    for (const options of [{ token: `${token}` }, { token: null }, { tokn: 5 }, token] as object[]) {
      await expect(locks.forceRelease('a', options)).rejects.toThrow(LockUsageError);
    }
    expect(await locks.isLocked('a')).toBe(true);
  });

  test('keys must come as a list, and withAnyLock needs one', async () => {
    await expect(locks.withLocks('ab' as any, () => 'ran')).rejects.toThrow(/an array/);
    await expect(locks.withAnyLock([], () => 'ran')).rejects.toThrow(/at least one/);
  });

  test.each([
    [{}, /exactly one of url, client and driver/],
    [{ url: 'memory:', driver: new MemoryLockDriver() }, /exactly one/],
    [{ url: 'memory:', minReplicas: 1 }, /minReplicas works only on/],
    [{ url: 'memory:', minReplicas: -1 }, /minReplicas/],
    [{ url: 'memory:', leaseMs: '2000' }, /leaseMs/],
    [{ url: 'memory:', name: 'a\nb' }, /name must be/],
    [{ url: 'memory:', allowEviction: 'yes' }, /allowEviction/],
    [{ client: {} }, /from ioredis/],
    [{ url: 'memory:', prefix: 'shop:' }, /no option "prefix".*keyPrefix/],
  ])('bad module options stop start-up (%#)', async (options: any, message) => {
    await expect(LockService.create(options)).rejects.toThrow(message);
  });

  test.each([
    ['localhost:6379', /must start with one of redis:/],
    ['mysql://u:hunter2@db', /must start with/],
    ['redis://u:hunter2#@db', /percent-encoded/],
    ['memory:x', /Nothing may follow/],
    ['redlock://u:hunter2@a', /three or more/],
    ['redlock://u:hunter2@a,b,c,d', /odd number/],
    ['redlock://u:hunter2@a,b,A:6379', /a:6379 twice/],
    ['redlock://u:hunter2@a,b,c/x', /database number/],
  ])('the URL %s is refused without its password', (url, message) => {
    expect(() => checkLockUrl(url)).toThrow(message);
    expect(() => checkLockUrl(url)).not.toThrow(/hunter2/);
  });

  test('neither the service nor its errors show the password', async () => {
    const down = await services.open({ url: ` REDIS://user:hunter2@127.0.0.1:${await freePort()} ` });
    const shown = inspect([down, await failure(down.tryAcquire('a'))], { depth: 10 });
    expect(shown).toContain('ECONNREFUSED');
    expect(shown).not.toContain('hunter2');
  });
});
