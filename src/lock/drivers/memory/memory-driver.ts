import type { Claim, Grant, LockDriver, LockRequest, Refusal } from '../../driver.js';

interface Entry {
  holders: Set<LockRequest>;
  line: Set<LockRequest>;
}

const SPARE_TOKENS = 15;

/**
 * Locks within one process, for unit tests. `memory:` makes a new one. Give one to several modules as
 * `{ driver }` and they exclude each other like instances of an application.
 *
 * It keeps no clock: its holders live in this process, where LockService ends a lease that runs out.
 */
export class MemoryLockDriver implements LockDriver {
  private readonly entries = new Map<string, Entry>();
  private nextToken = 1;

  claim(request: LockRequest): Claim {
    return {
      attempt: (queue) => Promise.resolve(this.attempt(request, queue)),
      renew: () => Promise.resolve(this.entries.get(request.key)?.holders.has(request) ?? false),
      release: () => Promise.resolve(this.release(request)),
    };
  }

  async ping(): Promise<void> {}

  async close(): Promise<void> {}

  private attempt(request: LockRequest, queue: boolean): Grant | Refusal {
    const entry = this.entries.get(request.key) ?? { holders: new Set(), line: new Set() };
    this.entries.set(request.key, entry);
    const { holders, line } = entry;
    const [holder] = holders;
    const [first = request] = line;
    const free = !holder || (holder.mode === 'shared' && request.mode === 'shared');
    if (!holders.has(request) && !(free && first === request)) {
      if (queue) line.add(request);
      return { retryInMs: request.leaseMs };
    }
    holders.add(request);
    if (line.delete(request) && request.mode === 'shared') wakeFirst(entry);
    const token = this.nextToken;
    this.nextToken += 1 + SPARE_TOKENS;
    return { token, spareTokens: SPARE_TOKENS };
  }

  private release(request: LockRequest): boolean {
    const entry = this.entries.get(request.key);
    if (!entry) return false;
    const held = entry.holders.delete(request);
    entry.line.delete(request);
    if (entry.holders.size + entry.line.size === 0) this.entries.delete(request.key);
    wakeFirst(entry);
    return held;
  }
}

function wakeFirst({ line: [first] }: Entry): void {
  first?.wake();
}
