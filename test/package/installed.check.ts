import {
  copyFileSync,
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Child } from '../support/child.js';
import { freePort } from '../support/ports.js';
import { RedisServer } from '../support/redis-server.js';
import { scratchFolder } from '../support/seckill-command.js';
import { env, install, installedIn, run } from './project.js';

const checkout = resolve('.');
const scratch = scratchFolder();
/** A Nest application that adds the tarball, and a project with no Nest that adds the git URL. */
const projects = { tarball: join(scratch, 'tarball'), git: join(scratch, 'git') };
const optionalPeers = { pg: 'postgres', 'node-zookeeper-client': 'zookeeper' };
const COMPILER = ['typescript@~6.0', '@types/node@20'];
const FOR_NEST =
  '--strict --module nodenext --target es2023 --types node --experimentalDecorators --emitDecoratorMetadata';

/** Compiles one of the programs in this folder as ESM and as CommonJS. Declaration files are checked too. */
async function compile(project: string, name: string, settings = FOR_NEST) {
  const copies = [`${name}.mts`, `${name}.cts`];
  for (const copy of copies) copyFileSync(`test/package/${name}.ts`, join(project, copy));
  await run(project, 'node_modules/.bin/tsc', ...settings.split(' '), ...copies);
}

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
  const nestApp = ['@nestjs/common@12', '@nestjs/core@12', 'reflect-metadata', 'rxjs', ...COMPILER];
  await install(projects.tarball, ...nestApp, join(scratch, packed.trim().split('\n').at(-1)!));
}

beforeAll(
  () =>
    Promise.all([
      installTarball(),
      install(projects.git, `git+${pathToFileURL(checkout).href}`, ...COMPILER),
    ]),
  600_000,
);
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

test.each(Object.entries(projects))(
  'from %s, the demo runs, and load, the client, import and archive work on it',
  async (_, cwd) => {
    await compile(cwd, 'storefront', `${FOR_NEST} --lib es2023`);
    await compile(cwd, 'storefront', '--strict --module preserve --lib es2022,dom --noEmit');
    const ports = [await freePort(), await freePort()];
    const demo = new Child('npx', ['--no', 'seckill', 'demo', '--ports', ports.join()], { cwd, env });
    try {
      await demo.printed(/Ctrl-C stops everything/);
      for (const page of demo.stdout.match(/http:\S+\/dashboard/g)!) {
        for (const url of [page, `${page}/main.js`, `${page}/main.css`])
          expect([url, (await fetch(url)).status]).toEqual([url, 200]);
      }
      expect(await run(cwd, 'npx', '--no', 'seckill', 'load', '--requests', '2000')).toMatch(
        /PASS +1,000 orders/,
      );
      for (const file of ['storefront.mjs', 'storefront.cjs']) {
        const program = `import('./${file}').then((m) => m.buy('http://127.0.0.1:${ports[0]}')).then(JSON.stringify).then(console.log)`;
        expect(JSON.parse(await run(cwd, 'node', '-e', program))).toEqual([1, 'unknown_product']);
      }
      writeFileSync(join(cwd, 'sheet.csv'), 'id,stock\nhat,1\n');
      expect(await run(cwd, 'npx', '--no', 'seckill', 'import', 'sheet.csv')).toMatch('Made 1 product');
      expect(await run(cwd, 'npx', '--no', 'seckill', 'archive', 'hat', '--to', 'hat')).toMatch(
        'Deleted hat',
      );
    } finally {
      // Only npx is killed. This returns once every process that shares its output has gone too.
      await demo.kill('SIGTERM');
    }
  },
  180_000,
);

describe.each(Object.entries(projects))('from %s', (_, cwd) => {
  test('the stock and the lock work as ESM and as CommonJS, with types', async () => {
    await compile(cwd, 'stock-app');
    for (const file of ['stock-app.mjs', 'stock-app.cjs']) {
      expect(JSON.parse(await run(cwd, 'node', file))).toEqual([0, 'sold_out', 'number']);
    }
  }, 120_000);

  test('it carries the manual and the files for deploying, and every link between them leads somewhere', () => {
    const installed = join(cwd, 'node_modules/nest-seckill');
    for (const folder of ['docs', 'deploy'])
      expect(readdirSync(join(installed, folder))).toEqual(readdirSync(folder));
    const links = readdirSync('docs')
      .filter((name) => name.endsWith('.md'))
      .flatMap(
        (name) =>
          readFileSync(join(installed, 'docs', name), 'utf8').match(
            /(?<=\]\()(\.\.\/(deploy|examples)\/)?\w[^:#)]*(?=[#)])/g,
          ) ?? [],
      );
    expect(links.length).toBeGreaterThan(0);
    expect(links.filter((link) => !existsSync(join(installed, 'docs', link)))).toEqual([]);
  });
});

describe('in a Nest application, the lock', () => {
  const app = projects.tarball;
  let redis: RedisServer;

  beforeAll(async () => {
    redis = await RedisServer.start();
    await compile(app, 'app');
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
    expect([...ours].sort()).toEqual(['backends', 'lock']);
    expect(
      report.match(/node_modules\/(pg|node-zookeeper-client|express|pino|autocannon)\//)?.[0],
    ).toBeUndefined();
  });
});
