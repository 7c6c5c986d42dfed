import { checkLockUrl } from '../lock/index.js';
import { checkStoreUrl } from '../stores/stores.js';

export interface StockModuleOptions {
  /** Where stock and orders live: a Redis or PostgreSQL URL, or `memory:` for tests. */
  storeUrl: string;
  /** Where the products' locks live. The default is `storeUrl`. */
  lockUrl?: string;
  /** Put before every key, to keep deployments on one server apart. */
  keyPrefix?: string;
  /** How long a dead instance stalls its product. */
  lockLeaseMs?: number;
  /** How long a command waits for its turn. The default is 5000. */
  lockWaitMs?: number;
  /** How many purchases may wait for one product in this process. */
  queueLimit?: number;
  /** How many Redis replicas must have a change before it is acknowledged. The default is all of them. */
  minReplicas?: number;
  /** Sells from a store that can lose acknowledged orders, or that cannot show that it will not. */
  skipDurabilityCheck?: boolean;
}

/** The least and the most that each number may be. */
export const OPTION_RANGES = {
  lockLeaseMs: [100, 600_000],
  lockWaitMs: [0, 600_000],
  queueLimit: [1, 100_000],
  minReplicas: [0, 100],
} as const;

/** The queue is as long as the server's limit on connections, so it refuses nobody whom a later turn could answer. */
export const DEFAULT_OPTIONS = { keyPrefix: '', lockWaitMs: 5000, queueLimit: 20_000 };

export const KEY_PREFIX = {
  pattern: /^[^{}]{0,128}$/,
  rule: 'must be at most 128 characters, with no braces',
};

/**
 * The lease is how long a dead instance stalls its product. On Redis it is under a second, and still outlasts
 * the reading of a full crowd. ZooKeeper has a shortest lease of its own, 4 s as shipped, so there the server decides.
 */
export function defaultLeaseMs(lockUrl: string): number | undefined {
  if (/^redis/i.test(lockUrl)) return 900;
  return /^zookeeper/i.test(lockUrl) ? undefined : 2000;
}

/** The options, checked and with their defaults. */
export class StockSettings {
  readonly storeUrl: string;
  readonly lockUrl: string;
  readonly keyPrefix: string;
  readonly lockLeaseMs: number | undefined;
  readonly lockWaitMs: number;
  readonly queueLimit: number;
  readonly minReplicas: number | undefined;
  readonly skipDurabilityCheck: boolean;
  readonly storeUrlName: string;
  /** Only the standalone service knows. */
  readonly sendsWebhooks: boolean | undefined;

  constructor(options: StockModuleOptions, storeUrlName = 'storeUrl', sendsWebhooks?: boolean) {
    this.storeUrl = checkedUrl('storeUrl', options.storeUrl, checkStoreUrl);
    this.lockUrl = checkedUrl('lockUrl', options.lockUrl ?? this.storeUrl, checkLockUrl);
    this.keyPrefix = options.keyPrefix ?? DEFAULT_OPTIONS.keyPrefix;
    this.lockLeaseMs = options.lockLeaseMs ?? defaultLeaseMs(this.lockUrl);
    this.lockWaitMs = options.lockWaitMs ?? DEFAULT_OPTIONS.lockWaitMs;
    this.queueLimit = options.queueLimit ?? DEFAULT_OPTIONS.queueLimit;
    this.minReplicas = options.minReplicas;
    this.skipDurabilityCheck = options.skipDurabilityCheck ?? false;

    // These are taken before the next two are set, since those are no options.
    const names = Object.keys(this);
    this.storeUrlName = storeUrlName;
    this.sendsWebhooks = sendsWebhooks;
    for (const name of Object.keys(options)) {
      if (!names.includes(name)) refuseOption(name, `is not an option. The options are ${names.join(', ')}`);
    }
    if (typeof this.keyPrefix !== 'string' || !KEY_PREFIX.pattern.test(this.keyPrefix))
      refuseOption('keyPrefix', KEY_PREFIX.rule);
    // The text 'false', as an environment variable gives it, must not accept the risk.
    if (typeof this.skipDurabilityCheck !== 'boolean')
      refuseOption('skipDurabilityCheck', 'must be true or false');
    for (const [name, [min, max]] of Object.entries(OPTION_RANGES)) {
      const value = this[name as keyof typeof OPTION_RANGES] ?? min;
      if (!Number.isInteger(value) || value < min || value > max)
        refuseOption(name, `must be a whole number from ${min} to ${max}`);
    }
  }
}

function checkedUrl(name: string, url: unknown, check: (url: string) => void): string {
  if (typeof url !== 'string') refuseOption(name, 'must be a URL, such as redis://127.0.0.1:6379');
  try {
    check(url);
  } catch (error) {
    refuseOption(name, `cannot be used. ${(error as Error).message}`);
  }
  return url.trim();
}

function refuseOption(name: string, rule: string): never {
  throw new TypeError(`StockModule: ${name} ${rule}.`);
}
