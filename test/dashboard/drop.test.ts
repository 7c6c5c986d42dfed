// Redis only: these tests read and damage its keys.
// A drop run from the page, behind nginx, with buyer tokens and webhooks on.
import type { Browser, Locator, Page } from 'playwright-core';
import { SECRET, WebhookReceiver } from '../sale/webhook-receiver.js';
import { launchChromium } from '../support/chromium.js';
import { ADMIN_TOKEN } from '../support/instance.js';
import { scrape } from '../support/metrics.js';
import { Nginx } from '../support/nginx.js';
import { buyerToken, crowd, JWT_SECRET, Shop } from '../support/shop.js';
import { until } from '../support/until.js';
import { buttonOf, Operator, press, shows } from './operator.js';

const READ_TOKEN = 'test-read-token-0123456789';

let receiver: WebhookReceiver;
let shop: Shop;
let nginx: Nginx;
let browser: Browser;
let operator: Operator;
let page: Page;

beforeAll(async () => {
  receiver = await WebhookReceiver.start();
  const env = { WEBHOOK_URL: receiver.url, WEBHOOK_SECRET: SECRET, BUYER_JWT_SECRET: JWT_SECRET, READ_TOKEN };
  [shop, browser] = await Promise.all([Shop.start(env), launchChromium()]);
  nginx = await Nginx.start(shop.a.port, shop.b.port);
  operator = await Operator.open(browser, { viewport: { width: 1280, height: 1400 } });
  ({ page } = operator);
  await operator.signIn(nginx.url, ADMIN_TOKEN);
}, 120_000);
afterAll(() => Promise.all([browser.close(), nginx.stop(), shop.stop(), receiver.stop()]));
afterEach(() => expect(operator.faults.splice(0)).toEqual([]));

const card = (id: string) => operator.card(id);
const found = () => page.locator('#found li');
const stateOf = async (id: string) => (await shop.a.call('GET', `/products/${id}`)).body;

async function centreOf(place: Locator): Promise<[number, number]> {
  await place.scrollIntoViewIfNeeded();
  const { x, y, width, height } = (await place.boundingBox())!;
  return [x + width / 2, y + height / 2];
}

describe('a draw with sizes', () => {
  const SHOE = {
    'Product id': 'shoe',
    'Limit per buyer': '2',
    'Seconds to pay': '600',
    Variants: '42, 2\n\n42,5\t1\t129,50',
    'Who gets one': 'The winners of a draw at the start',
    Starts: '2099-01-01T20:00',
    Price: '99',
    Currency: 'eur',
  };
  let winners: string[];

  test('is made, and making it again says that it exists', async () => {
    await operator.do(page, 'New product', SHOE);
    await shows(card('shoe'), /Draw in.*42,5.*129\.50\sEUR.*99\.00\sEUR · 2 per buyer/s);
    expect(await stateOf('shoe')).toMatchObject({
      currency: 'EUR',
      variants: [
        { id: '42', total: 2, price: 9900 },
        { id: '42,5', total: 1, price: 12950 },
      ],
    });

    await press(page, 'New product');
    await operator.send(SHOE);
    await shows(operator.field('Product id'), 'This product exists already. Nothing was reset');
    await operator.send({ Price: '98' });
    await shows(operator.field('Product id'), 'exists already, with other terms');
    await page.keyboard.press('Escape');
  });

  test.each([
    ['Product id', '..', 'An id cannot be only one or two dots.'],
    ['Product id', 'a\u200Bb', '“Product id” must be 1 to 128'],
    ['Stock', '', '“Stock” is required.'],
    ['Stock', '1.5', '“1.5” is not a whole number.'],
    ['Seconds to pay', '0', '“Seconds to pay” must be a whole number from 1'],
    ['Starts', '202612-01-01T20:00', 'The year must be from 2000 to 2999.'],
    ['Ends', '2020-01-01T20:00', 'This time has passed, so the sale would end at once.'],
    ['Price', '1,000', '“1,000” is not an amount in EUR. Write it like 1299.00.'],
    ['Currency', 'euro', '“Currency” must be'],
    ['Variants', '42 10', 'Write “42 10” like 42, 10'],
    ['Variants', '42, 1\n42, 1', '“Variants” has "42" twice.'],
    ['Variants', '42, -1', 'For “42”, the stock must be a whole number'],
  ])('%s of %j is refused beside the field, in the words of the form', async (label, value, message) => {
    await press(page, 'New product');
    await operator.send({ 'Product id': 'wrong', Stock: '1', Currency: 'EUR', [label]: value });
    await shows(operator.field(label), message).finally(() => page.keyboard.press('Escape'));
    expect((await stateOf('wrong')).code).toBe('unknown_product');
  });

  test("has its start corrected, which leaves another operator's change alone", async () => {
    await press(card('shoe'), 'Edit');
    expect(await page.getByLabel('Starts').inputValue()).toBe('2099-01-01T20:00');
    await shop.a.shop('PATCH', '/products/shoe', { holdSeconds: 900 });
    await operator.send({ Starts: '2020-01-01T20:00' });
    await shows(operator.field('Starts'), 'the draw would be made at once');
    await operator.send({
      Starts: '2098-01-01T20:00',
      'Presale claim': 'tier',
      'Value of the claim': 'gold',
    });
    await shows(card('shoe'), 'Only for tier = gold');
    expect(await stateOf('shoe')).toMatchObject({ startsAt: '2098-01-01T12:00:00.000Z', holdSeconds: 900 });
    await operator.do(card('shoe'), 'Edit', { 'Presale claim': '', 'Value of the claim': '' });
    expect((await stateOf('shoe')).requires).toBeUndefined();
  });

  test("is not given a currency whose decimals would change its sizes' prices", async () => {
    await press(card('shoe'), 'Edit');
    await operator.send({ Currency: 'JPY', Price: '9900' });
    await shows(operator.field('Currency'), 'another number of decimals');
    await page.keyboard.press('Escape');
    expect((await stateOf('shoe')).currency).toBe('EUR');
  });

  test('gains a size and its stock', async () => {
    await operator.do(card('shoe'), 'Variants', { 'Variant id': '43', 'Price in EUR': '110.5' });
    await shows(card('shoe'), /110\.50\sEUR/);
    await operator.do(card('shoe'), 'Restock', { Variant: '43', 'Units to add': '1,000' });
    expect((await stateOf('shoe')).variants[2]).toMatchObject({ id: '43', total: 1000, price: 11050 });
  });

  test('lists its entries, opens now, and lists its winners', async () => {
    await crowd(105, 10, async (i) =>
      shop.at(i).call('POST', '/products/shoe/entries', {
        token: await buyerToken(`fan-${i}`),
        body: { variantId: '42' },
      }),
    );
    await shows(card('shoe'), /Waiting\s*105/);
    await press(card('shoe'), 'Entries');
    await shows(operator.dialog, /secret until the draw.*100 so far/s);
    await press(operator.dialog, 'More');
    await shows(operator.dialog, '105 in all');
    await page.keyboard.press('Escape');

    await operator.do(card('shoe'), 'Open now');
    await shows(card('shoe'), /Held\s*2.*Waiting\s*103.*draw made/s);
    winners = (await shop.a.shop('GET', '/products/shoe/orders')).body.items.map(
      ({ buyerId }: any) => buyerId,
    );
    await press(card('shoe'), 'Winners');
    await shows(operator.dialog, '2 in all');
    expect(await operator.dialog.locator('td button').allTextContents()).toEqual(winners);
    await press(operator.dialog, winners[0]!);
    await shows(found(), /1 × shoe held.*1 × 42 · 99\.00\sEUR · won by an entry/s);
  });

  test('has a winner confirmed, one cancelled, and an entry withdrawn', async () => {
    await operator.do(found(), 'Confirm', { 'Payment reference': 'pay-1' });
    await shows(found(), /confirmed.*payment pay-1/s);
    await operator.search(winners[1]!);
    await operator.do(found(), 'Cancel');
    await shows(found(), 'cancelled');

    const [{ buyerId }] = (await shop.a.shop('GET', '/products/shoe/entries?status=waiting&limit=1')).body
      .items;
    await operator.search(buyerId);
    await shows(found(), /Entry for shoe waiting.*place \d+/s);
    await operator.do(found(), 'Withdraw');
    await shows(card('shoe'), /Sold\s*1\s*Held\s*1.*Waiting\s*101/s);
  });

  test('shows in the metrics by variant, with its waiting entries', async () => {
    expect(await scrape(shop.b)).toMatchObject({
      'seckill_variant_units{product="shoe",variant="42",state="sold"}': 1,
      'seckill_variant_units{product="shoe",variant="43",state="available"}': 1000,
      'seckill_waiting_entries{product="shoe"}': 101,
    });
  });

  test('has part of an order refunded once, though the answer is lost', async () => {
    const { order } = (
      await shop.a.shop('POST', '/seckill', {
        productId: 'shoe',
        buyerId: 'ann',
        variantId: '43',
        quantity: 2,
      })
    ).body;
    await operator.search(order.id);
    await operator.do(found(), 'Confirm');
    const refund = { 'Units of 43 to refund': '1', 'The refunded units': 'Are written off' };
    await operator.loseAnswer('**/refund');
    await press(found(), 'Refund');
    await operator.send(refund);
    await shows(operator.dialog, 'safe to repeat');
    await page.keyboard.press('Escape');
    await shows(found(), '1 refunded');
    await operator.do(found(), 'Refund', refund);
    await shows(operator.notice, 'now has 1 of 2 units refunded');
    expect((await stateOf('shoe')).variants[2]).toMatchObject({ total: 999, sold: 1 });
  });

  test('leaves a plain product in format 1 when a whole order is refunded', async () => {
    const productId = await shop.product({ stock: 2 }, 'plain');
    const { order } = (await shop.a.shop('POST', '/seckill', { productId, quantity: 2 })).body;
    await operator.search(order.id);
    await shows(found(), 'plain');
    await operator.do(found(), 'Refund');
    await shows(operator.notice, 'now has 2 of 2 units refunded');
    expect(await shop.redis.client.hget('seckill:{plain}:product', 'format')).toBe('1');
    await shop.a.shop('DELETE', '/products/plain?force=true');
  });

  test('offers no change to the holder of READ_TOKEN', async () => {
    const reader = await Operator.open(browser);
    await reader.signIn(nginx.url, READ_TOKEN);
    await reader.search(winners[0]!);
    await shows(reader.page.locator('#found'), 'confirmed');
    await shows(reader.page.locator('#read-only'), 'Read only');
    const offered = await reader.page.locator('main').getByRole('button').allTextContents();
    expect(offered).toEqual(['Find orders', 'Entries', 'Winners', 'Audit', 'CSV']);
    await press(reader.card('shoe'), 'Audit');
    await shows(reader.card('shoe'), 'Audit passed');
    await reader.page.close();
  });

  test('is ended and deleted, each behind a confirmation', async () => {
    await press(card('shoe'), 'End');
    await shows(operator.dialog, 'closes for good');
    await page.keyboard.press('Enter');
    await operator.dialog.waitFor({ state: 'detached' });
    expect((await stateOf('shoe')).state).toBe('open');
    await operator.do(card('shoe'), 'End');
    await shows(card('shoe').locator('.badge'), 'ended');

    await press(card('shoe'), 'Delete');
    await operator.typeAcross('yes');
    await shows(operator.dialog, 'Type shoe exactly.');
    await operator.send({ 'Type its id to confirm': 'shoe' });
    await card('shoe').waitFor({ state: 'detached' });
    await found().waitFor({ state: 'detached' });
  });
});

describe('a click', () => {
  beforeAll(() => Promise.all(['hat', 'mug'].map((id) => shop.product({ stock: 10 }, id))));

  test('that is doubled pauses, and does not resume', async () => {
    const at = await centreOf(buttonOf(card('hat'), 'Pause'));
    await page.mouse.click(...at);
    await shows(card('hat').locator('[aria-busy=false]'), 'Resume');
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    expect(await card('hat').locator('[aria-busy=true]').count()).toBe(0);
    expect((await stateOf('hat')).state).toBe('paused');
    await press(card('hat'), 'Resume');
    await shows(card('hat').locator('[aria-busy=false]'), 'Pause');
  });

  test('finds its button still there after a product has been added', async () => {
    const at = await centreOf(buttonOf(card('mug'), 'Pause'));
    await page.mouse.move(...at);
    await card(await shop.product({ stock: 10 }, 'bag')).waitFor();
    await page.mouse.click(...at);
    await shows(card('mug'), 'paused');
    await press(card('mug'), 'Resume');
  });

  test("does nothing if another product's button has moved under the pointer", async () => {
    const at = await centreOf(buttonOf(card('hat'), 'Pause'));
    await page.mouse.move(...at);
    await shop.a.shop('DELETE', '/products/hat');
    await card('hat').waitFor({ state: 'detached' });
    expect(await centreOf(buttonOf(card('mug'), 'Pause'))).toEqual(at);
    await page.mouse.down();
    await page.mouse.up();
    await shows(operator.notice, 'nothing was done');
    expect((await stateOf('mug')).state).toBe('open');
    await page.mouse.move(0, 0);
  });
});

describe('an action', () => {
  test('is not held up by an audit of the same product, and a repeat is refused aloud', async () => {
    const release = await operator.delay('**/audit');
    await press(card('bag'), 'Audit');
    await press(card('bag'), 'Audit');
    await shows(operator.notice, 'still under way');
    await press(card('bag'), 'Pause');
    await shows(card('bag'), /paused.*Auditing/s);
    release();
    await shows(card('bag'), 'Audit passed');
  });

  test('is carried out while an earlier one is slow, whose refusal is still shown', async () => {
    const release = await operator.delay('**/restock');
    await press(card('bag'), 'Restock');
    await operator.typeAcross('-50');
    await page.keyboard.press('Escape');
    await operator.do(card('bag'), 'Restock', { 'Units to add': '7' });
    release();
    await shows(operator.trouble, 'Restock bag: Only 17 available.');
    await press(operator.trouble.locator('li', { hasText: 'Restock bag' }), 'Dismiss');
  });

  test('whose answer was lost counts once, even after a reload', async () => {
    await operator.loseAnswer('**/restock');
    await press(card('bag'), 'Restock');
    await operator.typeAcross('5');
    await shows(operator.dialog, 'safe to repeat');
    await page.reload();
    await operator.do(card('bag'), 'Restock', { 'Units to add': '5' });
    await shows(operator.notice, 'It was not changed again.');
    expect((await stateOf('bag')).total).toBe(22);
    await operator.do(card('bag'), 'Restock', { 'Units to add': '5' });
    expect((await stateOf('bag')).total).toBe(27);
  });
});

test('a draw that is ended before its start has no winner', async () => {
  await shop.product({ stock: 1, draw: true, startsAt: '2099-01-01T00:00:00Z' }, 'called-off');
  await shop.a.shop('POST', '/products/called-off/entries', { buyerId: 'ann' });
  await operator.do(card('called-off'), 'End');
  expect(await stateOf('called-off')).toMatchObject({ state: 'ended', available: 1 });
});

test('a found order expires on the page, and can then be confirmed late', async () => {
  await shop.product({ stock: 1, holdSeconds: 2 }, 'cap');
  await shop.a.buy({ productId: 'cap' }, { token: await buyerToken('slow') });
  await operator.search('slow');
  await shows(found(), 'held');
  await shows(found(), 'expired');
  await operator.do(found(), 'Confirm');
  await shows(found(), 'confirmed');
});

test('a stuck webhook is shown at the top, and can be skipped', async () => {
  receiver.reply = ({ events: [{ productId, type }] }) =>
    productId === 'pin' && type === 'product.created' ? 400 : 204;
  await shop.product({ stock: 1 }, 'pin');
  await shop.a.shop('POST', '/seckill', { productId: 'pin' });
  await shows(operator.trouble, 'Webhooks are stuck: pin.');
  await shows(card('pin'), /A webhook is stuck: .*400/);
  await operator.do(card('pin'), 'Skip webhook');
  await until('the next event to arrive', () => receiver.accepted('pin').length > 0);
  expect(receiver.accepted('pin').map(({ type }) => type)).toEqual(['order.confirmed']);
  await operator.trouble.getByText('Webhooks are stuck').waitFor({ state: 'detached' });
});

describe('on a phone', () => {
  let phone: Operator;

  beforeAll(async () => {
    await page.close();
    phone = await Operator.open(browser, {
      viewport: { width: 360, height: 700 },
      hasTouch: true,
      isMobile: true,
    });
    await phone.signIn(nginx.url, ADMIN_TOKEN);
  });

  test('the second tap on a form does not press what was behind it', async () => {
    await buttonOf(phone.card('mug'), 'Restock').tap();
    await phone.fill({ 'Units to add': '1' });
    const at = await centreOf(buttonOf(phone.dialog, 'Change stock'));
    const [, y] = await centreOf(buttonOf(phone.card('mug'), 'Pause'));
    await phone.page.evaluate(`scrollBy(0, ${y - at[1]})`);
    // The page's clock stands still, so that the two taps are a pair however slow the machine is.
    await phone.page.evaluate('Object.defineProperty(Event.prototype, "timeStamp", { value: 0 })');
    await phone.page.touchscreen.tap(...at);
    await phone.dialog.waitFor({ state: 'detached' });
    expect(await phone.page.evaluate(`document.elementFromPoint(${at.join()}).textContent`)).toBe('Pause');
    await phone.page.touchscreen.tap(...at);
    expect(await phone.card('mug').locator('.pause[aria-busy]').count()).toBe(0);
    expect(await stateOf('mug')).toMatchObject({ state: 'open', total: 11 });
  });

  test('past 1,000 products an open sale comes first, and any product is found', async () => {
    await shop.b.child.kill();
    await crowd(1000, 100, (i) => shop.product({ stock: 0 }, `a-${i}`));
    await shop.product({ stock: 5 }, 'z-open');
    await shop.product({ stock: 0 }, 'z-sold-out');
    await phone.page.reload();
    await shows(phone.page.locator('#products-note'), 'Not every product is shown');
    const ids = await phone.page.locator('article h3').allTextContents();
    expect(ids.slice(0, 4)).toEqual(['bag', 'mug', 'z-open', 'a-0']);
    expect((await scrape(shop.a))['seckill_stock_units{product="z-open",state="available"}']).toBe(5);
    for (const text of ['z-sold-out', 'z-']) {
      await phone.page.getByLabel('Filter products').fill(text);
      await phone.card('z-sold-out').waitFor();
      await phone.page.getByLabel('Filter products').fill('mug');
      await phone.card('z-sold-out').waitFor({ state: 'detached' });
    }
  });

  test('a killed instance stays at the top of the page after its heartbeats have expired', async () => {
    const beats = () => shop.redis.client.xrange('seckill:heartbeats', '-', '+');
    await until('the other instance to notice', async () => JSON.stringify(await beats()).includes('silent'));
    for (const [id, [, text]] of await beats())
      if (JSON.parse(text!).name.endsWith(`:${shop.b.port}`))
        await shop.redis.client.xdel('seckill:heartbeats', id);
    await phone.page.reload();
    const line = phone.trouble.getByText(new RegExp(`An instance is silent: .*:${shop.b.port} since`));
    await line.waitFor();
    await phone.page.evaluate('scrollTo(0, 3000)');
    expect((await line.boundingBox())!.y).toBeGreaterThanOrEqual(0);
    expect((await line.boundingBox())!.y).toBeLessThan(200);
    expect(await phone.page.evaluate('document.documentElement.scrollWidth')).toBe(360);
    expect(phone.faults).toEqual([]);
  });

  test('the metrics label at most 500 variants, and all of a product or none', async () => {
    const variants = Array.from({ length: 200 }, (_, i) => ({ id: `${i}`, stock: 1 }));
    for (const id of ['b-1', 'b-2', 'b-3']) await shop.product({ variants }, id);
    const names = Object.keys(await scrape(shop.a));
    expect(names.filter((name) => name.startsWith('seckill_variant_units'))).toHaveLength(2 * 200 * 3);
  });
});
