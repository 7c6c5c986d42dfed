// With SCREENSHOTS=folder, it saves what a buyer sees at each step.
import { join } from 'node:path';
import type { Browser, Page } from 'playwright-core';
import { SeckillClient } from '../../src/client/index.js';
import { Child } from '../support/child.js';
import { launchChromium } from '../support/chromium.js';
import { freePort } from '../support/ports.js';

let example: Child;
let browser: Browser;
let origin: string;
let shop: SeckillClient;
const pageErrors: Error[] = [];

beforeAll(async () => {
  const [port, ...ports] = [await freePort(), await freePort(), await freePort()];
  const args = ['--port', `${port}`, '--ports', ports.join(), '--opens-in', '600'];
  example = new Child(process.execPath, ['--import', 'tsx', 'examples/shop/main.ts', ...args]);
  browser = await launchChromium();
  const [, token] = await example.printed(/Admin token +(\w+).*Ctrl-C/s, 60_000);
  origin = `http://127.0.0.1:${port}`;
  shop = new SeckillClient({ url: `http://127.0.0.1:${ports[1]}`, token });
}, 90_000);
afterAll(() => Promise.all([browser?.close(), example?.kill('SIGTERM')]));

async function newBuyer(product: string) {
  const phone = await browser.newContext({
    viewport: { width: 390, height: 700 },
    deviceScaleFactor: 2,
    locale: 'en-IE',
  });
  phone.on('weberror', (error) => pageErrors.push(error.error()));
  const page = await phone.newPage();
  await page.goto(`${origin}/?product=${product}`);
  return page;
}

async function sees(page: Page, text: string | RegExp, name?: string) {
  await page.getByText(text).first().waitFor();
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(390);
  if (name && process.env.SCREENSHOTS)
    await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`) });
}

const press = (page: Page, name: string | RegExp) => page.getByRole('button', { name }).click();
const choose = (page: Page, size: string) => page.locator(`input[value="${size}"]`).check();

async function pay(page: Page) {
  await press(page, 'Go to payment');
  await sees(page, 'This is not a real payment', 'payment');
  await press(page, /Pretend to pay €\d+\.00/);
  await sees(page, 'It is yours', 'paid');
}

test('a whole drop on a phone, with an instance killed in the middle', async () => {
  const [one, two, racer] = await Promise.all([newBuyer('runner'), newBuyer('runner'), newBuyer('tee')]);
  for (const page of [one, two]) {
    await choose(page, '44');
    await sees(page, /Draw in \d\d:\d\d/, 'before');
    await press(page, 'Enter the draw');
    await sees(page, 'You are in the draw', 'entered');
  }
  await choose(racer, 'M');
  await sees(racer, /Opens in/, 'countdown');
  expect(await racer.getByRole('button', { name: 'Buy now' }).isDisabled()).toBe(true);

  // Every page has been using the first instance.
  process.kill(Number(/Instance .*process (\d+)/.exec(example.stdout)![1]), 'SIGKILL');
  await one.reload();
  await sees(one, 'You are in the draw');
  for (const id of ['runner', 'tee']) await shop.updateProduct(id, { startsAt: new Date(Date.now() + 1000) });

  // The racer's purchase is made, and the page is reloaded before the answer comes.
  let sold = () => {};
  const selling = new Promise<void>((resolve) => (sold = resolve));
  await racer.route('**/seckill', (route) => route.fetch().then(sold, () => route.abort()));
  await racer.getByRole('button', { name: 'Buy now' }).dblclick();
  await selling;
  await racer.unrouteAll({ behavior: 'ignoreErrors' });
  await racer.reload();
  await sees(racer, 'It is reserved for you', 'reserved');
  await pay(racer);

  const wins = (page: Page) => sees(page, 'You won!', 'won').then(() => page);
  const [firstWins, secondWins] = [wins(one), wins(two)];
  const winner = await Promise.race([firstWins, secondWins]);
  const next = winner === one ? two : one;
  await sees(next, 'You are on the waiting list', 'waiting');
  await press(winner, 'Give it up');
  await sees(winner, 'Your order was cancelled', 'cancelled');
  await Promise.all([firstWins, secondWins]);
  await pay(next);

  for (const id of ['runner', 'tee']) {
    await example.printed(new RegExp(`Ship order \\S+ of ${id}`));
    expect(await shop.getProduct(id)).toMatchObject({ sold: 1, held: 0 });
    expect(await shop.audit(id)).toMatchObject({ ok: true });
  }
  expect(pageErrors).toEqual([]);
}, 120_000);
