import { readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { fileURLToPath } from 'node:url';
import { parse } from 'dotenv';
import { loadConfig } from '../../../src/server/config/config.js';
import { FROM_FILE } from '../../../src/server/config/environment.js';
import { Child } from '../../support/child.js';
import { Instance } from '../../support/instance.js';
import { RedisServer } from '../../support/redis-server.js';

const LONG = 'hunter2-0123456789-0123456789-0123456789';
const LEAST = { REDIS_URL: 'redis://127.0.0.1:1', ADMIN_TOKEN: `admin-${LONG}` };
const JWKS = { BUYER_JWKS_URL: 'https://id.example/keys', BUYER_JWT_ISSUER: '*', BUYER_JWT_AUDIENCE: '*' };
const WEBHOOK_SECRET = `whsec_${'A'.repeat(32)}`;

const read = (path: string) => readFileSync(new URL(`../../../${path}`, import.meta.url), 'utf8');

/** By name, the default that each text gives, or '' where it gives none that could be typed. */
const documented = {
  '.env.example': () => parse(read('.env.example').replace(/^# (?=[A-Z_]+=)/gm, '')),
  'the manual': () => {
    const rows = read('docs/configuration.md').matchAll(/^\| `([A-Z_]+)` +\| (?:`(.+?)`)?/gm);
    const previous = FROM_FILE.filter((name) => name.endsWith('_PREVIOUS')).map((name) => [name, '']);
    return Object.fromEntries([...previous, ...Array.from(rows, ([, name, value = '']) => [name, value])]);
  },
};

test.each(Object.entries(documented))('%s names every variable, with its true default', (_, defaultsOf) => {
  const [given, config] = [defaultsOf(), loadConfig(LEAST)];
  expect(Object.keys(given).sort()).toEqual(Object.keys(config).sort());
  expect(loadConfig({ ...given, ...LEAST })).toEqual(config);
  const numbers = Object.entries(config).filter(([, value]) => typeof value === 'number');
  expect(numbers.filter(([name]) => !given[name])).toEqual([]);
});

test('a copy of .env.example sets nothing', () => {
  expect(parse(read('.env.example'))).toEqual({});
});

test('the Compose files pass on every variable that they do not set', () => {
  const passed = Array.from(
    read('deploy/compose-instance.yml').matchAll(/^ {6}([A-Z_]+):/gm),
    ([, name]) => name,
  );
  const names = [...Object.keys(loadConfig(LEAST)), ...FROM_FILE.map((name) => `${name}_FILE`)];
  expect([...passed, 'INSTANCE_NAME'].sort()).toEqual(names.sort());
});

test.each([
  { DEMO: 'true', ADMIN_TOKEN: 'demo-token' },
  JWKS,
  { ...JWKS, BUYER_JWKS_URL: 'http://localhost:8080/keys' },
  { BUYER_SERVICE_HOST: '192.0.2.1', BUYER_PORT_80_TCP: 'tcp://192.0.2.1:80' },
  { STAFF_TOKENS: `ann:read:1${LONG},ann:read:2${LONG}`, STAFF_TOKENS_PREVIOUS: `ann:admin:1${LONG}` },
  { KEY_PREFIX: '"shop:"', TRUST_PROXY: 'true' },
])('%j is accepted', (env) => {
  expect(() => loadConfig({ ...LEAST, ...env })).not.toThrow();
});

test('every port that fetch blocks is refused', async () => {
  // With this dispatcher, nothing is sent.
  const dispatch = () => {
    throw new Error('allowed');
  };
  const blocked: string[] = [];
  for (let port = 1; port <= 10_100; port++) {
    const url = `http://127.0.0.1:${port}`;
    const { cause } = await fetch(url, { dispatcher: { dispatch } } as object).catch((error) => error);
    if (cause.message !== 'allowed') blocked.push(url);
  }
  expect(blocked).toContain('http://127.0.0.1:10080');
  for (const WEBHOOK_URL of blocked)
    expect(() => loadConfig({ ...LEAST, WEBHOOK_URL, WEBHOOK_SECRET })).toThrow(
      /WEBHOOK_URL: .*never call port/,
    );
});

test.each([
  [{ REDIS_URL: ' ' }, /REDIS_URL is required/],
  [{ ADMIN_TOKEN: '' }, /ADMIN_TOKEN is required/],
  [{ REDIS_URL: 'redlock://:hunter2@a:1,b:2,c:3' }, /REDIS_URL: .*redis:\/\//],
  [{ LOCK_URL: 'mysql://me:hunter2@db' }, /LOCK_URL: /],
  [{ PORT: '70000', LOCK_WAIT_MS: '5s' }, /PORT: .*\nLOCK_WAIT_MS: must be a whole number/],
  [{ DEMO: 'ture' }, /DEMO: must be one of/],
  [{ KEY_PREFIX: '{a}' }, /KEY_PREFIX: .*braces/],
  [{ TRUST_PROXY: 'nginx' }, /TRUST_PROXY: /],
  [{ CORS_ORIGINS: 'shop.example' }, /CORS_ORIGINS: .*https/],
  [{ CORS_ORIGINS: 'https://*.shop.example' }, /CORS_ORIGINS: .*in full/],
  [{ TRUST_PROXY: 'true', RATE_LIMIT_PER_MINUTE: '5' }, /TRUST_PROXY=true.*number of proxies/],
  [{ WEBHOOK_URL: 'https://shop.example' }, /WEBHOOK_SECRET is required/],
  [
    { WEBHOOK_URL: 'ftp://me:hunter2@shop.example', WEBHOOK_SECRET: 'hunter2!' },
    /WEBHOOK_URL: .*\nWEBHOOK_SECRET: .*base64/,
  ],
  [{ WEBHOOK_SECRET_PREVIOUS: 'whsec_eA==' }, /WEBHOOK_SECRET_PREVIOUS: .*24 bytes/],
  [{ ADMIN_TOKEN: 'demo-token' }, /ADMIN_TOKEN: .*only with DEMO=true/],
  [{ ADMIN_TOKEN_PREVIOUS: 'hunter2' }, /ADMIN_TOKEN_PREVIOUS: is shorter than 16/],
  [{ ADMIN_TOKEN: `"${LONG}"` }, /ADMIN_TOKEN: has quotes/],
  [{ ADMIN_TOKEN_PREVIOUS: LONG, READ_TOKEN: LONG }, /READ_TOKEN is also an admin token/],
  [{ STAFF_TOKENS: `ann:read:${LONG},bo:support:hunter2` }, /STAFF_TOKENS: entry 2 is shorter/],
  [{ STAFF_TOKENS: `${LONG}:ann:read` }, /STAFF_TOKENS: entry 1 must be name:role:token/],
  [{ STAFF_TOKENS: `System:read:${LONG}` }, /STAFF_TOKENS: entry 1 needs a name/],
  [{ STAFF_TOKENS: `ann:read:1${LONG} bo:read:2${LONG}` }, /STAFF_TOKENS: entry 1 .*commas/],
  [{ STAFF_TOKENS: `ann:read:1${LONG};bo:read:2${LONG}` }, /STAFF_TOKENS: entry 1 .*commas/],
  [{ STAFF_TOKENS: `ann:read:${LONG},bo:admin:${LONG}` }, /STAFF_TOKENS: entry 2 has another's token/],
  [{ STAFF_TOKENS_PREVIOUS: `ann:read:${LEAST.ADMIN_TOKEN}` }, /_PREVIOUS: entry 1 has another's token/],
  [{ DEMO: 'true', BUYER_JWT_SECRET: 'hunter2-0123456789' }, /BUYER_JWT_SECRET: is shorter than 32/],
  [{ BUYER_JWT_SECRET: `https://id.example/${LONG}` }, /BUYER_JWT_SECRET: .*BUYER_JWKS_URL/],
  [{ BUYER_JWT_SECRET_PREVIOUS: LONG }, /BUYER_JWT_SECRET is required/],
  [{ ...JWKS, BUYER_JWT_SECRET: LONG }, /not both/],
  [{ ...JWKS, BUYER_JWKS_URL: 'https://me:hunter2@id.example' }, /BUYER_JWKS_URL: .*password/],
  [{ ...JWKS, BUYER_JWKS_URL: 'http://127.0.0.1.id.example' }, /BUYER_JWKS_URL: must use https/],
  [{ ...JWKS, BUYER_JWKS_URL: 'https://id.example:6000' }, /BUYER_JWKS_URL: .*port 6000/],
  [{ ...JWKS, BUYER_JWT_ISSUER: '' }, /BUYER_JWT_ISSUER is required.* \* /],
  [{ ...JWKS, BUYER_JWT_AUDIENCE: '' }, /BUYER_JWT_AUDIENCE is required/],
  [{ BUYER_JWT_ISSUER: 'shop' }, /BUYER_JWT_ISSUER needs/],
])('%j is refused by name, with no secret in the message', (env, message) => {
  expect(() => loadConfig({ ...LEAST, ...env })).toThrow(message);
  expect(() => loadConfig({ ...LEAST, ...env })).not.toThrow(/hunter2/);
});

describe('an instance', () => {
  test('with a bad variable exits with one line', async () => {
    const main = fileURLToPath(new URL('../../../dist/main.js', import.meta.url));
    const child = new Child(process.execPath, [main], { env: { ...LEAST, PORT: 'http' }, cwd: tmpdir() });
    expect(await child.exited).toBe(1);
    expect(child.output).toBe('PORT: must be a whole number from 1 to 65535, in digits only.\n');
  });

  test('says that its password is wrong and its port is taken, and shows no secret', async () => {
    const redis = await RedisServer.start(['--requirepass', 'right']);
    const { child } = await Instance.spawn({
      REDIS_URL: `redis://:hunter2@127.0.0.1:${redis.port}`,
      PORT: `${redis.port}`,
    });
    const code = await child.exited;
    await redis.stop();
    expect(code).toBe(1);
    expect(child.output).toMatch(/WRONGPASS.*Port \d+ is in use/s);
    expect(child.output).not.toContain('hunter2');
  });
});
