import type { Diagnosis } from '../../../stock/store/services.js';
import { memoryLimit, type Facts } from './diagnose.js';

const ASK = "Look it up in your provider's console:";

/** The checks that could not be made, because the server would not say. Managed services hide many settings. */
export function unchecked({ info, settings }: Facts): Diagnosis[] {
  const checks: (Diagnosis | false)[] = [
    info.aof_enabled === undefined && {
      check: 'persistence',
      found: 'INFO does not say whether Redis writes an append-only file.',
      risk: 'Without one, a restart loses every order since the last snapshot, and their units are sold again.',
      fix: `${ASK} every write must be on disk, or on a replica, before it is acknowledged.`,
    },
    info.aof_enabled === '1' &&
      settings.appendfsync === undefined && {
        check: 'persistence',
        found: 'CONFIG is forbidden, so appendfsync and no-appendfsync-on-rewrite could not be read.',
        risk: "With the usual everysec, a crash of Redis's machine loses the orders of the last second or two, and their units are sold again.",
        fix: `${ASK} appendfsync must be always. If it cannot be, add a replica and set REDIS_MIN_REPLICAS.`,
      },
    info.maxmemory_policy === undefined && {
      check: 'eviction',
      found: 'INFO does not give maxmemory-policy.',
      risk: 'With an allkeys policy, a full Redis drops orders and stock.',
      fix: `${ASK} it must be noeviction.`,
    },
    Number.isNaN(Number(info.used_memory) / memoryLimit(info)) && {
      check: 'memory',
      found: 'INFO does not say how much memory is left.',
      risk: 'Once Redis is full, every change is answered busy.',
      fix: `${ASK} keep a fifth of it free.`,
    },
    info.role === undefined && {
      check: 'replicas',
      found: 'INFO says nothing about replication.',
      risk: 'A failover to a replica that was not waited for loses acknowledged orders.',
      fix: `${ASK} REDIS_MIN_REPLICAS must be the number of replicas.`,
    },
  ];
  return checks.filter((check) => check !== false);
}
