import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { SeckillClient } from '../../src/client/index.js';
import { ADMIN_TOKEN, Instance } from '../support/instance.js';
import { RedisServer } from '../support/redis-server.js';
import { runSeckill, scratchFolder } from '../support/seckill-command.js';

const SHEET = `id,variant,stock,price,currency,startsAt,draw,waitingList,requiresClaim,requiresValue,requiresUntil,metadata.name,Notes
shoe,,12,99.00,EUR,2099-01-01 20:00,yes,,member,TRUE,2099-01-02 20:00,Air,ask Kim
shoe,42,10
shoe,43,5,129.00
cap,,3,,,,,yes
`;

const cwd = scratchFolder();
let redis: RedisServer;
let instance: Instance;
let shop: SeckillClient;

function run(sheet: string, ...args: string[]) {
  writeFileSync(join(cwd, 'sheet.csv'), sheet);
  const options = [
    '--timezone',
    'Asia/Shanghai',
    '--ignore',
    'notes',
    '--url',
    instance.url,
    '--token',
    ADMIN_TOKEN,
  ];
  return runSeckill(['import', 'sheet.csv', ...options, ...args], { cwd });
}
const ids = async () => (await shop.listProducts()).items.map(({ id }) => id);

beforeAll(async () => {
  redis = await RedisServer.start();
  instance = await Instance.start({ REDIS_URL: redis.url });
  shop = new SeckillClient({ url: instance.url, token: ADMIN_TOKEN });
});
afterAll(async () => {
  rmSync(cwd, { recursive: true });
  await Promise.all([instance?.stop(), redis.stop()]);
});

test('a dry run, and a sheet with a bad last row, make nothing', async () => {
  const dry = await run(SHEET, '--dry-run');
  expect(dry.output).toMatch(
    /create +shoe.*stock 12.*variant "43": stock 5, price 129.00 EUR.*Would make 2 products/s,
  );
  const bad = await run(`${SHEET}hat,,many`);
  expect(bad.output).toMatch('Row 6, column C (stock): "many" must be a whole number');
  expect([dry.code, bad.code, await ids()]).toEqual([0, 1, []]);
});

test('it makes the products, and a repeat during the sale resets nothing', async () => {
  expect(await run(SHEET)).toMatchObject({ code: 0, output: expect.stringContaining('Made 2 products') });
  expect(await shop.getProduct('shoe')).toMatchObject({
    total: 12,
    startsAt: '2099-01-01T12:00:00.000Z',
    variants: [
      { id: '42', total: 10, price: 9900 },
      { id: '43', total: 5, price: 12900 },
    ],
    draw: { seed: null },
    requires: { claim: 'member', value: true, until: '2099-01-02T12:00:00.000Z' },
    metadata: { name: 'Air' },
  });
  await shop.purchase({ productId: 'cap' });
  await shop.restock('shoe', { variantId: '42', delta: 1, idempotencyKey: 'pallet' });

  const { code, output } = await run(SHEET);
  expect(output).toMatch(
    /changed +shoe.*10 in the sheet, 11 stored.*\nexists +cap.*\nMade 0 products; 2 already there/s,
  );
  expect([code, await shop.getProduct('cap')]).toMatchObject([0, { available: 2, waiting: 0 }]);
});

test('a row that differs from a stored product is shown with the difference, and stops the import', async () => {
  await shop.createProduct('sock', { stock: 5, perBuyerLimit: 2 });
  const { code, output } = await run('id,stock\nnew,1\nsock,6');
  expect(output).toMatch(
    /differs +sock \(row 3\)\s+product, stock: 6 in the sheet, 5 stored.*\s+product, perBuyerLimit: none in the sheet, 2 stored/,
  );
  expect(code).toBe(1);
  expect(await ids()).not.toContain('new');
});

test('what the service would refuse stops the import before any product is made', async () => {
  const { code, output } = await run('id,stock,draw,startsAt\nnew,1\nlate,1,yes,2020-01-01 20:00');
  expect([code, output]).toEqual([
    1,
    expect.stringMatching(/late \(row 3\): A draw needs a startsAt in the future/),
  ]);
  expect(await ids()).not.toContain('new');
});

test('sizes that each have the same price of their own count as imported, and --update joins their prices', async () => {
  const variants = ['S', 'M'].map((id) => ({ id, stock: 5, price: 5000 }));
  await shop.createProduct('tee', { variants, currency: 'EUR', perBuyerLimit: 2, holdSeconds: 60 });
  const sheet = 'id,variant,stock,price,currency,limit,holdSeconds\ntee,S,5,50,EUR,2,60\ntee,M,5,50';
  expect((await run(sheet)).output).toMatch(/^exists +tee/);
  expect(
    (await run('id,variant,stock,price,currency,limit\ntee,S,9,40,EUR,\ntee,M,9,40', '--update')).code,
  ).toBe(0);
  expect(await shop.updateProduct('tee', { price: 3000 })).toMatchObject({
    perBuyerLimit: null,
    holdSeconds: 60,
    variants: [
      { total: 5, price: 3000 },
      { total: 5, price: 3000 },
    ],
  });
});

test('a deleted product that had orders is made again only with --reopen', async () => {
  await shop.createProduct('gone', { stock: 5 });
  await shop.purchase({ productId: 'gone' });
  await shop.deleteProduct('gone', { force: true });
  expect(await run('id,stock\ngone,5')).toMatchObject({
    code: 1,
    output: expect.stringContaining('--reopen'),
  });
  expect(await ids()).not.toContain('gone');
  expect((await run('id,stock\ngone,5', '--reopen')).code).toBe(0);
  expect((await shop.getProduct('gone')).available).toBe(5);
});
