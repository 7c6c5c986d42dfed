import { readFile } from 'node:fs/promises';
import { press, shows, TOKENS, type Dashboard, type Operator } from './operator.js';

export function orderTests(given: Dashboard) {
  const SIZES = { variants: ['S', 'M'].map((id) => ({ id, stock: 5 })), price: 2000, currency: 'EUR' };

  /** A basket of 2 × S and 1 × M. */
  async function basket(buyerId: string, terms = {}) {
    const product = await given.shop.product({ ...SIZES, ...terms });
    const items = [
      { variantId: 'S', quantity: 2 },
      { variantId: 'M', quantity: 1 },
    ];
    const { id } = (await given.shop.b.shop('POST', '/seckill', { productId: product, buyerId, items })).body
      .order;
    const path = `/products/${product}/orders/${id}`;
    return {
      place: { product, order: id },
      colleague: (verb: string, body: object) =>
        given.shop.b.shop('POST', `${path}/${verb}`, body, { key: verb }),
      stored: async () => (await given.shop.b.shop('GET', path)).body,
    };
  }

  async function download(operator: Operator, button: string, values = {}) {
    const [file] = await Promise.all([
      operator.page.waitForEvent('download'),
      operator.do(operator.main, button, values, 'Downloaded'),
    ]);
    return (await readFile(await file.path(), 'utf8')).trimEnd().split('\r\n');
  }

  test('one box finds an order by its buyer, reference or id, and only the latest search is shown', async () => {
    const { place, colleague } = await basket('<b>ann</b>', { holdSeconds: 600 });
    await colleague('confirm', { reference: 'pay 4711' });
    const list = await given.shop.product({ stock: 0, waitingList: true });
    await given.shop.b.shop('POST', `/products/${list}/entries`, { buyerId: 'bob' });
    const operator = await given.open({});
    for (const text of ['pay 4711', place.order, '<b>ann</b>']) {
      await operator.search(` ${text} `);
      await shows(operator.main, `1 order for “${text}”`);
      await shows(operator.row(place.order), /confirmed<b>ann<\/b>2 × S, 1 × M60\.00\sEUR/);
    }

    const slow = operator.page.waitForRequest('**/orders?reference=pay*');
    await operator.page.route('**/orders?reference=pay*', () => undefined);
    await operator.search('pay 4711');
    const request = await slow;
    await operator.search('bob');
    await shows(operator.row(list), 'place 1 waiting');
    await operator.page.unrouteAll({ behavior: 'ignoreErrors' });
    await request.response();
    await shows(operator.main, '0 orders for “bob”');
  });

  test("support extends, confirms and refunds, and the order's history says who did what and why", async () => {
    const { place, stored } = await basket('cy', { holdSeconds: 600 });
    const operator = await given.open(place, { token: TOKENS.support });
    const order = operator.region('Order');
    const tomorrow = new Date(Date.now() + 86_400_000).toISOString().slice(0, 16);
    await operator.do(order, 'Extend', { 'To be paid by': tomorrow }, 'The hold is extended.');
    await operator.do(order, 'Confirm', { 'Payment reference': 'pay-1' }, 'The order is paid.');

    await operator.start(order, 'Refund');
    await shows(operator.dialog, /cy ordered 2 × S, 1 × M of product-\d+ for 60\.00\sEUR/);
    await operator.send();
    await shows(operator.dialog, 'Say what to refund.');
    await operator.fill({ 'Units of S': '1', 'The refunded units': 'Are written off' });
    await shows(operator.effects, /1 × S: written off.*Return 20\.00\sEUR/s);
    await operator.loseAnswer('POST');
    await operator.send({ 'Amount in EUR': '17,50', Reason: 'Torn' });
    await shows(operator.outcome, 'may have taken effect');
    await operator.send();
    await shows(operator.outcome, 'The refund is recorded. It was sent again, and counted once.');
    await operator.close();
    await shows(order, /1 unit, 17\.50\sEUR, 1 written off/);
    await operator.do(order, 'Refund', { 'Amount in EUR': '5', Reason: 'Goodwill' }, 'recorded');
    expect(await stored()).toMatchObject({ refundedQuantity: 1, refundedAmount: 2250 });
    await shows(
      operator.region('History'),
      /held.*shop.*extended.*desk.*pay-1.*written off, 17\.50.*deskTorn.*5\.00.*Goodwill/,
    );

    await operator.tab(place.product);
    expect(await download(operator, 'CSV')).toHaveLength(2);
    await operator.tab('All products');
    const ledger = await download(operator, 'Ledger', { 'Product id': place.product, Amounts: '1299,00' });
    expect(ledger.slice(1)).toEqual(
      ['60,00', '-17,50', '-5,00'].map((amount) => expect.stringContaining(amount)),
    );
  });

  test("a second payment, or a refund under a colleague's, is shown as not done", async () => {
    const { place, colleague, stored } = await basket('di', { holdSeconds: 600 });
    const operator = await given.open(place);
    await press(operator.region('Order'), 'Confirm');
    await colleague('confirm', { reference: 'first' });
    await operator.send({ 'Payment reference': 'second' });
    await shows(operator.dialog.locator('.failed'), /^Not done\./);
    await operator.close();

    await operator.start(operator.region('Order'), 'Refund');
    await colleague('refund', { items: [{ variantId: 'S', quantity: 1 }] });
    await operator.send({ 'Units of S': '1' });
    await shows(operator.outcome, 'Not done. This has changed');
    expect(await stored()).toMatchObject({ reference: 'first', refundedQuantity: 1 });
  });

  test('an order expires on the page and is confirmed late, and a plain one is cancelled or refunded', async () => {
    const product = await given.shop.product({ stock: 5, holdSeconds: 1 });
    const buy = async () =>
      (await given.shop.b.shop('POST', '/seckill', { productId: product })).body.order.id;
    const operator = await given.open({ product, order: await buy() });
    const order = operator.region('Order');
    await shows(order, 'expired');
    await operator.do(order, 'Confirm', {}, 'The order is paid.');
    await operator.do(order, 'Refund', { [`Units of ${product}`]: '1' }, 'recorded');
    await shows(order.locator('.badge'), 'refunded');

    await given.shop.b.shop('PATCH', `/products/${product}`, { holdSeconds: 600 });
    const held = await buy();
    await operator.tab(product);
    await operator.tab(held);
    await operator.do(order, 'Cancel', {}, 'The order is cancelled.');
    expect(await given.shop.state(product)).toMatchObject({ available: 5 });
  });

  test('a buyer is blocked from their order, listed with the reason, and unblocked', async () => {
    const { place } = await basket('bot', { holdSeconds: 600 });
    const buy = async () =>
      (await given.shop.b.buy({ productId: place.product, buyerId: 'bot', variantId: 'S' })).status;
    const operator = await given.open(place, { token: TOKENS.support });
    await operator.do(operator.region('Order'), 'Block buyer', { Reason: 'A script' }, 'Blocked bot.');
    await shows(operator.region('Order').locator('.badge'), 'cancelled');
    expect(await buy()).toBe(403);
    await operator.tab(place.product);
    await operator.tab('Blocked');
    await shows(operator.row('bot'), 'deskA script');
    await operator.do(operator.row('bot'), 'Unblock', {}, 'Unblocked bot.');
    expect(await buy()).toBe(201);
  });
}
