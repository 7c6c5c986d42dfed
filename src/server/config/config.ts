import { hostname } from 'node:os';
import { checkLockUrl } from '../../lock/index.js';
import {
  DEFAULT_OPTIONS,
  defaultLeaseMs,
  KEY_PREFIX,
  OPTION_RANGES,
  StockSettings,
} from '../../stock/options.js';
import type { StoreOptions } from '../../stock/store/store.js';
import { checkStoreUrl } from '../../stores/stores.js';
import { jwtSecret, shopToken, staffTokens, webhookSecret } from './secrets.js';
import { httpUrl, keysUrl, origins, proxies } from './addresses.js';
import { Variables, type Environment } from './variables.js';

const LOG_LEVELS = ['silent', 'fatal', 'error', 'warn', 'info', 'debug', 'trace'] as const;
const HEADER_TEXT = /^[ -~]{1,512}$/;
/** Kubernetes sets such variables for each service, and one may be named `buyer`. */
const SERVICE_LINK = /_(SERVICE_HOST|PORT)(_|$)/;

/** The validated environment. It is a class only so that Nest can inject it. */
export abstract class Config extends (Object as unknown as new () => Readonly<
  ReturnType<typeof readConfig>
>) {}

/** docs/configuration.md explains each variable. */
// eslint-disable-next-line @typescript-eslint/explicit-function-return-type -- Config is inferred from it.
function readConfig(read: Variables) {
  const PORT = read.integer('PORT', 1, 65535) ?? 8888;
  const store = readStore(read);
  const LOCK_URL = read.parsed('LOCK_URL', passing(checkLockUrl)) ?? store.STORE_URL;
  const DEMO = read.flag('DEMO') ?? false;
  const token = (name: string): string | undefined => read.parsed(name, (text) => shopToken(text, DEMO));
  return {
    PORT,
    HOST: read.text('HOST') ?? '127.0.0.1',
    ...store,
    LOCK_URL,
    ADMIN_TOKEN: token('ADMIN_TOKEN') ?? '',
    ADMIN_TOKEN_PREVIOUS: token('ADMIN_TOKEN_PREVIOUS'),
    READ_TOKEN: token('READ_TOKEN'),
    READ_TOKEN_PREVIOUS: token('READ_TOKEN_PREVIOUS'),
    STAFF_TOKENS: read.parsed('STAFF_TOKENS', staffTokens) ?? [],
    STAFF_TOKENS_PREVIOUS: read.parsed('STAFF_TOKENS_PREVIOUS', staffTokens) ?? [],
    BUYER_JWT_SECRET: read.parsed('BUYER_JWT_SECRET', jwtSecret),
    BUYER_JWT_SECRET_PREVIOUS: read.parsed('BUYER_JWT_SECRET_PREVIOUS', jwtSecret),
    BUYER_JWKS_URL: read.parsed('BUYER_JWKS_URL', keysUrl),
    /** This and the audience may be `*`, for any. */
    BUYER_JWT_ISSUER: read.parsed('BUYER_JWT_ISSUER', String),
    BUYER_JWT_AUDIENCE: read.parsed('BUYER_JWT_AUDIENCE', String),
    BUYER_JWT_ALLOW_ANONYMOUS: read.flag('BUYER_JWT_ALLOW_ANONYMOUS') ?? false,
    /** Undefined leaves it to the server. */
    LOCK_LEASE_MS: read.integer('LOCK_LEASE_MS', ...OPTION_RANGES.lockLeaseMs) ?? defaultLeaseMs(LOCK_URL),
    LOCK_WAIT_MS: read.integer('LOCK_WAIT_MS', ...OPTION_RANGES.lockWaitMs) ?? DEFAULT_OPTIONS.lockWaitMs,
    QUEUE_LIMIT: read.integer('QUEUE_LIMIT', ...OPTION_RANGES.queueLimit) ?? DEFAULT_OPTIONS.queueLimit,
    /** 0 is off. */
    RATE_LIMIT_PER_MINUTE:
      read.text('RATE_LIMIT_PER_MINUTE') === 'off' ? 0 : (read.integer('RATE_LIMIT_PER_MINUTE', 0, 1e9) ?? 0),
    /** It may hold a user name and a password, so keep it out of logs. */
    WEBHOOK_URL: read.parsed('WEBHOOK_URL', httpUrl),
    WEBHOOK_SECRET: read.parsed('WEBHOOK_SECRET', webhookSecret),
    WEBHOOK_SECRET_PREVIOUS: read.parsed('WEBHOOK_SECRET_PREVIOUS', webhookSecret),
    WEBHOOK_BATCH_SIZE: read.integer('WEBHOOK_BATCH_SIZE', 1, 1000) ?? 1,
    CORS_ORIGINS: read.parsed('CORS_ORIGINS', origins) ?? [],
    TRUST_PROXY: read.parsed('TRUST_PROXY', proxies) ?? false,
    SHUTDOWN_DELAY_MS: read.integer('SHUTDOWN_DELAY_MS', 0, 600_000) ?? 1000,
    LOG_LEVEL: read.oneOf('LOG_LEVEL', LOG_LEVELS) ?? 'info',
    LOG_FORMAT: read.oneOf('LOG_FORMAT', ['json', 'pretty'] as const) ?? 'json',
    /** If it is not set, the warm-up runs unless a monitoring agent would report it. */
    WARM_UP: read.flag('WARM_UP'),
    /** It has no effect while buyer tokens are on. */
    OPEN_SALE: read.flag('OPEN_SALE') ?? DEMO,
    DEMO,
    DEMO_STOCK: read.integer('DEMO_STOCK', 0, 1e9) ?? 100,
    INSTANCE_NAME:
      read.matching('INSTANCE_NAME', HEADER_TEXT, 'goes in a header, so it must be ASCII') ??
      `${encodeURIComponent(hostname())}:${PORT}`,
  };
}

/** Throws a ConfigError that names every bad variable. */
export function loadConfig(environment: Environment): Config {
  const read = new Variables(environment);
  const config = readConfig(read);
  checkTogether(read, config);
  checkTokensDiffer(read, config);
  checkBuyerTokens(read);
  // A misspelt name would turn buyer tokens off, or one of their checks.
  for (const name in environment) {
    if (/^BUYER_/i.test(name) && !(name in config) && !SERVICE_LINK.test(name))
      read.fault(`${name} is not a setting. Check its spelling and capitals against .env.example.`);
  }
  read.throwFaults();
  return config;
}

export function stockSettingsOf(config: Config): StockSettings {
  const options = {
    storeUrl: config.STORE_URL,
    lockUrl: config.LOCK_URL,
    keyPrefix: config.KEY_PREFIX,
    lockLeaseMs: config.LOCK_LEASE_MS,
    lockWaitMs: config.LOCK_WAIT_MS,
    queueLimit: config.QUEUE_LIMIT,
    minReplicas: config.REDIS_MIN_REPLICAS,
    skipDurabilityCheck: config.SKIP_DURABILITY_CHECK,
  };
  return new StockSettings(options, storeVariable(config), config.WEBHOOK_URL !== undefined);
}

function storeVariable({ STORE_URL, REDIS_URL }: Pick<Config, 'STORE_URL' | 'REDIS_URL'>): string {
  return STORE_URL === REDIS_URL ? 'REDIS_URL' : 'STORE_URL';
}

/** For a command that only looks at the store, and so needs no admin token. */
export function loadStoreOptions(environment: Environment): StoreOptions {
  const read = new Variables(environment);
  const store = readStore(read);
  read.throwFaults();
  return {
    url: store.STORE_URL,
    urlName: storeVariable(store),
    keyPrefix: store.KEY_PREFIX,
    minReplicas: store.REDIS_MIN_REPLICAS,
    skipDurabilityCheck: store.SKIP_DURABILITY_CHECK,
  };
}

// eslint-disable-next-line @typescript-eslint/explicit-function-return-type -- Config is inferred from it.
function readStore(read: Variables) {
  const variable = read.text('STORE_URL') ? 'STORE_URL' : 'REDIS_URL';
  return {
    STORE_URL: read.parsed(variable, passing(checkStoreUrl)) ?? '',
    /** The default of STORE_URL. */
    REDIS_URL: read.text('REDIS_URL'),
    KEY_PREFIX: read.matching('KEY_PREFIX', KEY_PREFIX.pattern, KEY_PREFIX.rule) ?? DEFAULT_OPTIONS.keyPrefix,
    /** Undefined is every replica. */
    REDIS_MIN_REPLICAS: read.integer('REDIS_MIN_REPLICAS', ...OPTION_RANGES.minReplicas),
    SKIP_DURABILITY_CHECK: read.flag('SKIP_DURABILITY_CHECK') ?? false,
  };
}

function checkTogether(read: Variables, config: Config): void {
  if (!read.text('STORE_URL') && !read.text('REDIS_URL')) {
    read.fault(
      'STORE_URL or REDIS_URL is required: set one to a URL such as redis://127.0.0.1:6379, or run `seckill demo`.',
    );
  }
  read.require('ADMIN_TOKEN', 'set it to a long random secret, such as the output of `openssl rand -hex 24`');
  if (read.text('WEBHOOK_URL'))
    read.require('WEBHOOK_SECRET', 'WEBHOOK_URL is set, and deliveries are signed');
  if (config.TRUST_PROXY === true && config.RATE_LIMIT_PER_MINUTE > 0) {
    read.fault(
      'TRUST_PROXY=true lets a caller choose its address, and so pass the rate limit. Give the number of proxies, or their addresses.',
    );
  }
}

/** A token that two hold would give one of them the other's role or name. */
function checkTokensDiffer(read: Variables, config: Config): void {
  const tokens = [
    ...new Set([config.ADMIN_TOKEN, config.ADMIN_TOKEN_PREVIOUS]),
    ...new Set([config.READ_TOKEN, config.READ_TOKEN_PREVIOUS]),
  ].filter(Boolean);
  if (new Set(tokens).size < tokens.length)
    read.fault('READ_TOKEN is also an admin token, so it could change anything. Give it its own value.');
  for (const name of ['STAFF_TOKENS', 'STAFF_TOKENS_PREVIOUS'] as const) {
    const all = [...tokens, ...config[name].map(({ token }) => token)];
    const index = all.findIndex((token, i) => i >= tokens.length && all.indexOf(token) < i);
    if (index >= 0)
      read.fault(`${name}: entry ${index - tokens.length + 1} has another's token. Give it its own.`);
  }
}

function checkBuyerTokens(read: Variables): void {
  if (read.text('BUYER_JWT_SECRET_PREVIOUS'))
    read.require('BUYER_JWT_SECRET', 'BUYER_JWT_SECRET_PREVIOUS is set, and is accepted only beside it');
  const verifiers = ['BUYER_JWT_SECRET', 'BUYER_JWKS_URL'].filter((name) => read.text(name));
  if (verifiers.length > 1) read.fault('Set BUYER_JWT_SECRET or BUYER_JWKS_URL, not both.');
  for (const name of ['BUYER_JWT_ISSUER', 'BUYER_JWT_AUDIENCE']) {
    if (read.text(name) && verifiers.length === 0)
      read.fault(`${name} needs BUYER_JWT_SECRET or BUYER_JWKS_URL.`);
    if (read.text('BUYER_JWKS_URL'))
      read.require(
        name,
        "a provider's keys also sign for other tenants. Give what your own tokens carry, or * for any",
      );
  }
}

function passing(check: (text: string) => unknown): (text: string) => string {
  return (text) => {
    check(text);
    return text;
  };
}
