import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parse } from 'dotenv';
import { loadConfig } from '../../../src/server/config/config.js';
import { Child } from '../../support/child.js';
import { Instance } from '../../support/instance.js';
import { RedisServer } from '../../support/redis-server.js';

const LEAST = { REDIS_URL: 'redis://127.0.0.1:1', ADMIN_TOKEN: 'token' };

test('the defaults are those of the manual, and .env.example names every variable and changes none', () => {
  const example = parse(readFileSync(new URL('../../../.env.example', import.meta.url)));
  const config = loadConfig(LEAST);
  expect(config).toMatchObject({
    PORT: 8888,
    HOST: '127.0.0.1',
    LOCK_URL: LEAST.REDIS_URL,
    LOCK_WAIT_MS: 5000,
    DEMO: false,
  });
  expect(loadConfig({ ...example, ...LEAST })).toEqual(config);
  expect(Object.keys(example).sort()).toEqual(Object.keys(config).sort());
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
  [{ WEBHOOK_URL: 'http://127.0.0.1:1' }, /WEBHOOK_SECRET is required/],
  [
    { WEBHOOK_URL: 'ftp://me:hunter2@127.0.0.1:1', WEBHOOK_SECRET: 'hunter2!' },
    /WEBHOOK_URL: .*\nWEBHOOK_SECRET: .*base64/,
  ],
  [{ BUYER_JWT_SECRET: 'hunter2', BUYER_JWKS_URL: 'http://127.0.0.1:1' }, /not both/],
  [{ BUYER_JWKS_URL: 'http://me:hunter2@127.0.0.1:1' }, /BUYER_JWKS_URL: .*password/],
  [{ BUYER_JWT_SECRET_PREVIOUS: 'hunter2' }, /BUYER_JWT_SECRET is required/],
  [{ ADMIN_TOKEN_PREVIOUS: 'hunter2', READ_TOKEN: 'hunter2' }, /READ_TOKEN is also an admin token/],
  [{ BUYER_JWT_ISSUER: 'shop' }, /BUYER_JWT_ISSUER needs/],
])('%j is refused by name, with no secret in the message', (env, message) => {
  expect(() => loadConfig({ ...LEAST, ...env })).toThrow(message);
  expect(() => loadConfig({ ...LEAST, ...env })).not.toThrow(/hunter2/);
});

describe('.env', () => {
  async function read(content: string | Buffer, env = {}) {
    const cwd = mkdtempSync(join(tmpdir(), 'seckill-env-'));
    writeFileSync(join(cwd, '.env'), content);
    const module = new URL('../../../dist/server/config/environment.js', import.meta.url).href;
    const code = `console.log(JSON.stringify((await import('${module}')).readEnvironment()))`;
    const child = new Child(process.execPath, ['--input-type=module', '-e', code], { cwd, env });
    await child.exited;
    rmSync(cwd, { recursive: true });
    return child.output;
  }

  test('saved on Windows, with quotes, comments and export, reads as a clean one', async () => {
    const file =
      '\uFEFFPORT=9000\r\n# mine\r\nexport ADMIN_TOKEN="a#b" # secret\r\n  HOST = \'0.0.0.0\'\r\nDEMO=\r\n';
    expect(JSON.parse(await read(file))).toMatchObject({ PORT: '9000', ADMIN_TOKEN: 'a#b', HOST: '0.0.0.0' });
  });

  test('gives way to the environment, unless that is empty', async () => {
    expect(JSON.parse(await read('PORT=1\nHOST=a', { PORT: '2', HOST: '' }))).toMatchObject({
      PORT: '2',
      HOST: 'a',
    });
  });

  test('in UTF-16 is refused rather than read as empty', async () => {
    expect(await read(Buffer.from('\uFEFFPORT=9000', 'utf16le'))).toContain('Save it as UTF-8');
  });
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
