import { setTimeout as sleep } from 'node:timers/promises';
import type { RedisClient } from '../../../../redis/connection.js';
import { withTimeout } from '../../../../async/timeout.js';
import type { Diagnosis, Examination } from '../../services.js';
import { diagnose, megabytes, memoryLimit, type Facts } from './diagnose.js';
import { mastersOf, readInfo, replicasOf, type Info, type Master } from './server-info.js';

const REPLY_MS = 3000;
/** A replica acknowledges once a second, so a sound one has shown well within this that it is up to date. */
const CATCH_UP_MS = 2500;
const POLL_MS = 100;

/** Examines every master that holds stock. It only reads, and never rejects. */
export function examine(client: RedisClient, minReplicas: number): Promise<Examination[]> {
  return Promise.all(
    mastersOf(client).map(async (master) => {
      try {
        const facts = { ...(await gather(master)), minReplicas };
        return { server: master.address, seen: describe(facts), findings: diagnose(facts) };
      } catch (error) {
        return { server: master.address, seen: {}, findings: [silent(error as Error)] };
      }
    }),
  );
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
  const sync = settings.appendfsync ?? 'unknown, as CONFIG is forbidden: make sure that it is always';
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
