import { fileURLToPath } from 'node:url';
import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { localUrl } from '../shop-client.js';
import { FOLDER } from './folder.js';
import { TetheredProcess } from './tethered-process.js';
import { commandLine } from '../wording.js';

const MAIN = fileURLToPath(new URL('../../main.js', import.meta.url));
const READY_WITHIN_MS = 30_000;
const PROBE_TIMEOUT_MS = 2000;

/** One process of the service. Its log goes to the demo's terminal. */
export class DemoInstance {
  readonly url: string;
  readonly process: TetheredProcess;

  constructor(port: number, env: Record<string, string>, usesServers: boolean) {
    this.url = localUrl(env.HOST, port);
    this.process = new TetheredProcess([process.execPath, MAIN], {
      // Without a server of the user's, it runs away from .env, which may name one that it must not use.
      cwd: usesServers ? undefined : FOLDER,
      env: { ...env, PORT: `${port}`, INSTANCE_NAME: `${env.INSTANCE_NAME ?? 'demo'}:${port}` },
    });
  }

  async ready(signal: AbortSignal): Promise<void> {
    if (await this.process.started(() => this.canSell(), signal, READY_WITHIN_MS)) return;
    throw new Error(
      this.process.running
        ? `${this.url} was not ready within ${READY_WITHIN_MS / 1000} s. Check the servers that ` +
            'STORE_URL, REDIS_URL and LOCK_URL name, or unset them to let the demo run its own.'
        : `${this.url} did not start. Mend what it says above, then try again.`,
    );
  }

  private canSell(): Promise<boolean> {
    const signal = AbortSignal.timeout(PROBE_TIMEOUT_MS);
    return fetch(`${this.url}/health/ready`, { method: 'HEAD', signal }).then(
      (response) => response.ok,
      () => false,
    );
  }
}

async function tryPort(port: number, host: string): Promise<number> {
  const server = createServer((socket) => socket.destroy()).listen(port, host);
  await once(server, 'listening');
  const address = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return address.port;
}

export const anyFreePort = (): Promise<number> => tryPort(0, '127.0.0.1');

export async function requireFreePorts(ports: number[], host: string): Promise<void> {
  for (const port of ports) {
    await tryPort(port, host).catch(({ code }: NodeJS.ErrnoException) => {
      const example = commandLine('demo', '--ports', ports.includes(9888) ? '7888,7889' : '9888,9889');
      throw new Error(
        code === 'EADDRINUSE'
          ? `Port ${port} is in use. Stop what is listening there, or choose other ports: ${example}`
          : `Cannot listen on ${host}:${port} (${code}). Check HOST, or choose other ports: ${example}`,
      );
    });
  }
}
