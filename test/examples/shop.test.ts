import { once } from 'node:events';
import { Webhook } from 'standardwebhooks';
import { Shop, type Payment } from '../../examples/shop/shop.js';
import { site } from '../../examples/shop/site.js';
import { ADMIN_TOKEN, Instance } from '../support/instance.js';
import { freePort } from '../support/ports.js';
import { JWT_SECRET } from '../support/shop.js';

const secrets = { ADMIN_TOKEN, BUYER_JWT_SECRET: JWT_SECRET, WEBHOOK_SECRET: `whsec_${'A'.repeat(32)}` };

let app: Instance;
let shop: Shop;
let done: string[];

beforeAll(async () => {
  app = await Instance.start({ STORE_URL: 'memory:' });
  shop = new Shop(
    { ...secrets, SECKILL_URL: app.url },
    { ship: ({ id }) => done.push(`ship ${id}`), returnPayment: ({ id }) => done.push(`return ${id}`) },
  );
  await shop.sale.createProduct('hat', { stock: 9, holdSeconds: 600, price: 500, currency: 'EUR' });
});
beforeEach(() => void (done = []));
afterAll(() => app?.stop());

async function payment(id: string): Promise<Payment> {
  const { order } = await shop.sale.purchase({ productId: 'hat' });
  return { id, productId: 'hat', orderId: order.id, amount: 500 };
}

test('a payment that is reported again after its refund is not returned a second time', async () => {
  const first = await payment('first');
  await shop.paid(first);
  await shop.sale.refund('hat', first.orderId);
  await shop.paid(first);
  expect(done).toEqual([]);
});

test('a second, a late and a short payment are each returned once', async () => {
  const [taken, late, short] = [await payment('taken'), await payment('late'), await payment('short')];
  await shop.sale.cancel('hat', late.orderId);
  for (const each of [taken, { ...taken, id: 'second' }, late, { ...short, amount: 499 }]) {
    await Promise.all([shop.paid(each), shop.paid(each)]);
    await shop.paid(each);
  }
  expect(done).toEqual(['return second', 'return late', 'return short']);
});

test('it ships once for a repeated event, and never for one with a wrong signature', async () => {
  const port = await freePort();
  const server = site(shop, [app.url]).listen(port, '127.0.0.1');
  await once(server, 'listening');
  const deliver = async (id: string, secret: string) => {
    const [body, now] = [JSON.stringify({ id, type: 'order.confirmed', order: { id } }), new Date()];
    const headers = {
      'webhook-id': id,
      'webhook-timestamp': `${Math.floor(now.getTime() / 1000)}`,
      'webhook-signature': new Webhook(secret).sign(id, now, body),
    };
    return (await fetch(`http://127.0.0.1:${port}/webhook`, { method: 'POST', body, headers })).status;
  };
  const statuses = [
    await deliver('a', secrets.WEBHOOK_SECRET),
    await deliver('a', secrets.WEBHOOK_SECRET),
    await deliver('b', 'B'.repeat(32)),
  ];
  server.close();
  expect([statuses, done]).toEqual([[204, 204, 400], ['ship a']]);
});
