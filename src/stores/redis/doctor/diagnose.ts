import type { Diagnosis } from '../../../stock/store/services.js';
import type { StoreOptions } from '../../../stock/store/store.js';
import { losesOrders, settingNames } from '../../watch.js';
import { NEWEST_FORMAT } from '../format.js';
import { replicasOf, type Info } from './server-info.js';

const OLDEST_VERSION = 7;
const FULLEST = 0.8;
/** A sound replica acknowledges once a second. */
const MAX_SILENCE_SECONDS = 2;
/** An append-only file that has grown past this is in use, so its rewrite is a routine one. */
const NEW_FILE_BYTES = 2 ** 20;
const LOSES = 'acknowledged orders, and their units would be sold again.';
const KEEP =
  'Then run CONFIG REWRITE, or put the same on its command line, so that it lasts over a restart of Redis.';

export interface Facts {
  options: StoreOptions;
  /** INFO, and the settings that only CONFIG tells. Each is missing where the server hides it. */
  info: Info;
  /** The deployment's format mark. */
  format: string | null;
  /** The replicas that a failover might promote, connected or not. Undefined if that could not be learnt. */
  known: string[] | undefined;
  /** How to have a replica that is gone for good struck from `known`. */
  toForget: string;
}

type Rule = (facts: Facts) => Diagnosis | undefined;

const RULES: Rule[] = [role, version, newerFormat, eviction, persistence, memory, replicas];

export function diagnose(facts: Facts): Diagnosis[] {
  return RULES.flatMap((rule) => rule(facts) ?? []);
}

/** How many replicas must have a commit before it is acknowledged. */
export function requiredReplicas({ options, known }: Facts): number {
  return options.minReplicas ?? known?.length ?? 0;
}

export function describe(facts: Facts): Record<string, string> {
  const { info } = facts;
  const limit = memoryLimit(info);
  const lags = replicasOf(info).map(({ address, lagBytes, lagSeconds }): [string, string] => [
    `lag of ${address}`,
    `${lagBytes} bytes, last answered ${lagSeconds} s ago`,
  ]);
  return {
    version: info.valkey_version
      ? `Valkey ${info.valkey_version}`
      : `Redis ${info.redis_version ?? 'unknown'}`,
    eviction: info.maxmemory_policy ?? 'unknown',
    persistence:
      info.aof_enabled === '0' ? 'no append-only file' : `appendfsync ${info.appendfsync ?? 'unknown'}`,
    memory: limit ? `${megabytes(Number(info.used_memory))} of ${megabytes(limit)}` : 'unknown',
    replicas: `${lags.length} connected, and a change waits for ${requiredReplicas(facts)}`,
    ...Object.fromEntries(lags),
  };
}

function megabytes(bytes: number): string {
  return `${Math.round(bytes / 2 ** 20).toLocaleString('en-US')} MB`;
}

/** What Redis may fill: `maxmemory`, else the machine. NaN where it says neither. */
function memoryLimit(info: Info): number {
  return Number(info.maxmemory) || Number(info.total_system_memory) || NaN;
}

function role({ info, options }: Facts): Diagnosis | undefined {
  if (info.role !== 'slave') return;
  return {
    check: 'connection',
    status: 'refused',
    found: 'This Redis is a replica.',
    risk: 'A replica refuses writes, or loses them at its next sync.',
    fix: `Point ${options.urlName} at the master, or at its Sentinels with redis+sentinel://.`,
  };
}

/** Valkey gives 7.2 as its `redis_version`. */
function version({ info }: Facts): Diagnosis | undefined {
  if (!(parseInt(info.redis_version ?? '', 10) < OLDEST_VERSION)) return;
  return {
    check: 'version',
    status: 'refused',
    found: `This is Redis ${info.redis_version}.`,
    risk: 'The service uses commands that came with Redis 7.0.',
    fix: 'Upgrade to Redis 7.0 or later, or to Valkey.',
  };
}

function newerFormat({ format }: Facts): Diagnosis | undefined {
  if (Number(format) <= NEWEST_FORMAT) return;
  return {
    check: 'version',
    status: 'refused',
    found: `Redis holds data in format ${format}, and this version knows only ${NEWEST_FORMAT}.`,
    risk: 'It could damage what a newer version wrote.',
    fix: 'Upgrade nest-seckill.',
  };
}

/** A volatile policy drops only keys that expire, and no key of a product does. */
function eviction({ info: { maxmemory_policy: policy }, options }: Facts): Diagnosis | undefined {
  if (policy === 'noeviction' || policy?.startsWith('volatile-')) return;
  return losesOrders(options, {
    check: 'eviction',
    found: policy ? `Redis's maxmemory-policy is ${policy}.` : 'Redis does not show its maxmemory-policy.',
    risk: 'When its memory is full, it could drop orders and stock.',
    fix: policy ? `Run CONFIG SET maxmemory-policy noeviction. ${KEEP}` : 'Let this user run INFO.',
  });
}

function persistence({ info, options }: Facts): Diagnosis | undefined {
  const finding = (found: string, event: string, fix: string): Diagnosis =>
    losesOrders(options, { check: 'persistence', found, risk: `${event} could lose ${LOSES}`, fix });
  // CONFIG SET comes first, because a Redis that is restarted with a new append-only file ignores its snapshot.
  const set = (settings: string): string => `Run CONFIG SET ${settings}. ${KEEP}`;
  const crash = 'A crash of its machine';
  if (info.aof_enabled === '0')
    return finding("Redis's append-only file is off.", 'A restart', set('appendonly yes appendfsync always'));
  if (info.aof_enabled === undefined || info.appendfsync === undefined)
    return finding(
      'Redis does not show whether it syncs every write.',
      crash,
      'Let this user run INFO and CONFIG GET. If a provider forbids that, make sure that it syncs every write.',
    );
  if (info.appendfsync !== 'always')
    return finding(`Redis's appendfsync is ${info.appendfsync}.`, crash, set('appendfsync always'));
  if (info['no-appendfsync-on-rewrite'] === 'yes')
    return finding("Redis's no-appendfsync-on-rewrite is yes.", crash, set('no-appendfsync-on-rewrite no'));
  const isRewriting = info.aof_rewrite_in_progress === '1' || info.aof_rewrite_scheduled === '1';
  if (isRewriting && info.aof_base_size === '0' && Number(info.aof_current_size) < NEW_FILE_BYTES)
    return finding(
      'Redis is still writing its first append-only file.',
      'A restart',
      'Wait until it is done.',
    );
}

function memory({ info }: Facts): Diagnosis | undefined {
  const [used, limit] = [Number(info.used_memory), memoryLimit(info)];
  if (!(used > limit * FULLEST)) return;
  const capped = Number(info.maxmemory) > 0;
  return {
    check: 'memory',
    found: `Redis uses ${megabytes(used)} of ${capped ? 'its maxmemory' : "its machine's memory"}, ${megabytes(limit)}.`,
    risk: capped
      ? 'Once it is full, every change is answered busy.'
      : 'The system may kill Redis in the middle of the sale.',
    fix: `${capped ? 'Raise maxmemory' : 'Add memory'}, or archive products whose sale is over.`,
  };
}

function replicas(facts: Facts): Diagnosis | undefined {
  const { info, known, options, toForget } = facts;
  const [required, setting] = [requiredReplicas(facts), settingNames(options).minReplicas];
  const finding = (found: string, fix: string, status: Diagnosis['status'] = 'refused'): Diagnosis => {
    return { check: 'replicas', status, found, risk: `A failover could lose ${LOSES}`, fix };
  };
  if (info.role === 'slave') return;
  if (!known && options.minReplicas === undefined)
    return finding(
      'Redis does not show which replicas it has.',
      `Let this user run INFO, and SENTINEL REPLICAS or CLUSTER SHARDS and MYID. Or set ${setting} to their number.`,
    );
  const present = replicasOf(info)
    .filter(({ online, lagSeconds }) => online && lagSeconds <= MAX_SILENCE_SECONDS)
    .map(({ address }) => address);
  if (info.role && present.length < required) {
    const missing = known?.filter((address) => !present.includes(address)).join(', ');
    const forget = options.minReplicas === undefined ? `${toForget} if it is gone for good, or ` : '';
    return finding(
      `${present.length} of ${required} Redis replicas answer.${missing ? ` Missing: ${missing}.` : ''}`,
      `Bring back what is missing. To sell without it, ${forget}set ${setting} to ${present.length}.`,
    );
  }
  // WAIT takes any replica's word, so a smaller number does not cover the one that is promoted.
  if (known && required < known.length)
    return finding(
      `${setting} is ${required}, and Redis's replicas are ${known.join(', ')}.`,
      `Unset ${setting}, so that every replica confirms each change.`,
      'accepted',
    );
}
