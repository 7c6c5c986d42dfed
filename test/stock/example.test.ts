import { fileURLToPath } from 'node:url';
import { Child } from '../support/child.js';
import { Instance } from '../support/instance.js';
import { freePort } from '../support/ports.js';
import { RedisServer } from '../support/redis-server.js';
import { crowd, tally } from '../support/shop.js';

const MAIN = fileURLToPath(new URL('../../examples/embedded/main.js', import.meta.url));

let redis: RedisServer;
let standalone: Instance;
let example: Child;
let origin: string;

beforeAll(async () => {
  redis = await RedisServer.start();
  const port = await freePort();
  origin = `http://127.0.0.1:${port}`;
  example = new Child(process.execPath, ['--import', 'tsx', MAIN], {
    env: { STORE_URL: redis.url, PORT: `${port}` },
  });
  [standalone] = await Promise.all([Instance.start({ REDIS_URL: redis.url }), example.printed(/Selling at/)]);
});
afterAll(() => Promise.all([example.kill(), standalone.stop(), redis.stop()]));

async function buy(productId: string, user: string, key = 'k') {
  const headers = { 'x-user': user, 'idempotency-key': key };
  const response = await fetch(`${origin}/drops/${productId}/orders`, { method: 'POST', headers });
  return { status: response.status, headers: response.headers, body: (await response.json()) as any };
}

test('the embedded example sells behind its own guard, and answers refusals through its own filter', async () => {
  const answers = [
    await buy('shoe', ''),
    await buy('shoe', 'ann'),
    await buy('shoe', 'ann', 'again'),
    await buy('hat', 'ann'),
  ];
  expect(answers.map(({ status, body }) => [status, body.code])).toEqual([
    [401, undefined],
    [201, undefined],
    [409, 'limit_reached'],
    [404, 'unknown_product'],
  ]);
  expect(await (await fetch(`${origin}/drops/shoe`)).json()).toMatchObject({ available: 1, sold: 1 });
});

test('it shares stock, limits and idempotency keys with a standalone instance', async () => {
  await standalone.shop('PUT', '/products/shared', { stock: 60, perBuyerLimit: 1 });
  const pairs = await crowd(100, 20, (i) =>
    Promise.all([
      buy('shared', `u${i}`),
      standalone.shop('POST', '/seckill', { productId: 'shared', buyerId: `u${i}` }, { key: 'k' }),
    ]),
  );
  expect(tally(pairs.flat())).toEqual({ 201: 120, sold_out: 80 });
  for (const [here, there] of pairs)
    expect(here.status === 201 ? here.body : undefined).toEqual(there.body.order);
  const { body } = await standalone.shop('GET', '/products/shared/audit');
  expect(body).toMatchObject({ ok: true, checked: { orders: 60 } });
});
