import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { config } from 'dotenv';
import type { OrderView } from 'nest-seckill/client';
import { Shop } from './shop.js';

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
const shipped = once(receiver, 'ship') as Promise<[OrderView]>;
await once(receiver.listen(Number(new URL(setting('WEBHOOK_URL')).port), '127.0.0.1'), 'listening');

async function buy(buyerId: string): Promise<OrderView> {
  const order = await shop.buy(await shop.tokenFor(buyerId), productId);
  console.log(`${buyerId} holds a pair until ${order.expiresAt}`);
  return order;
}

await shop.sale.createProduct(productId, { stock: 2, perBuyerLimit: 1, holdSeconds: 600 });
console.log(`ann pays in time: ${await shop.paid(await buy('ann'), 'payment-1')} the payment`);

// A short hold, so that the example need not wait ten minutes.
await shop.sale.updateProduct(productId, { holdSeconds: 1 });
const late = await buy('bo');
await sleep(1100);
console.log(`bo pays late: ${await shop.paid(late, 'payment-2')} the payment`);

const [order] = await shipped;
console.log(`a verified webhook says: ship ${order.quantity} to ${order.buyerId}`);
receiver.close();
receiver.closeAllConnections();
