import { ADMIN_TOKEN } from '../support/instance.js';
import { crowd } from '../support/shop.js';
import { buttonOf, PHONE, press, shows, TOKENS, type Dashboard } from './operator.js';

export function productTests(given: Dashboard) {
  const LATER = '2099-01-01T12:00:00.000Z';

  async function openProduct(body: Record<string, unknown>, options = {}) {
    const id = await given.shop.product(body);
    const operator = await given.open({ product: id }, options);
    const stored = async () => (await given.shop.b.shop('GET', `/products/${id}`)).body;
    const patch = (changes: object) => given.shop.b.shop('PATCH', `/products/${id}`, changes);
    return { id, operator, panel: operator.region('Product'), stored, patch };
  }

  test('the page is served to anyone under a strict policy, and shows its data only for a right token', async () => {
    const { a } = given.shop;
    const policy = (await a.call('GET', '/dashboard')).headers.get('content-security-policy');
    expect(policy).toMatch(/^default-src 'none'/);
    expect(policy).not.toMatch(/unsafe|\*|https?:/);
    for (const name of ['..%2Fheartbeat.js', 'nothing.js', 'page/main.js'])
      expect((await a.call('GET', `/dashboard/${name}`)).status).toBe(404);

    const { page, main } = await given.open({}, { token: 'wrong' });
    await shows(page.getByRole('alert'), 'That is not a token of this shop.');
    await page.getByLabel('Token').fill(` ${ADMIN_TOKEN} `);
    await page.keyboard.press('Enter');
    await shows(main, 'Orders / s');
    await press(page, 'Sign out');
    await page.getByLabel('Token').waitFor();
    expect(await page.evaluate('sessionStorage.length + localStorage.length')).toBe(0);
  });

  test('a product is made from a table of variants, once, and a fault is shown beside its field', async () => {
    const id = '<img src=x>/?#&';
    const operator = await given.open({});
    await press(operator.main, 'New product');
    await operator.fill({ 'Product id': id, Price: '99', Currency: 'eur', Starts: '2099-01-01T20:00' });
    await operator.fillRow(1, { Variant: 'GA', 'Its stock': '1,000' });
    await operator.fillRow(2, {
      Variant: '42,5',
      'Its stock': '10',
      'Its price': '1,000',
      'Its group': 'shoe',
    });
    await operator.send();
    await shows(operator.dialog.locator('label:has(:focus)'), '“1,000” is not an amount in EUR.');
    await operator.fillRow(2, { 'Its price': '129,50' });
    await shows(operator.effects, /12:00:00\sUTC.*GA: 1,000 units.*42,5: 10 units, 129\.50\sEUR, in shoe/s);
    for (let i = 0; i < 3; i++) await operator.page.keyboard.press('Escape');
    await operator.send({ Ends: '2099-01-01T19:00' });
    await shows(operator.outcome, /Not done.*“Ends” must be after “Starts”/);

    await operator.loseAnswer('PUT');
    await operator.send({ Ends: '' });
    await shows(operator.outcome, 'may have taken effect');
    await operator.send();
    await shows(operator.outcome, `Created ${id}. It was sent again, and counted once.`);
    await operator.close();
    await shows(operator.region('Product'), /scheduled.*2 variants.*Starts in \d+d/);
    expect(await operator.main.locator('img').count()).toBe(0);
    expect(await given.shop.state(id)).toMatchObject({
      startsAt: LATER,
      variants: [
        { id: 'GA', total: 1000, price: 9900 },
        { id: '42,5', total: 10, price: 12950, group: 'shoe' },
      ],
    });
  });

  test('a second Enter answers nothing, a pause says what it does not stop, and the focus comes back', async () => {
    const { operator, panel, stored } = await openProduct({ stock: 5, draw: true, startsAt: LATER });
    const keys = async (...names: string[]) => {
      for (const name of names) await operator.page.keyboard.press(name);
    };
    await press(panel, 'Pause');
    await keys('Enter');
    await shows(operator.effects, /Holds still expire.*The draw is still made/s);
    expect((await stored()).state).toBe('scheduled');
    await keys('Tab', 'x', 'Enter', 'Enter');
    await shows(operator.outcome, 'is paused');
    await keys('Enter');
    await buttonOf(panel, 'Resume').waitFor();
    expect(await operator.outcome.isVisible()).toBe(true);
    await keys('Escape');
    await shows(panel.locator(':focus'), 'Resume');
  });

  test('a second tap does not press the button that the dialog has put under it', async () => {
    const { operator, panel, stored } = await openProduct({ stock: 5 }, PHONE);
    await buttonOf(panel, 'End').waitFor();
    // Time stands still for the page's animations, so the two taps are a pair however slow the machine is.
    const devtools = await operator.page.context().newCDPSession(operator.page);
    await devtools.send('Animation.setPlaybackRate', { playbackRate: 0 });
    await buttonOf(panel, 'End').tap();
    const { x, y } = (await buttonOf(operator.dialog, 'End the sale').boundingBox())!;
    await operator.page.touchscreen.tap(x + 20, y + 20);
    expect(await operator.outcome.textContent()).toBe('');
    await devtools.send('Animation.setPlaybackRate', { playbackRate: 1 });
    await buttonOf(operator.dialog, 'End the sale').tap();
    await shows(operator.outcome, 'is ended');
    expect((await stored()).state).toBe('ended');
  });

  test('a change of times shows its consequence first, and undoing End keeps the start', async () => {
    const { operator, panel, stored } = await openProduct({ stock: 5, startsAt: LATER });
    await operator.do(panel, 'End', {}, 'is ended');
    await shows(panel, 'ended');
    await operator.do(panel, 'Edit', { Ends: '' }, 'is scheduled');
    expect(await stored()).toMatchObject({ startsAt: LATER, endsAt: null });

    await shows(panel, 'scheduled');
    await press(panel, 'Edit');
    await operator.fill({ Starts: '2020-01-01T20:00' });
    await shows(operator.effects, 'The sale opens at once.');
    await operator.close();
    await operator.do(panel, 'Open now', {}, 'is open');
    await shows(panel.locator('.badge'), 'open');
    await press(panel, 'Edit');
    await operator.fill({ Starts: '2098-01-01T20:00' });
    await shows(operator.effects, 'Nothing is sold until the start.');
  });

  test("an open dialog leaves a colleague's other change alone, and refuses to act on one that it relied on", async () => {
    const { id, operator, panel, stored, patch } = await openProduct({
      stock: 5,
      price: 5000,
      currency: 'EUR',
    });
    const soon = new Date(Date.now() + 2 * 86_400_000).toISOString().slice(0, 10);
    await press(panel, 'Edit');
    await patch({ holdSeconds: 900 });
    await operator.send({ 'No hold lapses before': `${soon}T20:00`, Reason: 'The bank is down' });
    await shows(operator.outcome, 'Saved.');
    await operator.close();
    expect(await stored()).toMatchObject({ holdSeconds: 900, holdsUntil: `${soon}T12:00:00.000Z` });

    const refused = async (
      button: string,
      colleague: () => Promise<unknown>,
      values: Record<string, string>,
    ) => {
      await press(panel, button);
      await colleague();
      await operator.send(values);
      await shows(operator.outcome, 'Not done. This has changed');
      await operator.close();
    };
    await refused('Edit', () => patch({ currency: 'JPY', price: 5000 }), { Price: '55.00' });
    const restock = () =>
      given.shop.b.shop('POST', `/products/${id}/restock`, { delta: 7 }, { key: 'lorry' });
    await refused('Restock', restock, { 'Units to add': '7' });
    await refused('Delete', () => given.shop.b.shop('POST', '/seckill', { productId: id }), {
      'Type its id to confirm': id,
    });
    expect(await stored()).toMatchObject({ price: 5000, total: 12, held: 1 });
  });

  test('after a lost answer a repeat counts once, and a later change of the same size counts again', async () => {
    const { id, operator, panel, stored } = await openProduct({ stock: 10 });
    await operator.loseAnswer('POST');
    await press(panel, 'Restock');
    await operator.send({ 'Units to add': '5' });
    await shows(operator.outcome, 'may have taken effect');
    await operator.send();
    await shows(operator.outcome, 'The total is 15. It was sent again, and counted once.');
    await operator.close();

    await shows(panel, 'Total15');
    await operator.loseAnswer('POST');
    await operator.do(panel, 'Restock', { 'Units to add': '5' }, 'may have taken effect');
    await shows(panel, 'Total20');
    await operator.do(panel, 'Restock', { 'Units to add': '5' }, 'The total is 25.');

    await operator.page.reload();
    await operator.loseAnswer('DELETE');
    await operator.start(panel, 'Delete');
    await operator.send({ 'Type its id to confirm': id });
    await shows(operator.outcome, 'may have taken effect');
    await operator.send();
    await shows(operator.outcome, 'It was sent again, and counted once.');
    expect((await stored()).code).toBe('unknown_product');
  });

  test('under a cap, the figures are what can be bought', async () => {
    const variants = ['stalls', 'circle'].map((id) => ({ id, stock: 10 }));
    const { id, operator, panel } = await openProduct({ stock: 10, variants });
    await given.shop.b.buy({ productId: id, variantId: 'stalls', quantity: 10 });
    await shows(operator.row('circle'), 'sold out');
    expect(await operator.row('circle').locator('[data-title=Available]').textContent()).toBe('0');
    await operator.do(panel, 'Restock', { 'Units to add': '90' }, 'The total is 100.');
    await shows(panel, 'Available10Total100');
  });

  test('a campaign of 2,000 variants is filtered, totalled and changed at each level', async () => {
    const groups = Array.from({ length: 500 }, (_, i) => ({ id: `style-${i}` }));
    const variants = groups.flatMap(({ id }) =>
      [...'SMLX'].map((size) => ({ id: `${id}-${size}`, group: id, stock: 3 })),
    );
    const body = { groups, variants: variants.slice(1), price: 4900, currency: 'CNY' };
    const { id, operator, stored } = await openProduct(body);
    await operator.start(operator.main, 'Add variants');
    await operator.fillRow(1, { Variant: 'style-0-S', 'Its stock': '3', 'Its group': 'style-0' });
    await operator.send();
    await shows(operator.outcome, 'Saved.');
    await operator.close();
    await shows(operator.main, '2,000 variants: 0 sold, 0 held, 6,000 total');
    expect(await operator.row('style').count()).toBe(50);
    await press(operator.main, 'Next');
    await shows(operator.main, 'Page 2');

    await given.shop.b.shop('POST', '/seckill', { productId: id, variantId: 'style-499-M' });
    await operator.main.getByLabel('Filter').fill('STYLE-499');
    await shows(operator.main, '4 variants: 1 sold, 0 held, 12 total');
    await operator.do(operator.row('style-499-M'), 'Edit', { Price: '39' }, 'Saved.');
    await operator.do(operator.row('style-499-M'), 'Restock', { 'Units to add': '2' }, 'The total is 5.');
    await operator.tab('Groups');
    await operator.region('Groups').getByLabel('Filter').fill('499');
    await operator.do(operator.row('style-499'), 'Edit', { Paused: 'Yes', 'Limit per buyer': '1' }, 'Saved.');
    await shows(operator.row('style-499'), 'Limit per buyer: 1 · Paused: yes');
    const changed = (await stored()).variants.find((variant: any) => variant.id === 'style-499-M');
    expect(changed).toMatchObject({ state: 'paused', price: 3900, total: 5 });
  });

  test("entries stay current, are counted by size, and show what became of a winner's order", async () => {
    const variants = [{ id: 'small', stock: 1 }];
    const { id, operator, panel } = await openProduct({
      variants,
      draw: true,
      startsAt: LATER,
      holdSeconds: 600,
    });
    const enter = (i: number) =>
      given.shop.b.shop('POST', `/products/${id}/entries`, { buyerId: `fan-${i}`, variantId: 'small' });
    await crowd(51, 10, enter);
    await shows(operator.row('small').locator('[data-title=Waiting]'), '51');
    await operator.tab('Entries');
    await operator.start(operator.main, 'Next');
    await shows(operator.main, 'Page 2');
    await enter(51);
    await operator.do(operator.row('fan-51'), 'Withdraw', {}, 'The entry is withdrawn.');

    await press(panel, 'Open now');
    await shows(operator.effects, 'The draw is made at once, among 51 entries');
    await operator.send();
    await shows(operator.outcome, 'Saved.');
    await operator.close();
    await operator.main.getByLabel('Status').selectOption('won');
    await shows(operator.row('won'), 'held');
    await operator.do(panel, 'End', {}, 'is ended');
    await shows(operator.main, 'Closed: those who still waited have lost');
  });

  test('each role is offered only what it may do', async () => {
    const product = await given.shop.product({ stock: 5 });
    const { order } = (await given.shop.a.buy({ productId: product, buyerId: 'ann' })).body;
    const ofOrder = { support: ['Confirm', 'Extend', 'Cancel', 'Refund', 'Block buyer'], read: [] };
    for (const role of ['support', 'read'] as const) {
      const operator = await given.open({ product }, { token: TOKENS[role] });
      await shows(operator.row(order.id), 'ann');
      expect(await operator.main.getByRole('button').allTextContents()).toEqual(['Audit', 'CSV']);
      await operator.tab(order.id);
      await operator.region('Order').waitFor();
      expect(await operator.main.getByRole('button').allTextContents()).toEqual(ofOrder[role]);
    }
  });

  test('on a phone every page fits, with the longest ids, and the list keeps its order', async () => {
    const long = 'W'.repeat(128);
    const { shop } = given;
    await shop.product(
      { variants: [{ id: long, stock: 1e9 - 1 }], waitingList: true, price: 5, currency: 'EUR' },
      long,
    );
    await shop.a.shop('POST', `/products/${long}/entries`, { buyerId: long, variantId: long });
    for (const id of ['W-first', 'W-second']) await shop.product({ stock: 1 }, id);
    const operator = await given.open({}, PHONE);
    await operator.page.getByLabel('Filter products').fill('w');
    const list = operator.region('Products');
    await shows(list, /W-first.*W-second.*WWW/);
    await shop.b.buy({ productId: 'W-first' });
    await shows(list, /W-firstsold out.*W-second.*WWW/);
    expect((await operator.region('Instances').boundingBox())!.y).toBeLessThan((await list.boundingBox())!.y);

    expect(await operator.overflow()).toBe(0);
    await list.getByText(long).tap();
    for (const tab of ['Variants', 'Entries', 'Orders']) {
      await operator.tab(tab);
      const cell = operator.region(tab).locator('td', { hasText: long }).first();
      expect([tab, (await cell.boundingBox())!.width > 200, await operator.overflow()]).toEqual([
        tab,
        true,
        0,
      ]);
    }
    await operator.row(long).getByRole('link').first().tap();
    await operator.start(operator.region('Order'), 'Refund');
    expect(await operator.overflow()).toBe(0);
  });
}
