import type { Diagnosis } from '../../../stock/store/services.js';
import { replicasOf, type Info } from './server-info.js';

const OLDEST_VERSION = 7;
const FULLEST = 0.8;

/** What one master said of itself. */
export interface Facts {
  info: Info;
  /** Empty where CONFIG is forbidden. */
  settings: Info;
  /** The addresses of the replicas that did not catch up in time. */
  lagging: string[];
  minReplicas: number;
}

type Rule = (facts: Facts) => Diagnosis | undefined;

const RULES: Rule[] = [role, version, eviction, persistence, memory, replicas, lag];

export function diagnose(facts: Facts): Diagnosis[] {
  return RULES.flatMap((rule) => rule(facts) ?? []);
}

export function megabytes(bytes: number): string {
  return `${Math.round(bytes / 2 ** 20).toLocaleString('en-US')} MB`;
}

/** What Redis may fill: `maxmemory`, else the machine. NaN where it says neither. */
export function memoryLimit(info: Info): number {
  return Number(info.maxmemory) || Number(info.total_system_memory) || NaN;
}

function role({ info }: Facts): Diagnosis | undefined {
  if (info.role !== 'slave') return;
  return {
    check: 'connection',
    found: 'This server is a replica.',
    risk: 'Every sale: a replica refuses writes, or loses them at its next sync.',
    fix: 'Point REDIS_URL at the master, or at its Sentinels with redis+sentinel://.',
  };
}

/** Valkey gives 7.2 as its `redis_version`. */
function version({ info }: Facts): Diagnosis | undefined {
  if (!(parseInt(info.redis_version ?? '', 10) < OLDEST_VERSION)) return;
  return {
    check: 'version',
    found: `This is Redis ${info.redis_version}.`,
    risk: 'Every sale: the service uses commands that came with Redis 7.0.',
    fix: 'Upgrade to Redis 7.0 or later, or to Valkey.',
  };
}

function eviction({ info: { maxmemory_policy: policy } }: Facts): Diagnosis | undefined {
  if (policy === undefined || policy === 'noeviction') return;
  return {
    check: 'eviction',
    found: `maxmemory-policy is ${policy}.`,
    risk: policy.startsWith('volatile')
      ? 'When memory is full, Redis drops keys that expire: locks and rate limits. Orders stay.'
      : 'When memory is full, Redis drops orders and stock, and the product stops selling.',
    fix: 'Set maxmemory-policy to noeviction.',
  };
}

function persistence({ info, settings }: Facts): Diagnosis | undefined {
  const check = 'persistence';
  if (info.aof_enabled === '0') {
    return {
      check,
      found: 'The append-only file is off.',
      risk: 'A restart of Redis loses every order since its last snapshot, and their units are sold again.',
      fix: 'Run CONFIG SET appendonly yes and CONFIG SET appendfsync always, then put both in redis.conf.',
    };
  }
  if (info.aof_last_write_status === 'err') {
    return {
      check,
      found: 'The last write to the append-only file failed.',
      risk: 'Every sale, while Redis refuses writes; and on a restart, the orders that were not written.',
      fix: "Free space on Redis's disk. Its log has the cause.",
    };
  }
  if (settings.appendfsync !== undefined && settings.appendfsync !== 'always') {
    const span = settings.appendfsync === 'everysec' ? 'second or two' : 'half minute or so';
    return {
      check,
      found: `appendfsync is ${settings.appendfsync}.`,
      risk: `A crash of Redis's machine loses the orders of the last ${span}, and their units are sold again.`,
      fix: 'Set appendfsync to always. It costs one sync a batch, not one an order.',
    };
  }
  if (settings['no-appendfsync-on-rewrite'] === 'yes') {
    return {
      check,
      found: 'no-appendfsync-on-rewrite is yes.',
      risk: "A crash of Redis's machine during a rewrite loses the orders of the last half minute or so.",
      fix: 'Set no-appendfsync-on-rewrite to no.',
    };
  }
}

function memory({ info }: Facts): Diagnosis | undefined {
  const [used, limit] = [Number(info.used_memory), memoryLimit(info)];
  if (!(used > limit * FULLEST)) return;
  const capped = Number(info.maxmemory) > 0;
  return {
    check: 'memory',
    found: `Redis uses ${megabytes(used)} of ${capped ? 'its maxmemory' : "its machine's memory"}, ${megabytes(limit)}.`,
    risk: capped
      ? 'Sales: once it is full, every change is answered busy.'
      : 'The system may kill Redis in the middle of the sale.',
    fix: `${capped ? 'Raise maxmemory' : 'Add memory'}, or export and delete products whose sale is over.`,
  };
}

function replicas({ info, minReplicas }: Facts): Diagnosis | undefined {
  if (info.role !== 'master') return;
  const count = replicasOf(info).length;
  if (count === minReplicas) return;
  const found = `It has ${count} replica${count === 1 ? '' : 's'}, and REDIS_MIN_REPLICAS is ${minReplicas}.`;
  if (count < minReplicas) {
    return {
      check: 'replicas',
      found,
      risk: 'Every sale: no change can be acknowledged, so buyers get outcome_unknown.',
      fix: `Bring the missing replicas back. If they are gone for good, set REDIS_MIN_REPLICAS=${count}.`,
    };
  }
  // WAIT counts a replica that can never be promoted too, so every replica must be waited for.
  return {
    check: 'replicas',
    found,
    risk: 'A failover to a replica that was not waited for loses acknowledged orders, and sells their units again.',
    fix: `Set REDIS_MIN_REPLICAS=${count} on every instance.`,
  };
}

function lag({ info, lagging, minReplicas }: Facts): Diagnosis | undefined {
  const behind = replicasOf(info).filter(({ address }) => lagging.includes(address));
  if (behind.length === 0) return;
  return {
    check: 'lag',
    found: behind
      .map(({ address, online, lagBytes, lagSeconds }) =>
        online
          ? `Replica ${address} is ${lagBytes} bytes behind, and last answered ${lagSeconds} s ago.`
          : `Replica ${address} is still copying the data.`,
      )
      .join(' '),
    risk:
      minReplicas > 0
        ? 'Sales: a change waits a second for the replicas, then is answered outcome_unknown.'
        : 'A failover to it loses the orders that it lacks.',
    fix: "Check the replica's load, disk and network, and let it catch up before the sale.",
  };
}
