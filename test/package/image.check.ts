// Replays the Dockerfile with no container engine. Each stage is a folder that has only what the stage copies.
import { once } from 'node:events';
import { mkdirSync, readFileSync, rmSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { Child } from '../support/child.js';
import { ADMIN_TOKEN } from '../support/instance.js';
import { freePort } from '../support/ports.js';
import { RedisServer } from '../support/redis-server.js';
import { finished, scratchFolder } from '../support/seckill-command.js';
import { env as hostEnv, run } from './project.js';

const scratch = scratchFolder();
const context = join(scratch, 'context');
const image = {
  root: '',
  workdir: '',
  user: '',
  env: {} as Record<string, string>,
  command: [''],
  healthCheck: [''],
};
const running: Child[] = [];

const shell = (cwd: string, script: string) => run(cwd, 'sh', '-ec', `umask 022; ${script}`);
const linesOf = (file: string) =>
  readFileSync(file, 'utf8')
    .replaceAll('\\\n', '')
    .split('\n')
    .filter((line) => /^[^#]/.test(line));

/** What .dockerignore lets through, as a clone made under umask 027 has it. */
async function makeContext() {
  const [everything, ...exceptions] = linesOf('.dockerignore');
  expect([everything, ...exceptions.filter((line) => !line.startsWith('!'))]).toEqual(['*']);
  const paths = exceptions.map((line) => line.slice(1)).join(' ');
  await shell('.', `mkdir ${context}; cp -R --parents ${paths} ${context}; chmod -R o-rwx ${context}`);
}

async function replay(line: string) {
  const [instruction, ...words] = line.split(/ +/);
  const jsonArguments = () => JSON.parse(line.slice(line.indexOf('[')));
  switch (instruction) {
    case 'FROM':
      image.root = join(scratch, words[2] ?? 'final');
      return mkdirSync(join(image.root, 'usr/local/bin'), { recursive: true, mode: 0o755 });
    case 'WORKDIR':
      image.workdir = join(image.root, words[0]!);
      return mkdirSync(image.workdir, { mode: 0o755 });
    case 'COPY': {
      const stage = words[0]!.startsWith('--from=') ? words.shift()!.slice('--from='.length) : 'context';
      const [target, sources] = [words.pop(), words.map((source) => join(scratch, stage, source))];
      return shell(image.workdir, `cp -a ${sources.join(' ')} ${target}`);
    }
    case 'RUN':
      return shell(image.workdir, words.map((word) => word.replace(/^\//, `${image.root}/`)).join(' '));
    case 'ENV':
      return Object.assign(image.env, Object.fromEntries(words.map((word) => word.split('='))));
    case 'USER':
      return (image.user = words[0]!);
    case 'HEALTHCHECK':
      return (image.healthCheck = jsonArguments());
    case 'CMD':
      return (image.command = jsonArguments());
    default:
      expect(instruction).toBe('EXPOSE');
  }
}

function exec([command, ...args]: string[], env: object) {
  const all = { PATH: hostEnv.PATH, ...image.env, HOST: '127.0.0.1', ADMIN_TOKEN, ...env };
  running.push(new Child(command!, args, { cwd: image.workdir, env: all }));
  return running.at(-1)!;
}

/** Runs the image's command as process 1 of a namespace of its own. `stop` gives its exit code. */
function startContainer(env: object) {
  const child = exec(['unshare', '--map-root-user', '--pid', '--kill-child', ...image.command], env);
  const stop = () => {
    const { pid } = child.process;
    const inner = Number.parseInt(readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8'));
    expect(readFileSync(`/proc/${inner}/status`, 'utf8')).toMatch(/^NSpid:.*\t1$/m);
    process.kill(inner, 'SIGTERM');
    return child.exited;
  };
  return { child, stop };
}

beforeAll(async () => {
  await makeContext();
  for (const line of linesOf('Dockerfile')) await replay(line);
}, 900_000);
afterAll(async () => {
  await Promise.all(running.map((child) => child.kill()));
  rmSync(scratch, { recursive: true });
});

test('its user is a number that is not root, and can read every file', async () => {
  expect(image.user).toMatch(/^[1-9]\d*(:\d+)?$/);
  expect(await shell(image.workdir, 'find . ! -perm -o+r -o -type d ! -perm -o+x')).toBe('');
});

test('as process 1 it sells, serves its pages, passes its health check and stops', async () => {
  const [redis, PORT] = [await RedisServer.start(), `${await freePort()}`];
  try {
    const { child, stop } = startContainer({ STORE_URL: redis.url, PORT });
    await child.printed(/Warmed up[^]*Listening/);
    expect(await finished(exec(image.healthCheck, { PORT }))).toMatchObject({ code: 0 });
    for (const page of ['dashboard', 'dashboard/main.js', 'dashboard/main.css', 'docs'])
      expect((await fetch(`http://127.0.0.1:${PORT}/${page}`)).status).toBe(200);
    const load = exec([join(image.root, 'usr/local/bin/seckill'), 'load', '--requests', '100'], { PORT });
    expect(await finished(load)).toMatchObject({ code: 0, stdout: expect.stringContaining('PASS') });
    expect(await stop()).toBe(0);
    expect(await finished(exec(image.healthCheck, { PORT }))).toMatchObject({ code: 1 });
  } finally {
    await redis.stop();
  }
});

test('as process 1 it stops at a SIGTERM during start-up', async () => {
  const silentStore = createServer().listen(0, '127.0.0.1').unref();
  await once(silentStore, 'listening');
  const STORE_URL = `redis://127.0.0.1:${(silentStore.address() as AddressInfo).port}`;
  const { child, stop } = startContainer({ STORE_URL, PORT: `${await freePort()}` });
  await once(silentStore, 'connection');
  expect([await stop(), child.output]).toEqual([0, expect.not.stringContaining('Listening')]);
  silentStore.close();
});

test.each(['pg', 'node-zookeeper-client'])('it keeps the optional %s', async (name) => {
  expect(await finished(exec(['node', '-e', `require('${name}')`], {}))).toMatchObject({ code: 0 });
});
