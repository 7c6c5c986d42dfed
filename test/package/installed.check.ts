import { copyFileSync, readdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Child } from '../support/child.js';
import { freePort } from '../support/ports.js';
import { RedisServer } from '../support/redis-server.js';
import { scratchFolder } from '../support/seckill-command.js';
import { env, install, installedIn, run } from './project.js';

const checkout = resolve('.');
const scratch = scratchFolder();
/** A Nest application that adds the tarball, and an empty project that adds the git URL. */
const projects = { tarball: join(scratch, 'tarball'), git: join(scratch, 'git') };
const optionalPeers = { pg: 'postgres', 'node-zookeeper-client': 'zookeeper' };

async function installTarball() {
  const packed = await run(
    checkout,
    'npm',
    'pack',
    '--silent',
    '--ignore-scripts',
    '--pack-destination',
    scratch,
  );
  const nestApp = [
    '@nestjs/common@12',
    '@nestjs/core@12',
    'reflect-metadata',
    'rxjs',
    'typescript@~6.0',
    '@types/node@20',
  ];
  await install(projects.tarball, ...nestApp, join(scratch, packed.trim().split('\n').at(-1)!));
}

beforeAll(
  () => Promise.all([installTarball(), install(projects.git, `git+${pathToFileURL(checkout).href}`)]),
  600_000,
);
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

test.each(Object.entries(projects))('from %s, the demo runs and load passes', async (_, cwd) => {
  const ports = [await freePort(), await freePort()];
  const demo = new Child('npx', ['--no', 'seckill', 'demo', '--ports', ports.join()], { cwd, env });
  try {
    await demo.printed(/Ctrl-C stops everything/);
    for (const page of demo.stdout.match(/http:\S+\/dashboard/g)!) {
      expect([page, (await fetch(page)).status]).toEqual([page, 200]);
    }
    expect(await run(cwd, 'npx', '--no', 'seckill', 'load', '--requests', '2000')).toMatch(
      /PASS +1,000 orders/,
    );
  } finally {
    // Only npx is killed. This returns once every process that shares its output has gone too.
    await demo.kill('SIGTERM');
  }
});

describe('in a Nest application, the lock', () => {
  const app = projects.tarball;
  let redis: RedisServer;

  beforeAll(async () => {
    redis = await RedisServer.start();
    for (const name of ['app.mts', 'app.cts']) copyFileSync('test/package/app.ts', join(app, name));
    const settings =
      '--strict --module nodenext --target es2023 --types node --experimentalDecorators --emitDecoratorMetadata';
    await run(app, 'node_modules/.bin/tsc', ...settings.split(' '), 'app.mts', 'app.cts');
  }, 120_000);
  afterAll(() => redis.stop());

  test.each(['app.mjs', 'app.cjs'])('works from %s, with types', async (file) => {
    expect(JSON.parse(await run(app, 'node', file, redis.url))).toEqual({ value: 10, tokens: 10 });
  });

  test('brings no second Nest', () => {
    const copies = Object.keys(installedIn(app)).filter((path) => /@nestjs\/(common|core)$/.test(path));
    expect(copies).toEqual(['node_modules/@nestjs/common', 'node_modules/@nestjs/core']);
  });

  test.each(Object.entries(optionalPeers))('names %s when it is needed and missing', async (name, scheme) => {
    const url = `${scheme}://127.0.0.1:${await freePort()}`;
    await expect(run(app, 'node', 'app.mjs', url)).rejects.toThrow(`npm install ${name}`);
  });

  test('loads no service code, and no client that it does not use', async () => {
    for (const name of Object.keys(optionalPeers)) {
      symlinkSync(join(checkout, 'node_modules', name), join(app, 'node_modules', name));
    }
    // A coverage report lists every file that a process loaded.
    await run(app, 'env', 'NODE_V8_COVERAGE=loaded', 'node', 'app.mjs', redis.url);
    const report = readFileSync(join(app, 'loaded', readdirSync(join(app, 'loaded'))[0]!), 'utf8');
    const ours = new Set(report.match(/(?<=nest-seckill\/dist\/)[^/"]+/g));
    expect([...ours].sort()).toEqual(['async', 'lock', 'postgres', 'redis']);
    expect(
      report.match(/node_modules\/(pg|node-zookeeper-client|express|pino|autocannon)\//)?.[0],
    ).toBeUndefined();
  });
});
