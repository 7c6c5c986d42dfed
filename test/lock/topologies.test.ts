import { Cluster } from 'ioredis';
import { LockTimeoutError, LockUnavailableError, LockUsageError } from '../../src/lock/index.js';
import { slotOf } from '../../src/backends/redis/cluster.js';
import { RedisCluster } from '../support/cluster.js';
import { RedisSentinel } from '../support/sentinel.js';
import { until } from '../support/until.js';
import { failure, newKey, queueFor, Services } from './support.js';

const services = new Services();
afterEach(() => services.close());

describe('Redis Cluster', () => {
  let cluster: RedisCluster;
  beforeAll(async () => {
    cluster = await RedisCluster.start({ replicas: 1, nodeTimeoutMs: 15_000 });
  });
  afterAll(() => cluster.stop());

  const BRACED = ['plain', '{a}b', 'a{b}{c}', 'a{}b', '{}{a}', 'a}b', 'a{b', '}{', '{{a}}', '秒{杀'];

  test('slots are worked out as the server does', async () => {
    const { client } = cluster.nodes[0]!;
    expect(BRACED.map(slotOf)).toEqual(
      await Promise.all(BRACED.map((key) => client.cluster('KEYSLOT', key))),
    );
  });

  test.each([
    ['', { keyPrefix: 'app:' }],
    ['shop:', { redisOptions: { keyPrefix: 'app:' } }],
    ['{shop}:', { keyPrefix: 'app:' }],
    ['}:', { keyPrefix: 'app:' }],
  ])("keys with braces lock and wake under the prefix %p and a client's %j", async (keyPrefix, options) => {
    const client = new Cluster(cluster.addresses, options);
    const theirs = await services.open({ client, keyPrefix, minReplicas: 1 });
    const ours = await services.open({ url: cluster.url, keyPrefix: `app:${keyPrefix}` });
    const handOver = async (key: string) => {
      const lease = await ours.acquire(key);
      const { granted } = await queueFor(theirs, key);
      await lease.release();
      const next = await granted;
      expect(await client.exists(keyPrefix + key)).toBe(1);
      await next.release();
    };
    try {
      await Promise.all(BRACED.map(handOver));
      const channels = () => Promise.all(cluster.nodes.map((node) => node.client.pubsub('CHANNELS')));
      await until('the subscription', async () =>
        String(await channels()).includes(`app:${keyPrefix}__lock:`),
      );
    } finally {
      await theirs.close();
      client.disconnect();
    }
  });

  test('a crowd of first tries waits for the connection to each node', async () => {
    const locks = await services.open({ url: cluster.url });
    const leases = await Promise.all(Array.from({ length: 30 }, () => locks.tryAcquire(newKey())));
    expect(leases).not.toContain(null);
  });

  test('a prefix whose brace would move companion keys to another slot is refused', async () => {
    await expect(services.open({ url: cluster.url, keyPrefix: 'a{' })).rejects.toThrow(LockUsageError);
  });

  test("a grant needs the replicas of its own shard, and survives that shard's failover", async () => {
    const [locks, key] = [
      await services.open({ url: cluster.url, minReplicas: 1, keyPrefix: '', leaseMs: 30_000 }),
      newKey(),
    ];
    const { master, replicas } = await cluster.shardOf(key);
    let elsewhere = newKey();
    while ((await cluster.shardOf(elsewhere)).master === master) elsewhere = newKey();
    replicas[0]!.child.freeze();
    const error = await failure(locks.acquire(key)).finally(() => replicas[0]!.child.thaw());
    expect(error.message).toMatch(/Only 0 of 1/);
    await until('the release', async () => !(await master.client.exists(key)));

    const lease = await until('the replica to catch up', () => locks.acquire(key));
    await replicas[0]!.client.call('CLUSTER', 'FAILOVER', 'TAKEOVER');
    await until('the old master to step down', async () => (await master.client.role())[0] === 'slave');
    const other = await services.open({ url: cluster.url, keyPrefix: '', durable: false });
    const { granted } = await until('the new master to answer', () => queueFor(other, key));
    await lease.release();
    expect((await granted).token).toBeGreaterThan(lease.token);
    expect(lease.signal.aborted).toBe(false);
    // The promoted replica might have lacked a grant, so this process waits one lease for that shard's keys only.
    const tries = await Promise.allSettled(
      [`{${key}}:new`, elsewhere].map((each) => locks.acquire(each, { waitMs: 0 })),
    );
    expect(tries).toMatchObject([
      { reason: { message: expect.stringMatching(/replaced/) } },
      { status: 'fulfilled' },
    ]);
  });
});

describe('Redis with Sentinel', () => {
  let group: RedisSentinel;
  beforeAll(async () => {
    group = await RedisSentinel.start({ downAfterMs: 30_000 });
  });
  afterAll(() => group.stop());

  test('grants that too few replicas confirm are released and fail, while holders stay renewed', async () => {
    const locks = await services.open({ url: group.url, keyPrefix: '', minReplicas: 1 });
    const [master, replica] = group.nodes;
    const held = await until('a first grant', () => locks.acquire('held', { leaseMs: 1500 }));
    const keys = Array.from({ length: 20 }, newKey);
    replica!.child.freeze();
    try {
      for (const round of [keys, keys]) {
        const errors = await Promise.all(
          round.map((key) => failure(locks.acquire(key, { waitMs: Infinity }))),
        );
        expect(errors).toEqual(keys.map(() => expect.any(LockUnavailableError)));
      }
    } finally {
      replica!.child.thaw();
    }
    await until('the releases', async () => !(await master!.client.exists(keys)), 5000);
    expect(held.signal.aborted).toBe(false);
  });

  test('a confirmed lock, its waiter and the order of tokens survive a failover', async () => {
    const locks = await services.open({ url: group.url, keyPrefix: '', minReplicas: 1, leaseMs: 30_000 });
    const [other, key] = [await services.open({ url: group.url, keyPrefix: '', durable: false }), newKey()];
    const lease = await until('a grant', () => locks.acquire(key));
    const { granted } = await queueFor(other, key);
    const promoted = await group.failover();
    await group.nodes[0]!.kill();
    await until('the waiter to reconnect', () => other.ping().then(() => true));
    await until('the holder to find the failover', async () =>
      /replaced/.test((await failure(locks.ping())).message),
    );
    expect(await promoted.client.exists(key)).toBe(1);
    await until(
      'a refusal',
      async () => (await failure(other.acquire(key, { waitMs: 0 }))) instanceof LockTimeoutError,
    );
    await lease.release();
    expect((await granted).token).toBeGreaterThan(lease.token);
    expect(lease.signal.aborted).toBe(false);
  });
});
