import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { SECRET, WebhookReceiver } from '../../test/support/webhook-receiver.js';
import { ADMIN_TOKEN } from '../../test/support/instance.js';
import { RedisServer } from '../../test/support/redis-server.js';
import { until } from '../../test/support/until.js';
import { figure, printTable, spread } from '../measure/figures.js';
import { fire, post } from '../measure/load.js';
import type { Plan } from '../measure/rounds.js';
import { withServers, type Keep } from '../measure/teardown.js';
import { Service } from '../sales/service.js';

const ORDERS = 20_000;
const UNDELIVERED_PRODUCTS = 10_000;
const RECEIVER_MS = 20;
const CONNECTIONS = 200;

/** How soon a rush reaches a receiver that takes 20 ms, and how an old backlog delays a live product. */
export async function webhooks({ rounds }: Plan, keep: Keep): Promise<void> {
  const receiver = await keep(WebhookReceiver.start());
  receiver.reply = () => sleep(RECEIVER_MS, 204);
  const start = async (keepOne: Keep, WEBHOOK_BATCH_SIZE: string) => {
    const env = { WEBHOOK_URL: receiver.url, WEBHOOK_SECRET: SECRET, WEBHOOK_BATCH_SIZE, WARM_UP: 'false' };
    return keepOne(Service.start((await keepOne(RedisServer.start())).url, 1, env));
  };

  const rows: string[][] = [];
  for (const batchSize of ['100', '1000']) {
    await withServers(async (keepOne) => {
      const service = await start(keepOne, batchSize);
      const runs = [];
      while (runs.length < rounds) runs.push(await rush(service, receiver));
      rows.push([batchSize, spread(runs, 'saleS'), spread(runs, 'deliveredS'), spread(runs, 'backlogS')]);
    });
  }
  printTable(
    `${figure(ORDERS)} orders to a receiver that takes ${RECEIVER_MS} ms`,
    ['WEBHOOK_BATCH_SIZE', 'Sold in, s', 'Delivered, s after the first order', 'As a backlog, s'],
    rows,
  );

  const service = await start(keep, '1');
  receiver.reply = ({ events: [{ productId }] }) =>
    sleep(/^finished/.test(productId as string) ? 200 : 0, 204);
  const token = `Authorization: Bearer ${ADMIN_TOKEN}\r\n`;
  await send(service, UNDELIVERED_PRODUCTS, (n) =>
    post(`/products/finished${n}`, { stock: 0 }, token).replace('POST', 'PUT'),
  );
  const runs = [];
  while (runs.length < rounds) {
    const started = performance.now();
    const productId = await service.create({ stock: 1 });
    const first = await until('its webhook', () => receiver.deliveriesOf(productId)[0]);
    runs.push({ ms: first.at - started });
  }
  printTable(
    'A live product behind finished ones that await delivery, at 200 ms each',
    ['Finished products', 'First webhook, ms after its creation'],
    [[figure(UNDELIVERED_PRODUCTS), spread(runs, 'ms')]],
  );
}

async function send(service: Service, count: number, request: (n: number) => string): Promise<void> {
  let answered = 0;
  const onAnswer = () => ++answered <= count - CONNECTIONS;
  const statuses = await fire({ urls: service.urls, connections: CONNECTIONS, request, onAnswer });
  assert.deepEqual([...statuses], [[201, count]]);
}

async function rush(service: Service, receiver: WebhookReceiver) {
  const productId = await service.create({ stock: ORDERS });
  const secondsSince = (start: number) => (performance.now() - start) / 1000;
  const allDelivered = async () => {
    const accepted = await until('every event', () => {
      const events = receiver.accepted(productId);
      return events.length > ORDERS && events;
    });
    assert(
      (accepted as { id: string }[]).every(({ id }, i) => id.startsWith(`e${i + 1}-`)),
      'Events came out of order',
    );
    receiver.deliveries.length = 0;
  };

  const opened = performance.now();
  await send(service, ORDERS, () => post('/seckill', { productId }));
  const saleS = secondsSince(opened);
  await allDelivered();
  const deliveredS = secondsSince(opened);

  await until('the saved cursor', async () => (await service.metric('seckill_webhook_backlog'))[0] === 0);
  const rewound = performance.now();
  await service.shop('PUT', `/products/${productId}/webhook-cursor`, { after: null });
  await allDelivered();
  const backlogS = secondsSince(rewound);
  await service.erase(productId);
  return { saleS, deliveredS, backlogS };
}
