import { hostname } from 'node:os';
import express from 'express';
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
import { staffTokens, type StaffToken } from './secrets.js';
import { fail, Variables, type Environment } from './variables.js';

export { ConfigError } from './variables.js';

const LOG_LEVELS = ['silent', 'fatal', 'error', 'warn', 'info', 'debug', 'trace'] as const;
const HEADER_TEXT = /^[ -~]{1,512}$/;

/** The validated environment. docs/configuration.md explains each variable. */
export abstract class Config {
  abstract readonly PORT: number;
  abstract readonly HOST: string;
  abstract readonly STORE_URL: string;
  /** The default of STORE_URL. */
  abstract readonly REDIS_URL?: string;
  abstract readonly LOCK_URL: string;
  abstract readonly KEY_PREFIX: string;
  abstract readonly ADMIN_TOKEN: string;
  abstract readonly ADMIN_TOKEN_PREVIOUS?: string;
  abstract readonly READ_TOKEN?: string;
  abstract readonly READ_TOKEN_PREVIOUS?: string;
  abstract readonly STAFF_TOKENS: StaffToken[];
  abstract readonly STAFF_TOKENS_PREVIOUS: StaffToken[];
  abstract readonly BUYER_JWT_SECRET?: string;
  abstract readonly BUYER_JWT_SECRET_PREVIOUS?: string;
  abstract readonly BUYER_JWKS_URL?: URL;
  abstract readonly BUYER_JWT_ISSUER?: string;
  abstract readonly BUYER_JWT_AUDIENCE?: string;
  /** Undefined leaves it to the server. */
  abstract readonly LOCK_LEASE_MS?: number;
  abstract readonly LOCK_WAIT_MS: number;
  abstract readonly QUEUE_LIMIT: number;
  /** Undefined is every replica. */
  abstract readonly REDIS_MIN_REPLICAS?: number;
  abstract readonly SKIP_DURABILITY_CHECK: boolean;
  /** 0 is off. */
  abstract readonly RATE_LIMIT_PER_MINUTE: number;
  /** It may hold a user name and a password, so keep it out of logs. */
  abstract readonly WEBHOOK_URL?: URL;
  abstract readonly WEBHOOK_SECRET?: string;
  abstract readonly WEBHOOK_SECRET_PREVIOUS?: string;
  abstract readonly WEBHOOK_BATCH_SIZE: number;
  abstract readonly CORS_ORIGINS: string[];
  abstract readonly TRUST_PROXY: boolean | number | string;
  abstract readonly SHUTDOWN_DELAY_MS: number;
  abstract readonly LOG_LEVEL: (typeof LOG_LEVELS)[number];
  abstract readonly LOG_FORMAT: 'json' | 'pretty';
  abstract readonly WARM_UP: boolean;
  /** It has no effect while buyer tokens are on. */
  abstract readonly OPEN_SALE: boolean;
  abstract readonly DEMO: boolean;
  abstract readonly DEMO_STOCK: number;
  abstract readonly INSTANCE_NAME: string;
}

/** Throws a ConfigError that names every bad variable. */
export function loadConfig(environment: Environment): Config {
  const read = new Variables(environment);
  const PORT = read.integer('PORT', 1, 65535) ?? 8888;
  const store = readStore(read);
  const LOCK_URL = read.parsed('LOCK_URL', passing(checkLockUrl)) ?? store.STORE_URL;
  const DEMO = read.flag('DEMO') ?? false;
  const token = (name: string): string | undefined =>
    read.matching(name, HEADER_TEXT, 'must be at most 512 ASCII characters');
  const config: Config = {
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
    BUYER_JWT_SECRET: read.text('BUYER_JWT_SECRET'),
    BUYER_JWT_SECRET_PREVIOUS: read.text('BUYER_JWT_SECRET_PREVIOUS'),
    BUYER_JWKS_URL: read.parsed('BUYER_JWKS_URL', httpUrl),
    BUYER_JWT_ISSUER: read.text('BUYER_JWT_ISSUER'),
    BUYER_JWT_AUDIENCE: read.text('BUYER_JWT_AUDIENCE'),
    LOCK_LEASE_MS: read.integer('LOCK_LEASE_MS', ...OPTION_RANGES.lockLeaseMs) ?? defaultLeaseMs(LOCK_URL),
    LOCK_WAIT_MS: read.integer('LOCK_WAIT_MS', ...OPTION_RANGES.lockWaitMs) ?? DEFAULT_OPTIONS.lockWaitMs,
    QUEUE_LIMIT: read.integer('QUEUE_LIMIT', ...OPTION_RANGES.queueLimit) ?? DEFAULT_OPTIONS.queueLimit,
    RATE_LIMIT_PER_MINUTE:
      read.text('RATE_LIMIT_PER_MINUTE') === 'off' ? 0 : (read.integer('RATE_LIMIT_PER_MINUTE', 0, 1e9) ?? 0),
    WEBHOOK_URL: read.parsed('WEBHOOK_URL', httpUrlWithCredentials),
    WEBHOOK_SECRET: read.parsed('WEBHOOK_SECRET', webhookSecret),
    WEBHOOK_SECRET_PREVIOUS: read.parsed('WEBHOOK_SECRET_PREVIOUS', webhookSecret),
    WEBHOOK_BATCH_SIZE: read.integer('WEBHOOK_BATCH_SIZE', 1, 1000) ?? 1,
    CORS_ORIGINS: read.parsed('CORS_ORIGINS', origins) ?? [],
    TRUST_PROXY: read.parsed('TRUST_PROXY', proxies) ?? false,
    SHUTDOWN_DELAY_MS: read.integer('SHUTDOWN_DELAY_MS', 0, 600_000) ?? 1000,
    LOG_LEVEL: read.oneOf('LOG_LEVEL', LOG_LEVELS) ?? 'info',
    LOG_FORMAT: read.oneOf('LOG_FORMAT', ['json', 'pretty']) ?? 'json',
    WARM_UP: read.flag('WARM_UP') ?? true,
    OPEN_SALE: read.flag('OPEN_SALE') ?? DEMO,
    DEMO,
    DEMO_STOCK: read.integer('DEMO_STOCK', 0, 1e9) ?? 100,
    INSTANCE_NAME:
      read.matching('INSTANCE_NAME', HEADER_TEXT, 'goes in a header, so it must be ASCII') ??
      `${encodeURIComponent(hostname())}:${PORT}`,
  };
  checkTogether(read);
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
  return new StockSettings(options, storeVariable(config));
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

function readStore(
  read: Variables,
): Pick<Config, 'STORE_URL' | 'REDIS_URL' | 'KEY_PREFIX' | 'REDIS_MIN_REPLICAS' | 'SKIP_DURABILITY_CHECK'> {
  const variable = read.text('STORE_URL') ? 'STORE_URL' : 'REDIS_URL';
  return {
    STORE_URL: read.parsed(variable, passing(checkStoreUrl)) ?? '',
    REDIS_URL: read.text('REDIS_URL'),
    KEY_PREFIX: read.matching('KEY_PREFIX', KEY_PREFIX.pattern, KEY_PREFIX.rule) ?? DEFAULT_OPTIONS.keyPrefix,
    REDIS_MIN_REPLICAS: read.integer('REDIS_MIN_REPLICAS', ...OPTION_RANGES.minReplicas),
    SKIP_DURABILITY_CHECK: read.flag('SKIP_DURABILITY_CHECK') ?? false,
  };
}

function checkTogether(read: Variables): void {
  if (!read.text('STORE_URL') && !read.text('REDIS_URL')) {
    read.fault(
      'STORE_URL or REDIS_URL is required: set one to a URL such as redis://127.0.0.1:6379, or run `seckill demo`.',
    );
  }
  read.require('ADMIN_TOKEN', 'set it to a long random secret, such as the output of `openssl rand -hex 24`');
  if (read.text('WEBHOOK_URL'))
    read.require('WEBHOOK_SECRET', 'WEBHOOK_URL is set, and deliveries are signed');

  if (read.text('BUYER_JWT_SECRET_PREVIOUS'))
    read.require('BUYER_JWT_SECRET', 'BUYER_JWT_SECRET_PREVIOUS is set, and is accepted only beside it');
  const adminTokens = [read.text('ADMIN_TOKEN'), read.text('ADMIN_TOKEN_PREVIOUS')];
  for (const name of ['READ_TOKEN', 'READ_TOKEN_PREVIOUS']) {
    if (read.text(name) && adminTokens.includes(read.text(name)))
      read.fault(`${name} is also an admin token, so it could change anything. Give it its own value.`);
  }

  const verifiers = ['BUYER_JWT_SECRET', 'BUYER_JWKS_URL'].filter((name) => read.text(name));
  if (verifiers.length > 1) read.fault('Set BUYER_JWT_SECRET or BUYER_JWKS_URL, not both.');
  for (const name of ['BUYER_JWT_ISSUER', 'BUYER_JWT_AUDIENCE']) {
    if (read.text(name) && verifiers.length === 0)
      read.fault(`${name} needs BUYER_JWT_SECRET or BUYER_JWKS_URL.`);
  }
}

function passing(check: (text: string) => unknown): (text: string) => string {
  return (text) => {
    check(text);
    return text;
  };
}

function webhookSecret(text: string): string {
  const pattern = /^(whsec_)?(?=.)([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/;
  return pattern.test(text)
    ? text
    : fail('must be whsec_ and a base64 key, such as whsec_$(openssl rand -base64 32)');
}

function httpUrlWithCredentials(text: string): URL {
  const url = URL.parse(text);
  if (!url || !/^https?:$/.test(url.protocol)) fail('must be a URL that starts with http:// or https://');
  return url;
}

function httpUrl(text: string): URL {
  const url = httpUrlWithCredentials(text);
  return url.username || url.password ? fail('must not hold a user name or a password') : url;
}

function origins(text: string): string[] {
  return text
    .split(/[\s,]+/)
    .filter(Boolean)
    .map((origin) => (origin === '*' ? origin : httpUrl(origin).origin));
}

function proxies(text: string): boolean | number | string {
  if (/^(true|false)$/i.test(text)) return text.toLowerCase() === 'true';
  if (/^\d+$/.test(text)) return Number(text);
  try {
    express().set('trust proxy', text);
    return text;
  } catch {
    return fail('must be a number of proxies, or a list of their addresses or subnets');
  }
}
