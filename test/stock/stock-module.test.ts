import { fileURLToPath } from 'node:url';
import { inspect } from 'node:util';
import { Injectable, Module, type ModuleMetadata } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { Locked, LockModule, LockService } from '../../src/lock/index.js';
import { SeckillError, StockModule, StockService, type StockModuleOptions } from '../../src/stock/index.js';
import { Child } from '../support/child.js';
import { RedisServer } from '../support/redis-server.js';
import { until } from '../support/until.js';

let redis: RedisServer;
const running: { close: () => Promise<unknown> }[] = [];
const SILENT = { log() {}, warn() {}, error() {} };

beforeAll(async () => void (redis = await RedisServer.start()));
afterEach(() => Promise.all(running.splice(0).map((app) => app.close())));
afterAll(() => redis.stop());

const compile = (metadata: ModuleMetadata) => Test.createTestingModule(metadata).setLogger(SILENT).compile();

async function start(metadata: ModuleMetadata) {
  const app = await (await compile(metadata)).init();
  running.push(app);
  return app;
}

async function startStock(options: Partial<StockModuleOptions> = {}) {
  return (await start({ imports: [StockModule.forRoot({ storeUrl: redis.url, ...options })] })).get(
    StockService,
  );
}

const refusalOf = (call: Promise<unknown>) =>
  call.then(
    () => Promise.reject(new Error('It succeeded')),
    (error) => error,
  );

describe('in a process of its own, on Fastify', () => {
  let report: any;

  beforeAll(async () => {
    const fixture = fileURLToPath(new URL('./fastify-host.fixture.js', import.meta.url));
    const env = { STORE_URL: 'wrong', LOCK_URL: 'wrong', KEY_PREFIX: 'wrong:' };
    const host = new Child(process.execPath, ['--import', 'tsx', fixture, redis.url], { env });
    report = { code: await host.exited, output: host.output, ...JSON.parse(host.stdout || '{}') };
  });

  test('it sells, prints nothing, and lets the process end once the application has closed', () => {
    expect(report).toMatchObject({
      code: 0,
      output: expect.stringMatching(/^\{.*\}\n$/),
      outcomes: ['held', 'sold_out'],
    });
  });

  test('it adds no route, guard, pipe, filter or interceptor', () => {
    expect([report.routes, report.enhancers]).toEqual([['POST /buy'], 0]);
  });

  test('it reads no environment variable', () => {
    expect(report.variablesRead).toEqual(['READ_BY_THE_HOST']);
  });

  test('it sets no flag or variable, and listens to no signal', () => {
    expect(report.during).toEqual({ ...report.before });
  });

  test("it loads none of the standalone server's packages", () => {
    expect(report.packages).toContain('ioredis');
    expect(report.packages.filter((name: string) => /^(express|dotenv|prom-client|pg)$/.test(name))).toEqual(
      [],
    );
  });
});

describe('in a host', () => {
  test.each(['before', 'after'])(
    "it keeps to its own lock when the host's LockModule is imported %s it",
    async (order) => {
      @Injectable()
      class HostService {
        constructor(
          readonly stock: StockService,
          readonly locks: LockService,
        ) {}

        @Locked('lock:<productId>')
        async buy(productId: string) {
          return [
            await redis.client.exists(`lock:${productId}`),
            (await this.stock.purchase({ productId })).remaining,
          ];
        }
      }
      const imports = [
        LockModule.forRoot({ url: 'memory:' }),
        StockModule.forRoot({ storeUrl: redis.url, lockWaitMs: 1000 }),
      ];
      const app = await start({
        imports: order === 'before' ? imports : imports.reverse(),
        providers: [HostService],
      });
      const host = app.get(HostService);
      await host.stock.createProduct(order, { stock: 5 });
      await until('the release', async () => !(await redis.client.exists(`lock:${order}`)));
      expect(await host.buy(order)).toEqual([0, 4]);

      await until('a foreign lock', () => redis.client.set(`lock:${order}`, 'foreign', 'NX'));
      expect(await host.locks.isLocked(`lock:${order}`)).toBe(false);
      expect(await refusalOf(host.stock.purchase({ productId: order }))).toMatchObject({
        code: 'busy',
        status: 503,
      });
    },
  );

  test('its shutdown serves those who wait, closes every connection, and makes later calls busy', async () => {
    const app = await start({ imports: [StockModule.forRoot({ storeUrl: redis.url })] });
    const stock = app.get(StockService);
    await stock.createProduct('closing', { stock: 50 });
    await redis.client.set('lock:closing', 'foreign', 'PX', 200);
    const waiting = Array.from({ length: 20 }, () => stock.purchase({ productId: 'closing' }));
    await running.pop()!.close();
    expect(new Set((await Promise.all(waiting)).map(({ order }) => order.id)).size).toBe(20);
    await until('the connections to close', async () =>
      /connected_clients:1\r/.test(await redis.client.info('clients')),
    );
    expect((await refusalOf(stock.purchase({ productId: 'closing' }))).code).toBe('busy');
    expect((await refusalOf(stock.getProduct('closing'))).code).toBe('busy');
  });

  test('it starts while the store is away, is busy meanwhile, and recovers', async () => {
    await redis.kill();
    const stock = await startStock();
    const { code, message } = await refusalOf(stock.getProduct('late'));
    await redis.revive();
    expect([code, message]).toEqual(['busy', 'Redis is not available.']);
    await until('the store', () => stock.createProduct('late', { stock: 1 }));
  });

  test('it expires holds with no call coming', async () => {
    const stock = await startStock();
    await stock.createProduct('lapsing', { stock: 1, holdSeconds: 1 });
    await stock.purchase({ productId: 'lapsing' });
    await until('the unit to return', async () => (await stock.getProduct('lapsing')).available === 1);
  });
});

describe('the options', () => {
  test('can come from a factory or a class, and two modules keep two sales apart', async () => {
    @Module({ providers: [{ provide: 'URL', useFactory: () => redis.url }], exports: ['URL'] })
    class SettingsModule {}
    class Options {
      createStockOptions = () => Promise.resolve({ storeUrl: redis.url, keyPrefix: 'b:' });
    }
    const sale = (name: string, stockModule: ReturnType<typeof StockModule.forRootAsync>) => ({
      module: class {},
      imports: [stockModule],
      providers: [{ provide: name, useExisting: StockService }],
    });
    const useFactory = (storeUrl: string) => Promise.resolve({ storeUrl, keyPrefix: 'a:' });
    const app = await start({
      imports: [
        sale(
          'a',
          StockModule.forRootAsync({ global: false, imports: [SettingsModule], inject: ['URL'], useFactory }),
        ),
        sale('b', StockModule.forRootAsync({ global: false, useClass: Options })),
      ],
    });
    await app.get<StockService>('a').createProduct('twin', { stock: 1 });
    await app.get<StockService>('b').createProduct('twin', { stock: 2 });
    expect(await redis.client.exists('a:seckill:{twin}:product', 'b:seckill:{twin}:product')).toBe(2);
  });

  test.each<[unknown, RegExp]>([
    [undefined, /storeUrl must be a URL/],
    [{}, /storeUrl must be a URL/],
    [{ storeUrl: 'http://user:secret@127.0.0.1' }, /storeUrl cannot be used.*redis:\/\//],
    [{ storeUrl: 'memory:', lockUrl: 'ftp://user:secret@127.0.0.1' }, /lockUrl cannot be used/],
    [{ url: 'memory:' }, /storeUrl must be a URL/],
    [{ storeUrl: 'memory:', lockWait: 5 }, /lockWait is not an option.*lockWaitMs/],
    [{ storeUrl: 'memory:', keyPrefix: '{a}' }, /keyPrefix .* no braces/],
    [{ storeUrl: 'memory:', lockWaitMs: '5000' }, /lockWaitMs must be a whole number/],
    [{ storeUrl: 'memory:', queueLimit: 0 }, /queueLimit must be a whole number from 1/],
    [{ storeUrl: 'memory:', lockLeaseMs: NaN }, /lockLeaseMs must be a whole number/],
  ])('%j stop the start, with a message that names the cause and no password', async (options, cause) => {
    const useFactory = () => options as StockModuleOptions;
    const { message } = await refusalOf(start({ imports: [StockModule.forRootAsync({ useFactory })] }));
    expect(message).toMatch(cause);
    expect(message).not.toContain('secret');
  });

  test('do not show in a logged service', async () => {
    expect(inspect(await startStock(), { depth: Infinity, showHidden: true })).not.toContain(`${redis.port}`);
  });
});

describe('StockService', () => {
  test('plays a sale with the fields and refusals of the HTTP API', async () => {
    const stock = await startStock({ storeUrl: 'memory:' });
    const terms = { stock: 3, holdSeconds: 60, endsAt: new Date('2100-01-01T00:00Z') };
    expect(await stock.createProduct('shoe', terms)).toMatchObject({
      id: 'shoe',
      state: 'open',
      replayed: false,
    });
    expect((await stock.createProduct('shoe', { ...terms, endsAt: '2100-01-01T01:00+01:00' })).replayed).toBe(
      true,
    );

    const purchase = { productId: 'shoe', buyerId: 'ann', quantity: 2, idempotencyKey: 'k' };
    const { order, ...first } = await stock.purchase(purchase);
    expect([first, await stock.purchase(purchase)]).toEqual([
      { remaining: 1, replayed: false },
      { order, remaining: 1, replayed: true },
    ]);
    const short = await refusalOf(stock.purchase({ productId: 'shoe', quantity: 2 }));
    expect(short).toBeInstanceOf(SeckillError);
    expect(short).toMatchObject({ code: 'insufficient_stock', status: 409, remaining: 1 });

    for (const buyerId of ['', null as any]) {
      expect((await refusalOf(stock.listOrders('shoe', { buyerId }))).code).toBe('invalid_request');
      expect((await refusalOf(stock.exportOrders('shoe', { buyerId }).next())).code).toBe('invalid_request');
    }
    expect((await refusalOf(stock.getOrder('shoe', order.id, { buyerId: 'bob' }))).code).toBe(
      'unknown_order',
    );
    expect((await refusalOf(stock.cancel('shoe', order.id, { buyerId: 'bob' }))).code).toBe('unknown_order');
    expect((await stock.extend('shoe', order.id, { expiresAt: terms.endsAt })).expiresAt).toBe(
      terms.endsAt.toISOString(),
    );
    const paid = await stock.confirm('shoe', order.id, { reference: 'pay-1' });
    expect(await refusalOf(stock.cancel('shoe', order.id))).toMatchObject({
      code: 'order_confirmed',
      order: paid,
    });
    expect(await stock.listOrders('shoe', { status: 'confirmed' })).toEqual({ items: [paid], next: null });
    expect((await stock.refund('shoe', order.id)).status).toBe('refunded');
    expect(await stock.restock('shoe', { delta: 2, idempotencyKey: 'r' })).toMatchObject({
      available: 5,
      replayed: false,
    });
    expect((await stock.updateProduct('shoe', { paused: true })).state).toBe('paused');

    let csv = '';
    for await (const piece of stock.exportOrders('shoe')) csv += piece;
    expect(csv).toContain(`${order.id},shoe,ann,2,refunded`);
    expect([(await stock.listEvents('shoe')).items.length, (await stock.audit('shoe')).ok]).toEqual([
      7,
      true,
    ]);
    expect((await refusalOf(stock.deleteProduct('shoe'))).code).toBe('product_in_use');
    await stock.deleteProduct('shoe', { force: true });
    expect(await stock.listProducts()).toEqual({ items: [], next: null });
  });

  test.each<[string, unknown[], RegExp]>([
    ['purchase', [], /productId/],
    ['purchase', [null], /productId/],
    ['purchase', ['shoe'], /fields/],
    ['purchase', [{ productId: 'shoe', quantity: -1 }], /quantity/],
    ['purchase', [{ productId: 'shoe', quantity: 1.5 }], /quantity/],
    ['purchase', [{ productId: 'shoe', quantity: NaN }], /quantity/],
    ['purchase', [{ productId: 'shoe', buyerId: { id: 1 } }], /buyerId/],
    ['purchase', [{ productId: 'shoe', buyerId: 'a\nb' }], /buyerId/],
    ['purchase', [{ productId: 'shoe', userId: 'ann' }], /"userId" is not a field/],
    ['purchase', [{ productId: 'shoe', idempotencyKey: '' }], /idempotencyKey/],
    ['createProduct', ['hat'], /object/],
    ['createProduct', ['', { stock: 1 }], /productId/],
    ['createProduct', ['hat', { stock: 1, limit: 1 }], /"limit" is not a field/],
    ['createProduct', ['hat', { stock: 1, endsAt: new Date('never') }], /endsAt/],
    ['createProduct', ['hat', { stock: 1, endsAt: '2100-01-01 00:00' }], /endsAt/],
    ['restock', ['shoe', 5], /delta/],
    ['confirm', ['shoe', undefined], /orderId/],
    ['confirm', ['shoe', 'o1-a', 'pay-1'], /object/],
    ['listOrders', ['shoe', { limit: 1e6 }], /limit/],
    ['getProduct', [undefined], /productId/],
  ])('refuses %s with %j, and changes nothing', async (method, args, cause) => {
    const stock = await startStock({ storeUrl: 'memory:' });
    await stock.createProduct('shoe', { stock: 1 });
    const error = await refusalOf((stock as any)[method](...args));
    expect(error).toMatchObject({
      code: 'invalid_request',
      status: 400,
      message: expect.stringMatching(cause),
    });
    expect((await stock.listProducts()).items).toMatchObject([{ id: 'shoe', total: 1, available: 1 }]);
  });
});
