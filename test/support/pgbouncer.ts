import { chmod, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { postgresAccount } from '../../src/cli/demo/own-postgres.js';
import { Child } from './child.js';
import { freePort } from './ports.js';
import type { PostgresServer } from './postgres-server.js';

/** PgBouncer in transaction mode. It has few server connections, so every client keeps meeting another's. */
export async function startPgBouncer(server: PostgresServer) {
  const [port, folder] = [await freePort(), await mkdtemp(join(tmpdir(), 'seckill-pgbouncer-'))];
  const file = join(folder, 'pgbouncer.ini');
  const lines = [
    '[databases]',
    `postgres = host=127.0.0.1 port=${server.port} user=postgres`,
    '[pgbouncer]',
    'listen_addr = 127.0.0.1',
    `listen_port = ${port}`,
    'unix_socket_dir =',
    'auth_type = any',
    'pool_mode = transaction',
    'default_pool_size = 4',
    'server_round_robin = 1',
  ];
  await writeFile(file, lines.join('\n'), { mode: 0o644 });
  await chmod(folder, 0o755);
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  const child = new Child('pgbouncer', [file], { ...postgresAccount(), cwd: folder, env });
  await child.printed(/process up/).finally(() => rm(folder, { recursive: true }));
  return { port, url: `postgres://postgres@127.0.0.1:${port}/postgres`, stop: () => child.kill() };
}
