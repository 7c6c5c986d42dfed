import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { config } from 'dotenv';
import { Shop, type Order } from './shop.js';

config({ quiet: true });

function setting(name: string): string {
  const value = process.env[name];
  if (value) return value;
  console.error(`Set ${name} to the value that the service has. See examples/shop/README.md.`);
  process.exit(1);
}

const shop = new Shop({
  SECKILL_URL: process.env.SECKILL_URL ?? 'http://127.0.0.1:8888',
  ADMIN_TOKEN: setting('ADMIN_TOKEN'),
  BUYER_JWT_SECRET: setting('BUYER_JWT_SECRET'),
  WEBHOOK_SECRET: setting('WEBHOOK_SECRET'),
});
const productId = `sneakers-${Date.now()}`;

const receiver = shop.receiver((order) => order.productId === productId && receiver.emit('ship', order));
const shipped = once(receiver, 'ship') as Promise<[Order]>;
await once(receiver.listen(Number(new URL(setting('WEBHOOK_URL')).port), '127.0.0.1'), 'listening');

async function buy(buyerId: string): Promise<Order> {
  const { order, detail } = await shop.buy(await shop.tokenFor(buyerId), productId);
  if (!order) throw new Error(`${buyerId} could not buy: ${detail}`);
  console.log(`${buyerId} holds a pair until ${order.expiresAt}`);
  return order;
}

const made = await shop.call('PUT', `/products/${productId}`, {
  stock: 2,
  perBuyerLimit: 1,
  holdSeconds: 600,
});
if (made.code) throw new Error(`Could not make the product: ${made.detail}`);
console.log(`ann pays in time: ${await shop.paid(await buy('ann'), 'payment-1')} the payment`);

// A short hold, so that the example need not wait ten minutes.
await shop.call('PATCH', `/products/${productId}`, { holdSeconds: 1 });
const late = await buy('bo');
await sleep(1100);
console.log(`bo pays late: ${await shop.paid(late, 'payment-2')} the payment`);

const [order] = await shipped;
console.log(`a verified webhook says: ship ${order.quantity} to ${order.buyerId}`);
receiver.close();
receiver.closeAllConnections();
