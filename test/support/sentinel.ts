import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { Child } from './child.js';
import { freePort } from './ports.js';
import { FaultProxy } from './proxy.js';
import { RedisServer } from './redis-server.js';
import { until } from './until.js';

const MASTER_NAME = 'main';

/** Without this a master waits five seconds for more replicas before it serves the first. */
export const QUICK_SYNC = ['--repl-diskless-sync-delay', '0'];

export interface SentinelOptions {
  replicas?: number;
  sentinels?: number;
  /** How long a silent master is given before a failover. */
  downAfterMs?: number;
  /** For every Redis server. */
  args?: string[];
}

/** Waits until `replicas` replicas acknowledge what `master` writes. */
export async function replicated(master: RedisServer, replicas: number) {
  await until('the replicas to follow', async () => {
    // A message is replicated like a write, and leaves no key behind.
    await master.client.publish('replication-probe', '');
    const online = (await master.client.info('replication')).match(/state=online/g)?.length ?? 0;
    return online >= replicas && (await master.client.wait(replicas, 200)) >= replicas;
  });
}

/** A replica whose stream can be held back. It goes on reporting, so only a wait shows that it is behind. */
export async function startSlowReplica(master: RedisServer, args: string[] = []) {
  await master.client.config('SET', 'repl-diskless-sync-delay', 0);
  const link = await FaultProxy.start(master.port);
  const server = await RedisServer.start(['--replicaof', '127.0.0.1', `${link.port}`, ...args]);
  await replicated(master, 1);
  /** Returns the function that lets the stream go on. */
  const holdBack = () => {
    let release!: (value?: unknown) => void;
    const held = new Promise((resolve) => (release = resolve));
    link.onReply = () => held;
    return release;
  };
  return { client: server.client, holdBack, stop: () => Promise.all([server.stop(), link.stop()]) };
}

class Sentinel {
  private constructor(
    readonly port: number,
    readonly child: Child,
    readonly client: Redis,
    private readonly folder: string,
  ) {}

  static async start(settings: string[]) {
    const [port, folder] = [await freePort(), await mkdtemp(join(tmpdir(), 'seckill-sentinel-'))];
    const file = join(folder, 'sentinel.conf');
    await writeFile(file, [`port ${port}`, 'bind 127.0.0.1', `dir "${folder}"`, ...settings, ''].join('\n'));
    const child = new Child('redis-server', [file, '--sentinel']);
    await child.printed(/\+monitor/);
    const client = new Redis({ port, host: '127.0.0.1', retryStrategy: () => 50 });
    client.on('error', () => undefined);
    return new Sentinel(port, child, client, folder);
  }

  ask(question: string): Promise<any> {
    return this.client.call('SENTINEL', question, MASTER_NAME);
  }

  async stop() {
    this.client.disconnect();
    await this.child.kill();
    await rm(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** A master, its replicas and the Sentinels that watch them. */
export class RedisSentinel {
  private constructor(
    /** The first was the master at the start. A revived node needs no flags: the Sentinels give it its role. */
    readonly nodes: RedisServer[],
    readonly sentinels: Sentinel[],
  ) {}

  static async start({ replicas = 1, sentinels = 1, downAfterMs = 2000, args = [] }: SentinelOptions = {}) {
    const master = await RedisServer.start([...QUICK_SYNC, ...args]);
    const follow = [...QUICK_SYNC, '--replicaof', '127.0.0.1', `${master.port}`, ...args];
    const followers = await Promise.all(Array.from({ length: replicas }, () => RedisServer.start(follow)));
    // A Sentinel looks for replicas when it starts, and then only every ten seconds.
    await replicated(master, replicas);
    const settings = [
      `sentinel monitor ${MASTER_NAME} 127.0.0.1 ${master.port} ${Math.floor(sentinels / 2) + 1}`,
      `sentinel down-after-milliseconds ${MASTER_NAME} ${downAfterMs}`,
      `sentinel failover-timeout ${MASTER_NAME} 5000`,
    ];
    const watchers = await Promise.all(Array.from({ length: sentinels }, () => Sentinel.start(settings)));
    for (const watcher of watchers) {
      await until('a Sentinel to know the others and the replicas', async () => {
        const following = JSON.stringify(await watcher.ask('REPLICAS')).match(/master-link-status"[,:]"ok/g);
        return (
          (following?.length ?? 0) === replicas && (await watcher.ask('SENTINELS')).length === sentinels - 1
        );
      });
    }
    return new RedisSentinel([master, ...followers], watchers);
  }

  get url() {
    return `redis+sentinel://${this.sentinels.map(({ port }) => `127.0.0.1:${port}`).join(',')}/${MASTER_NAME}`;
  }

  /** The node that the first Sentinel calls the master. */
  async master() {
    const [, port] = await this.sentinels[0]!.ask('GET-MASTER-ADDR-BY-NAME');
    return this.nodes.find((node) => node.port === Number(port))!;
  }

  /** Promotes a replica while the master lives, and returns it. */
  async failover() {
    const old = await this.master();
    await until('the failover to start', () => this.sentinels[0]!.ask('FAILOVER'));
    await until('a new master', async () => (await this.master()) !== old);
    return this.master();
  }

  async stop() {
    await Promise.all([...this.sentinels, ...this.nodes].map((server) => server.stop()));
  }
}
