import { cp, mkdtemp, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Child } from '../support/child.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const PATIENCE_MS = 240_000;

const runs: Child[] = [];
// SIGTERM lets a run that has overstayed end its servers.
afterAll(() => Promise.all(runs.map((run) => run.kill('SIGTERM'))));

async function chaos(...args: string[]) {
  const short = ['--seed', '1', '--duration', '0', '--clients', '16'];
  const run = new Child(process.execPath, ['--import', 'tsx', 'test/chaos/chaos.ts', ...short, ...args], {
    cwd: ROOT,
  });
  runs.push(run);
  const code = await run.exited;
  const cells = (/^\| total .*/m.exec(run.stdout)?.[0] ?? '').replaceAll(',', '').split('|');
  const [times, , acknowledged, lost, oversold] = cells.slice(2).map(Number);
  return { code, output: run.output, times, acknowledged, lost, oversold };
}

test(
  'the promise holds through every fault of a single Redis',
  async () => {
    const run = await chaos();
    expect(run.output).toMatch(/^PASS$/m);
    expect(run).toMatchObject({ code: 0, times: 11, lost: 0, oversold: 0 });
    expect(run.acknowledged).toBeGreaterThan(100);
  },
  PATIENCE_MS,
);

test(
  'a build whose commits skip the version check is caught overselling',
  async () => {
    const folder = await mkdtemp(join(tmpdir(), 'seckill-broken-'));
    try {
      for (const name of ['dist', 'package.json'])
        await cp(join(ROOT, name), join(folder, name), { recursive: true });
      await symlink(join(ROOT, 'node_modules'), join(folder, 'node_modules'));
      const file = join(folder, 'dist/stores/redis/lua/commit.lua');
      // The log refuses an event number that it has seen, which is the same check once more.
      const broken = (await readFile(file, 'utf8'))
        .replace("(stored[1] or '') ~= batch.versionRead", 'false')
        .replace("redis.call('XADD'", "redis.pcall('XADD'");
      await writeFile(file, broken);

      const run = await chaos(
        '--service',
        join(folder, 'dist/main.js'),
        '--fault',
        'lock-keys-deleted',
        '--duration',
        '3',
      );
      expect(run.output).toMatch(/^FAIL$/m);
      expect(run.code).toBe(1);
      expect(run.lost).toBeGreaterThan(0);
      expect(run.oversold).toBeGreaterThan(0);
    } finally {
      await rm(folder, { recursive: true });
    }
  },
  PATIENCE_MS,
);

describe('a failover to a lagging replica', () => {
  const failover = ['--topology', 'cluster', '--fault', 'cluster-lagging-replica'];

  // Both spend their time waiting for the failover.
  test.concurrent(
    'is caught losing orders with REDIS_MIN_REPLICAS=0',
    async () => {
      const run = await chaos(...failover, '--min-replicas', '0');
      expect(run.output).toMatch(/lost: .* was shown \w+, and is gone/);
      expect(run.code).toBe(1);
    },
    PATIENCE_MS,
  );

  test.concurrent(
    'loses nothing with the default settings',
    async () => {
      const run = await chaos(...failover);
      expect(run.output).toMatch(/^PASS$/m);
      expect(run).toMatchObject({ code: 0, times: 1, lost: 0 });
    },
    PATIENCE_MS,
  );
});
