// What is particular to the store on PostgreSQL. The contract and the sale's tests cover the rest.
import { execFileSync } from 'node:child_process';
import pg from 'pg';
import { postgresProgram } from '../../src/cli/demo/own-postgres.js';
import { Auditor } from '../../src/stock/audit/auditor.js';
import { readSetOf } from '../../src/stock/rules/read-set.js';
import { NewerFormatError } from '../../src/stock/store/errors.js';
import { SCHEMA_VERSION, schemaName } from '../../src/stores/postgres/schema.js';
import { buy, create, ERASE, refund } from '../stock/rules/commands.js';
import { startPgBouncer } from '../support/pgbouncer.js';
import { PostgresServer } from '../support/postgres-server.js';
import { FaultProxy } from '../support/proxy.js';
import { until } from '../support/until.js';
import { HOUR_MS, idsOf, ordersOf, StoreRig, times, writesOf } from './contract/store-rig.js';

let server: PostgresServer;
const rig = new StoreRig({ start: async () => (server = await PostgresServer.start()) });
const sessions: pg.Client[] = [];

beforeAll(() => rig.start());
beforeEach(async () => {
  await server.query('DROP SCHEMA IF EXISTS nest_seckill CASCADE');
  rig.store = await rig.open();
});
afterEach(() => Promise.all([rig.closeStores(), ...sessions.splice(0).map((session) => session.end())]));
afterAll(() => rig.stop());

const query = (text: string) => server.query(`SET search_path = nest_seckill; ${text}`);
const BUSY = { code: 'busy' };

/** Runs statements in a transaction that stays open, and returns the function that ends it. */
async function leaveOpen(statements: string) {
  const session = new pg.Client(server.url);
  sessions.push(session);
  await session.connect();
  await session.query(`BEGIN; SET search_path = nest_seckill; ${statements}`);
  return () => session.query('COMMIT');
}

const waiters = (count: number) =>
  until(
    `${count} to wait`,
    async () => (await query(`SELECT FROM pg_locks WHERE NOT granted`)).length === count,
  );

async function database(name: string, options = '') {
  await server.query(`CREATE DATABASE ${name} ${options}`);
  return server.url.replace(/postgres$/, name);
}

async function findingsAt(url: string) {
  const [examination] = await (await rig.create({ url })).monitor.examine();
  return examination!.findings;
}

describe('the schema', () => {
  test('is set up once when many instances start together', async () => {
    const stores = await Promise.all(times(6, () => rig.create({ keyPrefix: 'together' })));
    await Promise.all(stores.map((store) => store.open()));
    expect(await query('SELECT FROM nest_seckill_together.migrations')).toHaveLength(SCHEMA_VERSION);
    expect(new Set(await Promise.all(stores.map(({ monitor }) => monitor.storeId()))).size).toBe(1);
  });

  test('is another for each key prefix, however long or odd', async () => {
    const prefixes = ['A', 'a', `"; $$'`, `${'x'.repeat(127)}1`, `${'x'.repeat(127)}2`];
    const stores = await Promise.all(prefixes.map((prefix) => rig.open(prefix)));
    expect(new Set(await Promise.all(stores.map(({ monitor }) => monitor.storeId()))).size).toBe(
      prefixes.length,
    );
    expect(schemaName('staging')).toBe('nest_seckill_staging');
  });

  test('is refused if it is newer, by a running instance and at start-up', async () => {
    await rig.run('shoe', [create(5)]);
    const commit = await rig.prepare('shoe', [buy()]);
    await query('INSERT INTO migrations VALUES (99)');
    await expect((await rig.create()).open()).rejects.toBeInstanceOf(NewerFormatError);
    for (const call of [() => rig.send(commit), () => rig.store.check()])
      await expect(call()).rejects.toMatchObject({ ...BUSY, message: expect.stringMatching(/format 99/) });
    expect(await query('SELECT FROM orders')).toEqual([]);
    expect(await findingsAt(server.url)).toMatchObject([{ check: 'version' }]);
  });

  test('needs only a role that owns it, and the doctor names a missing right', async () => {
    const admin = await database('shop');
    await server.query('CREATE ROLE app LOGIN');
    const url = admin.replace('postgres@', 'app@');
    rig.store = await rig.create({ url });
    await expect(rig.store.open()).rejects.toThrow('nest_seckill could not be set up');
    const [{ fix }] = (await findingsAt(url)) as [any];
    await server.query(/CREATE SCHEMA [^,]+/.exec(fix)![0], [], admin);
    await rig.run('shoe', [create(5), buy('ann')]);
    await rig.store.check();
    expect(await findingsAt(url)).toEqual([]);

    await server.query('REVOKE INSERT ON nest_seckill.orders FROM app', [], admin);
    await expect(rig.store.check()).rejects.toMatchObject(BUSY);
    expect(await findingsAt(url)).toMatchObject([{ found: 'The role app lacks INSERT on orders.' }]);
  });

  test('is not set up in a database that cannot hold every id', async () => {
    const url = await database('latin', `ENCODING 'LATIN1' TEMPLATE template0`);
    await expect((await rig.create({ url })).open()).rejects.toMatchObject({
      cause: { message: expect.stringContaining('LATIN1') },
    });
    expect(await findingsAt(url)).toMatchObject([{ check: 'encoding' }]);
  });

  test("works against a database's unusual defaults", async () => {
    const options = [
      'default_transaction_isolation=serializable',
      'standard_conforming_strings=off',
      'TimeZone=Asia/Kathmandu',
      'DateStyle=German',
      'extra_float_digits=-15',
    ];
    const url = `${server.url}?options=${encodeURIComponent(options.map((option) => `-c ${option}`).join(' '))}`;
    const stores = [await rig.create({ url }), await rig.create({ url })];
    rig.store = stores[0]!;
    await query(`ALTER TABLE commits ADD level text DEFAULT current_setting('transaction_isolation')`);
    const terms = {
      startsAt: Date.parse('0001-01-01T00:00:00.001Z'),
      endsAt: Date.parse('9999-12-31T23:59:59.999Z'),
    };
    const made = await rig.run(`\\'`, [create(1, terms)]);
    expect((await rig.meta(`\\'`)).product).toEqual(writesOf(made).product);
    const commits = await Promise.all(times(2, () => rig.prepare(`\\'`, [buy()])));
    // Both calls begin before either can go on, so the second must see what the first wrote meanwhile.
    const end = await leaveOpen('LOCK migrations');
    const verdicts = Promise.all(commits.map((commit, i) => rig.send(commit, stores[i])));
    await waiters(2).finally(end);
    expect((await verdicts).sort()).toEqual(['applied', 'conflict']);
    expect(await query('SELECT DISTINCT level FROM commits')).toEqual([{ level: 'read committed' }]);
    await rig.store.monitor.addHeartbeat('beat', 1000);
    expect(Math.abs((await rig.store.monitor.readHeartbeats(1)).now - Date.now())).toBeLessThan(60_000);
  });
});

describe('the tables', () => {
  const variants = [
    { id: 'S', stock: 2, price: null },
    { id: 'M', stock: 2, price: 700 },
  ];

  test('show orders and their items in views that refuse writes', async () => {
    const items = [
      { variantId: 'M', quantity: 2 },
      { variantId: 'S', quantity: 1 },
    ];
    const metadata = { cart: "it's \0" };
    const sale = [
      create(4, { variants, price: 500, currency: 'EUR' }),
      buy('ann', { items, quantity: 3, metadata }),
    ];
    const [{ id, createdAt }] = ordersOf(await rig.run('shoe', sale)) as [any];
    const [refunded] = ordersOf(await rig.run('shoe', [refund(id)]));
    expect(await rig.orders('shoe')).toEqual([refunded]);
    expect(await query('SELECT * FROM orders_v1')).toEqual([
      {
        product_id: 'shoe',
        id,
        number: '1',
        buyer_id: 'ann',
        quantity: 3,
        status: 'refunded',
        created_at: new Date(createdAt),
        expires_at: null,
        confirmed_at: new Date(createdAt),
        reference: null,
        amount: '1900',
        currency: 'EUR',
        refunded_quantity: 3,
        metadata,
        written_off_quantity: 0,
        refunded_amount: '1900',
        net_amount: '0',
        refunded_at: expect.any(Date),
        override: false,
        rehearsal: false,
      },
    ]);
    const item = { product_id: 'shoe', order_id: id, order_number: '1', written_off_quantity: 0 };
    expect(await query('SELECT * FROM order_items_v1 ORDER BY variant_id')).toEqual([
      { ...item, variant_id: 'M', quantity: 2, price: '700', refunded_quantity: 2 },
      { ...item, variant_id: 'S', quantity: 1, price: '500', refunded_quantity: 1 },
    ]);
    for (const view of ['orders_v1', 'order_items_v1'])
      await expect(query(`DELETE FROM ${view}`)).rejects.toThrow('cannot delete from view');
    await expect(query('DELETE FROM products')).rejects.toThrow('foreign key');
  });

  test('refuse a commit that oversells, and apply the others of its call', async () => {
    const ids = ['product', 'variant', 'honest'];
    for (const id of ids) await rig.run(id, [create(4, { variants, price: 500, currency: 'EUR' })]);
    const commits = await Promise.all(
      ids.map((id) => rig.prepare(id, [buy(null, { items: [{ variantId: 'S', quantity: 1 }] })])),
    );
    Object.assign(writesOf(commits[0]!).product, { available: -1, sold: 5 });
    Object.assign(writesOf(commits[1]!).variants.get('S')!, { sold: 2 });
    expect(await Promise.allSettled(rig.store.commit(commits))).toMatchObject([
      { reason: { constraint: 'product_not_oversold' } },
      { reason: { constraint: 'variant_not_oversold' } },
      { value: 'applied' },
    ]);
    expect(await query('SELECT product_id FROM orders_v1')).toEqual([{ product_id: 'honest' }]);
  });

  test.each(['orders', 'idempotency_keys', 'buyers', 'commits'])(
    'mark a product as damaged when %s is emptied',
    async (table) => {
      await rig.run('shoe', [create(5), buy('ann', { key: 'k' })]);
      const commit = await rig.prepare('shoe', [buy('bob', { key: 'k' })]);
      await query(`TRUNCATE ${table}`);
      expect(await rig.send(commit)).toBe('conflict');
      expect((await rig.store.listProducts(null, 5)).items).toMatchObject([{ damaged: true }]);
      await rig.run('shoe', [ERASE]);
    },
  );

  test.each([
    ['DELETE FROM orders WHERE number = 1', /Order number 1 is missing/],
    ['UPDATE orders SET quantity = 2 WHERE number = 2', /has quantity 2, but its last event says 1/],
    [`UPDATE orders SET buyer_id = 'cy' WHERE number = 2`, /has another buyer/],
    ['UPDATE products SET total = 6, available = 4', /available is 4, but the events give 3/],
    ['UPDATE products SET first_hold_at = NULL', /the list of holds disagrees/],
    [`UPDATE buyers SET units = 2 WHERE id = 'bo'`, /buyer "bo" is 2/],
    [`INSERT INTO buyers SELECT ref, 1, 'cy' FROM products`, /"cy" has a total, but no order/],
    ['DELETE FROM commits WHERE first_event = 3', /Events 3 to 3 are missing/],
    [`UPDATE commits SET events = '7' WHERE first_event = 3`, /event 3 cannot be read/],
  ])('are audited after %s', async (damage, detail) => {
    await rig.run('shoe', [create(5, { holdSeconds: 600 }), buy('ann')]);
    await rig.run('shoe', [buy('bo')]);
    const audit = () => new Auditor(rig.store).audit('shoe');
    expect((await audit()).ok).toBe(true);
    await query(damage);
    expect((await audit()).problems).toContainEqual({
      code: expect.any(String),
      detail: expect.stringMatching(detail),
    });
  });

  test("lose a deleted product's rows in the background, whoever deleted it", async () => {
    await rig.run('kept', [create(5), buy('ann')]);
    await rig.run('large', [create(6000), ...times(5500, (i) => buy(`b${i}`, { key: 'k' }))]);
    await query('UPDATE products SET delivered = event_count');
    // The deletion touches none of the orders, so it need not wait even for one that is locked.
    const end = await leaveOpen('SELECT FROM orders WHERE number = 9 FOR UPDATE');
    await rig.run('large', [ERASE]);
    expect(await query('SELECT product_id FROM orders_v1')).toEqual([{ product_id: 'kept' }]);
    await end();
    await (await rig.otherInstance()).dueWork('turn', 1);
    await until('the purge', async () => (await query('SELECT FROM products')).length === 1);
    const left = ['orders', 'idempotency_keys', 'buyers', 'commits'].map(
      async (table) => (await query(`SELECT FROM ${table}`)).length,
    );
    expect(await Promise.all(left)).toEqual([1, 0, 1, 1]);
  });

  test('come back whole from pg_dump, and go on selling', async () => {
    const sold = await rig.run('shoe', [create(5, { holdSeconds: 60 }), buy('ann', { key: 'k' })], HOUR_MS);
    const url = await database('restored');
    const dump = execFileSync(postgresProgram('pg_dump'), [
      '--format',
      'custom',
      '--schema',
      'nest_seckill',
      server.url,
    ]);
    execFileSync(postgresProgram('pg_restore'), ['--single-transaction', '--no-owner', '--dbname', url], {
      input: dump,
    });
    rig.store = await rig.create({ url });
    expect(await rig.orders('shoe')).toEqual(ordersOf(sold));
    expect(idsOf(await rig.store.dueWork('turn', 5))).toEqual(['shoe']);
    await rig.run('shoe', [buy('bob')]);
    await rig.run('new', [create(1)]);
    expect((await new Auditor(rig.store).audit('shoe')).ok).toBe(true);
  });
});

describe('a commit that has to wait', () => {
  test.each(['SELECT FROM products FOR UPDATE', 'LOCK orders IN SHARE MODE'])(
    'behind %s is late once its time has passed',
    async (statement) => {
      await rig.run('shoe', [create(5)]);
      const prepared = await rig.prepare('shoe', [buy()]);
      const end = await leaveOpen(statement);
      const commit = { ...prepared, notAfter: Date.now() + 700 };
      const verdict = rig.send(commit);
      await until('its time to pass', () => Date.now() > commit.notAfter).finally(end);
      expect(await verdict).toBe('late');
      expect(await rig.orders('shoe')).toEqual([]);
    },
  );

  test.each(['products', 'buyers'])(
    'for a row of %s takes no connection from the other products, and is refused in the end',
    async (table) => {
      const stuck = times(8, (i) => `stuck${i}`);
      for (const id of stuck) await rig.run(id, [create(5), buy('ann')]);
      await leaveOpen(`SELECT FROM ${table} FOR SHARE`);
      await rig.run('free', [create(5)]);
      const commits = await Promise.all([...stuck, 'free'].map((id) => rig.prepare(id, [buy('ann')])));
      const verdicts = rig.store.commit(commits);
      const saves = (table === 'products' ? commits.slice(0, -1) : []).map(({ base }) =>
        rig.store.saveDelivery(base.productId, { expected: 0, to: base.position, error: null }),
      );
      const free = verdicts.pop()!;
      const waiting = [...verdicts, ...saves];
      const refusals = Promise.allSettled(waiting);
      const sale = free.then(() => rig.run('free', [buy()])).then(() => rig.orders('free'));
      expect(await Promise.race([sale, ...waiting])).toHaveLength(2);
      expect(await refusals).toMatchObject(waiting.map(() => ({ reason: BUSY })));
      expect(await query(`SELECT FROM orders_v1 WHERE product_id <> 'free'`)).toHaveLength(stuck.length);
    },
  );
});

test('no value reaches the log of a server that logs every statement, through PgBouncer', async () => {
  const bouncer = await startPgBouncer(server);
  await server.query(`ALTER ROLE postgres SET log_statement = 'all'`);
  const logStart = server.child.output.length;
  try {
    rig.store = await rig.create({ url: bouncer.url });
    const [productId, buyerId] = ['secret-product', 'secret-buyer'];
    const purchase = buy(buyerId, { key: 'secret-key', metadata: { note: 'secret-note' } });
    await rig.run(productId, [create(5), purchase]);
    await rig.store.listOrders(productId, { after: 0, limit: 5, buyerId });
    await rig.store.getEntries(productId, [buyerId]);
    await rig.store.rateCounter.add(buyerId, 1);
    expect((await new Auditor(rig.store).audit(productId)).ok).toBe(true);
    // The server logs a statement that fails whatever its settings.
    await leaveOpen('LOCK orders IN SHARE MODE');
    const refused = rig.send(await rig.prepare(productId, [buy(buyerId)])).catch(() => undefined);
    await until('a failure', () => /STATEMENT: .*apply_commits/.test(server.child.output.slice(logStart)));
    await rig.closeStores().then(() => refused);
    expect(server.child.output.slice(logStart)).toMatch(/execute.*read_products\(\$1/);
    expect(server.child.output.slice(logStart)).not.toContain('secret-');
  } finally {
    await server.query('ALTER ROLE postgres RESET log_statement');
    await bouncer.stop();
  }
});

test('connections that the network has lost are ended on the server', async () => {
  const proxy = await FaultProxy.start(server.port);
  const processes = async () =>
    (await query(`SELECT FROM pg_stat_activity WHERE application_name = 'lossy'`)).length;
  try {
    const store = await rig.create({ url: `${proxy.postgresUrl}?application_name=lossy` });
    const read = () => store.read([readSetOf('shoe', [])])[0]!;
    await read();
    const before = await processes();
    for (let round = 0; round < 5; round++) {
      // The client sees its connection break, and the server sees nothing.
      proxy.onRequest = (_, { client }) => {
        proxy.heal();
        client.removeAllListeners('close').destroy();
        return 'swallow';
      };
      await expect(read()).rejects.toMatchObject(BUSY);
      await read();
    }
    await until('the lost connections to end', async () => (await processes()) === before, 5000);
  } finally {
    await proxy.stop();
  }
});

describe('the doctor', () => {
  const withOption = (option: string) => `${server.url}?options=${encodeURIComponent(`-c ${option}`)}`;

  test('passes a server as it is installed, and sets up no schema', async () => {
    const [examination] = await (await rig.create({ keyPrefix: 'unborn' })).monitor.examine();
    expect(examination).toMatchObject({
      server: `127.0.0.1:${server.port}`,
      findings: [],
    });
    expect(await query(`SELECT FROM pg_namespace WHERE nspname ~ 'unborn'`)).toEqual([]);
  });

  test.each(['off', 'remote_write'])(
    'passes synchronous_commit=%s, which commits override',
    async (level) => {
      const url = withOption(`synchronous_commit=${level}`);
      expect(await findingsAt(url)).toEqual([]);
      await query(`ALTER TABLE commits ADD level text DEFAULT current_setting('synchronous_commit')`);
      rig.store = await rig.create({ url });
      await rig.run('shoe', [create(1)]);
      expect(await query('SELECT level FROM commits')).toEqual([{ level: 'on' }]);
    },
  );

  test('names a read-only server, where reads go on and a commit is refused', async () => {
    await rig.run('shoe', [create(5)]);
    const url = withOption('default_transaction_read_only=on');
    expect(await findingsAt(url)).toMatchObject([{ check: 'writes', status: 'refused' }]);
    rig.store = await rig.create({ url });
    await expect(rig.send(await rig.prepare('shoe', [buy()]))).rejects.toMatchObject(BUSY);
    await expect(rig.store.check()).rejects.toMatchObject(BUSY);
  });

  test('names too few spare connections', async () => {
    const url = await database('narrow', 'CONNECTION LIMIT 10');
    expect(await findingsAt(url)).toMatchObject([
      { check: 'connections', found: expect.stringContaining('9 more') },
    ]);
  });
});
