import { readFileSync } from 'node:fs';
import { Instance } from '../support/instance.js';
import { RedisServer } from '../support/redis-server.js';
import { allPages } from '../support/shop.js';

// Format 2 as it lies in users' Redis, with one command on each line. It must open in every release, so it never changes.
const STORED = readFileSync(new URL('./format-2.jsonl', import.meta.url), 'utf8')
  .trimEnd()
  .split('\n');

test('data in format 2 opens whole, and its sale goes on', async () => {
  const redis = await RedisServer.start();
  for (const line of STORED) await redis.client.call(...(JSON.parse(line) as [string, ...string[]]));
  const app = await Instance.start({ REDIS_URL: redis.url });
  const call = async (method: string, path: string, body?: object, key?: string) =>
    (await app.shop(method, `/products/shoe${path}`, body, { key })).body;
  try {
    expect(await allPages(app, '/products')).toMatchObject([
      {
        total: 3,
        available: 0,
        sold: 3,
        capped: true,
        waiting: 2,
        currency: 'EUR',
        metadata: { name: 'Shoe' },
        requires: { claim: 'member', value: true, until: null },
        draw: { seed: expect.any(String) },
        variants: [
          { id: '42', total: 2, sold: 2, price: 9900 },
          { id: '43', total: 2, available: 1, remaining: 0, price: 12900 },
        ],
      },
    ]);
    expect(await allPages(app, '/products/shoe/entries')).toMatchObject([
      { buyerId: '张三', status: 'won', order: { amount: 9900, fromEntry: true } },
      { buyerId: 'bo', quantity: 3, position: 1 },
      { buyerId: 'ed', position: 2 },
    ]);
    const items = [{ variantId: '42' }, { variantId: '43', quantity: 2 }];
    const { order } = (
      await app.shop('POST', '/seckill', { productId: 'shoe', buyerId: 'di', items }, { key: 'k' })
    ).body;
    expect(order).toMatchObject({
      amount: 35700,
      refundedAmount: 12900,
      reference: 'pay-1',
      metadata: { cart: '7' },
    });
    expect(
      await call('POST', `/orders/${order.id}/refund`, { items: [{ variantId: '43' }], restock: false }, 'k'),
    ).toEqual(order);
    expect((await call('POST', '/restock', { delta: 1, variantId: '43' }, 'k')).variants[1].total).toBe(2);

    await call('POST', `/orders/${order.id}/refund`);
    expect((await call('GET', '/entries/ed')).status).toBe('won');
    expect(await call('GET', '/audit')).toMatchObject({ problems: [], checked: { orders: 3, buyers: 3 } });
  } finally {
    await Promise.all([app.stop(), redis.stop()]);
  }
});
