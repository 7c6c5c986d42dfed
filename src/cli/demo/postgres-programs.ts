import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';

/** Debian and Homebrew both keep the server off the PATH, in a folder for each version. */
const VERSION_FOLDERS = ['/usr/lib/postgresql', '/opt/homebrew/opt', '/usr/local/opt'];

/** The path of a program of the newest PostgreSQL in those folders, or else its bare name for the PATH. */
export function postgresProgram(name: string): string {
  const installed = VERSION_FOLDERS.filter((parent) => existsSync(parent))
    .flatMap((parent) => readdirSync(parent).map((version) => join(parent, version, 'bin')))
    .filter((bin) => existsSync(join(bin, 'postgres')));
  return join(installed.at(-1) ?? '', name);
}

/** PostgreSQL refuses to run as root, so root runs it as `nobody`. */
export function postgresAccount(): { uid: number; gid: number } | undefined {
  if (process.getuid?.() !== 0) return undefined;
  const id = (flag: string): number => Number(execFileSync('id', [flag, 'nobody']));
  return { uid: id('-u'), gid: id('-g') };
}
