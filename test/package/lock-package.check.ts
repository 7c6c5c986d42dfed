import { cpSync, readdirSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { freePort } from '../support/ports.js';
import { RedisServer } from '../support/redis-server.js';
import { scratchFolder } from '../support/seckill-command.js';
import { until } from '../support/until.js';
import { addProgram, install, installedIn, run } from './project.js';

const checkout = resolve('.');
const scratch = scratchFolder();
const [worker, nest10, nest11, nest12] = ['worker', 'nest10', 'nest11', 'nest12'].map((name) =>
  join(scratch, name),
) as [string, string, string, string];
const ESBUILD = join(checkout, 'node_modules/.bin/esbuild');
const LOCK = 'nest-seckill-lock';
const APP_RESULT = { value: 10, tokens: 10 };
const WORKER_RESULT = { excluded: true, grew: true };
const TSC_OPTIONS = {
  strict: true,
  target: 'es2022',
  experimentalDecorators: true,
  emitDecoratorMetadata: true,
};
let redis: RedisServer;

const nest = (version: number, ...parts: string[]) => [
  ...['common', 'core', ...parts].map((part) => `@nestjs/${part}@${version}`),
  'reflect-metadata',
  'rxjs',
  '@types/node@20',
];

async function node(project: string, file: string) {
  return JSON.parse(await run(project, 'node', file, redis.url));
}

/** Declaration files are checked too, unless `more` says otherwise. */
async function compile(project: string, files: string[], more: object) {
  const compilerOptions = { ...TSC_OPTIONS, types: ['node'], ...more };
  writeFileSync(join(project, 'tsconfig.json'), JSON.stringify({ compilerOptions, files }));
  await run(project, 'node_modules/.bin/tsc');
}

/** The bundle goes to a folder with no node_modules above it. */
async function bundle(project: string, file: string, ...options: string[]) {
  const outfile = join(scratch, `${file}.bundle.js`);
  await run(project, ESBUILD, file, '--bundle', '--platform=node', `--outfile=${outfile}`, ...options);
  return outfile;
}

beforeAll(async () => {
  redis = await RedisServer.start();
  const tarball = join(scratch, (await run(checkout, 'npm', 'run', '-s', 'pack:lock', '--', scratch)).trim());
  const jest29 = ['jest@29', 'ts-jest@29', '@types/jest@29'];
  await Promise.all([
    install(worker, tarball),
    install(nest10, tarball, ...nest(10), 'ioredis@5.4.1', 'typescript@5'),
    install(
      nest11,
      tarball,
      ...nest(11, 'testing', 'platform-fastify'),
      'ioredis@5',
      'typescript@5',
      ...jest29,
    ),
    install(nest12, tarball, ...nest(12), 'typescript@~6.0'),
  ]);
  for (const project of [nest10, nest11, nest12]) {
    const extensions = project === nest12 ? ['mts', 'cts'] : ['ts'];
    for (const extension of extensions) {
      addProgram(project, 'app.ts', `app.${extension}`, LOCK);
      addProgram(project, 'worker.ts', `worker.${extension}`, `${LOCK}/core`);
    }
  }
}, 600_000);
afterAll(async () => {
  await redis?.stop();
  rmSync(scratch, { recursive: true, force: true });
});

describe('in a worker with no Nest', () => {
  beforeAll(() => addProgram(worker, 'worker.ts', 'worker.ts', `${LOCK}/core`));

  test('it is at most 15 packages and 5 MB, with no install script', () => {
    const packages = Object.entries(installedIn(worker));
    expect(packages.length).toBeLessThanOrEqual(15);
    expect(
      packages.filter(([path, { hasInstallScript }]) => hasInstallScript || /@nestjs/.test(path)),
    ).toEqual([]);
    const files = readdirSync(join(worker, 'node_modules'), { recursive: true, encoding: 'utf8' });
    const bytes = files.reduce((sum, file) => sum + statSync(join(worker, 'node_modules', file)).size, 0);
    expect(bytes).toBeLessThan(5_000_000);
  });

  test.each(['esm', 'cjs'])('it runs as %s', async (format) => {
    const file = `worker.${format === 'esm' ? 'mjs' : 'cjs'}`;
    await run(worker, ESBUILD, 'worker.ts', `--format=${format}`, `--outfile=${file}`);
    expect(await node(worker, file)).toEqual(WORKER_RESULT);
  });

  test('it runs bundled and minified', async () => {
    const outfile = await bundle(worker, 'worker.ts', '--minify');
    expect(await node(scratch, outfile)).toEqual(WORKER_RESULT);
  });

  test('it runs bundled as ESM, with the `require` that ioredis needs there too', async () => {
    const banner =
      "import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);";
    const outfile = join(scratch, 'worker.bundle.mjs');
    renameSync(await bundle(worker, 'worker.ts', '--format=esm', `--banner:js=${banner}`), outfile);
    expect(await node(scratch, outfile)).toEqual(WORKER_RESULT);
  });

  test.each([
    ['pg', 'postgres'],
    ['node-zookeeper-client', 'zookeeper'],
  ])('it names %s when that is needed and missing', async (name, scheme) => {
    const url = `${scheme}://127.0.0.1:${await freePort()}`;
    const program = `require('${LOCK}/core').LockService.create({ url: '${url}' }).catch((e) => console.log(e.message))`;
    expect(await run(worker, 'node', '-e', program)).toContain(`npm install ${name}`);
  });
});

describe.each([
  [10, nest10],
  [11, nest11],
])('in a CommonJS application on Nest %i and ioredis 5', (version, project) => {
  test('it compiles under node10 resolution, and runs on the ioredis that is there', async () => {
    await compile(project, ['app.ts', 'worker.ts'], {
      module: 'commonjs',
      moduleResolution: 'node10',
      skipLibCheck: version === 10,
    });
    expect(await node(project, 'app.js')).toEqual(APP_RESULT);
    expect(await node(project, 'worker.js')).toEqual(WORKER_RESULT);
    const copies = Object.entries(installedIn(project)).filter(([path]) => path.endsWith('/ioredis'));
    expect(copies.map(([, { version }]) => version)).toEqual([expect.stringMatching(/^5\./)]);
  });
});

describe('on Nest 11', () => {
  test('it works under jest 29 with ts-jest and nothing else set', async () => {
    addProgram(nest11, 'unit-test.ts', 'counter.spec.ts', LOCK);
    const compilerOptions = { ...TSC_OPTIONS, module: 'commonjs', skipLibCheck: true, esModuleInterop: true };
    writeFileSync(join(nest11, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
    const jest = ['node_modules/.bin/jest', '--preset', 'ts-jest', '--json'];
    const report = await run(nest11, 'env', `REDIS_URL=${redis.url}`, ...jest);
    expect(JSON.parse(report)).toMatchObject({ numPassedTests: 2, success: true });
  });

  test('the application runs bundled', async () => {
    await compile(nest11, ['app.ts'], { module: 'commonjs', skipLibCheck: true });
    // Nest asks for these only if an application uses them.
    const absent = [
      'class-validator',
      'class-transformer',
      '@nestjs/microservices',
      '@nestjs/websockets',
      '@nestjs/platform-express',
    ];
    const outfile = await bundle(nest11, 'app.js', ...absent.map((name) => `--external:${name}`));
    expect(await node(scratch, outfile)).toEqual(APP_RESULT);
  });

  test('LockExceptionFilter answers on Fastify', async () => {
    addProgram(nest11, 'fastify-app.js', 'fastify-app.mjs');
    expect(await node(nest11, 'fastify-app.mjs')).toEqual([503, '1']);
  });
});

describe('on Nest 12', () => {
  test('it compiles under nodenext resolution, and runs as ESM and as CommonJS', async () => {
    await compile(nest12, ['app.mts', 'app.cts', 'worker.mts', 'worker.cts'], { module: 'nodenext' });
    for (const extension of ['mjs', 'cjs']) {
      expect(await node(nest12, `app.${extension}`)).toEqual(APP_RESULT);
      expect(await node(nest12, `worker.${extension}`)).toEqual(WORKER_RESULT);
    }
  });

  test('it compiles under bundler resolution', async () => {
    const options = { module: 'esnext', moduleResolution: 'bundler', noEmit: true, skipLibCheck: true };
    await expect(compile(nest12, ['app.mts', 'worker.mts'], options)).resolves.toBeUndefined();
  });

  test('loaded twice, it locks or the application does not start', async () => {
    // The service's copy of the lock finds Nest and ioredis in this project, as an installed one would.
    // The other check's `npm pack` may be rebuilding dist, and a build's last step makes this file executable.
    await until('the build', () => statSync('dist/cli/seckill.js').mode & 0o100);
    const service = join(nest12, 'node_modules/nest-seckill');
    for (const name of ['dist', 'package.json'])
      cpSync(join(checkout, name), join(service, name), { recursive: true });
    addProgram(nest12, 'two-copies.js', 'two-copies.mjs');
    expect(await node(nest12, 'two-copies.mjs')).toEqual({
      'esm in esm': 'locked',
      'esm in cjs': 'locked',
      'cjs in esm': 'locked',
      'cjs in cjs': 'locked',
      'service in service': 'locked',
      'esm in service': 'does not start',
      'cjs in service': 'does not start',
      'service in esm': 'does not start',
      'service in cjs': 'does not start',
    });
  });
});
