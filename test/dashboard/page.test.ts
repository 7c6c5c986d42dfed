// Redis only: these tests read and damage its keys.
import { readFile } from 'node:fs/promises';
import type { Browser, Page } from 'playwright-core';
import { launchChromium } from '../support/chromium.js';
import { ADMIN_TOKEN } from '../support/instance.js';
import { freePort } from '../support/ports.js';
import { crowd, Shop } from '../support/shop.js';
import { until } from '../support/until.js';
import { Operator, press, shows } from './operator.js';

const MARKUP = '<img src=x>';

let shop: Shop;
let browser: Browser;
let page: Page;
let operator: Operator;

beforeAll(async () => {
  const webhooks = {
    WEBHOOK_URL: `http://127.0.0.1:${await freePort()}/`,
    WEBHOOK_SECRET: `whsec_${'A'.repeat(32)}`,
  };
  [shop, browser] = await Promise.all([
    Shop.start({ ...webhooks, SHUTDOWN_DELAY_MS: '0' }),
    launchChromium(),
  ]);
  operator = await Operator.open(browser);
  ({ page } = operator);
}, 120_000);
afterAll(() => Promise.all([browser.close(), shop.stop()]));
afterEach(() => expect(operator.faults.splice(0)).toEqual([]));

const card = (id: string) => operator.card(id);
const typeAcross = (...values: string[]) => operator.typeAcross(...values);

test('is served to anyone under a strict policy, and its data to the shop alone', async () => {
  const policy = (await page.goto(`${shop.a.url}/dashboard/`))!.headers()['content-security-policy'];
  expect(policy).toMatch(/^default-src 'none'/);
  expect(policy).not.toMatch(/unsafe|\*|https?:/);
  expect((await shop.a.call('GET', '/dashboard/state')).status).toBe(401);
  for (const name of [
    '..%2Fheartbeat.js',
    'uPlot.%2F..%2F..%2Fpackage.json',
    'nothing.js',
    'config/config.js',
    'dashboard/heartbeat.js',
    'client/..%2Fmain.js',
  ])
    expect((await shop.a.call('GET', `/dashboard/${name}`)).status).toBe(404);
});

test('refuses a wrong token, and keeps the right one over a reload', async () => {
  await typeAcross('wrong');
  await shows(page.locator('#sign-in'), 'That is not the admin token.');
  await typeAcross(` ${ADMIN_TOKEN} `);
  await shows(page.locator('main'), 'There are no products yet.');
  await page.reload();
  await shows(page.locator('#freshness'), 'Live');
});

test('creates a product by keyboard, in local time with UTC beside it, and counts down to it', async () => {
  await press(page, 'New product');
  await page.getByLabel('Starts').fill('2099-01-01T20:00');
  await shows(operator.dialog, '2099-01-01 12:00:00 UTC');
  await page.getByLabel('Ends').fill('2099-01-01T19:00');
  await page.getByLabel('Product id').focus();
  await typeAcross('later', '5', '2');
  await shows(operator.field('Ends'), '“Ends” must be after “Starts”.');
  await page.getByLabel('Ends').fill('');
  await press(operator.dialog, 'Create');

  await shows(card('later'), /scheduled\s*Starts in \d+d \d\d:\d\d:\d\d/);
  expect(await shop.state('later')).toMatchObject({
    total: 5,
    perBuyerLimit: 2,
    startsAt: '2099-01-01T12:00:00.000Z',
  });
});

test('charts the orders and refusals of an instance that did not serve the page', async () => {
  await shop.product({ stock: 30 }, 'rush');
  await crowd(50, 10, (i) => shop.b.buy({ productId: 'rush', buyerId: `buyer-${i}` }));
  const total = (rates: (number | null)[]) =>
    Math.round(rates.reduce<number>((sum, rate) => sum + (rate ?? 0), 0));
  await until('the page to get the whole sale', async () => {
    const { traffic } = await (await page.waitForResponse('**/dashboard/state*')).json();
    return total(traffic.orders) === 30 && total(traffic.refusals) === 20;
  });
  const plot = (await page.locator('.u-over').boundingBox())!;
  let step = 0;
  await until('the pointer to find them on the chart', async () => {
    await page.mouse.move(plot.x + plot.width - 1 - ((step++ * 10) % (plot.width / 2)), plot.y + 10);
    return /Refusals\s*[1-9]/.test((await page.locator('.u-legend').textContent())!);
  });
  await shows(card('rush'), /sold out.*Sold\s*30\s*Held\s*0\s*Available\s*0/s);
  await shows(page.locator('#backlog'), /^32$/);
  await shows(page.locator('#findings'), /append-only file is off.*At risk.*Fix/);
  for (const { port } of [shop.a, shop.b]) await shows(page.locator('#instances tr'), `:${port} alive`);
});

test('pauses, resumes and restocks, and the focus stays where it was', async () => {
  await press(card('rush'), 'Pause');
  await shows(card('rush').locator('[aria-busy=false]'), 'Resume');
  expect((await shop.state('rush')).state).toBe('paused');
  await page.keyboard.press('Enter');
  await shows(card('rush'), 'sold out');

  await page.keyboard.press('Tab');
  await page.keyboard.press('Enter');
  await typeAcross('10');
  await shows(card('rush'), /open.*Available\s*10\s*Total\s*40/s);
  expect(await card('rush').locator('.bar .sold').getAttribute('style')).toBe('width: 75%;');
});

test('a restock whose answer was lost can be repeated, and adds once', async () => {
  await operator.loseAnswer('**/restock');
  await press(card('rush'), 'Restock');
  await typeAcross('5');
  await shows(operator.dialog, 'safe to repeat');
  await page.keyboard.press('Enter');
  await operator.dialog.waitFor({ state: 'hidden' });
  expect((await shop.state('rush')).total).toBe(45);
});

test("finds a buyer's orders in every product, and ids stay text", async () => {
  await shop.product({ stock: 3, holdSeconds: 600 }, `${MARKUP}/?#`);
  const { order } = (await shop.b.buy({ productId: `${MARKUP}/?#`, buyerId: MARKUP, quantity: 2 })).body;
  await shop.b.buy({ productId: 'rush', buyerId: MARKUP });
  await page.getByLabel('Buyer id').focus();
  await typeAcross(MARKUP);
  await shows(page.locator('#search'), `${MARKUP} has 2 orders: 1 confirmed, 1 held.`);
  await shows(page.locator('#found li', { hasText: order.id }), `2 × ${MARKUP}/?# held`);
  await shows(card(`${MARKUP}/?#`), /Held\s*2/);
  expect(await page.locator('main img').count()).toBe(0);

  await page.getByLabel('Buyer id').fill('nobody');
  await page.keyboard.press('Enter');
  await shows(page.locator('#search'), 'nobody has no orders.');
});

test('downloads the CSV, and runs the audit on sound and on damaged books', async () => {
  const [download] = await Promise.all([page.waitForEvent('download'), press(card('rush'), 'Download CSV')]);
  expect(download.suggestedFilename()).toBe('rush-orders.csv');
  expect((await readFile(await download.path(), 'utf8')).trimEnd().split('\r\n')).toHaveLength(32);

  await press(card('rush'), 'Audit');
  await shows(card('rush'), 'Audit passed: 31 orders');
  await shop.redis.client.del('seckill:{rush}:buyers');
  await press(card('rush'), 'Audit');
  await shows(card('rush'), /Audit failed.*lost some of the product's data/s);
  await shows(operator.trouble, 'The audit of rush failed');
});

test('shows a damaged product as damaged, and offers only to audit or delete it', async () => {
  await shows(card(await shop.product({ stock: 3 }, 'lost')), 'open');
  await shop.redis.client.del('seckill:{lost}:product');
  await shows(card('lost').locator('.badge'), 'damaged');
  await shows(operator.trouble, /Damaged.*lost/);
  expect(await card('lost').getByRole('button').allTextContents()).toEqual(['Audit', 'Delete']);
  expect(await card('lost').locator('.counts').isVisible()).toBe(false);
  await operator.search('nobody');
  await shows(page.locator('#search'), '2 damaged products could not be searched.');

  await operator.do(card('lost'), 'Delete', { 'Type its id to confirm': 'lost' });
  await card('lost').waitFor({ state: 'detached' });
});

test('fits a phone, with the longest id and the largest stock', async () => {
  await shows(card(await shop.product({ stock: 1e9 }, 'W'.repeat(128))), '1,000,000,000');
  await page.setViewportSize({ width: 340, height: 700 });
  await until(
    'the page to fit',
    async () => (await page.evaluate('document.documentElement.scrollWidth')) === 340,
  );
  await page.getByLabel('Filter products').fill('LATE');
  expect(await page.getByRole('article').count()).toBe(1);
  await page.getByLabel('Filter products').fill('');
});

test('fits a phone, with the figures of an overloaded instance beside a silent one', async () => {
  const figures = {
    ordersPerSecond: 25_000,
    waiting: 120_000,
    meanLockWaitMs: 12_345,
    longestLockWaitMs: 60_000,
  };
  const instances = [
    { name: 'busy:3000', state: 'alive', silentMs: 0, ...figures },
    { name: 'gone:3001', state: 'silent', silentMs: 119_000, ...figures },
  ];
  await page.route('**/dashboard/state*', async (route) =>
    route.fulfill({ json: { ...(await (await route.fetch()).json()), instances } }),
  );
  await shows(page.locator('#instances'), '60,000');
  const width = await page.evaluate('document.documentElement.scrollWidth');
  await page.unrouteAll({ behavior: 'wait' });
  expect(width).toBe(340);
});

test('drops a deleted product, of which Redis keeps no trace', async () => {
  await shop.b.shop('DELETE', '/products/rush?force=true');
  await card('rush').waitFor({ state: 'detached' });
  const { client } = shop.redis;
  expect(
    JSON.stringify([await client.keys('seckill:*'), await client.xrange('seckill:heartbeats', '-', '+')]),
  ).not.toContain('rush');
  expect(await client.pttl('seckill:heartbeats')).toBeGreaterThan(0);
});

test('says when its data is stale, and recovers', async () => {
  await shop.b.child.kill('SIGTERM');
  await shows(page.locator('#instances tr'), new RegExp(`:${shop.b.port} (stopped|silent)`));
  shop.redis.child.freeze();
  await press(card('later'), 'Download CSV');
  await shows(page.locator('#warning'), /stale.*Redis is not available/);
  await shows(card('later'), 'Redis is not available');
  await shows(page.locator('#freshness'), /Stale for \d+ s/);
  shop.redis.child.thaw();
  await shows(page.locator('#freshness'), 'Live');
  expect(await page.locator('#warning').isVisible()).toBe(false);
  expect(await card('later').locator('.outcome').count()).toBe(0);
});

test('signs out, having asked no other origin and put the token in no URL', async () => {
  await press(page, 'Sign out');
  await page.getByLabel('Admin token').waitFor();
  expect(await page.evaluate('sessionStorage.length + localStorage.length')).toBe(0);
  expect(operator.requested.filter((url) => !url.includes(shop.a.url) || url.includes(ADMIN_TOKEN))).toEqual(
    [],
  );
});
