// The races of the watchdog and of waiting, made exact by a clock and a driver that the test controls.
import { jest } from '@jest/globals';
import {
  LockLostError,
  LockService,
  LockTimeoutError,
  LockUnavailableError,
  MemoryLockDriver,
  type Claim,
  type LockRequest,
} from '../../src/lock/index.js';
import { failure, gate } from './support.js';

type Step = 'attempt' | 'renew' | 'extend' | 'release';

/** The memory driver, with a say over what happens to each reply. */
class SteeredDriver extends MemoryLockDriver {
  silent = false;
  readonly calls: Step[] = [];
  readonly next: { [step in Step]?: (reply: Promise<any>) => Promise<any> } = {};

  override claim(request: LockRequest): Claim {
    const claim = super.claim(request);
    const steer = (step: Step) => (argument?: unknown) => {
      this.calls.push(step);
      if (this.silent) return gate<never>().opened;
      const reply = claim[step]!(argument as never);
      const fate = this.next[step];
      delete this.next[step];
      return fate ? fate(reply) : reply;
    };
    return {
      attempt: steer('attempt'),
      renew: steer('renew'),
      extend: steer('extend'),
      release: steer('release'),
    };
  }

  delay(step: Step) {
    const { open, opened } = gate();
    this.next[step] = (reply) => opened.then(() => reply);
    return open;
  }
}

const LEASE_MS = 900;
const pass = (ms: number) => jest.advanceTimersByTimeAsync(ms);
/** Short-lived timers share one that runs out within 10 ms. */
const timersLeft = () => pass(10).then(() => jest.getTimerCount());
const broken = () => Promise.reject(new Error('connection reset'));
let driver: SteeredDriver;
let locks: LockService;
let other: LockService;

beforeEach(async () => {
  driver = new SteeredDriver();
  locks = await LockService.create({ driver, leaseMs: LEASE_MS });
  other = await LockService.create({ driver, leaseMs: LEASE_MS });
  jest.useFakeTimers();
});
afterEach(() => void jest.useRealTimers());

describe('a grant that arrives after the caller has gone', () => {
  test.each(['cancelled', 'timed out'])('is released, and leaves no timer, when it %s', async (how) => {
    const deliver = driver.delay('attempt');
    const quit = new AbortController();
    const call = failure(locks.acquire('a', { waitMs: 500, signal: quit.signal }));
    if (how === 'cancelled') quit.abort();
    else await pass(500);
    await call;
    deliver();
    await pass(0);
    expect(driver.calls).toEqual(['attempt', 'release']);
    expect(await timersLeft()).toBe(0);
    expect(await other.tryAcquire('a')).not.toBeNull();
  });
});

describe('the watchdog', () => {
  test('renews at each third of the lease', async () => {
    const lease = await locks.acquire('a');
    await pass(LEASE_MS / 3 - 1);
    expect(driver.calls).toEqual(['attempt']);
    await pass(LEASE_MS / 3 + 1);
    await lease.release();
    expect(driver.calls).toEqual(['attempt', 'renew', 'renew', 'release']);
    expect(await timersLeft()).toBe(0);
  });

  test.each([
    ['fails', broken],
    ['hangs', () => gate().opened],
  ])('keeps the lease when one renewal %s and the next succeeds', async (_how, fate) => {
    const lease = await locks.acquire('a');
    driver.next.renew = fate;
    await pass(LEASE_MS * 3);
    expect(lease.signal.aborted).toBe(false);
  });

  test('counts a renewal from when it was sent', async () => {
    const { signal } = await locks.acquire('a');
    const deliver = driver.delay('renew');
    await pass(LEASE_MS / 3);
    driver.silent = true;
    await pass(LEASE_MS / 2);
    deliver();
    await pass(LEASE_MS / 3);
    expect(signal.aborted).toBe(false);
    await pass(LEASE_MS / 6);
    expect(signal.reason).toMatchObject({ name: 'LockLostError', reason: 'expired' });
  });

  test.each([
    ['a refusal', () => false],
    ['an error', broken],
  ])('reports nothing when a renewal in flight at the release ends in %s', async (_how, answer) => {
    const lease = await locks.acquire('a');
    const { open, opened } = gate();
    driver.next.renew = () => opened.then<boolean>(answer);
    await pass(LEASE_MS / 3);
    await lease.release();
    open();
    await pass(0);
    expect(lease.signal.aborted).toBe(false);
    expect(await timersLeft()).toBe(0);
  });

  test('throws LockLostError with the result when the server says no', async () => {
    driver.next.renew = () => Promise.resolve(false);
    const call = failure(locks.withLock('a', () => pass(LEASE_MS / 3).then(() => 'done')));
    expect(await call).toBeInstanceOf(LockLostError);
    expect(await call).toMatchObject({ key: 'a', result: 'done', reason: 'revoked' });
  });

  test("lets the callback's own error through even after a loss", async () => {
    const mine = new Error('mine');
    const work = () => pass(LEASE_MS).then(() => Promise.reject(mine));
    expect(await failure(locks.withLock('a', work, { renew: false }))).toBe(mine);
  });

  test('notices a pause that no timer has seen yet', async () => {
    const pause = () => void jest.spyOn(performance, 'now').mockReturnValue(performance.now() + LEASE_MS);
    expect(await failure(locks.withLock('a', pause))).toBeInstanceOf(LockLostError);
    jest.restoreAllMocks();
  });
});

describe('a release', () => {
  test('that fails is repeated, and leaves the result alone', async () => {
    driver.next.release = broken;
    expect(await locks.withLock('a', () => 'done')).toBe('done');
    await pass(LEASE_MS);
    expect(driver.calls).toEqual(['attempt', 'release', 'release']);
  });

  test('that hangs holds the caller for a second at most', async () => {
    driver.delay('release');
    const call = locks.withLock('a', () => 'done');
    await pass(1000);
    expect(await call).toBe('done');
  });
});

describe('waiting', () => {
  test('Infinity outlasts the longest timer', async () => {
    const lease = await locks.acquire('a', { leaseMs: 2 ** 31 - 1 });
    const waiting = [Infinity, 2 ** 40].map((waitMs) => locks.withLock('a', () => 'in', { waitMs }));
    await pass(2 ** 32);
    await lease.release();
    expect(await Promise.all(waiting)).toEqual(['in', 'in']);
  });

  test('rides out a failure of the backend', async () => {
    driver.next.attempt = broken;
    const call = locks.withLock('a', () => 'in');
    await pass(100);
    expect(await call).toBe('in');
  });

  test('tries that share one failed attempt all hear unavailable, not taken', async () => {
    driver.next.attempt = broken;
    const errors = await Promise.all([1, 2, 3].map(() => failure(locks.tryAcquire('a'))));
    expect(errors).toEqual(Array(3).fill(expect.any(LockUnavailableError)));
  });

  test("a writer's failed try does not fail a reader's try behind it", async () => {
    await other.acquire('a', { mode: 'shared' });
    const tries = [locks.tryAcquire('a'), locks.tryAcquire('a', { mode: 'shared' })];
    expect((await Promise.all(tries)).map((lease) => lease?.mode)).toEqual([undefined, 'shared']);
  });

  test('a very short wait still hears the first answer', async () => {
    await other.acquire('a');
    const deliver = driver.delay('attempt');
    const call = failure(locks.acquire('a', { waitMs: 1 }));
    await pass(100);
    deliver();
    expect(await call).toBeInstanceOf(LockTimeoutError);
  });

  test('a grant that was slow to arrive is refreshed before it is used', async () => {
    const deliver = driver.delay('attempt');
    const call = locks.acquire('a', { renew: false });
    await pass(LEASE_MS * 2);
    deliver();
    const { signal } = await call;
    await pass(LEASE_MS * 0.9);
    expect(signal.aborted).toBe(false);
  });

  test('withLocks has one deadline for all its keys', async () => {
    await other.acquire('a', { maxHoldMs: 600 });
    await other.acquire('b');
    let error: unknown;
    void failure(locks.withLocks(['a', 'b'], () => 'in', { waitMs: 1000 })).then((e) => (error = e));
    await pass(1001);
    expect(error).toBeInstanceOf(LockTimeoutError);
  });

  test('withLocks keeps its deadline when every key is free but the backend is slow', async () => {
    const slowly = (reply: Promise<unknown>) =>
      new Promise((resolve) => setTimeout(() => ((driver.next.attempt = slowly), resolve(reply)), 100));
    driver.next.attempt = slowly;
    let outcome: unknown;
    void locks
      .withLocks([...'abcdefghijklmnopqrst'], () => 'in', { waitMs: 450 })
      .catch((error) => (outcome = error));
    await pass(550);
    expect(outcome).toBeInstanceOf(LockTimeoutError);
    delete driver.next.attempt;
    expect(await other.tryAcquire('a')).not.toBeNull();
  });

  test('withLocks does not run if an early key was lost during the wait for a later one', async () => {
    await other.acquire('b', { maxHoldMs: LEASE_MS * 2 });
    const work = jest.fn();
    const call = failure(locks.withLocks(['a', 'b'], work, { renew: false }));
    await pass(LEASE_MS * 2);
    expect(await call).toBeInstanceOf(LockLostError);
    expect(work).not.toHaveBeenCalled();
  });
});

describe('passing the lock between local callers', () => {
  const attempts = () => driver.calls.filter((step) => step === 'attempt').length;

  test('needs one grant for sixteen callers, who go in order', async () => {
    const order: number[] = [];
    const callers = Array.from({ length: 32 }, (_, n) => n);
    await Promise.all(callers.map((n) => locks.withLock('a', () => order.push(n))));
    expect([order, attempts()]).toEqual([callers, 2]);
  });

  test.each([
    ['the grant is no longer fresh', 30, {}],
    ['the next caller wants another lease', 0, { leaseMs: 5000 }],
    ['the next caller wants a fixed lease', 0, { renew: false }],
  ])('stops when %s', async (_when, heldMs, options) => {
    await Promise.all([locks.withLock('a', () => pass(heldMs)), locks.withLock('a', () => 'in', options)]);
    expect(attempts()).toBe(2);
  });
});

describe('shutdown', () => {
  test('lets a holder take another lock in order to finish, and nobody else', async () => {
    const closing = gate();
    const holder = locks.withLock('a', () =>
      closing.opened.then(() => locks.withLock('b', () => 'finished')),
    );
    await pass(0);
    const closed = locks.close();
    expect(await failure(locks.acquire('c'))).toBeInstanceOf(LockUnavailableError);
    closing.open();
    expect(await holder).toBe('finished');
    await closed;
    expect(await timersLeft()).toBe(0);
  });

  test('keeps the wait of a holder that had already asked, but not of withLocks', async () => {
    await other.acquire('b', { maxHoldMs: 100 });
    const holder = locks.withLock('a', () => locks.withLock('b', () => 'finished')).catch(String);
    const halfWay = failure(locks.withLocks(['a2', 'b'], () => 'in'));
    await pass(0);
    const closed = locks.close();
    expect(await halfWay).toBeInstanceOf(LockUnavailableError);
    await pass(100);
    expect(await holder).toBe('finished');
    await closed;
  });

  test('ends a lease that is never released', async () => {
    const { signal } = await locks.acquire('a');
    const closed = locks.close();
    await pass(9999);
    expect(signal.aborted).toBe(false);
    await pass(1);
    await closed;
    expect(signal.reason).toMatchObject({ reason: 'shutdown' });
    expect(await other.tryAcquire('a')).not.toBeNull();
  });
});

describe('extend', () => {
  test.each([
    ['longer', 5000, LEASE_MS],
    ['shorter', 300, 300],
  ])('to a %s lease that gets no answer leaves the earlier end', async (_, ms, endMs) => {
    const lease = await locks.acquire('a', { renew: false });
    driver.next.extend = broken;
    expect(await failure(lease.extend(ms))).toBeInstanceOf(LockUnavailableError);
    await pass(endMs * 0.9);
    expect(lease.signal.aborted).toBe(false);
    await pass(endMs * 0.1);
    expect(lease.signal.aborted).toBe(true);
  });

  test('twice at once ends the lease as the second call says', async () => {
    const lease = await locks.acquire('a', { renew: false });
    const deliver = driver.delay('extend');
    const both = Promise.all([lease.extend(5000), lease.extend(300)]);
    await pass(10);
    deliver();
    await both;
    await pass(300);
    expect(lease.signal.aborted).toBe(true);
  });

  test('loses the lease if the server no longer has it', async () => {
    const lease = await locks.acquire('a', { renew: false });
    driver.next.extend = () => Promise.resolve(false);
    expect(await failure(lease.extend(5000))).toMatchObject({ reason: 'revoked' });
    expect(lease.signal.aborted).toBe(true);
  });
});

test('work that outlasts minHoldMs stays renewed, and its lock is then released at once', async () => {
  const lease = await locks.acquire('a', { minHoldMs: LEASE_MS * 2 });
  await pass(LEASE_MS * 4);
  expect([lease.signal.aborted, await other.tryAcquire('a')]).toEqual([false, null]);
  await lease.release();
  expect(await other.tryAcquire('a')).not.toBeNull();
});
