import { execFileSync, type SpawnOptions } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { chown, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { Child } from './child.js';
import { freePort } from './ports.js';

/** A PostgreSQL of the test's own. What was committed survives `kill` and `revive`. */
export class PostgresServer {
  child!: Child;

  private constructor(
    readonly port: number,
    readonly folder: string,
    private readonly settings: Record<string, string>,
  ) {}

  /** `files` go into the data folder, as `pg_hba.conf` or `server.key` would. */
  static async start(settings: Record<string, string> = {}, files: Record<string, string> = {}) {
    const folder = await mkdtemp(join(tmpdir(), 'seckill-postgres-'));
    const server = new PostgresServer(await freePort(), folder, settings);
    try {
      await server.initialise(files);
      await server.revive();
    } catch (error) {
      await server.stop();
      throw error;
    }
    return server;
  }

  get url() {
    return `postgres://postgres@127.0.0.1:${this.port}/postgres`;
  }

  /** For looking at the data, and for damaging it. */
  async query(text: string, values?: unknown[], url = this.url) {
    const client = new pg.Client(url).on('error', () => undefined);
    await client.connect();
    try {
      return (await client.query(text, values)).rows;
    } finally {
      await client.end();
    }
  }

  /** Starts it on the same port and folder as before. */
  async revive() {
    const settings = {
      port: this.port,
      listen_addresses: '127.0.0.1',
      unix_socket_directories: '',
      shared_buffers: '16MB',
      // Only the process dies in a test, never the machine.
      fsync: 'off',
      ...this.settings,
    };
    const args = Object.entries(settings).flatMap(([name, value]) => ['-c', `${name}=${value}`]);
    this.child = new Child(program('postgres'), ['-D', this.folder, ...args], this.spawnOptions());
    await this.child.printed(/ready to accept connections/);
  }

  /** A crash, with recovery at the next start. Unlike SIGKILL, SIGQUIT takes every backend down too. */
  async kill() {
    await this.child?.kill('SIGQUIT');
  }

  async stop() {
    await this.kill();
    await rm(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }

  private async initialise(files: Record<string, string>) {
    const owner = account();
    if (owner) await chown(this.folder, owner.uid, owner.gid);
    const args = [
      '-D',
      this.folder,
      '-U',
      'postgres',
      '-A',
      'trust',
      '-E',
      'UTF8',
      '--no-locale',
      '--no-sync',
    ];
    const initdb = new Child(program('initdb'), args, this.spawnOptions());
    if ((await initdb.exited) !== 0) throw new Error(`initdb failed:\n${initdb.output}`);
    for (const [name, text] of Object.entries(files)) {
      await writeFile(join(this.folder, name), text, { mode: 0o600 });
      if (owner) await chown(join(this.folder, name), owner.uid, owner.gid);
    }
  }

  private spawnOptions(): SpawnOptions {
    return { ...account(), cwd: this.folder, env: { PATH: process.env.PATH, LC_ALL: 'C' } };
  }
}

/** PostgreSQL refuses to run as root. */
function account() {
  if (process.getuid?.() !== 0) return undefined;
  const id = (flag: string) => Number(execFileSync('id', [flag, 'nobody']));
  return { uid: id('-u'), gid: id('-g') };
}

/** Debian and Homebrew both keep the server off the PATH, in a folder for each version. */
function program(name: string) {
  const installed = ['/usr/lib/postgresql', '/opt/homebrew/opt', '/usr/local/opt']
    .filter((parent) => existsSync(parent))
    .flatMap((parent) => readdirSync(parent).map((version) => join(parent, version, 'bin')))
    .filter((bin) => existsSync(join(bin, 'postgres')));
  return join(installed.at(-1) ?? '', name);
}
