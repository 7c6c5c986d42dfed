import { existsSync, readFileSync } from 'node:fs';
import type { Redis } from 'ioredis';
import type { PostgresServer } from '../../test/support/postgres-server.js';

const TICK_US = 10_000;

/** Empty off Linux, where the figures below come out as NaN and are printed as n/a. */
function procFile(pid: number, name: string): string {
  return process.platform === 'linux' ? readFileSync(`/proc/${pid}/${name}`, 'utf8') : '';
}

/** The CPU time that these processes have used, in user and kernel mode, on all their threads. */
export function cpuUs(pids: number[]): number {
  return pids.reduce((sum, pid) => {
    const fields = procFile(pid, 'stat').split(') ').at(-1)!.split(' ');
    return sum + (Number(fields[11]) + Number(fields[12])) * TICK_US;
  }, 0);
}

/** The same for a PostgreSQL server. The time of a process that has ended is counted with its parent. */
export function postgresCpuUs({ pids }: PostgresServer): number {
  const fields = procFile(pids[0]!, 'stat').split(') ').at(-1)!.split(' ');
  const running = pids.filter((pid) => existsSync(`/proc/${pid}`));
  return cpuUs(running) + (Number(fields[13]) + Number(fields[14])) * TICK_US;
}

/** The most resident memory that the process has had since it started. */
export function peakRssMb(pid: number): number {
  return (Number(/VmHWM:\s*(\d+)/.exec(procFile(pid, 'status'))?.[1]) * 1024) / 1e6;
}

/** Redis's counters by name. A command's name gives its number of calls, those made by scripts included. */
export async function redisCounters(client: Redis): Promise<(name: string) => number> {
  const info = await client.info('everything');
  return (name) =>
    Number(new RegExp(`^(?:${name}:|cmdstat_${name}:calls=)([\\d.]+)`, 'm').exec(info)?.[1] ?? 0);
}
