import { Command } from 'commander';
import type { LockHolder, LockInspection, LockService } from '../../lock/core/index.js';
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

type Action = (locks: LockService, key: string, found: LockInspection, flags: Flags) => Promise<void> | void;

export const lockCommand = new Command('lock').description('see who holds a lock, or free it');

subcommand('inspect', 'show which host and process holds a lock', (_locks, key, found, { json }) => {
  const holders = found.holders.map((holder) => `"${key}" is held by ${describe(holder)}.`);
  const lines = [
    ...(holders.length > 0 ? holders : [`Nobody holds "${key}".`]),
    `${counted(found.waiters, 'waiter')}.`,
  ];
  console.log(json ? JSON.stringify(found, null, 2) : lines.join('\n'));
}).option('--json', 'print the result as JSON');

subcommand(
  'release',
  "free a lock, which does not stop its holder's work; exit 1 if none is freed",
  async (locks, key, _found, { token }) => {
    if (!(await locks.forceRelease(key, { token }))) {
      throw new Error(`Nobody holds "${key}"${token === undefined ? '' : ` with the token ${token}`}.`);
    }
    console.log(`"${key}" is released. If its holder is alive, it learns of that at its next renewal.`);
  },
).option(
  '--token <token>',
  'free only the grant that inspect showed with this token',
  wholeNumber(0, Number.MAX_SAFE_INTEGER),
);

function subcommand(name: string, description: string, action: Action): Command {
  return lockCommand
    .command(name)
    .description(description)
    .argument('<key>', "the lock's name in your code, such as lock:product001")
    .option(
      '--url <url>',
      "the lock's server (default: LOCK_URL, else STORE_URL, else the running demo's store)",
    )
    .option('--key-prefix <prefix>', "the module's keyPrefix (default without --url: KEY_PREFIX)")
    .action(async (key: string, flags: Flags) => {
      const env = flags.url ? {} : readEnvironment();
      const url = flags.url ?? env.LOCK_URL ?? env.STORE_URL ?? env.REDIS_URL ?? runningDemo()?.storeUrl;
      if (!url) throw new Error("Give the lock's server with --url, or set LOCK_URL or STORE_URL.");
      const keyPrefix = flags.keyPrefix ?? env.KEY_PREFIX;
      // Loaded here, so that the other commands start without the lock.
      const { LockService } = await import('../../lock/core/index.js');
      const usual = await LockService.create({ url, keyPrefix });
      // The sale, and a module with keyPrefix: '', store a lock at exactly its name, where data may lie instead.
      const exact = keyPrefix === undefined ? await LockService.create({ url, keyPrefix: '' }) : usual;
      try {
        const [found, other] = await Promise.all([
          usual.inspect(key),
          exact.inspect(key).catch(() => undefined),
        ]);
        const isExact = found.holders.length === 0 && other?.holders.some(({ token }) => token !== null);
        await action(isExact ? exact : usual, key, isExact ? other! : found, flags);
      } finally {
        await Promise.all([usual.close(), exact.close()]);
      }
    });
}

function describe({ owner, mode, token, expiresInMs }: LockHolder): string {
  const end =
    expiresInMs === null ? 'until its session ends' : `for ${figure(expiresInMs)} ms unless it is renewed`;
  // Another client's lock may hold any text, which must not reach the terminal as it is.
  return `${JSON.stringify(owner)} (${mode}, token ${token ?? 'unknown'}), ${end}`;
}
