import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { Webhook } from 'standardwebhooks';
import { Shop } from '../../examples/shop/shop.js';
import { Gateway, refuse } from '../client/gateway.js';
import { Child } from '../support/child.js';
import { ADMIN_TOKEN, Instance } from '../support/instance.js';
import { freePort } from '../support/ports.js';
import { RedisServer } from '../support/redis-server.js';
import { JWT_SECRET } from '../support/shop.js';

const secrets = { ADMIN_TOKEN, BUYER_JWT_SECRET: JWT_SECRET, WEBHOOK_SECRET: `whsec_${'A'.repeat(32)}` };

let redis: RedisServer;
let app: Instance;
let shared: Record<string, string>;

beforeAll(async () => {
  redis = await RedisServer.start();
  shared = { ...secrets, WEBHOOK_URL: `http://127.0.0.1:${await freePort()}/` };
  app = await Instance.start({ REDIS_URL: redis.url, ...shared });
});
afterAll(() => Promise.all([app?.stop(), redis.stop()]));

test('the example shop plays a sale from token to shipping', async () => {
  const main = fileURLToPath(new URL('../../examples/shop/main.js', import.meta.url));
  const shop = new Child(process.execPath, ['--import', 'tsx', main], {
    env: { ...shared, SECKILL_URL: app.url },
  });
  const code = await shop.exited;
  expect(shop.output).toMatch(/ann pays in time: keep.*bo pays late: refund.*ship 1 to ann/s);
  expect(code).toBe(0);
});

test('it buys through a 429, and returns a payment for a refunded order', async () => {
  const gateway = await Gateway.start(app.url);
  try {
    const shop = new Shop({ ...secrets, SECKILL_URL: gateway.url });
    await shop.sale.createProduct('hat', { stock: 1, holdSeconds: 600 });
    gateway.plan([refuse(429, 'rate_limited')]);
    const order = await shop.buy(await shop.tokenFor('cy'), 'hat');
    expect(await shop.paid(order, 'first')).toBe('keep');
    await shop.sale.refund('hat', order.id);
    expect(await shop.paid(order, 'second')).toBe('refund');
  } finally {
    gateway.stop();
  }
});

test('its receiver ships once for a repeated event, and never for one with a wrong signature', async () => {
  const shipped: string[] = [];
  const port = await freePort();
  const receiver = new Shop({ ...secrets, SECKILL_URL: app.url }).receiver(({ id }) => shipped.push(id));
  await once(receiver.listen(port, '127.0.0.1'), 'listening');
  const deliver = async (id: string, secret: string) => {
    const [body, now] = [JSON.stringify({ id, type: 'order.confirmed', order: { id } }), new Date()];
    const headers = {
      'webhook-id': id,
      'webhook-timestamp': `${Math.floor(now.getTime() / 1000)}`,
      'webhook-signature': new Webhook(secret).sign(id, now, body),
    };
    return (await fetch(`http://127.0.0.1:${port}`, { method: 'POST', body, headers })).status;
  };
  const statuses = [
    await deliver('a', secrets.WEBHOOK_SECRET),
    await deliver('a', secrets.WEBHOOK_SECRET),
    await deliver('b', 'B'.repeat(32)),
  ];
  receiver.close();
  expect([statuses, shipped]).toEqual([[204, 204, 400], ['a']]);
});
