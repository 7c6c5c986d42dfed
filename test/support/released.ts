import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

/** Version 1.0.0, whose data and instances every later build must work with. */
export const RELEASED_COMMIT = '42cae1c';

const CHECKOUT = fileURLToPath(new URL('../../', import.meta.url));
const CACHE = join(CHECKOUT, '.released');

const run = (cwd: string, command: string, ...args: string[]) => promisify(execFile)(command, args, { cwd });

/**
 * Builds the released commit from git history, with its own locked dependencies, unless that was done before.
 * Gives the path of a file in its `dist`. The default is the one that `Instance.start` takes.
 */
export async function releasedBuild(file = 'main.js') {
  const folder = join(CACHE, RELEASED_COMMIT);
  if (!existsSync(folder)) await build(folder);
  return join(folder, 'dist', file);
}

async function build(folder: string) {
  await run(CHECKOUT, 'git', 'cat-file', '-e', `${RELEASED_COMMIT}^{commit}`).catch((cause: unknown) => {
    throw new Error(
      `The released commit ${RELEASED_COMMIT} is not in this checkout's git history. ` +
        'In a shallow clone, run `git fetch --unshallow`. A copy without .git must be cloned instead.',
      { cause },
    );
  });
  process.stderr.write(`Building the released commit ${RELEASED_COMMIT} in ${CACHE}\n`);
  // The folder gets its name last, so that an interrupted build is never taken for a finished one.
  await mkdir(CACHE, { recursive: true });
  const draft = await mkdtemp(`${folder}-`);
  try {
    await run(CHECKOUT, 'git', 'archive', '--output', join(draft, 'source.tar'), RELEASED_COMMIT);
    await run(draft, 'tar', '-xf', 'source.tar');
    await run(draft, 'npm', 'ci', '--include=dev', '--ignore-scripts', '--prefer-offline', '--no-audit');
    await run(draft, 'npm', 'run', 'build');
    if (!existsSync(folder)) await rename(draft, folder);
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}
