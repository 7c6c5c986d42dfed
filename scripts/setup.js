// Readies a checkout, doing only what is still to do: dependencies, the build, and the servers for
// `start`, `bench`, `chaos`, `test` or `test:redis`.
// It runs before anything is installed, so it imports nothing from node_modules.
import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';

const BUILD_SETTINGS = ['package.json', 'nest-cli.json', 'tsconfig.json', 'tsconfig.build.json'];

const stat = (path) => statSync(path, { throwIfNoEntry: false });
const changedAt = (path) => stat(path)?.mtimeMs ?? 0;

function stop(advice) {
  if (advice) console.error(advice);
  process.exit(1);
}

/** Everything goes to standard error, which keeps the output of `npm run -s load -- --json` clean. */
function run(command, args, advice) {
  if (spawnSync(command, args, { stdio: ['inherit', 2, 2] }).status !== 0) stop(advice);
}

function isInstalled() {
  const packagesIn = (path) => (stat(path) ? JSON.parse(readFileSync(path, 'utf8')).packages : {});
  const installed = packagesIn('node_modules/.package-lock.json');
  return Object.entries(packagesIn('package-lock.json')).every(
    ([path, { version, optional }]) => path === '' || optional || installed[path]?.version === version,
  );
}

function isBuilt() {
  // The last step of a build makes this file executable.
  const bin = stat('dist/cli/seckill.js');
  if (!bin || !(bin.mode & 0o100)) return false;
  const sources = readdirSync('src', { recursive: true }).map((name) => join('src', name));
  return ['src', ...sources, ...BUILD_SETTINGS].every((path) => changedAt(path) <= bin.mtimeMs);
}

async function serversFor(purpose) {
  if (purpose === 'test') return ['all'];
  if (['chaos', 'bench'].includes(purpose)) return ['redis-server', 'postgresql', 'pgbouncer'];
  if (purpose === 'test:redis') return ['redis-server'];
  if (purpose !== 'start') return [];
  const { readEnvironment } = await import('../dist/server/config/environment.js');
  const { STORE_URL, REDIS_URL } = readEnvironment();
  return STORE_URL || REDIS_URL ? [] : ['redis-server'];
}

if (!process.features.require_module) {
  stop(`This is Node ${process.versions.node}. Install Node 20.19, 22.12 or later, then try again.`);
}
if (!isInstalled()) {
  console.error('Installing dependencies and building (npm ci)');
  run(
    'npm',
    ['ci', '--include=dev', '--no-audit', '--no-fund', '--loglevel=error'],
    'Mend the error above, then try again.',
  );
}
if (!isBuilt()) {
  console.error('Building (npm run build)');
  run('npm', ['run', '--silent', 'build'], 'Mend the error above, then try again.');
}
run('sh', ['scripts/install-servers', ...(await serversFor(process.argv[2]))]);
