import { Instance } from '../support/instance.js';
import { scrape } from '../support/metrics.js';
import { RedisServer, VOLATILE } from '../support/redis-server.js';
import { onRedis, startStore } from '../support/sale-store.js';
import { crowd } from '../support/shop.js';
import { until } from '../support/until.js';
import { buttonOf, PHONE, press, shows, type Dashboard } from './operator.js';

export function troubleTests(given: Dashboard) {
  test('the chart and the instances cover an instance that did not serve the page', async () => {
    const { shop } = given;
    const productId = await shop.product({ stock: 30 });
    const { page, main } = await given.open({});
    await crowd(50, 10, () => shop.b.buy({ productId }));
    await shows(main.locator('tr'), `:${shop.b.port} alive`);
    const plot = (await page.locator('.u-over').boundingBox())!;
    let step = 0;
    await until('the pointer to find the refusals on the chart', async () => {
      await page.mouse.move(plot.x + plot.width - 1 - ((step++ * 10) % (plot.width / 4)), plot.y + 10);
      return /Refusals\s*[1-9]/.test((await page.locator('.u-legend').textContent())!);
    });
  });

  test('a pause that fails in an outage says so until it is dismissed, and the warning moves nothing', async () => {
    const { shop } = given;
    const product = await shop.product({ stock: 5 });
    const operator = await given.open({ product }, PHONE);
    const pause = buttonOf(operator.region('Product'), 'Pause');
    const place = await pause.boundingBox();
    await shop.store.server.kill();
    try {
      await shows(operator.warnings, /not available.*The figures are from/);
      expect(await pause.boundingBox()).toEqual(place);
      await pause.tap();
      await operator.send();
      await shows(operator.outcome, 'Not confirmed');
    } finally {
      await shop.store.server.revive();
      await Promise.all([shop.a.ready(), shop.b.ready()]);
    }
    await shows(operator.page.locator('header .badge'), 'live');
    await shows(operator.outcome, 'Not confirmed');
    await operator.send();
    await shows(operator.outcome, 'is paused');
  });

  test('a page whose own instance is down says just that, and the others call it silent', async () => {
    const { shop } = given;
    const [own, other] = await Promise.all([given.open({}, { url: shop.b.url }), given.open({})]);
    await shows(own.region('Instances'), `:${shop.b.port} alive`);
    await shop.b.stop();
    try {
      await shows(
        own.warnings,
        `no answer from 127.0.0.1:${shop.b.port}. Other instances may still be selling.`,
      );
      await shows(other.warnings, `:${shop.b.port} has been silent since`);
    } finally {
      await shop.b.revive();
    }
  });

  test('only an event that the receiver has rejected alone can be skipped', async () => {
    const { shop, receiver } = given;
    const product = 'stuck';
    const answerWith = (status: (types: string[]) => number) => {
      receiver.reply = ({ events }) =>
        events[0].productId === product ? status(events.map(({ type }) => type)) : 204;
    };
    answerWith(() => 503);
    await shop.product({ stock: 5 }, product);
    await shop.a.buy({ productId: product });
    const operator = await given.open({});
    await operator.warnings.locator('summary').press('Enter');
    await operator.warnings.getByRole('link', { name: 'The webhooks of stuck are stuck.' }).press('Enter');
    const panel = operator.region('Webhooks');
    await shows(panel, '503');
    expect(await buttonOf(panel, 'Skip the event').isDisabled()).toBe(true);

    answerWith((types) => (types.includes('product.created') ? 422 : 204));
    await operator.do(panel, 'Try now', {}, 'on its way');
    await operator.start(panel, 'Skip the event');
    await shows(operator.dialog, /422.*"type": "product.created"/s);
    await operator.send();
    await until('the next event to arrive', () => receiver.accepted(product).length > 0);
    expect(receiver.accepted(product).map(({ type }) => type)).toEqual(['order.confirmed']);
  });

  test('past 1,000 products a live sale comes first, any product is found, and few variants are read', async () => {
    const store = await startStore();
    const app = await Instance.start({ STORE_URL: store.url });
    try {
      const variants = Array.from({ length: 200 }, (_, i) => ({ id: `${i}`, stock: 1 }));
      await crowd(1000, 100, (i) => app.shop('PUT', `/products/a-${i}`, { stock: 0 }));
      for (const id of ['z-1', 'z-2', 'z-3']) await app.shop('PUT', `/products/${id}`, { variants });
      await app.shop('PUT', '/products/z-sold-out', { stock: 0 });
      const operator = await given.open({}, { url: app.url });
      await shows(operator.region('Products'), /z-1.*z-2.*z-3.*a-0.*Not every product is shown/);
      await operator.page.getByLabel('Filter products').fill('z-s');
      await shows(operator.region('Products'), 'z-sold-out');

      const { products } = (await app.shop('GET', '/dashboard/state?productId=z-1')).body;
      expect(products.map(({ variants, variantCount }: any) => [variants, variantCount])).toEqual([
        [undefined, 200],
      ]);
      // The metrics label at most 500 variants, and all of a product or none.
      const names = Object.keys(await scrape(app));
      expect(names.filter((name) => name.startsWith('seckill_variant_units'))).toHaveLength(2 * 200 * 3);
    } finally {
      await Promise.all([app.stop(), store.stop()]);
    }
  });

  onRedis(() => {
    test('a failed audit is shown on another instance until one passes, and no heartbeat names the product', async () => {
      const { shop } = given;
      const { client } = shop.redis;
      const product = await shop.product({ stock: 5 }, 'cooked');
      await shop.a.buy({ productId: product, buyerId: 'ann' });
      const operator = await given.open({ product });
      await client.hincrby('seckill:{cooked}:buyers', 'ann', 1);
      await operator.do(operator.main, 'Audit', {}, 'The audit found 1 problem');
      const colleague = await given.open({}, { url: shop.b.url });
      await shows(colleague.warnings, 'The audit of cooked found 1 problem');
      expect(JSON.stringify(await client.xrange('seckill:heartbeats', '-', '+'))).not.toContain(product);

      await client.hincrby('seckill:{cooked}:buyers', 'ann', -1);
      await operator.do(operator.main, 'Audit', {}, 'The audit passed');
      await colleague.warnings.filter({ hasNotText: 'cooked' }).waitFor();
    });

    test('a damaged product shows no counts, and can only be audited or deleted', async () => {
      const product = await given.shop.product({ stock: 3 }, 'lost');
      await given.shop.redis.client.del('seckill:{lost}:product');
      const operator = await given.open({ product });
      await shows(operator.warnings, 'lost is damaged');
      expect(await operator.main.getByRole('button').allTextContents()).toEqual(['Audit', 'Delete']);
      expect(await operator.main.locator('.counts').isVisible()).toBe(false);
      await operator.do(operator.main, 'Delete', { 'Type its id to confirm': product }, 'Deleted lost.');
    });

    test('a store that could lose orders is shown as refused, with its cure', async () => {
      const redis = await RedisServer.start(VOLATILE);
      const app = await Instance.spawn({ STORE_URL: redis.url });
      try {
        await until('the instance to listen', () => app.call('GET', '/health/live'));
        const operator = await given.open({}, { url: app.url });
        await shows(operator.warnings, /The store is refused, so nothing is sold.*appendonly/);
        await press(operator.main, 'New product');
        await operator.send({ 'Product id': 'shoe', Stock: '1' });
        await shows(operator.outcome, /Not confirmed.*appendonly/s);
      } finally {
        await Promise.all([app.stop(), redis.stop()]);
      }
    });
  });
}
