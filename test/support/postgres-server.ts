import { spawnSync, type SpawnOptions } from 'node:child_process';
import { chown, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { postgresAccount, postgresProgram } from '../../src/cli/demo/own-postgres.js';
import { Child } from './child.js';
import { freePort } from './ports.js';
import { until } from './until.js';

/** The settings of a server as it is installed, for measurements. */
export const AS_INSTALLED = { shared_buffers: '128MB' };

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
      await server.run('initdb', ['-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync']);
      await server.put(files);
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

  /** A copy that streams from this server's port, or from `viaPort`. */
  async startStandby(viaPort = this.port, name = 'standby') {
    const folder = await mkdtemp(join(tmpdir(), 'seckill-postgres-'));
    const standby = new PostgresServer(await freePort(), folder, this.settings);
    try {
      await standby.run('pg_basebackup', ['--dbname', this.url, '--checkpoint', 'fast', '--no-sync']);
      await standby.put({
        'standby.signal': '',
        'postgresql.auto.conf': `primary_conninfo = 'host=127.0.0.1 port=${viaPort} user=postgres application_name=${name}'
          wal_retrieve_retry_interval = 100\n`,
      });
      await standby.revive();
      await this.streaming(name);
    } catch (error) {
      await standby.stop();
      throw error;
    }
    return standby;
  }

  /** Waits until a standby has caught up with this server. */
  async streaming(name = 'standby') {
    const sql = `SELECT FROM pg_stat_replication WHERE application_name = '${name}' AND state = 'streaming'`;
    await until('a standby to stream', async () => (await this.query(sql)).length > 0);
  }

  async promote() {
    // A statement that waited would hold a snapshot, which the changes that are left to replay can conflict with.
    await this.query('SELECT pg_promote(false)');
    const isPrimary = async () => (await this.query('SELECT WHERE NOT pg_is_in_recovery()')).length > 0;
    await until('the promotion', isPrimary, 60_000);
  }

  /** Changes a setting while the server runs. */
  async set(name: string, value: string) {
    await this.query(`ALTER SYSTEM SET ${name} = '${value}'`);
    await this.query('SELECT pg_reload_conf()');
    await until(`${name} to be ${value}`, async () => (await this.query(`SHOW ${name}`))[0][name] === value);
  }

  /** The server's main process and all its children. */
  get pids() {
    const { pid } = this.child.process;
    const children = spawnSync('pgrep', ['-P', `${pid}`], { encoding: 'utf8' }).stdout;
    return [pid!, ...children.split('\n').filter(Boolean).map(Number)];
  }

  /** Stops every process of the server, and returns the function that lets them go on. */
  freeze() {
    // The main process goes first, so that it starts no further child.
    this.child.freeze();
    const { pids } = this;
    pids.forEach((pid) => process.kill(pid, 'SIGSTOP'));
    return () => pids.toReversed().forEach((pid) => process.kill(pid, 'SIGCONT'));
  }

  /** For looking at the data, and for damaging it. */
  async query(text: string, values?: unknown[], url = this.url) {
    const client = new pg.Client(url).on('error', () => undefined);
    await client.connect();
    try {
      // Several statements give a list of results.
      return [await client.query(text, values)].flat().at(-1)!.rows;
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
      // Before version 14 the default is md5.
      password_encryption: 'scram-sha-256',
      ...this.settings,
    };
    const args = Object.entries(settings).flatMap(([name, value]) => ['-c', `${name}=${value}`]);
    this.child = new Child(postgresProgram('postgres'), ['-D', this.folder, ...args], this.spawnOptions());
    await this.child.printed(/ready to accept (read.only )?connections/);
  }

  /** A crash, with recovery at the next start. Unlike SIGKILL, SIGQUIT takes every backend down too. */
  async kill() {
    await this.child?.kill('SIGQUIT');
  }

  async stop() {
    await this.kill();
    await rm(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }

  /** Runs a program that fills the data folder. */
  private async run(name: string, args: string[]) {
    const owner = postgresAccount();
    if (owner) await chown(this.folder, owner.uid, owner.gid);
    const child = new Child(postgresProgram(name), ['-D', this.folder, ...args], this.spawnOptions());
    if ((await child.exited) !== 0) throw new Error(`${name} failed:\n${child.output}`);
  }

  private async put(files: Record<string, string>) {
    const owner = postgresAccount();
    for (const [name, text] of Object.entries(files)) {
      await writeFile(join(this.folder, name), text, { mode: 0o600 });
      if (owner) await chown(join(this.folder, name), owner.uid, owner.gid);
    }
  }

  private spawnOptions(): SpawnOptions {
    return { ...postgresAccount(), cwd: this.folder, env: { PATH: process.env.PATH, LC_ALL: 'C' } };
  }
}
