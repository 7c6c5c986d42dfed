import { createHash } from 'node:crypto';
import type { ACL, Event, Stat } from 'node-zookeeper-client';
import { CONTAINER } from './client-internals.js';
import type { Connection } from './connection.js';

/** Running processes must agree on the layout under this node, so a new layout needs a new name. */
const LAYOUT = 'nest-lock-v1';
const PERSISTENT = 0;
const EPHEMERAL_SEQUENTIAL = 3;

/** The nodes on the server: `/<chroot>/nest-lock-v1/<folder of a key>/<node of a holder or a waiter>`. */
export class Tree {
  private readonly ancestors: string[];
  private readonly watchers = new Map<string, Set<() => void>>();

  constructor(
    chroot: string[],
    private readonly acl: ACL[],
    /** The data of each holder's and waiter's node. */
    private readonly ownerName: Buffer,
  ) {
    this.ancestors = [...chroot, LAYOUT].map((_, depth, names) => `/${names.slice(0, depth + 1).join('/')}`);
  }

  /** The start of the key is for people to read. The hash tells keys apart. */
  folderOf(key: string): string {
    const label = key.slice(0, 64).replace(/[^\w:-]/g, '_');
    return `${this.ancestors.at(-1)}/${label}-${createHash('sha256').update(key).digest('hex')}`;
  }

  /** Works upward from the root only as far as it must: this user may have no rights above the chroot. */
  async makeRoot(connection: Connection, depth = this.ancestors.length - 1): Promise<void> {
    const path = this.ancestors[depth];
    if (path === undefined || (await this.exists(connection, path))) return;
    await this.makeRoot(connection, depth - 1);
    await this.create(connection, path, PERSISTENT, 'NODE_EXISTS');
  }

  /** Adds a node at the end of a folder's line and lists the line, in one round trip. Undefined if it added none. */
  async join(connection: Connection, folder: string, prefix: string): Promise<string[] | undefined> {
    const [, node, names] = await Promise.all([
      this.create(connection, folder, CONTAINER, 'NODE_EXISTS', 'NO_NODE'),
      this.create(connection, `${folder}/${prefix}`, EPHEMERAL_SEQUENTIAL, 'NO_NODE'),
      this.list(connection, folder),
    ]);
    return node === undefined ? undefined : names;
  }

  async list(connection: Connection, folder: string): Promise<string[]> {
    return (
      (await connection.request<string[]>((zk, reply) => zk.getChildren(folder, reply), 'NO_NODE')) ?? []
    );
  }

  stat(connection: Connection, path: string): Promise<Stat | null | undefined> {
    return connection.request<Stat | null>((zk, reply) => zk.exists(path, reply));
  }

  /** Undefined if the node has gone. */
  read(connection: Connection, path: string): Promise<{ data?: Buffer; stat: Stat } | undefined> {
    return connection.request(
      (zk, reply) => zk.getData(path, (error, data, stat) => reply(error, { data, stat })),
      'NO_NODE',
    );
  }

  /** Asks the leader whether a node exists. A server that is cut off from it would still answer a read. */
  async confirm(connection: Connection, path: string): Promise<boolean> {
    const results = await connection.request(
      (zk, reply) => zk.transaction().check(path).commit(reply),
      'NO_NODE',
    );
    return results !== undefined;
  }

  /** False if it was not there, or has children. */
  async remove(connection: Connection, path: string): Promise<boolean> {
    const removed = await connection.request<true>(
      (zk, reply) => zk.remove(path, (error) => reply(error, true)),
      'NO_NODE',
      'NOT_EMPTY',
    );
    return removed ?? false;
  }

  /** Calls `wake` once the node has gone, unless the connection ends first. */
  async watch(connection: Connection, path: string, wake: () => void): Promise<void> {
    this.watchers.set(path, (this.watchers.get(path) ?? new Set()).add(wake));
    // Unlike `exists`, this leaves no watch behind on a node that has already gone.
    const watching = await connection.request<true>(
      (zk, reply) => zk.getData(path, this.notify, (error) => reply(error, true)),
      'NO_NODE',
    );
    if (!watching) wake();
  }

  unwatch(path: string, wake: () => void): void {
    const wakes = this.watchers.get(path);
    if (wakes?.delete(wake) && wakes.size === 0) this.watchers.delete(path);
  }

  /** All watches share this function, because the client cannot remove a watcher. */
  private readonly notify = ({ path }: Event): void => this.watchers.get(path)?.forEach((wake) => wake());

  /** Newer servers answer NO_AUTH, which gives undefined here, for a node that exists and may not be read. */
  private async exists(connection: Connection, path: string): Promise<boolean> {
    return (await connection.request<Stat | null>((zk, reply) => zk.exists(path, reply), 'NO_AUTH')) !== null;
  }

  private create(
    connection: Connection,
    path: string,
    mode: number,
    ...expected: string[]
  ): Promise<string | undefined> {
    const data = mode === EPHEMERAL_SEQUENTIAL ? this.ownerName : Buffer.alloc(0);
    return connection.request<string>(
      (zk, reply) => zk.create(path, data, this.acl, mode, reply),
      ...expected,
    );
  }
}
