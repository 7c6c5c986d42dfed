import { tmpdir } from 'node:os';
import { fileURLToPath } from 'node:url';
import { Child } from '../../support/child.js';
import { ADMIN_TOKEN } from '../../support/instance.js';
import { freePort } from '../../support/ports.js';

const MAIN = fileURLToPath(new URL('../../../dist/main.js', import.meta.url));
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
