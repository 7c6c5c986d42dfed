import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Child } from './child.js';

const BIN = fileURLToPath(new URL('../../dist/cli/seckill.js', import.meta.url));

export const scratchFolder = () => mkdtempSync(join(tmpdir(), 'seckill-'));

/** Starts the built command away from the checkout, so that a developer's .env and demo have no say. */
export function startSeckill(args: string[], { cwd = tmpdir(), env = {} } = {}) {
  return new Child(process.execPath, [BIN, ...args], {
    cwd,
    env: { PATH: process.env.PATH, WARM_UP: 'false', ...env },
  });
}

export async function finished(child: Child) {
  const code = await child.exited;
  return { code, output: child.output, stdout: child.stdout };
}

export const runSeckill = (...args: Parameters<typeof startSeckill>) => finished(startSeckill(...args));
