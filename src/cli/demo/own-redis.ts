import { spawnSync } from 'node:child_process';
import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { REDIS_FOLDER } from './folder.js';
import type { StoreProgram } from './own-store.js';

const OLDEST_SUPPORTED = 7;

export const OWN_REDIS: StoreProgram = {
  name: 'Redis',
  folder: REDIS_FOLDER,
  demoArgs: [],
  url: (port) => `redis://127.0.0.1:${port}`,
  requireInstalled: requireRedisServer,
  eraseData: () => rmSync(REDIS_FOLDER, { recursive: true, force: true }),

  prepare(port) {
    const settings = {
      bind: '127.0.0.1',
      port: `${port}`,
      dir: REDIS_FOLDER,
      appendonly: 'yes',
      appendfsync: 'always',
      save: '',
      'maxmemory-policy': 'noeviction',
    };
    const args = Object.entries(settings).flatMap(([name, value]) => [`--${name}`, value]);
    mkdirSync(REDIS_FOLDER, { recursive: true });
    return { command: ['redis-server', ...args], log: join(REDIS_FOLDER, 'redis.log') };
  },
};

function requireRedisServer(): void {
  const { error, stdout } = spawnSync('redis-server', ['--version'], { encoding: 'utf8' });
  if (error) {
    throw new Error(
      [
        'The demo needs redis-server, which is not installed. Install it and try again:',
        '  sudo apt-get install redis-server    # Debian, Ubuntu',
        '  brew install redis                   # macOS',
        'Or set REDIS_URL to a Redis that you have, and DEMO=true.',
      ].join('\n'),
    );
  }
  const major = Number(/v=(\d+)/.exec(stdout)?.[1]);
  if (major < OLDEST_SUPPORTED) {
    console.warn(`This redis-server is version ${major}. If the demo fails, upgrade to 7 or later.`);
  }
}
