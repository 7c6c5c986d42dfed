import { once } from 'node:events';
import { request, type IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { ADMIN_TOKEN, Instance } from '../support/instance.js';
import { RedisServer } from '../support/redis-server.js';
import { releasedBuild } from '../support/released.js';

/** Unlike fetch, this sends the path as it is written. */
async function call({ port }: Instance, method: string, path: string, body?: string) {
  const headers = { authorization: `Bearer ${ADMIN_TOKEN}` };
  const sent = request({ host: '127.0.0.1', port, method, path, headers, agent: false }).end(body);
  const [response] = (await once(sent, 'response')) as [IncomingMessage];
  return { status: response.statusCode, text: await text(response) };
}

test('a product that the release let be named .. can still be sold, read and deleted', async () => {
  const main = await releasedBuild();
  const redis = await RedisServer.start();
  const env = { REDIS_URL: redis.url };
  const [released, current] = await Promise.all([Instance.start(env, main), Instance.start(env)]);
  try {
    expect((await call(released, 'PUT', '/products/..', '{"stock":2}')).status).toBe(201);
    expect((await current.buy({ productId: '..' })).status).toBe(201);
    expect(JSON.parse((await call(current, 'GET', '/products/..')).text)).toMatchObject({
      id: '..',
      sold: 1,
    });
    expect((await call(current, 'DELETE', '/products/..?force=true')).status).toBe(204);
  } finally {
    await Promise.all([released.stop(), current.stop(), redis.stop()]);
  }
}, 300_000);
