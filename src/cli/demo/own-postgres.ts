import { spawnSync } from 'node:child_process';
import {
  chownSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  realpathSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { POSTGRES_FOLDER, savedPassword } from './folder.js';
import type { StoreProgram } from './own-store.js';
import { postgresAccount, postgresProgram } from './postgres-programs.js';
import type { TetherOptions } from './tethered-process.js';

const LOG = `${POSTGRES_FOLDER}.log`;
const USER = 'seckill';

export const OWN_POSTGRES: StoreProgram = {
  name: 'PostgreSQL',
  folder: POSTGRES_FOLDER,
  demoArgs: ['--store', 'postgres'],
  url: (port) => `postgres://${USER}:${savedPassword()}@127.0.0.1:${port}/postgres`,

  requireInstalled() {
    if (spawnSync(postgresProgram('postgres'), ['--version']).error) {
      throw new Error(
        [
          "The demo needs PostgreSQL's server, which is not installed. Install it and try again:",
          '  sudo apt-get install postgresql    # Debian, Ubuntu',
          '  brew install postgresql@17         # macOS',
          'Or set STORE_URL to a PostgreSQL that you have.',
        ].join('\n'),
      );
    }
    try {
      createRequire(import.meta.url).resolve('pg');
    } catch {
      throw new Error("The demo needs PostgreSQL's client package. Install it and try again: npm install pg");
    }
  },

  eraseData() {
    const paths = existsSync(POSTGRES_FOLDER)
      ? [realpathSync(POSTGRES_FOLDER), POSTGRES_FOLDER]
      : [POSTGRES_FOLDER];
    for (const path of paths) rmSync(path, { recursive: true, force: true });
  },

  prepare(port) {
    if (!existsSync(POSTGRES_FOLDER)) makeFolder();
    const cwd = realpathSync(POSTGRES_FOLDER);
    // On SIGTERM the server would wait for every client, such as a psql that was left open.
    const options = {
      ...postgresAccount(),
      cwd,
      env: { PATH: process.env.PATH, LC_ALL: 'C' },
      stopSignal: 'SIGINT' as const,
    };
    if (!existsSync(join(cwd, 'data'))) initialise(cwd, options);
    const settings = [`port=${port}`, 'listen_addresses=127.0.0.1', 'unix_socket_directories='];
    return {
      command: [postgresProgram('postgres'), '-D', 'data', ...settings.flatMap((setting) => ['-c', setting])],
      log: LOG,
      options,
    };
  },
};

/** Under root the server runs as an account that cannot enter the demo's folder, so its data is elsewhere, behind a link. */
function makeFolder(): void {
  const account = postgresAccount();
  if (!account) return mkdirSync(POSTGRES_FOLDER, { mode: 0o700 });
  const folder = mkdtempSync('/var/tmp/seckill-demo-');
  chownSync(folder, account.uid, account.gid);
  rmSync(POSTGRES_FOLDER, { force: true });
  symlinkSync(folder, POSTGRES_FOLDER);
}

/** The data folder gets its name only once it is whole, so an interrupted first run leaves nothing in the way. */
function initialise(folder: string, options: TetherOptions): void {
  const [fresh, passwordFile] = [join(folder, 'fresh'), join(folder, 'password')];
  for (const path of [fresh, passwordFile]) rmSync(path, { recursive: true, force: true });
  writeFileSync(passwordFile, savedPassword(), { flag: 'wx' });
  const args = [
    '-D',
    fresh,
    '-U',
    USER,
    '--pwfile',
    passwordFile,
    '-A',
    'scram-sha-256',
    '-E',
    'UTF8',
    '--no-locale',
  ];
  const { status, stderr, error } = spawnSync(postgresProgram('initdb'), args, {
    ...options,
    encoding: 'utf8',
  });
  rmSync(passwordFile);
  if (status !== 0)
    throw new Error(`The demo's PostgreSQL could not be set up:\n${error?.message ?? stderr.trim()}`);
  renameSync(fresh, join(folder, 'data'));
}
