import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { Child } from './child.js';
import { freePort } from './ports.js';
import { until } from './until.js';

export const DURABLE = ['--appendonly', 'yes', '--appendfsync', 'always'];
/** Redis as it is installed. The service refuses to sell from it, and a restart empties it. */
export const VOLATILE = ['--appendonly', 'no', '--appendfsync', 'everysec'];

/** A redis-server of the test's own. It keeps its data over a restart, unless started with `VOLATILE`. */
export class RedisServer {
  child!: Child;
  /** For looking at the data, and for damaging it. */
  readonly client: Redis;

  private constructor(
    readonly port: number,
    readonly folder: string,
    private readonly args: string[],
  ) {
    this.client = new Redis({ port, host: '127.0.0.1', lazyConnect: true, retryStrategy: () => 50 });
    this.client.on('error', () => undefined);
  }

  static async start(args: string[] = []) {
    const server = new RedisServer(await freePort(), await mkdtemp(join(tmpdir(), 'seckill-redis-')), args);
    await server.revive();
    return server;
  }

  get url() {
    return `redis://127.0.0.1:${this.port}`;
  }

  /** Starts it on the same port and folder as before. */
  async revive() {
    const base = ['--port', `${this.port}`, '--bind', '127.0.0.1', '--dir', this.folder, '--save', ''];
    this.child = new Child('redis-server', [...base, ...DURABLE, ...this.args]);
    await this.child.printed(/Ready to accept connections/);
    if (this.client.status !== 'wait') await until('Redis to answer', () => this.client.ping());
  }

  async kill() {
    await this.child.kill();
  }

  async stop() {
    this.client.disconnect();
    await this.kill();
    await rm(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }
}
