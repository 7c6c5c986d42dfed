import type { Socket } from 'node:net';
import { Cluster } from 'ioredis';
import { whenReady, type RedisClient } from '../../../backends/redis/connection.js';
import { Script } from '../../../backends/redis/script.js';
import { slotOf } from '../../../backends/redis/cluster.js';
import { withTimeout } from '../../../backends/timeout.js';
import type { StoreRefusedError } from '../../../stock/store/errors.js';
import type { Examination } from '../../../stock/store/services.js';
import { refusalOf, StoreWatch } from '../../watch.js';
import type { StoreConnection } from '../connection.js';
import { checkFormat, NEWEST_FORMAT } from '../format.js';
import { AccessProbe } from './access.js';
import { describe, diagnose, requiredReplicas, type Facts } from './diagnose.js';
import { KnownReplicas } from './known-replicas.js';
import { mastersOf, pairsOf, readInfo, type Info, type Master } from './server-info.js';

const RAISE_FORMAT = new Script(new URL('../lua/raise-format.lua', import.meta.url));
const SHARD_MS = 1000;

/** What the last examination of a master means for its commits. */
interface MasterState {
  /** It holds only for this connection, because a restart or a failover may bring other settings. */
  socket: Socket;
  refusal: StoreRefusedError | undefined;
  known: string[] | undefined;
  required: number;
}

/** Examines every master that holds stock, and says which may be sent a commit. */
export class RedisDoctor {
  readonly watch = new StoreWatch(() => this.examine(0));
  /** It stays set, because a master that has been replaced may still answer. */
  private hadReplicas = false;
  /** By `shardOf`. */
  private readonly states = new Map<string, MasterState>();
  private readonly pending = new Map<string, Promise<unknown>>();
  private readonly access: AccessProbe;
  private readonly replicas: KnownReplicas;
  private readonly formatKey: string;
  private format: string | null = null;
  /** The command line examines a store without opening it, and so writes nothing. */
  private isOpen = false;

  constructor(private readonly redis: StoreConnection) {
    this.access = new AccessProbe(redis);
    this.replicas = new KnownReplicas(redis);
    this.formatKey = `${redis.namespace}format`;
  }

  get waitsForReplicas(): boolean {
    return this.hadReplicas || (this.states.size === 0 && this.redis.options.minReplicas !== 0);
  }

  async open(): Promise<void> {
    checkFormat(await this.redis.client.get(this.formatKey));
    this.isOpen = true;
    await this.watch.start();
  }

  close(): void {
    this.watch.stop();
    this.replicas.close();
  }

  /** Rejects only if it cannot connect within `connectMs`. */
  async examine(connectMs: number): Promise<Examination[]> {
    await this.redis.ready(connectMs);
    const masters = mastersOf(this.redis.client);
    if (masters.length === 0) throw new Error('No slot has a master');
    const examineInTime = (master: Master): Promise<Examination> =>
      withTimeout(masters.length > 1 ? SHARD_MS : Infinity, this.examineMaster(master));
    return Promise.all(
      masters.map((master) => examineInTime(master).catch((error) => silent(master, error))),
    );
  }

  /** Whether the product's master is known to be fit for a commit. It asks nothing of Redis. */
  allows(productId: string): boolean {
    const state = this.states.get(this.shardOfProduct(productId));
    return state !== undefined && !state.refusal && !state.socket.destroyed;
  }

  /** The state of the product's master, which is examined first if the connection is new, or with `anew`. */
  async stateOf(productId: string, anew = false): Promise<MasterState> {
    const shard = this.shardOfProduct(productId);
    if (anew || this.states.get(shard)?.socket.destroyed !== false) {
      const master = mastersOf(this.redis.client).find(({ address }) => !shard || address === shard);
      if (!master) this.redis.fail(new Error('The slot has no master'));
      const examining =
        this.pending.get(shard) ?? this.examineMaster(master!).finally(() => this.pending.delete(shard));
      this.pending.set(shard, examining);
      await examining.catch(this.redis.fail);
    }
    return this.states.get(shard)!;
  }

  /** How many replicas this master had to wait for when it was last examined, even if it is a master no more. */
  requiredOf(shard: string): number {
    return this.states.get(shard)?.required ?? 0;
  }

  private shardOfProduct(productId: string): string {
    const { client } = this.redis;
    return client.isCluster ? shardOf(client, this.redis.keysOf(productId).log) : '';
  }

  private async examineMaster(master: Master): Promise<Examination> {
    const { client, options } = this.redis;
    const { node, address } = master;
    const shard = client.isCluster ? address : '';
    // A Cluster's client connects to a node at its first command, and fails those that follow until it is ready.
    if (shard && node?.status.startsWith('connect')) await whenReady(node, SHARD_MS);
    const info = await readInfo(master).catch(unlessForbidden<Info>({}));
    const socket = node!.stream;
    const hasMark = shard === shardOf(client, this.formatKey);
    const [settings, known, format] = await Promise.all([
      node!.config('GET', '*appendfsync*').catch(unlessForbidden([])),
      this.replicas.of(node!, info, this.states.get(shard)?.known, this.isOpen),
      hasMark ? node!.get(this.formatKey).catch(unlessForbidden(null)) : undefined,
    ]);
    if (format !== undefined) this.format = format;
    const { toForget } = this.replicas;
    const facts: Facts = {
      options,
      info: { ...info, ...pairsOf(settings) },
      format: this.format,
      known,
      toForget,
    };
    const required = requiredReplicas(facts);
    const denied = await this.access.examine(master, info.role === 'slave', required > 0);
    // Without access, what else seems to be wrong may only be hidden.
    const findings = denied?.check === 'access' ? [denied] : diagnose(facts).concat(denied ?? []);
    const refusal = refusalOf(findings);
    // A refused instance leaves the mark alone, so the older version can still be started.
    if (this.isOpen && hasMark && !refusal && Number(format) < NEWEST_FORMAT)
      await RAISE_FORMAT.run(client, [this.formatKey], [NEWEST_FORMAT]).catch(() => undefined);
    this.hadReplicas ||= required > 0;
    this.states.set(shard, { socket, refusal, known, required });
    return { server: address, seen: describe(facts), findings };
  }
}

/** The address of the key's master on a Cluster, and '' on any other Redis. */
export function shardOf(client: RedisClient, key: string): string {
  return client instanceof Cluster ? (client.slots[slotOf(key)]?.[0] ?? 'none') : '';
}

/** Managed services and ACLs hide commands. That is a finding, while any other error means no answer. */
function unlessForbidden<Hidden>(hidden: Hidden): (error: Error) => Hidden {
  return (error) => {
    if (/^(NOPERM|ERR|MOVED)\b/.test(error.message)) return hidden;
    throw error;
  };
}

function silent({ address }: Master, error: unknown): Examination {
  const finding = {
    check: 'connection',
    status: 'refused' as const,
    found: `Redis did not answer: ${(error as Error).message.replace(/\.$/, '')}.`,
    risk: 'Its products cannot be sold.',
    fix: 'Make sure that it is running and can be reached.',
  };
  return { server: address, seen: {}, findings: [finding] };
}
