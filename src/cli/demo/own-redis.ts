import { spawnSync } from 'node:child_process';
import { closeSync, mkdirSync, openSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { commandLine } from '../installation.js';
import { REDIS_FOLDER } from './folder.js';
import { TetheredProcess } from './tethered-process.js';

const LOG = join(REDIS_FOLDER, 'redis.log');
const OLDEST_SUPPORTED = 7;

export function requireRedisServer(): void {
  const { error, stdout } = spawnSync('redis-server', ['--version'], { encoding: 'utf8' });
  if (error) {
    throw new Error(
      [
        'The demo needs redis-server, which is not installed. Install it and try again:',
        '  sudo apt-get install redis-server    # Debian, Ubuntu',
        '  brew install redis                   # macOS',
        'Or set REDIS_URL to a Redis that you have.',
      ].join('\n'),
    );
  }
  const major = Number(/v=(\d+)/.exec(stdout)?.[1]);
  if (major < OLDEST_SUPPORTED) {
    console.warn(`This redis-server is version ${major}. If the demo fails, upgrade to 7 or later.`);
  }
}

export function eraseRedisData(): void {
  rmSync(REDIS_FOLDER, { recursive: true, force: true });
}

/** A Redis on loopback that syncs every write to disk and never evicts. */
export class OwnRedis {
  readonly url: string;
  readonly process: TetheredProcess;

  constructor(port: number) {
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
    const output = openSync(LOG, 'w');
    this.process = new TetheredProcess(['redis-server', ...args], { output });
    closeSync(output);
    this.url = `redis://127.0.0.1:${port}`;
  }

  async ready(signal: AbortSignal): Promise<void> {
    if (await this.process.started(() => this.log().includes('Ready to accept connections'), signal)) return;
    throw new Error(
      `The demo's Redis did not start. ${this.lastWords()}\n` +
        `If its data is damaged and you can do without it: ${commandLine('demo', '--reset')}`,
    );
  }

  lastWords(): string {
    return `${LOG} ends:\n  ${this.log().trimEnd().split('\n').slice(-3).join('\n  ')}`;
  }

  private log(): string {
    return readFileSync(LOG, 'utf8');
  }
}
