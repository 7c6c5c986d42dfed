import type { Claim, Grant, LockDriver, LockRequest, Refusal } from '../../driver.js';

interface Entry {
  holders: Set<LockRequest>;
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

  claim(request: LockRequest): Claim {
    let expiry: NodeJS.Timeout | undefined;
    const isHolder = (): boolean => this.entries.get(request.key)?.holders.has(request) ?? false;
    const release = (): Promise<boolean> => {
      clearTimeout(expiry);
      return Promise.resolve(this.release(request));
    };
    return {
      attempt: (queue) => Promise.resolve(this.attempt(request, queue)),
      renew: () => Promise.resolve(isHolder()),
      extend: (ms) => {
        clearTimeout(expiry);
        expiry = setTimeout(() => void release(), ms).unref();
        return Promise.resolve(isHolder());
      },
      release,
    };
  }

  isLocked(key: string): Promise<boolean> {
    return Promise.resolve(Boolean(this.entries.get(key)?.holders.size));
  }

  async ping(): Promise<void> {}

  async close(): Promise<void> {}

  private attempt(request: LockRequest, queue: boolean): Grant | Refusal {
    const entry = this.entries.get(request.key) ?? { holders: new Set(), waiters: new Set() };
    this.entries.set(request.key, entry);
    const { holders, waiters } = entry;
    const [holder] = holders;
    const [first = request] = waiters;
    const free = !holder || (holder.mode === 'shared' && request.mode === 'shared');
    if (!holders.has(request) && !(free && first === request)) {
      if (queue) waiters.add(request);
      return { retryInMs: request.leaseMs };
    }
    holders.add(request);
    if (waiters.delete(request) && request.mode === 'shared') wakeFirst(entry);
    const token = this.nextToken;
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
