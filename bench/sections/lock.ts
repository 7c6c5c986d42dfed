import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import type { Child } from '../../test/support/child.js';
import { RedisCluster } from '../../test/support/cluster.js';
import { PostgresServer } from '../../test/support/postgres-server.js';
import { RedisServer, VOLATILE } from '../../test/support/redis-server.js';
import { RedlockNodes } from '../../test/support/redlock.js';
import { RedisSentinel } from '../../test/support/sentinel.js';
import { STOCK_SESSIONS, ZooKeeperServer } from '../../test/support/zookeeper-server.js';
import { figure, medianOf, percentile, printTable, spread, times } from '../measure/figures.js';
import { interleave, type Plan } from '../measure/rounds.js';
import { withServers, type Keep } from '../measure/teardown.js';
import { redisCounters } from '../measure/usage.js';
import type { Job, JobResult } from '../peers/lock-worker.js';
import { startProgram } from '../sales/peer.js';

const CALLERS = 100;
const KEYS = 1000;
const HEAD = [
  'Uncontended cycles/s',
  'Contended sections/s',
  'Contended p99 wait, ms',
  '1,000 keys, cycles/s',
];
const OTHER_BUILD = 'nest-seckill, the other build';
const PEERS = ['redis-semaphore', '@sesamecare-oss/redlock', '@verrou/core'];

type LockRun = Record<'cycles' | 'roundTrips' | 'sections' | 'p99' | 'manyKeys', number>;

const cells = (runs: LockRun[]): string[] => [
  spread(runs, 'cycles'),
  spread(runs, 'sections'),
  spread(runs, 'p99'),
  spread(runs, 'manyKeys'),
];

/** The processes that use one lock. `redis` holds the counter that the lock protects. */
class Workers {
  private constructor(
    readonly name: string,
    private readonly children: Child[],
    private readonly redis: RedisServer,
  ) {}

  static async start(
    name: string,
    url: string,
    redis: RedisServer,
    processes = 2,
    ...build: string[]
  ): Promise<Workers> {
    const start = () =>
      startProgram('lock-worker', [name, url, redis.url, ...build], {
        stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
      });
    return new Workers(name, await Promise.all(Array.from({ length: processes }, start)), redis);
  }

  async run(seconds: number): Promise<LockRun> {
    const key = `${this.name}:${randomUUID()}`;
    const before = await redisCounters(this.redis.client);
    const alone = await ask(this.children[0]!, { key, seconds: seconds / 3 });
    const after = await redisCounters(this.redis.client);

    const job = { key, seconds: (seconds * 2) / 3, callers: CALLERS / this.children.length };
    const crowd = await Promise.all(this.children.map((child) => ask(child, job)));
    const waits = crowd.flatMap((result) => result.waitsMs);
    assert.equal(
      Number(await this.redis.client.get(`count:${key}`)),
      waits.length,
      `${this.name} lost an update`,
    );
    const many = await ask(this.children[0]!, { key, seconds: seconds / 3, keys: KEYS });
    return {
      manyKeys: many.inTime / (seconds / 3),
      cycles: alone.inTime / (seconds / 3),
      // A lone caller's every round trip is one read from its socket.
      roundTrips: (after('total_reads_processed') - before('total_reads_processed')) / alone.inTime,
      sections: crowd.reduce((sum, result) => sum + result.inTime, 0) / job.seconds,
      p99: percentile(waits, 0.99),
    };
  }

  async stop(): Promise<void> {
    await Promise.all(this.children.map((child) => child.kill()));
  }
}

async function ask(child: Child, job: Job): Promise<JobResult> {
  child.process.send(job);
  const reply = await Promise.race([once(child.process, 'message'), child.exited]);
  assert(Array.isArray(reply), `A worker ended:\n${child.output}`);
  return reply[0] as JobResult;
}

export async function lock({ rounds, seconds, against }: Plan, keep: Keep): Promise<void> {
  const redis = await keep(RedisServer.start(VOLATILE));
  const all = ['nest-seckill', ...(against ? [OTHER_BUILD] : []), ...PEERS].map((name) => ({ name }));
  // Two processes of one build can differ by a tenth for as long as they live, so every round has new ones.
  const results = await interleave(all, rounds, ({ name }) =>
    withServers(async (keepOne) => {
      const build = name === OTHER_BUILD ? [`${against}/lock/index.js`] : [];
      const workers = await keepOne(Workers.start(name, redis.url, redis, 2, ...build));
      await workers.run(seconds);
      return workers.run(seconds);
    }),
  );
  printTable(
    'The lock alone',
    ['Library', ...HEAD],
    [...results].map(([{ name }, runs]) => [name, ...cells(runs)]),
  );

  const own = results.get(all[0]!);
  const ratios = (runs: LockRun[]): string[] =>
    (['cycles', 'sections', 'p99', 'manyKeys'] as const).map((field) =>
      times(medianOf(own, field) / medianOf(runs, field)),
    );
  printTable(
    "nest-seckill's medians, as multiples of each other's",
    ['Against', 'Uncontended rate', 'Contended rate', 'Contended p99 wait', 'Rate over 1,000 keys'],
    [...results].filter(([, runs]) => runs !== own).map(([{ name }, runs]) => [name, ...ratios(runs)]),
  );
  console.log(`
Round trips to acquire and release: ${figure(medianOf(own, 'roundTrips'))}`);
}

export async function backends({ rounds, seconds }: Plan, keep: Keep): Promise<void> {
  const redis = await keep(RedisServer.start(VOLATILE));
  const urls = {
    Redis: (await keep(RedisServer.start(VOLATILE))).url,
    'Sentinel, with a replica': (await keep(RedisSentinel.start({ args: VOLATILE }))).url,
    'Cluster of 3': (await keep(RedisCluster.start({ args: VOLATILE }))).url,
    'Redlock on 3': (await keep(RedlockNodes.start())).url,
    PostgreSQL: (await keep(PostgresServer.start())).url,
    ZooKeeper: (await keep(ZooKeeperServer.start(STOCK_SESSIONS))).url,
  };
  const all: Workers[] = [];
  for (const [name, url] of Object.entries(urls)) all.push(await keep(Workers.start(name, url, redis)));
  all.push(await keep(Workers.start('Memory, in one process', 'memory:', redis, 1)));

  const results = await interleave(all, rounds, (workers) => workers.run(seconds));
  printTable(
    'The lock on each backend',
    ['Backend', ...HEAD],
    [...results].map(([{ name }, runs]) => [name, ...cells(runs)]),
  );
}
