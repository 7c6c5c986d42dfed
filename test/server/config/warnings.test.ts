import { rmSync, writeFileSync } from 'node:fs';
import { readEnvironment } from '../../../src/server/config/environment.js';
import { configWarnings } from '../../../src/server/config/warnings.js';
import { freePort } from '../../support/ports.js';
import { runSeckill, scratchFolder, startSeckill } from '../../support/seckill-command.js';

const LONG = 'hunter2-0123456789-0123456789-0123456789';
const JWKS = 'BUYER_JWKS_URL=https://id.example/keys';
const home = process.cwd();
const environment = process.env;
let cwd: string;

beforeEach(() => {
  process.chdir((cwd = scratchFolder()));
  process.env = { PATH: environment.PATH };
});
afterEach(() => {
  process.env = environment;
  process.chdir(home);
  rmSync(cwd, { recursive: true });
});

describe('<NAME>_FILE', () => {
  test("gives a secret or a URL, however the file was saved, and leaves other programs' variables alone", () => {
    writeFileSync('token', `\uFEFF${LONG}#1\r\n`);
    writeFileSync('url', 'redis://:pw@127.0.0.1:1\n');
    writeFileSync('empty', '');
    writeFileSync(
      '.env',
      'ADMIN_TOKEN=older\nSTORE_URL_FILE=url\nREAD_TOKEN_PREVIOUS_FILE=empty\nLOG_FILE=absent',
    );
    process.env = { ADMIN_TOKEN_FILE: 'token' };
    expect(readEnvironment()).toEqual({
      ADMIN_TOKEN: `${LONG}#1`,
      STORE_URL: 'redis://:pw@127.0.0.1:1',
      LOG_FILE: 'absent',
    });
  });

  test.each([
    ['missing', undefined, /BUYER_JWT_SECRET_FILE: cannot read.*ENOENT/],
    ['empty', '\n', /BUYER_JWT_SECRET_FILE: the file is empty/],
    ['UTF-16', Buffer.from(`\uFEFF${LONG}`, 'utf16le'), /UTF-8/],
    ['random bytes', Buffer.from([0xff, 0x41, 0x80]), /UTF-8/],
    ['huge', 'x'.repeat(70_000), /64 KiB/],
  ])('a file that is %s stops start-up', (_, content, message) => {
    if (content) writeFileSync('hunter2', content);
    process.env.BUYER_JWT_SECRET_FILE = 'hunter2';
    expect(readEnvironment).toThrow(message);
    expect(readEnvironment).not.toThrow(/hunter2/);
  });
});

test.each([
  [`ADMIN_TOKEN=${LONG}#cdef`, /ADMIN_TOKEN in .env is cut short at a #/],
  [`export BUYER_JWT_SECRET=#${LONG}\r\n`, /BUYER_JWT_SECRET in .env is cut short/],
  ['REDIS_URL=redis://:hunter2#1@127.0.0.1', /REDIS_URL in .env is cut short.*%23/],
  [`BUYER_JWT_SECRET=${LONG}\nBUYER_JWT_SECRET=`, /BUYER_JWT_SECRET is set twice/],
  [`buyer_jwt_secret=${LONG}`, /BUYER_JWT_SECRET is not in capitals/],
  ['ADMIN_TOKEN=$(openssl rand -hex 24)', /ADMIN_TOKEN holds a shell command/],
  [`READ_TOKEN=“${LONG}”`, /READ_TOKEN has quotes/],
  [`ADMIN_TOKEN=${LONG}\nADMIN_TOKEN_FILE=absent`, /ADMIN_TOKEN_FILE is not read/],
  ['ADMIN_TOKEN_PREVIOUS=hunter2', /ADMIN_TOKEN_PREVIOUS is shorter than 16/],
  ['BUYER_JWT_SECRET=x', /BUYER_JWT_SECRET is shorter than 32/],
  ['WEBHOOK_SECRET=whsec_eA==', /WEBHOOK_SECRET is shorter than 24/],
  [JWKS, /without BUYER_JWT_ISSUER and BUYER_JWT_AUDIENCE/],
  [`${JWKS}\nBUYER_JWT_ISSUER=shop`, /without BUYER_JWT_AUDIENCE/],
  ['BUYER_JWKS_URL=http://id.example\nBUYER_JWT_ISSUER=a\nBUYER_JWT_AUDIENCE=b', /plain http/],
  ['TRUST_PROXY=true\nRATE_LIMIT_PER_MINUTE=5', /X-Forwarded-For/],
])('%j gets one warning, which shows no secret', (dotEnv, message) => {
  writeFileSync('.env', dotEnv);
  const warnings = configWarnings().map((warning) => Object.values(warning).join(' '));
  expect(warnings).toEqual([expect.stringMatching(message)]);
  expect(warnings[0]).not.toContain('hunter2');
});

test('comments, quotes and lines that the environment overrides get no warning', () => {
  const lines = [
    `ADMIN_TOKEN="${LONG}#1"#mine`,
    `BUYER_JWT_SECRET=${LONG} #mine`,
    'LOCK_URL= #none',
    'READ_TOKEN=a#b',
    '#ADMIN_TOKEN=x',
  ];
  writeFileSync('.env', lines.join('\r\n'));
  process.env.READ_TOKEN = LONG;
  expect(configWarnings()).toEqual([]);
});

test('an instance warns and starts, and the doctor has the same finding', async () => {
  writeFileSync('.env', `STORE_URL=memory:\nWARM_UP=false\nADMIN_TOKEN=ab#cdef\nPORT=${await freePort()}`);
  const instance = startSeckill(['serve'], { cwd });
  try {
    const { code, stdout } = await runSeckill(['doctor'], { cwd });
    expect(code).toBe(1);
    expect(stdout).toMatch(/configuration.*ADMIN_TOKEN in .env is cut short/s);
    await instance.printed(/"warn".*ADMIN_TOKEN in .env is cut short/);
    await instance.printed(/Listening/);
  } finally {
    await instance.kill();
  }
});
