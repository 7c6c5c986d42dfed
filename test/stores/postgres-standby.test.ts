import { positionAfter } from '../../src/stock/store/store.js';
import { buy, create } from '../stock/rules/commands.js';
import { Instance } from '../support/instance.js';
import { PostgresPair } from '../support/postgres-pair.js';
import { until } from '../support/until.js';
import { StoreRig, writesOf } from './contract/store-rig.js';

let pair: PostgresPair;
const rig = new StoreRig({
  async start() {
    pair = await PostgresPair.start('synchronous');
    return { url: pair.primary.url, stop: () => pair.stop() };
  },
});

beforeAll(() => rig.start());
beforeEach(() => rig.useEmptyStore());
afterEach(() => Promise.all([rig.closeStores(), pair.reconnectStandby()]));
afterAll(() => rig.stop());

const WAITING = `FROM pg_stat_activity WHERE wait_event = 'SyncRep'`;
const COMMITTING = `${WAITING} AND query LIKE '%apply_commit%'`;
const cancelWait = () =>
  until(
    'a wait to cancel',
    async () => (await pair.primary.query(`SELECT pg_cancel_backend(pid) ${COMMITTING}`)).length > 0,
  );
const findings = async (url = rig.url) =>
  (await (await rig.create({ url })).monitor.examine())[0]!.findings.map(({ found }) => found);

test('a commit whose wait was cancelled is unknown, and its resend is not durable until the standby has it', async () => {
  const made = await rig.run('shoe', [create(5)]);
  const commit = await rig.prepare('shoe', [buy('ann', { key: 'k' })]);
  pair.silenceStandby();
  expect(rig.store.waitsForReplicas).toBe(true);
  // A commit that returned normally needs no second wait.
  expect(await rig.store.awaitDurable('shoe', positionAfter(made))).toBe(true);

  expect((await Promise.all([rig.send(commit), cancelWait()]))[0]).toBe('unknown');
  expect(await rig.orders('shoe')).toHaveLength(1);
  expect(await rig.store.awaitDurable('shoe', positionAfter(commit))).toBe(false);

  await pair.reconnectStandby();
  expect(await rig.send(commit)).toBe('applied');
  await until('the standby to have it', () =>
    rig.store.awaitDurable('shoe', positionAfter(commit), ['unused']),
  );
  expect(await rig.store.awaitDurable('shoe', positionAfter(commit), [...writesOf(commit).keys.keys()])).toBe(
    false,
  );
  expect(
    await rig.store.awaitDurable('shoe', { ...positionAfter(commit), commitId: 'of-another-history' }),
  ).toBe(false);
});

test('a read waits for a commit in flight, so it never misses one that lands after its deadline', async () => {
  await rig.run('shoe', [create(5)]);
  const purchase = buy('ann', { key: 'k' });
  const commit = await rig.prepare('shoe', [purchase]);
  pair.silenceStandby();
  const verdict = rig.send(commit);
  await until(
    'the commit to wait',
    async () => (await pair.primary.query(`SELECT ${COMMITTING}`)).length > 0,
  );
  const reads = Promise.all([rig.read('shoe', purchase), rig.orders('shoe')]);
  await until(
    'the reads to wait',
    async () => (await pair.primary.query('SELECT FROM pg_locks WHERE NOT granted')).length === 2,
  );
  await Promise.all([cancelWait(), verdict]);
  const [{ state }, orders] = await reads;
  expect([state.keys.size, orders.length]).toEqual([1, 1]);
});

test('no answer shows an order until the standby has it, and the waiting leaves no process behind', async () => {
  const instance = await Instance.start({
    STORE_URL: `${rig.url}?application_name=sale`,
    LOCK_WAIT_MS: '1500',
  });
  try {
    await instance.shop('PUT', '/products/p', { stock: 1 });
    const purchase = () => instance.buy({ productId: 'p', buyerId: 'ann' }, { key: 'k' });
    pair.silenceStandby();
    const [{ body: doubt }] = await Promise.all([purchase(), cancelWait()]);
    expect(doubt.code).toBe('outcome_unknown');
    const stored = 'SELECT id FROM nest_seckill.orders_v1';
    expect([await pair.primary.query(stored), await pair.standby.query(stored)]).toEqual([
      [{ id: doubt.orderId }],
      [],
    ]);

    const paths = [`orders/${doubt.orderId}`, 'orders', 'orders.csv', 'events'];
    const showings = () =>
      Promise.all([purchase(), ...paths.map((path) => instance.shop('GET', `/products/p/${path}`))]);
    expect((await showings()).map(({ body }) => body.code)).toEqual(Array(5).fill('busy'));
    const readiness = async () => (await instance.call('GET', '/health/ready')).body.detail;
    await until('a silent standby to be named', async () =>
      /trial write.*standbys standby/.test(await readiness()),
    );
    const [{ replicas }] = (await rig.store.monitor.replicas(5000)) as [any];
    expect(replicas[0].lagSeconds).toBeGreaterThan(1);

    pair.cutOffStandby();
    await until('a missing standby to be named', async () => /0 of the 1/.test(await readiness()));
    expect((await instance.shop('PUT', '/products/other', { stock: 1 })).body).toMatchObject({
      code: 'busy',
      detail: expect.stringContaining('empty synchronous_standby_names'),
    });
    await until(
      'the waits to end',
      async () => (await pair.primary.query(`SELECT ${WAITING}`)).length === 0,
      10_000,
    );
    expect(await findings()).toEqual([expect.stringContaining('0 of the 1 that it needs')]);

    await pair.reconnectStandby();
    for (const { body } of await showings()) expect(JSON.stringify(body)).toContain(doubt.orderId);
  } finally {
    await instance.stop();
  }
});

test('the standby is reported, and is never used as the store', async () => {
  await rig.run('shoe', [create(5)]);
  expect(await findings()).toEqual([]);
  expect(await rig.store.monitor.replicas(5000)).toMatchObject([
    { replicas: [{ address: 'standby@127.0.0.1', online: true }] },
  ]);
  expect(await findings(pair.standby.url)).toContain('This server is a standby.');
  const misled = await rig.create({ url: pair.standby.url });
  await until('a refusal', () =>
    misled.getProducts(['shoe'])[0]!.then(
      () => false,
      ({ cause }) => /is a standby/.test(cause.message),
    ),
  );
});

test('a standby whose state the role cannot see counts only if the setting names it', async () => {
  await pair.primary.query('CREATE ROLE plain LOGIN; GRANT CREATE ON DATABASE postgres TO plain');
  const store = await rig.create({ url: rig.url.replace('postgres@', 'plain@'), keyPrefix: 'plain' });
  const found = async () => (await store.monitor.examine())[0]!.findings.map(({ found }) => found);
  expect(await found()).toEqual([]);
  const stranger = await pair.primary.startStandby(pair.primary.port, 'stranger');
  try {
    pair.cutOffStandby();
    await until('the finding', async () => /0 of the 1/.test((await found()).join()));
  } finally {
    await stranger.stop();
  }
});

test('a primary that has been replaced denies no order of the new one', async () => {
  const [current, behind] = (await Promise.all(
    pair.addresses.map(({ postgresUrl }) => Instance.start({ STORE_URL: postgresUrl })),
  )) as [Instance, Instance];
  const store = await rig.create({ url: pair.addresses[1].postgresUrl, keyPrefix: '' });
  try {
    await current.shop('PUT', '/products/q', { stock: 1, holdSeconds: 600 });
    const { position } = await store.getProducts(['q'])[0]!;
    await pair.standby.promote();
    await pair.replacePrimary(pair.addresses[1], async () => {
      const { id } = await until(
        'a sale',
        async () => (await current.buy({ productId: 'q' }, { key: 'k' })).body.order,
      );
      const path = `/products/q/orders/${id}`;
      const answers = await Promise.all([behind.shop('GET', path), behind.shop('POST', `${path}/confirm`)]);
      expect(answers.map(({ body }) => body.code)).toEqual(['busy', 'busy']);
    });
    // This store last read the old primary, and now reaches the new one.
    await until('its old connections to close', async () => (await store.monitor.replicas(1000)).length > 0);
    expect(await store.awaitDurable('q', position)).toBe(false);
    expect(await store.awaitDurable('q', position)).toBe(true);
  } finally {
    await Promise.all([current.stop(), behind.stop()]);
  }
});
