import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { fileURLToPath } from 'node:url';
import { Child } from '../support/child.js';
import { ADMIN_TOKEN, Instance } from '../support/instance.js';
import { freePort } from '../support/ports.js';

const MAIN = fileURLToPath(new URL('../../dist/main.js', import.meta.url));
const MANAGER = `
  const cluster = require('node:cluster');
  cluster.setupPrimary({ exec: ${JSON.stringify(MAIN)}, execArgv: [] });
  const workers = [cluster.fork(), cluster.fork()];
  cluster.on('listening', (_, { port }) => console.log('shared', port));
  cluster.on('exit', (_, code) => code && process.exit(code));
  process.on('SIGTERM', () => workers.forEach((worker) => worker.process.kill('SIGKILL')));`;

test('workers of node:cluster, as PM2 starts them, share their port but not that of their warm-up', async () => {
  const port = await freePort();
  const env = { PORT: `${port}`, ADMIN_TOKEN, STORE_URL: 'memory:' };
  const manager = new Child(process.execPath, ['-e', MANAGER], { env, cwd: tmpdir() });
  try {
    await manager.printed(new RegExp(`(shared ${port}\\n.*){2}`, 's'), 30_000);
    expect(manager.output.match(/^shared/gm)).toHaveLength(2);
    expect((await fetch(`http://127.0.0.1:${port}/health/ready`)).status).toBe(200);
  } finally {
    await manager.kill('SIGTERM');
  }
});

test('it handles a SIGTERM during start-up itself, as process 1 of a container must', async () => {
  const silentStore = createServer().listen(0, '127.0.0.1');
  await once(silentStore, 'listening');
  const { port } = silentStore.address() as AddressInfo;
  const { child } = await Instance.spawn({ STORE_URL: `redis://127.0.0.1:${port}` });
  await once(silentStore, 'connection');
  const code = await child.kill('SIGTERM');
  silentStore.close();
  expect([code, child.output]).toEqual([0, expect.not.stringContaining('Listening')]);
});

test.each([
  ['wraps the server', "import{Server}from'node:http';Server.prototype.emit=Server.prototype.emit"],
  [
    'listens to a channel',
    "import{subscribe}from'node:diagnostics_channel';subscribe('http.server.request.start',Object)",
  ],
])('it skips the warm-up under a monitoring agent that %s', async (_, agent) => {
  const NODE_OPTIONS = `--import data:text/javascript,${agent}`;
  const instance = await Instance.start({ STORE_URL: 'memory:', WARM_UP: '', NODE_OPTIONS });
  await instance.stop();
  expect(instance.child.output).toContain('The warm-up is skipped');
});
