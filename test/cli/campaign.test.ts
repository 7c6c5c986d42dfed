import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { SeckillClient } from '../../src/client/index.js';
import { Child } from '../support/child.js';
import { ADMIN_TOKEN, Instance } from '../support/instance.js';
import { startStore, type SaleStore } from '../support/sale-store.js';
import { finished, runSeckill, scratchFolder } from '../support/seckill-command.js';

const cwd = scratchFolder();
let store: SaleStore;
let instance: Instance;
let shop: SeckillClient;

function run(sheet: string, ...args: string[]) {
  writeFileSync(join(cwd, 'sheet.csv'), sheet);
  return runSeckill(['import', 'sheet.csv', '--url', instance.url, '--token', ADMIN_TOKEN, ...args], { cwd });
}
const says = (code: number, text: RegExp) => ({ code, output: expect.stringMatching(text) });

beforeAll(async () => {
  store = await startStore();
  instance = await Instance.start({ STORE_URL: store.url });
  shop = new SeckillClient({ url: instance.url, token: ADMIN_TOKEN });
});
afterAll(async () => {
  rmSync(cwd, { recursive: true });
  await Promise.all([instance?.stop(), store.stop()]);
});

test("the manual's evening prints what it says", async () => {
  const blocks = readFileSync('docs/campaigns.md', 'utf8').matchAll(/^```sh\n(.*?)^```/gms);
  const script = [...blocks].map(([, code]) => code).join('');
  // The page's times are moved, so that it is 21:10 now.
  const shift = Date.now() - Date.parse('2099-11-11 21:10+08:00');
  const moved = script.replace(/2099-11-11 \d\d:00/g, (time) =>
    new Date(Date.parse(`${time}+08:00`) + shift).toISOString(),
  );
  const marked = moved.replace(/^(.*)# → .*$/gm, 'echo "<<"; $1; echo ">>"');
  const npx = `npx() { shift; "${process.execPath}" "${join(process.cwd(), 'dist/cli/seckill.js')}" "$@"; }`;
  const env = { PATH: process.env.PATH, URL: instance.url, TOKEN: ADMIN_TOKEN };
  const { code, output } = await finished(new Child('bash', ['-ec', `${npx}\n${marked}`], { cwd, env }));

  const promised = [...script.matchAll(/# → (.*)/g)].map(([, text]) => expect.stringContaining(text!));
  expect(promised.length).toBeGreaterThan(10);
  expect([...output.matchAll(/<<(.*?)>>/gs)].map(([, text]) => text)).toEqual(promised);
  expect([code, await shop.audit('1111')]).toMatchObject([0, { ok: true, checked: { orders: 3 } }]);
});

test('2,000 rows go in all or none, and a repeat after sales and counts changes nothing', async () => {
  const rows = Array.from({ length: 2000 }, (_, i) => `item${i >> 2},${i % 4},10,9.90,1\n`);
  const sheet = `id,variant,stock,price,limit\n${rows.join('')}`;
  const into = ['--into', 'big', '--currency', 'EUR'];
  expect(await run(sheet, ...into)).toMatchObject(says(1, /There is no product big/));
  await shop.createProduct('big', {
    variants: [{ id: 'item499-3', group: 'item499', stock: 9 }],
    groups: [{ id: 'item499', perBuyerLimit: 1, price: 990 }],
    currency: 'EUR',
  });
  expect(await run(sheet, ...into)).toMatchObject(says(1, /was made with a stock of 9/));
  expect((await shop.getProduct('big')).variantCount).toBe(1);

  const corrected = sheet.replace('item499,3,10', 'item499,3,9');
  expect(await run(corrected, ...into)).toMatchObject({ code: 0 });
  await shop.purchase({ productId: 'big', variantId: 'item7-1', buyerId: 'ann' });
  const before = await shop.setStock('big', { variants: [{ id: 'item0-0', total: 3 }] });
  expect(before).toMatchObject({ variantCount: 2000, total: 19_992 });
  expect(before.groups).toHaveLength(500);
  expect(await run(corrected, ...into)).toMatchObject(says(0, /10 in the sheet, 3 stored, which stays/));
  expect(await shop.getProduct('big')).toEqual({ ...before, serverTime: expect.any(String) });
});

test('--update changes what the sheet names, and nothing of the sizes and terms that it leaves out', async () => {
  await shop.createProduct('fair', {
    currency: 'EUR',
    groups: [{ id: 'tee', price: 4900, perBuyerLimit: 1, metadata: { name: 'Tee', cost: '9' } }],
    variants: ['S', 'M'].map((size) => ({ id: `tee-${size}`, group: 'tee', stock: 5, paused: true })),
  });
  const some = 'id,variant,stock,price,limit,metadata.cost\ntee,M,99,59,,12\ntee,L,7,49,,';
  expect(await run(some, '--into', 'fair')).toMatchObject(says(1, /59.00 EUR in the sheet.*--update/s));
  expect(await run(some, '--into', 'fair', '--update')).toMatchObject({ code: 0 });
  expect(await shop.getProduct('fair')).toMatchObject({
    groups: [{ price: 4900, perBuyerLimit: 1, metadata: { name: 'Tee', cost: '12' } }],
    variants: [
      { id: 'tee-S', total: 5, price: 4900, paused: true },
      { id: 'tee-M', total: 5, price: 5900, paused: true },
      { id: 'tee-L', total: 7, price: 4900, group: 'tee' },
    ],
  });

  expect(await run('sku,price\ntee-S,39\ntee-M,39\ntee-L,39', '--into', 'fair', '--update')).toMatchObject({
    code: 0,
  });
  const { variants, groups } = await shop.getProduct('fair');
  expect([groups![0]!.price, ...variants!.map(({ ownPrice }) => ownPrice)]).toEqual([
    3900,
    undefined,
    undefined,
    undefined,
  ]);

  const yen = await run('sku,price,currency\ntee-S,3900,JPY', '--into', 'fair', '--update');
  expect([yen.code, (await shop.getProduct('fair')).currency]).toEqual([1, 'EUR']);
});
