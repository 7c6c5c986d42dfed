import { gzipSync } from 'node:zlib';
import type { Browser, Page } from 'playwright-core';
import { SeckillClient } from '../../src/client/index.js';
import { launchChromium } from '../support/chromium.js';
import { ADMIN_TOKEN, Instance } from '../support/instance.js';
import { until } from '../support/until.js';
import { Gateway, loseReply, pass, refuse, type Step } from './gateway.js';

/** What Safari 15.0 lacks, of all that a client might use. */
const WITHOUT_NEWER_FEATURES = `
  delete URL.canParse; delete URL.parse; delete URLSearchParams.prototype.size; delete Crypto.prototype.randomUUID;
  delete AbortSignal.prototype.throwIfAborted; delete AbortSignal.prototype.reason;
  delete AbortSignal.timeout; delete AbortSignal.any; delete Object.hasOwn; delete Object.groupBy;
  delete Promise.withResolvers; delete globalThis.structuredClone; delete globalThis.BroadcastChannel;
  for (const name of ['at', 'findLast', 'findLastIndex', 'toSorted', 'toReversed', 'with']) delete Array.prototype[name];`;

let instance: Instance;
let gateway: Gateway;
let browser: Browser;
let page: Page;
let shop: SeckillClient;

beforeAll(async () => {
  [instance, browser] = await Promise.all([Instance.start({ STORE_URL: 'memory:' }), launchChromium()]);
  gateway = await Gateway.start(instance.url);
  shop = new SeckillClient({ url: instance.url, token: ADMIN_TOKEN });
  page = await browser.newPage();
  await page.addInitScript(WITHOUT_NEWER_FEATURES);
  gateway.plan([({ response }) => response.end('<link rel="icon" href="data:,">')]);
  await page.goto(gateway.url);
  await page.evaluate(`import('/client.js').then(({ SeckillClient }) => {
    globalThis.buyer = new SeckillClient({ url: '/', maxTries: 1 });
    globalThis.shop = new SeckillClient({ url: '/', maxTries: 1, token: '${ADMIN_TOKEN}' });
  })`);
});
afterAll(() => {
  gateway?.stop();
  return Promise.all([browser?.close(), instance?.stop()]);
});

/** Makes one call, whose first copy is carried out on a reused connection that then dies. */
async function sentTwice(call: string, second: Step, method = 'POST') {
  gateway.plan([]);
  await page.evaluate('buyer.live()');
  const steps = [loseReply, second];
  gateway.plan([], (exchange) => (exchange.request.method === method ? steps.shift()! : pass)(exchange));
  const outcome = await page.evaluate(`${call}.then(() => 'done', (error) => error.code)`);
  expect(steps).toEqual([]);
  return outcome;
}

test('/client.js is under 15 kB gzipped', async () => {
  expect(gzipSync((await instance.call('GET', '/client.js')).body).length).toBeLessThan(15_000);
});

test.each([
  [503, 'busy'],
  [429, 'rate_limited'],
])("%i for the browser's own second copy does not say that nothing was sold", async (status, code) => {
  await shop.createProduct(code, { stock: 5 });
  expect(await sentTwice(`buyer.purchase({ productId: '${code}' })`, refuse(status, code))).toBe(
    'outcome_unknown',
  );
  expect((await shop.getProduct(code)).sold).toBe(1);
});

test("the browser's own second copy of a forced deletion spares a new sale of the same name", async () => {
  await shop.createProduct('twice', { stock: 5 });
  const afterRemaking: Step = async (exchange) => {
    await shop.createProduct('twice', { stock: 7 });
    await pass(exchange);
  };
  expect(await sentTwice(`shop.deleteProduct('twice', { force: true })`, afterRemaking, 'DELETE')).toBe(
    'done',
  );
  expect((await shop.getProduct('twice')).total).toBe(7);
});

test('a hidden tab polls slowly, and catches up when it is shown', async () => {
  await shop.createProduct('hidden', { stock: 5 });
  const setHidden = (hidden: boolean) =>
    page.evaluate(`Object.defineProperty(document, 'hidden', { value: ${hidden}, configurable: true });
      document.dispatchEvent(new Event('visibilitychange'))`);
  const polls = (id: string) => gateway.seen.filter(({ request }) => request.url!.endsWith(`=${id}`)).length;
  gateway.plan([]);
  await setHidden(true);
  await page.evaluate(`void (globalThis.sale = buyer.watch('hidden'))`);
  await until('the first poll', () => polls('hidden'));
  await shop.purchase({ productId: 'hidden' });

  // A watch that is not hidden measures out the time.
  const visible = new SeckillClient({ url: gateway.url }).watch('busy');
  await until('three polls', () => polls('busy') >= 3).finally(() => visible.close());
  expect(polls('hidden')).toBe(1);
  await setHidden(false);
  await until('the sale to show', () => page.evaluate('sale.getSnapshot().product.sold === 1'), 10_000);
  expect(await page.evaluate('sale.buy().finally(() => sale.close())')).toMatchObject({
    status: 'confirmed',
  });
});
