import { setTimeout as sleep } from 'node:timers/promises';
import { connectRedis, whenReady } from '../../src/backends/redis/connection.js';
import { parseRedisUrl } from '../../src/backends/redis/redis-url.js';
import { FaultProxy } from '../support/proxy.js';
import { RedisServer } from '../support/redis-server.js';
import { until } from '../support/until.js';

test('a connection is dropped when it owes a reply and is silent, even in its handshake, and not when idle', async () => {
  const redis = await RedisServer.start();
  const proxy = await FaultProxy.start(redis.port);
  const errors: string[] = [];
  const onError = ({ message }: Error) => errors.push(message);
  const client = connectRedis(parseRedisUrl(proxy.redisUrl), { silenceMs: 400, onError });
  try {
    await whenReady(client, 30_000);
    const id = await client.client('ID');
    await sleep(600);
    expect(await client.client('ID')).toBe(id);

    proxy.onRequest = () => 'swallow';
    await expect(client.ping()).rejects.toThrow();
    await until(
      'the next handshake to be given up too',
      () => errors.filter((e) => /silent/.test(e)).length > 1,
    );
    proxy.heal();
    expect(await until('a new connection', () => client.client('ID'))).not.toBe(id);
  } finally {
    client.disconnect();
    await proxy.stop();
    await redis.stop();
  }
});
