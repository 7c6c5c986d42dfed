import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { commandLine } from '../installation.js';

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
