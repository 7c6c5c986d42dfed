import { readFileSync } from 'node:fs';
import { createSecureContext, type SecureContext } from 'node:tls';
import type * as ZooKeeper from 'node-zookeeper-client';
import type { Claim, DriverSettings, KeyReport, LockDriver, LockRequest, LockTerms } from '../../driver.js';
import { LockUsageError } from '../../errors.js';
import type { Connection } from './connection.js';
import { Sessions } from './sessions.js';
import { Tree } from './tree.js';
import { inLineOrder, SPARE_TOKENS, tokenOf, ZooKeeperClaim, type Ensemble } from './zookeeper-claim.js';
import { parseZooKeeperUrl, type ZooKeeperTarget } from './zookeeper-url.js';

/** The shortest session that ZooKeeper gives as it is shipped. */
const DEFAULT_LEASE_MS = 4000;

export async function openZooKeeper(url: string, settings: DriverSettings): Promise<LockDriver> {
  return new ZooKeeperDriver(await loadClient(), parseZooKeeperUrl(url), settings);
}

/** The import stands directly in a `try`, which tells a bundler that the package may be missing. */
async function loadClient(): Promise<Omit<typeof ZooKeeper, 'default'>> {
  try {
    return (await import('node-zookeeper-client')).default;
  } catch (cause) {
    if (!/MODULE_NOT_FOUND$/.test((cause as NodeJS.ErrnoException).code ?? '')) throw cause;
    throw new LockUsageError('ZooKeeper needs its client package: npm install node-zookeeper-client', {
      cause,
    });
  }
}

/** A lock is an ephemeral node, so the lease of every lock in this process is the timeout of its one session. */
class ZooKeeperDriver implements LockDriver, Ensemble {
  readonly defaultLeaseMs: number;
  readonly sessions: Sessions;
  readonly tree: Tree;
  readonly claims = new Set<ZooKeeperClaim>();
  private claimsMade = 0;
  private readonly userChoseLease: boolean;
  private readonly warn: DriverSettings['warn'];

  constructor(
    { createClient, ACL, Id, Permission }: Omit<typeof ZooKeeper, 'default'>,
    { addresses, chroot, digest, tlsFiles }: ZooKeeperTarget,
    { name, leaseMs, warn }: DriverSettings,
  ) {
    this.warn = warn;
    this.defaultLeaseMs = leaseMs ?? DEFAULT_LEASE_MS;
    this.userChoseLease = leaseMs !== undefined;
    const allowed = digest ? new Id('auth', '') : new Id('world', 'anyone');
    this.tree = new Tree(chroot, [new ACL(Permission.ALL, allowed)], Buffer.from(name));
    const tls = tlsFiles && readCertificates(tlsFiles);
    const settings = { createClient, digest, tls, sessionTimeoutMs: this.defaultLeaseMs };
    this.sessions = new Sessions(addresses, settings, () => {
      for (const claim of this.claims) claim.onConnectionChange();
    });
  }

  check({ leaseMs, minHoldMs }: LockTerms): void {
    if (minHoldMs) {
      throw new LockUsageError(
        'On ZooKeeper a lock ends with the session of its process, so minHoldMs is not supported',
      );
    }
    if (leaseMs === this.defaultLeaseMs) return;
    throw new LockUsageError(
      `On ZooKeeper the lease is the session's timeout, so a call cannot have its own leaseMs of ${leaseMs}. ` +
        'Set leaseMs on the module, or limit this call with maxHoldMs',
    );
  }

  claim(request: LockRequest): Claim {
    return new ZooKeeperClaim(this, request, ++this.claimsMade);
  }

  /** The first node in a key's folder holds the lock and, if it is a reader's, so do the readers right behind it. */
  async inspect(key: string): Promise<KeyReport> {
    const [connection, folder] = [await this.usable(), this.tree.folderOf(key)];
    // A read that follows a call to the leader is not behind it.
    const [, names] = await Promise.all([
      this.tree.confirm(connection, folder),
      this.tree.list(connection, folder),
    ]);
    const line = inLineOrder(names);
    const firstWriter = line.findIndex((name) => name.startsWith('exclusive-'));
    const holding = line.slice(0, firstWriter < 0 ? line.length : firstWriter || 1);
    const describe = async (name: string): Promise<KeyReport['holders']> => {
      const node = await this.tree.read(connection, `${folder}/${name}`);
      if (!node) return [];
      const owner = node.data?.toString() || `session 0x${name.split('-')[1]}`;
      const mode = firstWriter === 0 ? 'exclusive' : 'shared';
      const revoke = (): Promise<boolean> => this.tree.remove(connection, `${folder}/${name}`);
      return [
        { owner, mode, token: tokenOf(node.stat), spareTokens: SPARE_TOKENS, expiresInMs: null, revoke },
      ];
    };
    return {
      holders: (await Promise.all(holding.map(describe))).flat(),
      waiters: line.length - holding.length,
    };
  }

  close(): Promise<void> {
    return this.sessions.close();
  }

  /** The server moves a timeout into its own range. That is an error if the user chose the lease. */
  async usable(): Promise<Connection> {
    const connection = await this.sessions.connected();
    const givenMs = connection.sessionTimeoutMs;
    if (givenMs === this.defaultLeaseMs) return connection;
    const limit = `${givenMs > this.defaultLeaseMs ? 'min' : 'max'}SessionTimeout`;
    const fact = `ZooKeeper's ${limit} makes the lease ${givenMs} ms, not ${this.defaultLeaseMs} ms`;
    const refusal = `${fact}. Set the lease to ${givenMs}, leave it unset, or change the server`;
    // A readiness check hides the error, and may be the only caller there is.
    this.warn(this.userChoseLease ? refusal : fact);
    if (this.userChoseLease) throw new LockUsageError(refusal);
    return connection;
  }
}

function readCertificates(files: [option: string, path: string][]): SecureContext {
  try {
    return createSecureContext(
      Object.fromEntries(files.map(([option, path]) => [option, readFileSync(path)])),
    );
  } catch (error) {
    throw new LockUsageError(`The ZooKeeper URL's certificates cannot be used: ${(error as Error).message}`);
  }
}
