import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Child } from '../support/child.js';
import { finished } from '../support/seckill-command.js';

// What `npm run` exports would point the npm of these projects back at the checkout.
export const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !name.startsWith('npm_')),
);

export async function run(cwd: string, command: string, ...args: string[]) {
  const { code, output, stdout } = await finished(new Child(command, args, { cwd, env }));
  if (code !== 0) throw new Error(`${command} ${args.join(' ')} ended with ${code}:\n${output}`);
  return stdout;
}

/** Makes a new project outside the checkout. */
export async function install(project: string, ...packages: string[]) {
  mkdirSync(project);
  writeFileSync(join(project, 'package.json'), '{"private": true}');
  await run(project, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', ...packages);
}

/** Copies a user's program from this folder into a project. It is written against `nest-seckill/lock`. */
export function addProgram(project: string, source: string, name: string, lockPackage = 'nest-seckill/lock') {
  const text = readFileSync(join('test/package', source), 'utf8');
  writeFileSync(join(project, name), text.replaceAll("'nest-seckill/lock'", `'${lockPackage}'`));
}

/** The project's lock file: each installed package by its path. */
export function installedIn(project: string): Record<string, { version: string; hasInstallScript?: true }> {
  const { packages } = JSON.parse(readFileSync(join(project, 'package-lock.json'), 'utf8'));
  delete packages[''];
  return packages;
}
