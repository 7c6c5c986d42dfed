import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { Webhook } from 'standardwebhooks';
import { Instance } from '../support/instance.js';
import { Nginx } from '../support/nginx.js';
import { RedisServer } from '../support/redis-server.js';
import { scratchFolder } from '../support/seckill-command.js';
import { buyerToken } from '../support/shop.js';
import { until } from '../support/until.js';

const NAMES = ['ADMIN_TOKEN', 'READ_TOKEN', 'BUYER_JWT_SECRET', 'WEBHOOK_SECRET'] as const;
type Secrets = Record<(typeof NAMES)[number], string>;

const newSecrets = () =>
  Object.fromEntries(NAMES.map((name) => [name, `whsec_${randomBytes(32).toString('base64')}`])) as Secrets;

const folder = scratchFolder();
const stops: (() => unknown)[] = [() => rmSync(folder, { recursive: true })];
afterAll(() => Promise.all(stops.map((stop) => stop())));

/** Writes the files, and returns the variables that name them. */
function mount(current: Secrets, previous?: Secrets) {
  const env: Record<string, string> = { ADMIN_TOKEN: '' };
  for (const name of NAMES) {
    writeFileSync((env[`${name}_FILE`] = join(folder, name)), `${current[name]}\n`);
    writeFileSync((env[`${name}_PREVIOUS_FILE`] = join(folder, `${name}.old`)), previous?.[name] ?? '');
  }
  return env;
}

test('every secret is replaced during a sale, with no failed request or delivery', async () => {
  const [old, fresh] = [newSecrets(), newSecrets()];
  /** What the shop's back end, its staff and its receiver hold. */
  let held = old;
  const failures: string[] = [];
  const delivered = new Set<string>();

  const receiver = createServer((request, response) => {
    void text(request).then(
      (body) => {
        try {
          const { order } = new Webhook(held.WEBHOOK_SECRET).verify(body, request.headers as any) as any;
          if (order) delivered.add(order.id);
        } catch (error) {
          failures.push(`A webhook: ${(error as Error).message}`);
        }
        response.end();
      },
      () => 'The instance stopped in the middle of a delivery.',
    );
  });
  await once(receiver.listen(0, '127.0.0.1'), 'listening');
  const redis = await RedisServer.start();
  stops.push(
    () => receiver.close(),
    () => redis.stop(),
  );
  const WEBHOOK_URL = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}`;
  const env = { REDIS_URL: redis.url, WEBHOOK_URL, SHUTDOWN_DELAY_MS: '0', ...mount(old) };
  const instances = await Promise.all([Instance.start(env), Instance.start(env)]);
  const nginx = await Nginx.start(instances[0].port, instances[1].port);
  stops.push(...[nginx, ...instances].map((server) => () => server.stop()));
  await instances[0].call('PUT', '/products/p', { token: old.ADMIN_TOKEN, body: { stock: 1e6 } });

  const statusesWith = async (secrets: Secrets) => {
    const calls = [
      ['POST', '/seckill?productId=p', await buyerToken('ann', { secret: secrets.BUYER_JWT_SECRET })],
      ['POST', '/seckill?productId=p', secrets.ADMIN_TOKEN],
      ['GET', '/products', secrets.READ_TOKEN],
    ];
    const statuses = calls.map(async ([method, path, token]) => {
      const response = await fetch(nginx.url + path, {
        method,
        headers: { authorization: `Bearer ${token}` },
      });
      await response.text();
      return response.status;
    });
    return (await Promise.all(statuses)).join();
  };
  const restartInTurn = async () => {
    for (const instance of instances) {
      await instance.child.kill('SIGTERM');
      await instance.revive();
    }
  };

  let rounds = 0;
  let going = true;
  const traffic = (async () => {
    for (; going; rounds++) {
      const statuses = await statusesWith(held);
      if (statuses !== '201,201,200') failures.push(statuses);
      await sleep(25);
    }
  })();
  try {
    mount(fresh, old);
    await restartInTurn();
    await instances[0].child.printed(/A previous secret is still in use/);
    expect(instances[0].child.output).not.toContain(old.ADMIN_TOKEN);
    held = fresh;
    const switched = rounds;
    await until('the last request with the old secrets to end', () => rounds > switched);
    mount(fresh);
    await restartInTurn();
  } finally {
    going = false;
    await traffic;
  }

  expect(failures).toEqual([]);
  expect(await statusesWith(old)).toBe('401,401,401');
  expect((await instances[0].call('GET', '/products/p')).body.sold).toBe(2 * rounds);
  await until('every order to be delivered', () => delivered.size === 2 * rounds);
  expect(failures).toEqual([]);
}, 120_000);
