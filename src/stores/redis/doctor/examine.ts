import { setTimeout as sleep } from 'node:timers/promises';
import { withTimeout } from '../../../backends/timeout.js';
import type { Diagnosis, Examination } from '../../../stock/store/services.js';
import type { StoreConnection } from '../connection.js';
import { AccessError, OTHER_COMMANDS, ReadinessProbe } from '../readiness.js';
import { diagnose, megabytes, memoryLimit, type Facts } from './diagnose.js';
import { mastersOf, readInfo, replicasOf, type Info, type Master } from './server-info.js';
import { unchecked } from './unchecked.js';

const REPLY_MS = 3000;
/** A replica acknowledges once a second, so a sound one has shown well within this that it is up to date. */
const CATCH_UP_MS = 2500;
const POLL_MS = 100;

/** Examines every master that holds stock. It only reads, and never rejects. */
export function examine(redis: StoreConnection, minReplicas: number): Promise<Examination[]> {
  const probe = new ReadinessProbe(redis, minReplicas);
  return Promise.all(
    mastersOf(redis.client).map(async (master) => {
      const server = master.address;
      const access = examineAccess(probe, master);
      try {
        const facts = { ...(await gather(master)), minReplicas };
        const findings = [...(await access), ...diagnose(facts)];
        return { server, seen: describe(facts), findings, unchecked: unchecked(facts) };
      } catch (error) {
        return { server, seen: {}, findings: [...(await access), silent(error as Error)] };
      }
    }),
  );
}

/** Other failures of the probe, such as a full or silent server, have checks of their own. */
async function examineAccess(probe: ReadinessProbe, master: Master): Promise<Diagnosis[]> {
  try {
    await withTimeout(REPLY_MS, probe.checkAccess(master, OTHER_COMMANDS));
    // A replica's refusal would make the client reconnect in the middle of the other checks.
    const isReplica = (await withTimeout(REPLY_MS, readInfo(master, 'replication'))).role === 'slave';
    if (!isReplica) await withTimeout(REPLY_MS, probe.checkWrites(master));
    return [];
  } catch (error) {
    const { message } = error as Error;
    if (!(error instanceof AccessError) && !/^(NOREPLICAS|MISCONF)\b/.test(message)) return [];
    const fix =
      error instanceof AccessError
        ? 'Correct the URL, or give its user the ACL in docs/deploying.md. Where WAIT is forbidden, set REDIS_MIN_REPLICAS=0.'
        : "Bring back the replicas or the disk that Redis's error names.";
    const risk =
      'Every request that needs what is refused. A change that is refused halfway damages its product.';
    return [{ check: 'access', found: `${message.replace(/\.$/, '')}.`, risk, fix }];
  }
}

async function gather(master: Master): Promise<Omit<Facts, 'minReplicas'>> {
  const inTime = <T>(reply: Promise<T>): Promise<T> => withTimeout(REPLY_MS, reply);
  let info = await inTime(readInfo(master));
  const settings = await inTime(readSettings(master));

  const written = Number(info.master_repl_offset);
  const deadline = performance.now() + CATCH_UP_MS;
  for (;;) {
    const lagging = replicasOf(info)
      .filter(({ online, offset, lagSeconds }) => !online || offset < written || lagSeconds > 1)
      .map(({ address }) => address);
    if (lagging.length === 0 || performance.now() > deadline) return { info, settings, lagging };
    await sleep(POLL_MS);
    info = await inTime(readInfo(master));
  }
}

/** Only what INFO does not tell, since managed services often forbid CONFIG. */
async function readSettings({ node }: Master): Promise<Info> {
  const reply = (await node!.config('GET', '*appendfsync*').catch(() => [])) as string[];
  return Object.fromEntries(reply.flatMap((name, i) => (i % 2 === 0 ? [[name, reply[i + 1]]] : [])));
}

function describe({ info, settings, minReplicas }: Facts): Examination['seen'] {
  const sync = settings.appendfsync ?? 'unknown, as CONFIG is forbidden';
  const limit = memoryLimit(info);
  const replicas = replicasOf(info);
  return {
    version: info.valkey_version
      ? `Valkey ${info.valkey_version}`
      : `Redis ${info.redis_version ?? 'unknown'}`,
    eviction: info.maxmemory_policy ?? 'unknown',
    persistence:
      { 0: 'no append-only file', 1: `append-only file, appendfsync ${sync}` }[info.aof_enabled ?? ''] ??
      'unknown',
    memory: limit ? `${megabytes(Number(info.used_memory))} of ${megabytes(limit)}` : 'unknown',
    replicas: `${replicas.length}, with REDIS_MIN_REPLICAS=${minReplicas}`,
    ...Object.fromEntries(
      replicas.map(({ address, lagBytes, lagSeconds }) => [
        `lag of ${address}`,
        `${lagBytes} bytes, last answered ${lagSeconds} s ago`,
      ]),
    ),
  };
}

function silent({ message }: Error): Diagnosis {
  return {
    check: 'connection',
    found: `It did not answer INFO: ${message}.`,
    risk: 'Unknown, as nothing could be checked. If it is down, its products cannot be sold.',
    fix: 'Make sure that it is running and can be reached, and that the user in REDIS_URL may run INFO.',
  };
}
