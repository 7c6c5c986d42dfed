import { rmSync, writeFileSync } from 'node:fs';
import { loadConfig } from '../../../src/server/config/config.js';
import { readEnvironment } from '../../../src/server/config/environment.js';
import { runSeckill, scratchFolder } from '../../support/seckill-command.js';

const LONG = 'hunter2-0123456789-0123456789-0123456789';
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

function load(dotEnv: string | Buffer) {
  writeFileSync('.env', dotEnv);
  return loadConfig({ STORE_URL: 'memory:', ADMIN_TOKEN: LONG, ...readEnvironment() });
}

describe('.env', () => {
  test('saved on Windows, with quotes, comments and export, reads as a clean one', () => {
    const lines = [
      '\uFEFFPORT=9000',
      '# mine',
      `export ADMIN_TOKEN="a#${LONG}" # secret`,
      "  HOST = '0.0.0.0'",
      'DEMO=',
    ];
    lines.push(`STAFF_TOKENS="ann:support:1${LONG}`, ` 王芳 : Admin : 2:${LONG} ,`, '"', 'BUYER_JWT_SECRET=');
    expect(load(lines.join('\r\n'))).toMatchObject({
      PORT: 9000,
      ADMIN_TOKEN: `a#${LONG}`,
      HOST: '0.0.0.0',
      BUYER_JWT_SECRET: undefined,
      STAFF_TOKENS: [
        { name: 'ann', role: 'support', token: `1${LONG}` },
        { name: '王芳', role: 'admin', token: `2:${LONG}` },
      ],
    });
  });

  test('gives way to the environment, unless that is empty', () => {
    process.env = { PORT: '2', HOST: '' };
    expect(load('PORT=1\nHOST=a')).toMatchObject({ PORT: 2, HOST: 'a' });
  });

  test('in UTF-16 is refused rather than read as empty', () => {
    expect(() => load(Buffer.from('\uFEFFPORT=9000', 'utf16le'))).toThrow('Save it as UTF-8');
  });

  test.each([
    [`ADMIN_TOKEN=hunter2#${LONG}`, /ADMIN_TOKEN: is shorter than 16.*#.*quotes/],
    ['ADMIN_TOKEN=$(openssl rand -hex 24)', /ADMIN_TOKEN: holds a shell command/],
    ['ADMIN_TOKEN=`openssl rand -hex 24`', /ADMIN_TOKEN: holds a shell command/],
    ['DEMO=true\nREAD_TOKEN=${hunter2}', /READ_TOKEN: holds a shell command/],
    ['READ_TOKEN=$THE_SECRET_OF_THE_READER', /READ_TOKEN: holds a shell command/],
    ['STAFF_TOKENS=ann:read:$THE_SECRET_OF_THE_READER', /STAFF_TOKENS: entry 1 holds a shell command/],
    ['WEBHOOK_URL=https://shop.example/?key=${hunter2}', /WEBHOOK_URL: holds a shell command/],
    [`READ_TOKEN=“${LONG}”`, /READ_TOKEN: has quotes/],
    [`BUYER_JWT_SECRET=<${LONG}>`, /BUYER_JWT_SECRET: has quotes or brackets/],
    [`buyer_jwt_secret=${LONG}`, /buyer_jwt_secret is not a setting/],
    [`BUYER_JWT_SECERT=${LONG}`, /BUYER_JWT_SECERT is not a setting/],
    [`ADMIN_TOKEN=${LONG}\nADMIN_TOKEN_FILE=absent`, /ADMIN_TOKEN and ADMIN_TOKEN_FILE are both set/],
  ])('with %j stops start-up, and no secret is shown', (dotEnv, message) => {
    expect(() => load(dotEnv)).toThrow(message);
    expect(() => load(dotEnv)).not.toThrow(/hunter2/);
  });
});

test("a file's token replaces the one that Compose gives by default", () => {
  writeFileSync('token', `file-${LONG}`);
  process.env = { ADMIN_TOKEN: 'demo-token', ADMIN_TOKEN_FILE: 'token' };
  expect(load('').ADMIN_TOKEN).toBe(`file-${LONG}`);
});

test('the doctor fails a setting that would stop an instance', async () => {
  writeFileSync('.env', 'STORE_URL=memory:\nADMIN_TOKEN=ab#cdef');
  const { code, stdout } = await runSeckill(['doctor'], { cwd });
  expect(stdout).toMatch(/configuration: ADMIN_TOKEN: is shorter/);
  expect(code).toBe(1);
});
