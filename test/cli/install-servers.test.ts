import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Child } from '../support/child.js';
import { finished, scratchFolder } from '../support/seckill-command.js';

const ECHO = 'echo "ran ${0##*/} $*"';
const ROOT = { id: 'echo 0', env: 'shift; exec "$@"' };
const USER = { id: 'echo 1000' };

/** Runs the script on a machine that has only these programs. */
async function installOn(programs: Record<string, string>) {
  const bin = scratchFolder();
  for (const [name, body] of Object.entries(programs)) {
    writeFileSync(join(bin, name), `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  }
  const args = ['scripts/install-servers', 'redis-server'];
  const result = await finished(new Child('/bin/sh', args, { env: { PATH: bin } }));
  rmSync(bin, { recursive: true });
  return result;
}

test('does nothing when the server is there', async () => {
  expect(await installOn({ 'redis-server': '', 'apt-get': ECHO })).toMatchObject({ code: 0, output: '' });
});

test('installs through apt as root, and says so', async () => {
  const { code, output } = await installOn({ ...ROOT, 'apt-get': ECHO });
  expect(output).toMatch(/Running: .*\nran apt-get update.*\nran apt-get install .* redis-server\n/);
  expect(code).toBe(0);
});

test('installs through Homebrew, under its name for the package', async () => {
  const { code, output } = await installOn({ brew: ECHO, sed: 'exec /usr/bin/sed "$@"' });
  expect(output).toContain('ran brew install redis\n');
  expect(code).toBe(0);
});

test.each([
  [
    'sudo wants a password and there is no terminal',
    { ...USER, 'apt-get': ECHO, sudo: 'exit 1' },
    /sudo .*apt-get install .* redis-server/,
  ],
  ['apt fails', { ...ROOT, 'apt-get': 'exit 100' }, /run this.*\n.*apt-get install .* redis-server/],
  ['there is no package manager that it knows', {}, /your package manager.* redis-server/],
])('says what to run when %s', async (_, programs, advice) => {
  const { code, output } = await installOn(programs);
  expect(output).toMatch(advice);
  expect(output).not.toContain('ran apt-get');
  expect(code).toBe(1);
});
