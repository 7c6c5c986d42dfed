import { execFileSync, spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { POSTGRES_FOLDER, savedSecret } from './folder.js';
import type { StoreProgram } from './own-store.js';
import type { TetherOptions } from './tethered-process.js';

const LOG = `${POSTGRES_FOLDER}.log`;
const USER = 'seckill';
/** Debian and Homebrew both keep the server off the PATH, in a folder for each version. */
const VERSION_FOLDERS = ['/usr/lib/postgresql', '/opt/homebrew/opt', '/usr/local/opt'];

export const OWN_POSTGRES: StoreProgram = {
  name: 'PostgreSQL',
  folder: POSTGRES_FOLDER,
  demoArgs: ['--store', 'postgres'],
  url: (port) => `postgres://${USER}:${savedSecret('postgres-password')}@127.0.0.1:${port}/postgres`,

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
    const paths = fs.existsSync(POSTGRES_FOLDER)
      ? [fs.realpathSync(POSTGRES_FOLDER), POSTGRES_FOLDER]
      : [POSTGRES_FOLDER];
    for (const path of paths) fs.rmSync(path, { recursive: true, force: true });
  },

  prepare(port) {
    if (!fs.existsSync(POSTGRES_FOLDER)) makeFolder();
    const cwd = fs.realpathSync(POSTGRES_FOLDER);
    // On SIGTERM the server would wait for every client, such as a psql that was left open.
    const options = {
      ...postgresAccount(),
      cwd,
      env: { PATH: process.env.PATH, LC_ALL: 'C' },
      stopSignal: 'SIGINT' as const,
    };
    if (!fs.existsSync(join(cwd, 'data'))) initialise(cwd, options);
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
  if (!account) return fs.mkdirSync(POSTGRES_FOLDER, { mode: 0o700 });
  const folder = fs.mkdtempSync('/var/tmp/seckill-demo-');
  fs.chownSync(folder, account.uid, account.gid);
  fs.rmSync(POSTGRES_FOLDER, { force: true });
  fs.symlinkSync(folder, POSTGRES_FOLDER);
}

/** The data folder gets its name only once it is whole, so an interrupted first run leaves nothing in the way. */
function initialise(folder: string, options: TetherOptions): void {
  const [fresh, passwordFile] = [join(folder, 'fresh'), join(folder, 'password')];
  for (const path of [fresh, passwordFile]) fs.rmSync(path, { recursive: true, force: true });
  fs.writeFileSync(passwordFile, savedSecret('postgres-password'), { flag: 'wx' });
  const login = ['-U', USER, '--pwfile', passwordFile, '-A', 'scram-sha-256'];
  const args = ['-D', fresh, ...login, '-E', 'UTF8', '--no-locale'];
  const { status, stderr, error } = spawnSync(postgresProgram('initdb'), args, {
    ...options,
    encoding: 'utf8',
  });
  fs.rmSync(passwordFile);
  if (status !== 0)
    throw new Error(`The demo's PostgreSQL could not be set up:\n${error?.message ?? stderr.trim()}`);
  fs.renameSync(fresh, join(folder, 'data'));
}

/** The path of a program of the newest PostgreSQL in VERSION_FOLDERS, or else its bare name for the PATH. */
export function postgresProgram(name: string): string {
  const installed = VERSION_FOLDERS.filter((parent) => fs.existsSync(parent))
    .flatMap((parent) => fs.readdirSync(parent).map((version) => join(parent, version, 'bin')))
    .filter((bin) => fs.existsSync(join(bin, 'postgres')));
  return join(installed.at(-1) ?? '', name);
}

/** PostgreSQL refuses to run as root, so root runs it as `nobody`. */
export function postgresAccount(): { uid: number; gid: number } | undefined {
  if (process.getuid?.() !== 0) return undefined;
  const id = (flag: string): number => Number(execFileSync('id', [flag, 'nobody']));
  return { uid: id('-u'), gid: id('-g') };
}
