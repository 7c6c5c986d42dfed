import { once } from 'node:events';
import { createServer } from 'node:http';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { ADMIN_TOKEN, Instance } from '../../support/instance.js';
import { freePort } from '../../support/ports.js';
import { RedisServer } from '../../support/redis-server.js';
import { buyerToken, JWT_SECRET } from '../../support/shop.js';
import { until } from '../../support/until.js';
import { SECRET, WebhookReceiver } from '../../support/webhook-receiver.js';

const keyServer = createServer();
let redis: RedisServer;
let receiver: WebhookReceiver;
let publishedKeyToken: string;
let apps: Record<'no tokens' | 'a secret' | 'published keys', Instance>;
/** Every command that the instances sent, or that their scripts ran, before they were ready. */
const commands: string[][] = [];

beforeAll(async () => {
  [redis, receiver] = await Promise.all([RedisServer.start(), WebhookReceiver.start()]);
  const { publicKey, privateKey } = await generateKeyPair('ES256');
  const keys = JSON.stringify({ keys: [await exportJWK(publicKey)] });
  const port = await freePort();
  await once(
    keyServer.on('request', (_, response) => response.end(keys)).listen(port, '127.0.0.1'),
    'listening',
  );
  publishedKeyToken = await new SignJWT({ sub: 'ann', iss: 'shop', aud: 'sale', exp: 4e9 })
    .setProtectedHeader({ alg: 'ES256' })
    .sign(privateKey);

  const monitor = await redis.client.monitor();
  monitor.on('monitor', (_, args: string[]) => commands.push(args));
  const start = (env: object) =>
    Instance.start({
      REDIS_URL: redis.url,
      WARM_UP: 'true',
      LOG_LEVEL: 'trace',
      RATE_LIMIT_PER_MINUTE: '2',
      WEBHOOK_URL: receiver.url,
      WEBHOOK_SECRET: SECRET,
      ...env,
    });
  const [open, withSecret, withKeys] = await Promise.all([
    start({}),
    start({ BUYER_JWT_SECRET: JWT_SECRET }),
    start({
      BUYER_JWKS_URL: `http://127.0.0.1:${port}`,
      BUYER_JWT_ISSUER: 'shop',
      BUYER_JWT_AUDIENCE: 'sale',
    }),
  ]);
  apps = { 'no tokens': open, 'a secret': withSecret, 'published keys': withKeys };
  monitor.disconnect();
});
afterAll(async () => {
  await receiver?.stop();
  keyServer.close().closeAllConnections();
  await Promise.all([...Object.values(apps ?? {}), redis].map((server) => server?.stop()));
});

describe('the warm-up leaves no trace', () => {
  test('in the store or the lock, which never hear of it', async () => {
    expect(commands.length).toBeGreaterThan(0);
    expect(commands.flat().filter((argument) => argument.includes('warm-up'))).toEqual([]);
    expect(await redis.client.keys('*rate*')).toEqual([]);
    expect((await apps['no tokens'].shop('GET', '/products')).body.items).toEqual([]);
  });

  test('in the metrics or the heartbeats', async () => {
    for (const app of Object.values(apps)) {
      const lines: string[] = (await app.shop('GET', '/metrics')).body.split('\n');
      const ofSales = lines.filter((line) =>
        /^seckill_(orders|batch|lock|.*route="\/(seckill|products\/))/.test(line),
      );
      expect(ofSales.length).toBeGreaterThan(10);
      expect(ofSales.filter((line) => !line.endsWith(' 0'))).toEqual([]);
    }
    const beats = commands.flat().filter((argument) => argument.includes('"refusals"'));
    expect(beats.length).toBeGreaterThan(0);
    for (const beat of beats) expect(beat).toContain('"orders":0,"refusals":0,"failures":0,"locks":0');
  });

  test('in the webhooks, or in the log beyond one line', () => {
    for (const { child } of Object.values(apps)) {
      expect(child.output).toMatch(/Warmed up with [1-9]\d* orders/);
      expect(child.output).not.toMatch(/warm-up|sold_out/);
    }
    expect(receiver.deliveries).toEqual([]);
  });
});

test.each([
  ['no tokens', (): undefined => undefined],
  ['a secret', () => buyerToken('bob')],
  ['published keys', () => publishedKeyToken],
] as const)(
  'afterwards, with %s, the real store, keys, limits, logs and metrics are in use',
  async (name, tokenOf) => {
    const [app, token, productId] = [apps[name], await tokenOf(), name.replace(' ', '-')];
    await app.call('PUT', `/products/${productId}`, { token: ADMIN_TOKEN, body: { stock: 1 } });
    const buy = async () => (await app.buy({ productId }, { token })).status;
    expect([await buy(), await buy(), await buy()]).toEqual([201, 409, 429]);

    expect(await redis.client.hlen(`seckill:{${productId}}:orders`)).toBe(1);
    expect((await app.shop('GET', '/metrics')).body).toMatch(/route="\/seckill",code="sold_out"} 1\n/);
    await app.child.printed(/sold_out/);
    await until('its webhooks', () => receiver.accepted(productId).length === 2);
  },
);
