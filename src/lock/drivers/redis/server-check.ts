import type { Cluster, Redis } from 'ioredis';
import type { DriverSettings } from '../../driver.js';
import { LockUsageError } from '../../errors.js';
import { CALL_DEFAULTS } from '../../options.js';
import { refuseWhileLeasesRun } from '../replaced-server.js';
import type { LockConnection } from './lock-connection.js';

/** The eviction policy can be changed while a server runs. */
const CHECK_AGAIN_MS = 10_000;

interface Master {
  replacedAt: number;
  /** The socket on which the rest was learnt. */
  stream?: unknown;
  runId?: string;
  /** Why it may evict a lock, if it may. */
  evicts?: string;
  checkedAt: number;
  checking?: Promise<void>;
}

/** Decides whether a grant counts. It does not if the server may evict it, or may have forgotten an earlier one. */
export class ServerCheck {
  /** By address in a Cluster. Otherwise there is one, whatever its address. */
  private masters: Map<string, Master> | undefined;

  constructor(
    private readonly connection: LockConnection,
    private readonly settings: DriverSettings,
  ) {
    if (this.unneeded) return;
    // Each server must be known before it fails, even to a process that has not used it yet.
    connection.client.on('ready', this.checkAll).on('refresh', this.checkAll);
    this.checkAll();
  }

  /** Throws unless a grant of `key` that has just arrived counts. Returns a promise only if it must ask the server. */
  confirm(key: string, leaseMs: number): Promise<void> | void {
    if (this.unneeded) return;
    const node = this.connection.masterOf(key);
    const master = this.masterAt(node);
    const judge = (): void => {
      if (master.evicts) {
        throw new LockUsageError(
          `Redis may evict a held lock, which then has two holders: ${master.evicts}. ` +
            "Use a server with maxmemory-policy noeviction, or accept that with the lock's option allowEviction: true",
        );
      }
      const longestMs = Math.max(leaseMs, this.settings.leaseMs ?? CALL_DEFAULTS.leaseMs);
      if (this.settings.durable) refuseWhileLeasesRun(master.replacedAt, longestMs);
    };
    if (master.stream !== node.stream || master.evicts) return this.check(node, master).then(judge);
    if (performance.now() - master.checkedAt > CHECK_AGAIN_MS)
      this.check(node, master).catch(() => undefined);
    judge();
  }

  close(): void {
    this.connection.client.off('ready', this.checkAll).off('refresh', this.checkAll);
  }

  private get unneeded(): boolean {
    return this.settings.allowEviction && !this.settings.durable;
  }

  private readonly checkAll = (): void => {
    const { client, ready } = this.connection;
    // A Cluster that is not ready yet would fail its own ready check on a node that is connecting.
    if (!ready) return;
    const nodes = client.isCluster ? (client as Cluster).nodes('master') : [client as Redis];
    // A node that is no master now is forgotten, so that it counts as new if it is promoted again.
    this.masters = new Map(nodes.map((node) => [this.addressOf(node), this.masterAt(node)]));
    for (const node of nodes) {
      const master = this.masterAt(node);
      if (!master.stream || master.stream !== node.stream) this.check(node, master).catch(() => undefined);
    }
  };

  private addressOf({ options }: Redis): string {
    return this.connection.client.isCluster ? `${options.host}:${options.port}` : '';
  }

  /** A master that was not there at the first connection has taken another's place. */
  private masterAt(node: Redis): Master {
    const address = this.addressOf(node);
    const known = this.masters?.get(address);
    if (known) return known;
    const master = { replacedAt: this.masters ? performance.now() : -Infinity, checkedAt: -Infinity };
    this.masters?.set(address, master);
    return master;
  }

  private check(node: Redis, master: Master): Promise<void> {
    return (master.checking ??= this.read(node, master).finally(() => (master.checking = undefined)));
  }

  private async read(node: Redis, master: Master): Promise<void> {
    const info = await this.connection.withReplyTimeout(node.info()).catch((error: Error) => {
      if (/^NOPERM|unknown command|unsupported/i.test(error.message)) return '';
      throw error;
    });
    const field = (name: string): string | undefined => new RegExp(`^${name}:(\\S+)`, 'm').exec(info)?.[1];
    const [runId, policy] = [field('run_id'), field('maxmemory_policy')];
    master.checkedAt = performance.now();
    if (master.stream !== node.stream) {
      // A server that does not say who it is may be another one after any reconnect.
      if (master.stream && (!runId || runId !== master.runId)) master.replacedAt = master.checkedAt;
      Object.assign(master, { runId, stream: node.stream });
    }
    const safe = this.settings.allowEviction || policy === 'noeviction' || field('maxmemory') === '0';
    const cause = policy
      ? `its maxmemory-policy is ${policy}`
      : 'INFO is denied, or does not show maxmemory_policy';
    master.evicts = safe ? undefined : cause;
  }
}
