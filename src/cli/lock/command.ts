import { Command } from 'commander';
import type { LockHolder, LockService } from '../../lock/index.js';
import { readEnvironment } from '../../server/config/environment.js';
import { wholeNumber } from '../arguments.js';
import { runningDemo } from '../demo/folder.js';
import { counted, figure } from '../wording.js';

interface Flags {
  url?: string;
  keyPrefix?: string;
  json?: boolean;
  token?: number;
}

export const lockCommand = new Command('lock').description('see who holds a lock, or free it');

subcommand('inspect', inspect)
  .description('show which host and process holds a lock')
  .option('--json', 'print the result as JSON');

subcommand('release', release)
  .description("free a lock, which does not stop its holder's work; exit 1 if none is freed")
  .option('--token <token>', 'free only the grant with this token', wholeNumber(0, Number.MAX_SAFE_INTEGER));

function subcommand(name: string, action: typeof inspect): Command {
  return lockCommand
    .command(name)
    .argument('<key>', "the lock's name in your code, such as lock:product001")
    .option('--url <url>', "the lock's server (default: LOCK_URL, else STORE_URL, else the running demo's)")
    .option('--key-prefix <prefix>', "the module's keyPrefix (default without --url: KEY_PREFIX)")
    .action(async (key: string, flags: Flags) => {
      const env = flags.url ? {} : readEnvironment();
      const url = flags.url ?? env.LOCK_URL ?? env.STORE_URL ?? env.REDIS_URL ?? runningDemo()?.storeUrl;
      if (!url) throw new Error("Give the lock's server with --url, or set LOCK_URL or STORE_URL.");
      const keyPrefix = flags.keyPrefix ?? env.KEY_PREFIX;
      // Loaded here, so that the other commands start without Nest.
      const { LockService } = await import('../../lock/index.js');
      const usual = await LockService.create({ url, keyPrefix });
      // The sale, and a module with keyPrefix: '', store a lock at exactly its name, where data may lie instead.
      const exact = await LockService.create({ url, keyPrefix: keyPrefix ?? '' });
      try {
        const atName = (await usual.isLocked(key))
          ? undefined
          : await exact.inspect(key).catch(() => undefined);
        await action(atName?.holders.some(({ token }) => token !== null) ? exact : usual, key, flags);
      } finally {
        await Promise.all([usual.close(), exact.close()]);
      }
    });
}

async function inspect(locks: LockService, key: string, { json }: Flags): Promise<void> {
  const found = await locks.inspect(key);
  if (json) return console.log(JSON.stringify(found, null, 2));
  for (const holder of found.holders) console.log(`"${key}" is held by ${describe(holder)}.`);
  if (found.holders.length === 0) console.log(`Nobody holds "${key}".`);
  console.log(`${counted(found.waiters, 'waiter')}.`);
}

async function release(locks: LockService, key: string, { token }: Flags): Promise<void> {
  const freed = await locks.forceRelease(key, { token });
  if (!freed) throw new Error(`Nobody holds "${key}"${token ? ` with the token ${token}` : ''}.`);
  console.log(`"${key}" is released. If its holder is alive, it learns of that at its next renewal.`);
}

function describe({ owner, mode, token, expiresInMs }: LockHolder): string {
  const end =
    expiresInMs === null ? 'until its session ends' : `for ${figure(expiresInMs)} ms unless renewed`;
  // Another client's lock may hold any text, which must not reach the terminal as it is.
  return `${JSON.stringify(owner)} (${mode}, token ${token ?? 'unknown'}), ${end}`;
}
