// The built service under OpenTelemetry's Node agent and under PM2, both installed from npm.
import { once } from 'node:events';
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, get } from 'node:http';
import { join, resolve } from 'node:path';
import { json } from 'node:stream/consumers';
import { Child } from '../support/child.js';
import { ADMIN_TOKEN, Instance } from '../support/instance.js';
import { freePort } from '../support/ports.js';
import { RedisServer } from '../support/redis-server.js';
import { finished, scratchFolder, startSeckill } from '../support/seckill-command.js';
import { until } from '../support/until.js';
import { install } from './project.js';

const scratch = scratchFolder();
const tools = join(scratch, 'tools');
let redis: RedisServer;

beforeAll(async () => {
  await install(tools, 'pm2@7', '@opentelemetry/api@1', '@opentelemetry/auto-instrumentations-node@0.81');
  redis = await RedisServer.start();
}, 600_000);
afterAll(async () => {
  await redis?.stop();
  rmSync(scratch, { recursive: true });
});

test("OpenTelemetry's agent sees the real traffic, and only that", async () => {
  const spans: { name: string; traceId: string; kind: number }[] = [];
  const collector = createServer((request, response) => {
    void json(request).then((body: any) => {
      for (const { scopeSpans } of body.resourceSpans)
        spans.push(...scopeSpans.flatMap((scope: any) => scope.spans));
      response.end('{}');
    });
  });
  const [collectorPort, metricsPort] = [await freePort(), await freePort()];
  await once(collector.listen(collectorPort, '127.0.0.1'), 'listening');
  const app = await Instance.start({
    STORE_URL: redis.url,
    WARM_UP: '',
    NODE_OPTIONS: `--require ${tools}/node_modules/@opentelemetry/auto-instrumentations-node/build/src/register.js`,
    // The detectors would call the metadata addresses of every cloud.
    OTEL_NODE_RESOURCE_DETECTORS: 'none',
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${collectorPort}`,
    OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
    OTEL_LOGS_EXPORTER: 'none',
    OTEL_METRICS_EXPORTER: 'prometheus',
    OTEL_EXPORTER_PROMETHEUS_HOST: '127.0.0.1',
    OTEL_EXPORTER_PROMETHEUS_PORT: `${metricsPort}`,
  });
  try {
    await app.shop('PUT', '/products/watched', { stock: 100 });
    // They come together, so that they wait in the same queues.
    await Promise.all(Array.from({ length: 40 }, () => app.buy({ productId: 'watched' })));
    const metrics = await (await fetch(`http://127.0.0.1:${metricsPort}/metrics`)).text();
    expect(metrics.match(/^http_server.*_count.*/gm)?.join('\n')).toMatch(
      /^http_server_\w*duration\w*_count\{.*http_route="\/seckill".*\} 40$/m,
    );
    expect(await app.child.kill('SIGTERM')).toBe(0);

    const SERVER = 2;
    const purchases = spans.filter(({ name, kind }) => kind === SERVER && name.startsWith('POST'));
    expect(purchases.map(({ name }) => name)).toEqual(Array(40).fill('POST /seckill'));
    const handlers = spans.filter(({ name }) => name === 'request handler - /seckill');
    const tracesOf = (some: typeof spans) => new Set(some.map(({ traceId }) => traceId));
    expect(tracesOf(handlers)).toEqual(tracesOf(purchases));
    expect(JSON.stringify(spans)).not.toContain('warm-up');
  } finally {
    await app.stop();
    collector.close().closeAllConnections();
  }
}, 120_000);

test('PM2 reloads with no failed request, lets the old workers finish, and has their logs', async () => {
  const [port, home] = [await freePort(), join(scratch, 'pm2')];
  const url = `http://127.0.0.1:${port}`;
  // The delay is longer than PM2 would wait by default.
  const settings = { PORT: port, ADMIN_TOKEN, STORE_URL: redis.url, SHUTDOWN_DELAY_MS: 2000 };
  writeFileSync(
    join(scratch, '.env'),
    Object.entries(settings)
      .map((pair) => pair.join('='))
      .join('\n'),
  );
  // The last two keep PM2 from calling its makers.
  const env = {
    PATH: process.env.PATH,
    PM2_HOME: home,
    PM2_DISCRETE_MODE: '1',
    PM2_DISABLE_VERSION_CHECK: '1',
  };
  const pm2 = (...args: string[]) =>
    new Child(join(tools, 'node_modules/.bin/pm2'), args, { cwd: scratch, env });
  const logged = (text: string) => {
    const logs = readdirSync(join(home, 'logs')).map((name) =>
      readFileSync(join(home, 'logs', name), 'utf8'),
    );
    return logs.join('').split(text).length - 1;
  };
  const statusOnNewConnection = () =>
    new Promise((done) => {
      const request = get(`${url}/health/live`, { agent: false }, (reply) => done(reply.resume().statusCode));
      request.on('error', ({ message }) => done(message));
    });

  const daemon = pm2('start', resolve('deploy/pm2.config.cjs'), '--no-daemon');
  try {
    await until('both workers', () => logged('Listening on') === 2, 120_000);
    const load = startSeckill(['load', url, '--token', ADMIN_TOKEN, '-c', '10', '-d', '200', '--json']);
    const reload = pm2('reload', 'seckill');
    const statuses = new Set();
    while (reload.alive) statuses.add(await statusOnNewConnection());
    await load.kill('SIGINT');

    expect(await finished(reload)).toMatchObject({ code: 0 });
    expect([...statuses]).toEqual([200]);
    const { ok, answers } = JSON.parse(load.stdout);
    expect([ok, answers]).toEqual([true, { ordered: expect.any(Number), in_flight_at_end: 10 }]);
    expect(['Warmed up', 'Listening on', 'Shutting down'].map(logged)).toEqual([4, 4, 2]);
    expect(new Set(daemon.output.match(/exited with code \S+/g))).toEqual(new Set(['exited with code [0]']));
    expect(daemon.output).not.toContain('SIGKILL');
  } finally {
    await daemon.kill('SIGINT');
  }
}, 300_000);
