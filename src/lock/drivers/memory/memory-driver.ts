import { hostname } from 'node:os';
import type { Claim, Grant, KeyReport, LockDriver, LockRequest, Refusal } from '../../driver.js';

interface Entry {
  holders: Map<LockRequest, { token: number; endsAt: number }>;
  waiters: Set<LockRequest>;
}

const SPARE_TOKENS = 15;

/**
 * Locks within one process, for unit tests. `memory:` makes a new one. Give one to several modules as
 * `{ driver }` and they exclude each other like instances of an application.
 *
 * Only `extend` sets a timer. Any other lease that runs out is ended by LockService, in this same process.
 */
export class MemoryLockDriver implements LockDriver {
  private readonly entries = new Map<string, Entry>();
  private nextToken = 1;

  /** `name` is what `inspect` shows as the owner of every lock. */
  constructor(private readonly name = `${hostname()}:${process.pid}`) {}

  claim(request: LockRequest): Claim {
    let expiry: NodeJS.Timeout | undefined;
    const keepFor = (ms: number): Promise<boolean> => {
      const hold = this.entries.get(request.key)?.holders.get(request);
      if (hold) hold.endsAt = performance.now() + ms;
      return Promise.resolve(hold !== undefined);
    };
    const release = (): Promise<boolean> => {
      clearTimeout(expiry);
      return Promise.resolve(this.release(request));
    };
    return {
      attempt: (queue) => Promise.resolve(this.attempt(request, queue)),
      renew: () => keepFor(request.leaseMs),
      extend: (ms) => {
        clearTimeout(expiry);
        expiry = setTimeout(() => void release(), ms).unref();
        return keepFor(ms);
      },
      release,
    };
  }

  inspect(key: string): Promise<KeyReport> {
    const entry = this.entries.get(key);
    const holders = [...(entry?.holders ?? [])].map(([request, { token, endsAt }]) => ({
      owner: this.name,
      mode: request.mode,
      token,
      spareTokens: SPARE_TOKENS,
      expiresInMs: Math.max(Math.floor(endsAt - performance.now()), 0),
      revoke: () => {
        const held = this.release(request);
        request.lose();
        return Promise.resolve(held);
      },
    }));
    return Promise.resolve({ holders, waiters: entry?.waiters.size ?? 0 });
  }

  async ping(): Promise<void> {}

  async close(): Promise<void> {}

  private attempt(request: LockRequest, queue: boolean): Grant | Refusal {
    const entry: Entry = this.entries.get(request.key) ?? { holders: new Map(), waiters: new Set() };
    this.entries.set(request.key, entry);
    const { holders, waiters } = entry;
    const [holder] = holders.keys();
    const [first = request] = waiters;
    const free = !holder || (holder.mode === 'shared' && request.mode === 'shared');
    if (!holders.has(request) && !(free && first === request)) {
      if (queue) waiters.add(request);
      return { retryInMs: request.leaseMs };
    }
    if (waiters.delete(request) && request.mode === 'shared') wakeFirst(entry);
    const token = this.nextToken;
    holders.set(request, { token, endsAt: performance.now() + request.leaseMs });
    this.nextToken += 1 + SPARE_TOKENS;
    return { token, spareTokens: SPARE_TOKENS };
  }

  private release(request: LockRequest): boolean {
    const entry = this.entries.get(request.key);
    if (!entry) return false;
    const held = entry.holders.delete(request);
    entry.waiters.delete(request);
    if (entry.holders.size + entry.waiters.size === 0) this.entries.delete(request.key);
    wakeFirst(entry);
    return held;
  }
}

function wakeFirst({ waiters: [first] }: Entry): void {
  first?.wake();
}
