import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

export const figure = (value: number): string => value.toLocaleString('en-US');

export const counted = (count: number, noun: string): string =>
  `${figure(count)} ${noun}${count === 1 ? '' : 's'}`;

/** Labels and their values in two columns. */
export function table(rows: [label: string, value: string][]): string {
  const width = Math.max(...rows.map(([label]) => label.length));
  return rows.map(([label, value]) => `  ${label.padEnd(width)}  ${value}`).join('\n');
}

const manifest = fileURLToPath(new URL('../../package.json', import.meta.url));

export const { version } = JSON.parse(readFileSync(manifest, 'utf8')) as { version: string };

const CHECKOUT_SCRIPTS: Record<string, string> = { demo: 'npm start', load: 'npm run load' };

/** What to type here for a command: an npm script in a checkout, and `npx seckill` where it is installed. */
export function commandLine(command: string, ...args: string[]): string {
  if (resolve('package.json') !== manifest) return ['npx seckill', command, ...args].join(' ');
  // `npm start` would first install Redis, whichever store was chosen.
  const script = args.includes('--store') ? undefined : CHECKOUT_SCRIPTS[command];
  if (!script) return ['npm run seckill --', command, ...args].join(' ');
  return args.length > 0 ? [script, '--', ...args].join(' ') : script;
}
