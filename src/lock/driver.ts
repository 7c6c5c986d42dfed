export type LockMode = 'exclusive' | 'shared';

/**
 * What a lock server does, and nothing else. Waiting, retries, deadlines, renewal, reentrancy and
 * shutdown belong to LockService. A driver connects in the background and reconnects by itself.
 */
export interface LockDriver {
  /** The default lease, for a backend that the usual 10 s does not suit. */
  readonly defaultLeaseMs?: number;
  /** Throws a LockUsageError for settings that the backend cannot honour. Runs at start-up and before each call. */
  check?(settings: LockTerms): void;
  /** Makes the state of one contender, with an owner id of its own. Sends nothing yet. */
  claim(request: LockRequest): Claim;
  /** Who has `key`, which has the prefix before it. `locks.inspect` and `locks.forceRelease` need this. */
  inspect?(key: string): Promise<KeyReport>;
  /** Whether anyone holds `key`. Without this, `locks.isLocked` uses `inspect`. */
  isLocked?(key: string): Promise<boolean>;
  /**
   * A cheap hint of whether each key is free. It may answer for only the first ones, and is then asked about the others
   * first. Without it, `withAnyLock` takes a place in the line of every key.
   */
  areFree?(keys: string[]): Promise<boolean[]>;
  /** Rejects if the backend is not fit for use. `locks.ping` calls it, and then takes a lock of its own. */
  ping?(): Promise<void>;
  /** Closes every connection that the driver opened, promptly even if the server is silent. */
  close(): Promise<void>;
}

export interface LockTerms {
  readonly mode: LockMode;
  readonly leaseMs: number;
  /** False for a fixed lease. LockService releases one when it runs out, if this process is running. */
  readonly renew: boolean;
  /** Above 0, it needs `Claim.extend`. LockService does the rest, so a driver reads this only to refuse it early. */
  readonly minHoldMs?: number;
}

export interface LockRequest extends LockTerms {
  /** Any text, with the module's `keyPrefix` already before it. */
  readonly key: string;
  /** Call when another attempt may succeed. It is harmless at any time, also during an attempt. */
  readonly wake: () => void;
  /** Call if the driver learns between renewals that the granted lock is gone. */
  readonly lose: () => void;
}

/**
 * One contender's life: attempts, one at a time, until one is granted; then renewals; then a release.
 * Each method rejects when the answer is unknown, and must be safe to call again after that. Each should
 * settle within a few seconds on a silent server, and at once on one that is known to be down.
 */
export interface Claim {
  /**
   * Asks once, without waiting for the holder; it does wait for the driver's first connection. If the lock
   * is taken and `queue` is set, takes or keeps a place in the server's line. A grant starts a whole
   * lease, even if this claim held the lock already. A rejection is tried again, unless it is a LockError.
   */
  attempt(queue: boolean): Promise<Grant | Refusal>;
  /** Starts a whole lease again. False if the lock is no longer this claim's; never takes it anew. */
  renew(): Promise<boolean>;
  /**
   * Like `renew`, but the lock ends `ms` from now, sooner or later than before, with no help from this process.
   * It may be the claim's last call, in place of `release`. Without it, `minHoldMs` and `lease.extend` are refused.
   */
  extend?(ms: number): Promise<boolean>;
  /**
   * Gives up whatever the claim may have: the lock, a place in line or nothing. Never called during an
   * attempt, though a renewal may be in flight. False only if it is certain that the lock was not held.
   */
  release(): Promise<boolean>;
}

export interface Grant {
  /** A safe integer. If exclusive, above every token that the key has had, spare ones included. */
  token: number;
  /** How many integers after `token` are reserved too. Each one lets a local waiter take over with no round trip. */
  spareTokens?: number;
  /** The lease, if the server decides it. If the user asked for another, the driver must throw instead. */
  leaseMs?: number;
}

export interface Refusal {
  /** When to attempt again if `wake` is not called first. */
  retryInMs: number;
  /** A sentence to add to a timeout's message, if what is in the way is not an ordinary holder. */
  note?: string;
}

export interface LockHolder {
  /** The host and the id of its process, or its module's `name`. For another client's lock, the id that it stored. */
  owner: string;
  mode: LockMode;
  /** The grant's first fencing token. Null for another client's lock. */
  token: number | null;
  /** Null if the server sets no end, as on ZooKeeper, where the lock lasts as long as its session. */
  expiresInMs: number | null;
}

export interface LockInspection {
  holders: LockHolder[];
  /** How many processes have a place in the key's line. */
  waiters: number;
}

export interface KeyReport extends LockInspection {
  holders: (LockHolder & {
    /** As in its Grant. */
    spareTokens?: number;
    /** Releases this one grant, and never a later one. False if it has ended already. */
    revoke(): Promise<boolean>;
  })[];
}

/** The module's options that a built-in driver needs. */
export interface DriverSettings {
  /** Undefined if the module names none. */
  keyPrefix: string | undefined;
  /** What `inspect` shows as the owner of this process's locks. */
  name: string;
  /** The module's lease, if it names one. */
  leaseMs: number | undefined;
  minReplicas: number;
  durable: boolean;
  allowEviction: boolean;
  /** Logs a message, unless it has been logged before. */
  warn: (message: string) => void;
}
