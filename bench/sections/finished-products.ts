import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { ADMIN_TOKEN } from '../../test/support/instance.js';
import { RedisServer } from '../../test/support/redis-server.js';
import { until } from '../../test/support/until.js';
import { SECRET as WEBHOOK_SECRET, WebhookReceiver } from '../../test/support/webhook-receiver.js';
import { figure, printTable, spread } from '../measure/figures.js';
import { fire, post } from '../measure/load.js';
import type { Plan } from '../measure/rounds.js';
import { withServers, type Keep } from '../measure/teardown.js';
import { cpuUs } from '../measure/usage.js';
import { Service } from '../sales/service.js';

const CONNECTIONS = 200;
const PATIENCE_MS = 600_000;

interface Event {
  type: string;
  order?: { expiresAt: string };
  at: string;
}

/** What finished products cost a live one: how late its webhooks and expiries come, and the CPU used when idle. */
export async function finishedProducts({ rounds, seconds, finished }: Plan, keep: Keep): Promise<void> {
  const receiver = await keep(WebhookReceiver.start());
  const rows: string[][] = [];
  for (const count of [10, finished]) {
    await withServers(async (keepOne) => {
      const redis = await keepOne(RedisServer.start());
      const env = { WEBHOOK_URL: receiver.url, WEBHOOK_SECRET, WARM_UP: 'false' };
      console.error(`Making ${figure(count)} products`);
      await withServers(async (keepMaker) =>
        makeFinished(await keepMaker(Service.start(redis.url, 1, { WARM_UP: 'false' })), redis, count),
      );

      // A new instance, which knows of the products only what the store tells it.
      const service = await keepOne(Service.start(redis.url, 1, env));
      await sleep(2000);
      const cpu = () => [cpuUs(service.pids), cpuUs([redis.child.process.pid!])];
      const before = cpu();
      await sleep(seconds * 3000);
      const idle = cpu().map((us, i) => figure((us - before[i]!) / (seconds * 3000)));

      const runs = [];
      while (runs.length < rounds) runs.push(await lateness(service, receiver));
      rows.push([figure(count), spread(runs, 'webhookMs'), spread(runs, 'expiryMs'), idle.join(', ')]);
    });
  }
  printTable(
    'A live product among finished ones',
    [
      'Finished products',
      "Webhook's first try, ms late",
      'Expiry, ms late',
      'Idle CPU, ms a second: instance, Redis',
    ],
    rows,
  );
}

/** Products with nothing to sell, whose events have all been delivered. */
async function makeFinished(service: Service, redis: RedisServer, count: number): Promise<void> {
  const connections = Math.min(CONNECTIONS, count);
  const token = `Authorization: Bearer ${ADMIN_TOKEN}\r\n`;
  let answered = 0;
  const statuses = await fire({
    urls: service.urls,
    connections,
    request: (n) => post(`/products/finished${n}`, { stock: 0 }, token).replace('POST', 'PUT'),
    onAnswer: () => ++answered <= count - connections,
  });
  assert.deepEqual([...statuses], [[201, count]]);
  await service.instances[0]!.child.kill('SIGTERM');

  // Really delivering that many products' events would take minutes, so this writes what the deliverer would leave.
  const writes = redis.client.pipeline();
  for (let n = 0; n < count; n++) writes.hset(`seckill:{finished${n}}:product`, 'delivered', 1);
  await writes.exec();
  assert.equal(await redis.client.del('seckill:index:{products}:webhooks'), 1);
}

async function lateness(service: Service, receiver: WebhookReceiver) {
  const productId = await service.create({ stock: 1, holdSeconds: 1 });
  await service.shop('POST', '/seckill', { productId });
  const received = (type: string) =>
    until(
      type,
      () => (receiver.accepted(productId) as Event[]).find((event) => event.type === type),
      PATIENCE_MS,
    );
  const held = await received('order.held');
  const webhookMs = Date.now() - Date.parse(held.at);
  const expired = await received('order.expired');
  return { webhookMs, expiryMs: Date.parse(expired.at) - Date.parse(held.order!.expiresAt) };
}
