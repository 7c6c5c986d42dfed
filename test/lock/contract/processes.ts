import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { lockProgram } from '../program.js';
import { newKey, queueFor } from '../support.js';
import type { Context } from './contract.js';
import { Worker } from './worker.js';

export function processTests({ backend, peers, options, leaseMs }: Context) {
  // Starting a process is the slow part, so the tests share two, and those that end one come last.
  let workers: [Worker, Worker];
  let folder: string;

  beforeAll(async () => {
    folder = await mkdtemp(join(tmpdir(), 'seckill-lock-'));
    workers = [new Worker(options()), new Worker(options())];
    await Promise.all(workers.map((worker) => worker.ready()));
  });
  afterAll(async () => {
    await Promise.all(workers.map((worker) => worker.kill()));
    await rm(folder, { recursive: true, force: true });
  });

  async function count(callers: number, times: number, locked: boolean) {
    const file = join(folder, locked ? 'locked' : 'unlocked');
    await writeFile(file, '0');
    await Promise.all(workers.map((worker) => worker.ask('count', file, callers, times, locked)));
    return Number(await readFile(file, 'utf8'));
  }

  test('a read, pause, write counter loses updates without the lock', async () => {
    let counted = 100;
    // Two processes on a starved machine may happen not to overlap.
    for (let round = 0; round < 20 && counted === 100; round++) counted = await count(1, 50, false);
    expect(counted).toBeLessThan(100);
  });

  test('under @Locked it loses none, and tokens come in grant order', async () => {
    expect(await count(3, 20, true)).toBe(120);
    const tokens = (await readFile(join(folder, 'locked.tokens'), 'utf8')).trim().split('\n').map(Number);
    expect(tokens).toEqual([...new Set(tokens)].sort((x, y) => x - y));
    expect(tokens).toHaveLength(120);
  });

  describe('when they fail', () => {
    test.concurrent('a frozen holder loses the lock, is told so, and cannot harm the next', async () => {
      const [[frozen], [locks, other]] = [workers, peers()];
      const [taken, visited] = [newKey(), newKey()];
      const oldToken = await frozen.ask('acquire', taken);
      await frozen.ask('acquire', visited);
      frozen.freeze();
      const [lease] = await Promise.all([
        locks.acquire(taken),
        locks.withLock(visited, () => undefined),
      ]).finally(() => frozen.thaw());
      for (const key of [taken, visited]) await frozen.printed(new RegExp(`lost ${key}`));
      await frozen.ask('release', taken);

      expect(lease.token).toBeGreaterThan(oldToken);
      expect(await other.tryAcquire(taken)).toBeNull();
      expect(await other.tryAcquire(visited)).not.toBeNull();
      await lease.release();
      expect(lease.signal.aborted).toBe(false);
      expect(await frozen.ask('acquire', taken)).toBeGreaterThan(lease.token);
      await frozen.ask('release', taken);
    });

    test.concurrent('a killed holder or waiter delays the living by about one lease', async () => {
      const [[, doomed], [holder, locks]] = [workers, peers()];
      const [held, awaited] = [newKey(), newKey()];
      const oldToken = await doomed.ask('acquire', held);
      const lease = await holder.acquire(awaited);
      await doomed.ask('queue', awaited);
      const waits = [await queueFor(locks, held), await queueFor(locks, awaited)];
      await doomed.kill();
      const killedAt = performance.now();
      await lease.release();
      const [next] = await Promise.all(waits.map(({ granted }) => granted));
      expect(next!.token).toBeGreaterThan(oldToken);
      // The rest is room for a starved machine.
      expect(performance.now() - killedAt).toBeLessThan(leaseMs * 3);
    });

    if (backend.leasePerCall === false) return;
    test.concurrent(
      'minHoldMs outlasts a process that is killed, before or after its work ends',
      async () => {
        const [[locks], keys] = [peers(), [newKey(), newKey(), newKey()]];
        const doomed = lockProgram(
          options(),
          `const settings = { leaseMs: 900, minHoldMs: 300_000 };
        await locks.withLock('${keys[0]}', () => undefined, settings);
        await locks.acquire('${keys[1]}', settings);
        await new Promise((resolve) => setTimeout(resolve, 400));
        await locks.acquire('${keys[2]}', settings);
        await locks.acquire('${keys[2]}:plain', { leaseMs: 1200 });
        process.kill(process.pid, 'SIGKILL');`,
        );
        expect([await doomed.exited, doomed.output]).toEqual(['SIGKILL', '']);
        await locks.acquire(`${keys[2]}:plain`);
        expect(await Promise.all(keys.map((key) => locks.tryAcquire(key)))).toEqual([null, null, null]);
      },
    );
  });

  describe('at shutdown', () => {
    test('a waiter is refused, a holder finishes, and the process exits by itself', async () => {
      const [[leaving], [locks]] = [workers, peers()];
      const [awaited, held] = [newKey(), newKey()];
      await locks.acquire(awaited);
      await leaving.ask('queue', awaited);
      const refusal = leaving.ask('acquire', awaited).catch((error) => error.message);
      const slowWork = leaving.ask('holdIntoShutdown', held);
      await leaving.printed(/holding/);
      leaving.process.stdin!.end();

      expect(await refusal).toContain('shutting down');
      expect(await slowWork).toBe('finished');
      expect(await leaving.exited).toBe(0);
      expect(await locks.tryAcquire(held)).not.toBeNull();
    });
  });
}
