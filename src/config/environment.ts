import { existsSync, readFileSync } from 'node:fs';
import { parse } from 'dotenv';
import { ConfigError } from './variables.js';

/** The process's environment over `.env` in the working folder. An empty value is left out. */
export function readEnvironment(): Record<string, string> {
  const file = existsSync('.env') ? readFileSync('.env', 'utf8') : '';
  // UTF-16 would parse as an empty file, and every setting in it would be dropped in silence.
  if (file.includes('\0')) throw new ConfigError('.env is not UTF-8 text. Save it as UTF-8.');
  const entries = [...Object.entries(parse(file)), ...Object.entries(process.env)];
  return Object.fromEntries(entries.filter((entry): entry is [string, string] => Boolean(entry[1]?.trim())));
}
