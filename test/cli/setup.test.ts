import { cpSync, mkdirSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Child } from '../support/child.js';
import { finished, scratchFolder } from '../support/seckill-command.js';

// Like the real one, its `ci` builds too.
const NPM = `#!/bin/sh
echo "ran npm $*"
[ "$1" = ci ] && mkdir -p node_modules && cp package-lock.json node_modules/.package-lock.json
mkdir -p dist/cli && touch dist/cli/seckill.js && chmod +x dist/cli/seckill.js
`;

let checkout: string;

async function setUp() {
  const options = { cwd: checkout, env: { PATH: `${checkout}:${process.env.PATH}` } };
  const { code, output, stdout } = await finished(new Child(process.execPath, ['scripts/setup.js'], options));
  expect({ code, stdout }).toEqual({ code: 0, stdout: '' });
  return output.match(/(?<=ran npm.* )(ci|build)\b/g) ?? [];
}

beforeAll(() => {
  checkout = scratchFolder();
  for (const path of ['scripts', 'package.json', 'package-lock.json']) {
    cpSync(path, join(checkout, path), { recursive: true });
  }
  mkdirSync(join(checkout, 'src'));
  writeFileSync(join(checkout, 'npm'), NPM, { mode: 0o755 });
});
afterAll(() => rmSync(checkout, { recursive: true }));

test('set-up installs and builds once, and again only what has gone stale', async () => {
  expect(await setUp()).toEqual(['ci']);
  expect(await setUp()).toEqual([]);
  utimesSync(join(checkout, 'dist/cli/seckill.js'), 1, 1);
  expect(await setUp()).toEqual(['build']);
  const lock = { packages: { 'node_modules/commander': { version: '99.0.0' } } };
  writeFileSync(join(checkout, 'package-lock.json'), JSON.stringify(lock));
  expect(await setUp()).toEqual(['ci']);
});
