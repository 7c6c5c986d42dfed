import { setTimeout as sleep } from 'node:timers/promises';
import { openDriver } from '../../src/lock/drivers/backends.js';
import { LockUnavailableError } from '../../src/lock/index.js';
import type { LockDriver, LockModuleOptions, LockService } from '../../src/lock/index.js';
import { FaultProxy } from '../support/proxy.js';
import { until } from '../support/until.js';
import { failure, newKey, queueFor, Services } from './support.js';

interface Server {
  url: string;
  port: number;
  kill(): Promise<unknown>;
  revive(): Promise<unknown>;
}

export interface Subject {
  server: () => Server;
  /** How many holders and waiters the server has for keys that start with `stem`. */
  claimsOn: (stem: string) => Promise<number>;
  /** Whether these bytes from a client ask for `key`. */
  asksFor: (bytes: Buffer, key: string) => boolean;
}

/** So long that no test can pass by waiting for it to run out. */
export const LONG = { leaseMs: 300_000 };
const PATIENT_LEASE_MS = 4500;

/** Services and proxies that are closed when the enclosing `describe` ends. */
export function clientsOf(server: () => Server) {
  const services = new Services();
  const proxies: FaultProxy[] = [];
  afterAll(async () => {
    await services.close();
    await Promise.all(proxies.map((proxy) => proxy.stop()));
  });

  async function direct(options?: LockModuleOptions) {
    const locks = await services.open({ url: server().url, ...options });
    await until('the backend to answer', () => locks.ping().then(() => true));
    return locks;
  }

  async function proxied(options?: LockModuleOptions, target: Pick<Server, 'url' | 'port'> = server()) {
    const proxy = await FaultProxy.start(target.port);
    proxies.push(proxy);
    const url = target.url.replace(`:${target.port}`, `:${proxy.port}`);
    return { proxy, locks: await direct({ url, ...options }) };
  }

  return { services, direct, proxied };
}

export function silence(proxy: FaultProxy) {
  proxy.onRequest = proxy.onReply = () => 'swallow';
}

/** What a backend that keeps its locks on disk must do when the network or the server fails. */
export function serverFaultTests({ server, claimsOn, asksFor }: Subject) {
  const { direct, proxied } = clientsOf(server);
  // Opening imports the driver, which jest refuses once any one of several concurrent tests has ended.
  type Client = Awaited<ReturnType<typeof proxied>>;
  let unused: Client[], patient: Client, brief: Client;
  let a: LockService, b: LockService;
  let driver: LockDriver;

  beforeAll(async () => {
    [a, b] = [await direct(LONG), await direct(LONG)];
    unused = await Promise.all([1, 2, 3, 4, 5].map(() => proxied(LONG)));
    [patient, brief] = [await proxied({ leaseMs: PATIENT_LEASE_MS }), await proxied({ leaseMs: 2000 })];
    driver = await openDriver({ url: server().url });
  });
  afterAll(() => driver.close());

  /** The next request for `key` reaches the server, and the client never hears what came of it. */
  function loseReply(proxy: FaultProxy, key: string, done: () => Promise<boolean>) {
    return new Promise((resolve) => {
      proxy.onRequest = (bytes, link) => {
        if (!asksFor(bytes, key)) return 'pass';
        proxy.onRequest = () => 'pass';
        proxy.onReply = (_bytes, from) => (from === link ? 'swallow' : 'pass');
        resolve(until('the server to do it', done).then(() => proxy.cutAll()));
        return 'pass';
      };
    });
  }

  test.concurrent('a grant whose reply is lost is one hold, and one release frees it', async () => {
    const [{ proxy, locks }, key] = [unused.pop()!, newKey()];
    const lost = loseReply(proxy, key, async () => (await claimsOn(key)) > 0);
    const [lease] = await Promise.all([locks.acquire(key), lost]);
    expect(await claimsOn(key)).toBe(1);
    await lease.release();
    await until('the lock to be free', async () => (await claimsOn(key)) === 0);
  });

  test.concurrent('a single try whose reply is lost leaves nothing held', async () => {
    const [{ proxy, locks }, key] = [unused.pop()!, newKey()];
    const lost = loseReply(proxy, key, async () => (await claimsOn(key)) > 0);
    expect(await failure(locks.tryAcquire(key))).toBeInstanceOf(LockUnavailableError);
    await lost;
    await until('the lock to be free', async () => (await claimsOn(key)) === 0);
  });

  test.concurrent('a release whose reply is lost leaves the result alone', async () => {
    const [{ proxy, locks }, key] = [unused.pop()!, newKey()];
    let lost: Promise<unknown> | undefined;
    const work = () => {
      lost = loseReply(proxy, key, async () => (await claimsOn(key)) === 0);
      return 'done';
    };
    expect(await locks.withLock(key, work)).toBe('done');
    await lost;
  });

  test.concurrent('a release during an outage takes effect after it', async () => {
    const [{ proxy, locks }, key] = [unused.pop()!, newKey()];
    const lease = await locks.acquire(key);
    proxy.onRequest = () => 'cut';
    await lease.release();
    expect(await claimsOn(key)).toBe(1);
    proxy.heal();
    await until('the lock to be free', async () => (await claimsOn(key)) === 0);
  });

  test.concurrent('a holder keeps its lease when a connection goes silent', async () => {
    const [{ proxy, locks }, key] = [patient, newKey()];
    const lease = await locks.acquire(key);
    let swallowed = false;
    proxy.onRequest = (bytes) => {
      if (swallowed || !asksFor(bytes, key)) return 'pass';
      swallowed = true;
      return 'swallow';
    };
    await sleep(PATIENT_LEASE_MS * 1.1);
    expect([swallowed, lease.signal.aborted, await claimsOn(key)]).toEqual([true, false, 1]);
  });

  test.concurrent(
    'a holder that is cut off knows before the next gets in, and works again later',
    async () => {
      const [{ proxy, locks }, key] = [brief, newKey()];
      const old = await locks.acquire(key);
      silence(proxy);
      const next = await b.acquire(key);
      expect(old.signal.aborted).toBe(true);
      proxy.heal();
      await next.release();
      expect((await locks.acquire(key)).token).toBeGreaterThan(next.token);
    },
  );

  test.concurrent('on a silent server every call ends, and so does closing', async () => {
    const [{ proxy, locks }, key] = [unused.pop()!, newKey()];
    const lease = await locks.acquire(key);
    silence(proxy);
    const calls = [locks.acquire(`${key}:a`, { waitMs: 300 }), locks.tryAcquire(`${key}:b`), locks.ping()];
    for (const error of await Promise.all(calls.map(failure))) {
      expect(error).toBeInstanceOf(LockUnavailableError);
    }
    await lease.release();
    await locks.close();
  });

  test.concurrent('a waiter that does not ask again is woken by the release', async () => {
    const key = newKey();
    const lease = await a.acquire(key);
    let wakes = 0;
    const settings = { mode: 'exclusive', leaseMs: 4000, renew: true } as const;
    const claim = driver.claim({ ...settings, key, wake: () => wakes++, lose: () => undefined });
    // Starting to listen may wake it too.
    await until('a refusal with no wake-up after it', async () => {
      wakes = 0;
      await claim.attempt(true);
      await sleep(300);
      return wakes === 0;
    });
    expect(await claim.attempt(true)).toHaveProperty('retryInMs');
    await lease.release();
    await until('the wake-up', () => wakes > 0);
    expect(await claim.attempt(true)).toHaveProperty('token');
  });

  test.concurrent('keys that are no longer used leave nothing on the server', async () => {
    const stem = newKey();
    const keys = ['.', '..', '/'.repeat(900), '秒'.repeat(980), '\0', '\ud800'].map((text) => stem + text);
    await a.withLocks(keys, async () => {
      expect(await claimsOn(stem)).toBe(keys.length);
      await failure(b.withAnyLock(keys, () => undefined, { waitMs: 500 }));
    });
    await Promise.all([a, b].map((locks) => locks.withLocks(keys, () => undefined, { mode: 'shared' })));
    await until('the claims to go', async () => (await claimsOn(stem)) === 0);
  });

  describe('in a crash and restart', () => {
    test('a holder keeps its lock, a waiter gets it next, and tokens grow', async () => {
      const key = newKey();
      const lease = await a.acquire(key);
      const { granted } = await queueFor(b, key);
      await server().kill();
      expect(await failure(a.tryAcquire(newKey()))).toBeInstanceOf(LockUnavailableError);
      await server().revive();

      const late = await direct();
      expect(await late.tryAcquire(key)).toBeNull();
      await lease.release();
      expect(lease.signal.aborted).toBe(false);
      expect((await granted).token).toBeGreaterThan(lease.token + 15);
    });
  });
}
