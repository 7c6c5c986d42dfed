import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseObject } from '../../client/reply.js';

/** How other commands find the demo. `urls` is empty while it starts. */
export interface RunningDemo {
  pid: number;
  urls: string[];
  token?: string;
  /** Set when the store is the demo's own. */
  storeUrl?: string;
}

export const FOLDER = '.seckill';
const RECORD = join(FOLDER, 'running.json');
const OWNER_ONLY = { mode: 0o600 };

export const REDIS_FOLDER = join(FOLDER, 'redis');
export const POSTGRES_FOLDER = join(FOLDER, 'postgres');

const read = (path: string): string => (existsSync(path) ? readFileSync(path, 'utf8') : '');

export function runningDemo(): RunningDemo | undefined {
  const demo = parseObject(read(RECORD)) as RunningDemo | undefined;
  return demo && demo.pid !== process.pid && isAlive(demo.pid) ? demo : undefined;
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** Takes the folder for this process: two servers writing one file would ruin it. */
export function claimFolder(): void {
  const other = runningDemo();
  if (other) {
    throw new Error(
      `A demo is already running in this folder (${[`process ${other.pid}`, ...other.urls].join(', ')}). ` +
        `Use that one, or stop it with Ctrl-C. If that process is no demo, delete ${RECORD}.`,
    );
  }
  try {
    mkdirSync(FOLDER, { recursive: true, mode: 0o700 });
    // Keeps the token out of git in a project that merely installed the package.
    writeFileSync(join(FOLDER, '.gitignore'), '*\n');
    if (!runningDemo()) releaseFolder();
    writeFileSync(RECORD, JSON.stringify({ pid: process.pid, urls: [] }), { ...OWNER_ONLY, flag: 'wx' });
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (runningDemo()) return claimFolder();
    throw new Error(`Cannot write to ${resolve(FOLDER)} (${code}). Run the demo in a folder of your own.`, {
      cause: error,
    });
  }
}

export function announce(demo: Omit<RunningDemo, 'pid'>): void {
  writeFileSync(RECORD, JSON.stringify({ pid: process.pid, ...demo }), OWNER_ONLY);
}

export function releaseFolder(): void {
  rmSync(RECORD, { force: true });
}

/** The same on every run, so that lines in the shell's history keep working. */
export function savedSecret(name: 'token' | 'postgres-password'): string {
  const file = join(FOLDER, name);
  const secret = read(file).trim() || randomBytes(16).toString('hex');
  writeFileSync(file, `${secret}\n`, OWNER_ONLY);
  return secret;
}
