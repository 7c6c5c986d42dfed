import type { Stat } from 'node-zookeeper-client';
import type { Claim, Grant, LockRequest, Refusal } from '../../driver.js';
import { LockUnavailableError } from '../../errors.js';
import type { Connection } from './connection.js';
import type { Sessions } from './sessions.js';
import type { Tree } from './tree.js';

export const SPARE_TOKENS = 15;
const JOIN_TRIES = 20;
/** A folder numbers its nodes in 31 bits. Long before they run out, newcomers let it empty and be made anew. */
const LAST_SEQUENCE = 2 ** 30;
const DRAIN_RETRY_MS = 100;
/** A watch or a change of connection wakes a waiter, so it hardly needs to ask again by itself. */
const WATCHING_RETRY_MS = 60_000;

export interface Ensemble {
  readonly sessions: Sessions;
  readonly tree: Tree;
  /** The claims that may have a node. */
  readonly claims: Set<ZooKeeperClaim>;
  /** A connection whose session timeout may serve as the lease. */
  usable(): Promise<Connection>;
}

/** A node is named `<mode>-<session id>-<count>-<sequence>`. */
const sequenceOf = (name: string): number => Number(name.split('-').slice(3).join('-'));

export const inLineOrder = (names: string[]): string[] =>
  names.toSorted((a, b) => sequenceOf(a) - sequenceOf(b));

export const tokenOf = ({ czxid }: Stat): number => Number(czxid.readBigInt64BE()) * (SPARE_TOKENS + 1);

/** One ephemeral sequential node. It holds the lock when no node before it conflicts, and watches the last that does. */
export class ZooKeeperClaim implements Claim {
  private readonly folder: string;
  /** The session in which it may have nodes. */
  private sessionId: string | undefined;
  /** The path of its node, once that is known to be its only one. */
  private node: string | undefined;
  private watched: string | undefined;
  private queued = false;
  private releasing = false;

  constructor(
    private readonly ensemble: Ensemble,
    private readonly request: LockRequest,
    private readonly count: number,
  ) {
    this.folder = ensemble.tree.folderOf(request.key);
  }

  async attempt(queue: boolean): Promise<Grant | Refusal> {
    const { tree } = this.ensemble;
    const connection = await this.ensemble.usable();
    const leaseMs = connection.sessionTimeoutMs;
    this.unwatch();
    this.queued ||= queue;
    const ahead = await this.takePlace(connection);
    const blocker = ahead?.findLast(
      (name) => this.request.mode === 'exclusive' || !name.startsWith('shared-'),
    );

    if (!ahead || (blocker && !this.queued)) {
      // A node that nobody waits on must be gone before the caller hears, or it would refuse the next try.
      await this.leave(connection);
      return { retryInMs: DRAIN_RETRY_MS };
    }
    if (blocker) {
      await tree.watch(connection, (this.watched = `${this.folder}/${blocker}`), this.request.wake);
      return { retryInMs: WATCHING_RETRY_MS };
    }
    const stat = await tree.stat(connection, this.node!);
    if (!stat) throw new Error('the node of a lock was deleted as it was granted');
    const token = tokenOf(stat);
    if (!Number.isSafeInteger(token)) throw new LockUnavailableError('The zxid has outgrown a safe integer');
    return { token, spareTokens: SPARE_TOKENS, leaseMs };
  }

  async renew(): Promise<boolean> {
    const connection = await this.ensemble.sessions.connected();
    // Released or expired while it waited for the connection.
    if (!this.node) return false;
    return this.ensemble.tree.confirm(connection, this.node);
  }

  async release(): Promise<boolean> {
    const repeated = this.releasing;
    this.releasing = true;
    this.unwatch();
    const connection = this.sessionId && (await this.ensemble.sessions.connected());
    // A release whose reply was lost leaves nothing for the next one to find.
    return (connection && (await this.leave(connection))) || repeated;
  }

  /** The connection has opened or ended, which takes its watches along, or the session is over. */
  onConnectionChange(): void {
    if (this.sessionId !== this.ensemble.sessions.currentId) {
      this.forget();
      this.request.lose();
    } else if (this.releasing) {
      // A node has no deadline of its own: it would block the key for as long as this process lives.
      this.release().catch(() => undefined);
    }
    this.request.wake();
  }

  /** Makes sure that it has exactly one node, and lists those before it. Undefined if the folder must drain. */
  private async takePlace(connection: Connection): Promise<string[] | undefined> {
    const { tree, claims } = this.ensemble;
    const listed = this.node ? await tree.list(connection, this.folder) : [];
    this.sessionId = connection.sessionId;
    claims.add(this);
    const line = inLineOrder(listed.some((name) => this.owns(name)) ? listed : await this.join(connection));

    // A create whose reply was lost made a node too. The earliest keeps the place.
    const [own, ...surplus] = line.filter((name) => this.owns(name));
    if (!own) throw new Error('the node of a lock was deleted as it was made');
    await Promise.all(surplus.map((name) => tree.remove(connection, `${this.folder}/${name}`)));
    this.node = `${this.folder}/${own}`;
    if (Math.abs(sequenceOf(own)) > LAST_SEQUENCE) return undefined;
    return line.slice(0, line.indexOf(own));
  }

  private async join(connection: Connection): Promise<string[]> {
    const { tree } = this.ensemble;
    this.node = undefined;
    for (let tries = 0; tries < JOIN_TRIES; tries++) {
      const line = await tree.join(connection, this.folder, this.prefix);
      if (line) return line;
      // Either this is the first lock ever, or the folder's last user has just deleted it.
      if (tries === 0) await tree.makeRoot(connection);
    }
    throw new Error('the folder of a lock was deleted each time that it was made');
  }

  /** False if it had no node. */
  private async leave(connection: Connection): Promise<boolean> {
    const { tree } = this.ensemble;
    if (this.sessionId !== connection.sessionId) return false;
    const nodes = this.node ? [this.node] : await this.findNodes(connection);
    this.node = undefined;
    const removed = await Promise.all([...nodes, this.folder].map((path) => tree.remove(connection, path)));
    this.forget();
    return nodes.length > 0 && removed[0]!;
  }

  private async findNodes(connection: Connection): Promise<string[]> {
    const { tree } = this.ensemble;
    // A read that follows a write sees every earlier create, even one that was sent through another server.
    const [, names] = await Promise.all([
      tree.confirm(connection, this.folder),
      tree.list(connection, this.folder),
    ]);
    return names.filter((name) => this.owns(name)).map((name) => `${this.folder}/${name}`);
  }

  private get prefix(): string {
    return `${this.request.mode}-${this.sessionId}-${this.count}-`;
  }

  private owns(name: string): boolean {
    return name.startsWith(this.prefix);
  }

  private unwatch(): void {
    if (this.watched) this.ensemble.tree.unwatch(this.watched, this.request.wake);
    this.watched = undefined;
  }

  private forget(): void {
    this.sessionId = this.node = undefined;
    this.ensemble.claims.delete(this);
  }
}
