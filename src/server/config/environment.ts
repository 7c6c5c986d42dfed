import { existsSync, readFileSync, statSync } from 'node:fs';
import { parse } from 'dotenv';
import { DEMO_TOKEN } from './secrets.js';
import { ConfigError } from './variables.js';

const SECRETS = ['ADMIN_TOKEN', 'READ_TOKEN', 'STAFF_TOKENS', 'BUYER_JWT_SECRET', 'WEBHOOK_SECRET'];
const URLS = ['STORE_URL', 'REDIS_URL', 'LOCK_URL', 'BUYER_JWKS_URL', 'WEBHOOK_URL'];

/** The variables that `<NAME>_FILE` can give. A URL may hold a password. */
export const FROM_FILE = [...SECRETS.flatMap((name) => [name, `${name}_PREVIOUS`]), ...URLS];

const MAX_FILE_BYTES = 64 * 1024;

type Values = Record<string, string>;

/** The process's environment over `.env` in the working folder, with each `<NAME>_FILE` read into its NAME. */
export function readEnvironment(): Values {
  const values = mergeSources(readDotEnv());
  for (const name of FROM_FILE) {
    const path = values[`${name}_FILE`];
    delete values[`${name}_FILE`];
    if (path === undefined) continue;
    if (name in values && values[name] !== DEMO_TOKEN)
      throw new ConfigError(`${name} and ${name}_FILE are both set. Keep one of them.`);
    const value = readValueFile(`${name}_FILE`, path.trim());
    if (value) values[name] = value;
    // Taken as unset, an empty BUYER_JWT_SECRET_FILE would turn buyer tokens off.
    else if (!name.endsWith('_PREVIOUS')) throw new ConfigError(`${name}_FILE: the file is empty.`);
  }
  return values;
}

function readDotEnv(): string {
  const text = existsSync('.env') ? readFileSync('.env', 'utf8') : '';
  // UTF-16 would parse as an empty file, and every setting in it would be dropped in silence.
  if (text.includes('\0')) throw new ConfigError('.env is not UTF-8 text. Save it as UTF-8.');
  return text;
}

/** An empty value is left out. Either of NAME and NAME_FILE in the environment hides both of them in `.env`. */
function mergeSources(dotEnv: string): Values {
  const [fromFile, fromProcess] = [withoutEmpty(parse(dotEnv)), withoutEmpty(process.env)];
  for (const name of FROM_FILE) {
    if (name in fromProcess) delete fromFile[`${name}_FILE`];
    if (`${name}_FILE` in fromProcess) delete fromFile[name];
  }
  return { ...fromFile, ...fromProcess };
}

function withoutEmpty(values: NodeJS.ProcessEnv): Values {
  return Object.fromEntries(Object.entries(values).filter(([, value]) => value?.trim())) as Values;
}

/** No message shows the path, since people put the secret itself there by mistake. */
function readValueFile(variable: string, path: string): string {
  let text: string | undefined;
  try {
    if (statSync(path).size <= MAX_FILE_BYTES) text = readFileSync(path, 'utf8');
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new ConfigError(`${variable}: cannot read the file that it names (${code}).`);
  }
  if (text === undefined || /[\0\uFFFD]/.test(text))
    throw new ConfigError(`${variable}: the file must be UTF-8 text of at most 64 KiB.`);
  return text.trim();
}
