import { chmod, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Child } from './child.js';
import { freePort } from './ports.js';
import { until } from './until.js';

const CONFIGURATION = new URL('../../deploy/nginx.conf', import.meta.url);

/** A real nginx that runs deploy/nginx.conf, with loopback ports in place of Compose's addresses. */
export class Nginx {
  private constructor(
    readonly port: number,
    readonly child: Child,
    private readonly folder: string,
  ) {}

  /** It runs as one process, unless a crowd needs the open files of all the configured `workers`. */
  static async start(firstPort: number, secondPort: number, { workers = false } = {}) {
    const port = await freePort();
    const folder = await mkdtemp(join(tmpdir(), 'seckill-nginx-'));
    // Started by root, the workers run as nobody, and must reach the cache.
    await chmod(folder, 0o755);
    const scratchPaths = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
      (name) => `${name}_temp_path ${name};`,
    );
    const text = (await readFile(CONFIGURATION, 'utf8'))
      .replaceAll('app-1:8888', `127.0.0.1:${firstPort}`)
      .replaceAll('app-2:8888', `127.0.0.1:${secondPort}`)
      .replace('/var/cache/seckill', 'cache')
      .replace('listen 8080', `listen 127.0.0.1:${port}`)
      .replace(/worker_processes \d+/, (configured) => (workers ? configured : 'worker_processes 1'))
      .replace('http {', `http { ${scratchPaths.join(' ')}`);
    await writeFile(join(folder, 'nginx.conf'), text);

    const settings = `daemon off; master_process ${workers ? 'on' : 'off'}; pid nginx.pid;`;
    const child = new Child('nginx', ['-p', folder, '-c', 'nginx.conf', '-e', 'stderr', '-g', settings], {
      env: { PATH: `${process.env.PATH}:/usr/sbin` },
      detached: workers,
    });
    // Workers would outlive a master that is killed alone.
    if (workers)
      process.prependListener('exit', () => child.alive && process.kill(-child.process.pid!, 'SIGKILL'));
    const nginx = new Nginx(port, child, folder);
    await until('nginx to listen', async () => !child.alive || (await fetch(`${nginx.url}/health/live`)));
    if (!child.alive) throw new Error(`nginx exited:\n${child.output}`);
    return nginx;
  }

  get url() {
    return `http://127.0.0.1:${this.port}`;
  }

  async stop() {
    await this.child.kill('SIGTERM');
    await rm(this.folder, { recursive: true, force: true });
  }
}
